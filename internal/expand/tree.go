package expand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/render"
)

// Repository content is untrusted, so the work is bounded.
const (
	maxDepth    = 20
	maxChildren = 10_000
	maxRounds   = 100
	// pendingCheck is when a render that was not waited for is looked at again.
	pendingCheck = 2 * time.Second
)

// expansion is one run over some roots. Only its renders are concurrent.
type expansion struct {
	ctx      context.Context
	expander *Expander
	in       Input
	ours     []address
	cluster  *cluster
	known    map[string]config.Path
	good     map[string]lastGood

	// nodes is the tree of the last round, parents first, and declared what its paths declare.
	nodes    []*node
	named    map[string]*node
	declared atomic.Pointer[index]
	// jobs holds those of all rounds by path, and latest what each path declared in the last round that rendered it.
	jobs   map[string][]*job
	latest map[string]*outcome
	// hopeful says that what Git lacks may yet be declared, so that the cluster is not asked for it.
	// Hoped says that the last walk met such a thing.
	hopeful, hoped bool
	// apart holds the units that render a root's folder, and turned out not to declare themselves.
	apart map[string]bool

	fetched []fetched
	// executed holds what came of the jobs of templates, by their digest.
	executed map[string]answer[gotemplate.Result]
	budgets  map[string]*budget
	due      time.Time
}

func newExpansion(ctx context.Context, e *Expander, in Input) *expansion {
	x := &expansion{
		ctx: ctx, expander: e, in: in, cluster: &cluster{ctx: ctx, client: in.Client}, known: map[string]config.Path{},
		jobs: map[string][]*job{}, latest: map[string]*outcome{}, hopeful: true,
		apart: map[string]bool{}, executed: map[string]answer[gotemplate.Result]{}, budgets: map[string]*budget{},
	}
	x.declared.Store(newIndex(nil))
	for _, url := range slices.Concat(in.URLs, in.Snapshot.URLs()) {
		x.ours = append(x.ours, addressOf(url))
	}
	for _, child := range in.Known {
		x.known[child.Path] = child
	}
	if good := e.good.Load(); good != nil && in.Following {
		x.good = *good
	}
	return x
}

// settle reads the tree and renders what it asks for, until both are at rest.
func (x *expansion) settle(roots []config.Path) {
	for round := 0; x.ctx.Err() == nil; round++ {
		x.walk(roots)
		before, now := x.declared.Load(), newIndex(x.nodes)
		x.declared.Store(now)
		switch changing := now.differences(before); {
		case round == maxRounds:
			x.giveUp(changing)
			return
		case x.renderAll(), len(changing) > 0:
		case x.hopeful && (x.hoped || slices.ContainsFunc(x.nodes, func(n *node) bool { return n.unsettled })):
			x.hopeful = false
		default:
			return
		}
	}
}

// giveUp fails the paths that are still in motion.
func (x *expansion) giveUp(changing []string) {
	for _, n := range x.nodes {
		if n.unsettled || slices.Contains(changing, n.Settings.Path) {
			n.fail(errors.New("what it declares keeps changing how it is rendered; remove the variable or source that depends on itself"))
		}
	}
}

// renderAll carries out the jobs that the last walk added, and reports whether there were any.
func (x *expansion) renderAll() (rendered bool) {
	among := &config.Config{Paths: slices.Clone(x.in.Config.Paths), Elsewhere: x.in.Config.Elsewhere, Folders: x.in.Config.Folders}
	for _, n := range x.nodes {
		among.Paths = append(among.Paths, n.Settings)
	}
	patience, cancel := context.WithTimeout(x.ctx, x.in.Patience)
	defer cancel()
	var running sync.WaitGroup
	for _, jobs := range x.jobs {
		for _, j := range jobs {
			if !j.ended {
				rendered, j.target.Configuration = true, among
				running.Go(func() { x.carryOut(j, patience.Done()) })
			}
		}
	}
	running.Wait()
	return rendered
}

// walk builds the tree from the renders so far. Paths with the daemon's rights come first, so that a team cannot take their names.
func (x *expansion) walk(roots []config.Path) {
	x.nodes, x.named, x.due, x.hoped = nil, map[string]*node{}, time.Time{}, false
	for _, spent := range x.budgets {
		spent.bytes = 0
	}
	for _, settings := range x.in.Config.Paths {
		x.named[settings.Path] = &node{Unit: unit.Unit{Settings: settings}}
	}
	var free, confined []*node
	visit := func(n *node) {
		if x.nodes = append(x.nodes, n); n.Settings.User() == "" {
			free = append(free, n)
		} else {
			confined = append(confined, n)
		}
	}
	for _, root := range roots {
		visit(x.root(root))
	}
	for len(free)+len(confined) > 0 {
		var n *node
		if len(free) > 0 {
			n, free = free[0], free[1:]
		} else {
			n, confined = confined[0], confined[1:]
		}
		for _, child := range x.childrenOf(n) {
			x.renderChild(child)
			visit(child)
		}
	}
}

// outcomeOf returns the render of a node as it is now, or nil if that is still to come.
func (x *expansion) outcomeOf(n *node, decrypt bool) *outcome {
	settings := n.Settings
	settings.Expansion = &config.Expansion{Recipe: n.recipe, Check: checkOf(n.Unit)}
	request := desired.RequestFor(x.in.Config, x.in.File, settings)
	request.Surroundings.NoDecrypt = !decrypt
	wanted := order{request, settings.Namespace, labels.Set(x.in.Cluster.Labels).String(), settings.Substitute, n.Check != nil}
	jobs := x.jobs[settings.Path]
	i := slices.IndexFunc(jobs, func(j *job) bool { return j.equal(wanted) })
	if i < 0 {
		target := &desired.Target{Snapshot: x.in.Snapshot, Settings: settings, Request: request}
		x.jobs[settings.Path] = append(jobs, &job{order: wanted, target: target, optional: x.canDoWithout(n, wanted)})
	}
	switch {
	case i < 0 || !jobs[i].ended:
		n.unsettled = true
		return nil
	case jobs[i].result != nil:
		x.due = earliest(x.due, jobs[i].result.due)
		return jobs[i].result.outcome
	}
	x.due = earliest(x.due, time.Now().Add(pendingCheck))
	if before := x.expander.renders.matching(wanted); len(before) > 0 {
		return before[0].outcome
	}
	return &outcome{}
}

// canDoWithout is true for a poll of other sources, and for a chart from elsewhere that is not known to declare children.
func (x *expansion) canDoWithout(n *node, wanted order) bool {
	if x.in.Patience == 0 || n.recipe == nil {
		return false
	}
	isLocal := func(part recipe.Part) bool {
		return part.Source.Kind == recipe.ThisRepository || part.Source.Kind == recipe.Composition
	}
	if !slices.ContainsFunc(n.recipe.Parts, isLocal) && len(n.recipe.Refs) == 0 && len(x.expander.renders.matching(wanted)) > 0 {
		return true
	}
	isLeaf := !slices.ContainsFunc(x.in.Known, func(known config.Path) bool { return slices.Contains(known.Ancestors, n.Settings.Path) })
	return isLeaf && !slices.ContainsFunc(n.recipe.Parts, func(part recipe.Part) bool { return isLocal(part) || part.Tool != recipe.Helm })
}

// renderChild gives a child what it declares: by its render or, if it fails, by the last commit at which it did not.
func (x *expansion) renderChild(n *node) {
	if n.Err == nil && len(n.Needs) == 0 && !n.Elsewhere && !n.unsettled {
		x.take(n, x.outcomeOf(n, true))
	}
	x.fallBack(n)
}

// take makes a render the node's own, unless it failed or is refused. It may be nil.
func (x *expansion) take(n *node, o *outcome) {
	switch {
	case o == nil:
	case errors.Is(o.err, render.ErrMissing) && !n.Settings.IsChild():
		// The path's own render meets that too, and its children are dropped as its objects are.
		n.declared = &outcome{}
	case o.err != nil:
		n.renderErr, n.transient = o.err, o.transient
	default:
		n.rendered = o
		if n.fail(check(checkOf(n.Unit), o.all)); n.Err == nil {
			n.declared, x.latest[n.Settings.Path] = o, o
		}
	}
}

func (x *expansion) fallBack(n *node) {
	switch name := n.Settings.Path; {
	case n.declared != nil || n.Elsewhere:
	case n.unsettled:
		n.declared = x.latest[name]
	case n.fails():
		x.restore(n)
	}
}

// lastGood is what a path declared at the last commit at which it did not fail, and on which terms.
type lastGood struct {
	declared *outcome
	limits   limits
	own      string
}

// restore has a path that fails stand for what it declared before, or for nothing if its limits are no longer the same.
// They may be part of what cannot be read, and its children must not go on without them.
func (x *expansion) restore(n *node) {
	n.declared = nil
	if good, found := x.good[n.Settings.Path]; found && good.limits == n.limits() {
		n.declared, n.own = good.declared, good.own
	}
}

// childrenOf reads what a node declares.
func (x *expansion) childrenOf(n *node) (children []*node) {
	if n.declared == nil || !n.Settings.Expand {
		return nil
	}
	for _, object := range n.declared.objects {
		if readerOf(object.GroupKind()) == nil {
			continue
		}
		for _, child := range x.read(n, n.declared, object) {
			if x.admit(n, child) {
				children = append(children, child)
			}
		}
	}
	return children
}

// childName is loose, since a stand-in may be part of a name. The readers know what their tools allow.
var childName = lazy.MustCompile(`^[a-z]+:[[:graph:]]{1,253}/[[:graph:]]{1,253}$`)

// admit reports whether a unit becomes a path. One that does not fails whichever path is at fault.
func (x *expansion) admit(parent, child *node) bool {
	name, place := child.Settings.Path, placeOf(child.object)
	first, known := x.named[name], x.known[name]
	switch {
	case name == parent.own || slices.Contains(child.Settings.Ancestors, name):
		// It declares itself, or the path that it comes from.
	case !childName.MatchString(name) || !fs.ValidPath(name) || strings.Count(name, "/") != 1:
		parent.fail(fmt.Errorf("%s: %.80q is no name for a path; use lower-case letters, digits, dots and hyphens", place, name))
	case len(child.Settings.Ancestors) > maxDepth || len(x.named) >= maxChildren+len(x.in.Config.Paths):
		parent.fail(fmt.Errorf("%s: there are more than %d levels or %d children; split the repository", place, maxDepth, maxChildren))
	case first == nil && parent.Settings.User() != "" && known.IsChild() && known.Parent != parent.Settings.Path &&
		known.User() != child.Settings.User():
		// With the name would come the other path's inventory and generated passwords.
		parent.fail(fmt.Errorf("%s: %s comes from %s, with another account; give it this account there first, or rename this one",
			place, name, known.Parent))
	case first == nil:
		x.named[name] = child
		parent.children = append(parent.children, child)
		return true
	case first.parent != nil && bytes.Equal(first.object.JSON, child.object.JSON):
		parent.children = append(parent.children, first)
	case first.parent != nil && first.parent.Settings.User() == parent.Settings.User():
		first.fail(fmt.Errorf("it is also declared, and differently, at %s; remove or rename one", place))
		x.restore(first)
	default:
		parent.fail(fmt.Errorf("%s: the name %s is taken by a path with other rights; rename this one", place, name))
	}
	return false
}

// keepDoubtful adds the known children that may be missing only because some ancestor cannot be read.
func (x *expansion) keepDoubtful() {
	for _, name := range slices.Sorted(maps.Keys(x.known)) {
		known := x.known[name]
		if x.named[name] != nil {
			continue
		}
		for _, ancestor := range slices.Backward(known.Ancestors) {
			n := x.named[ancestor]
			if n == nil {
				continue
			}
			if cause := n.doubts(known); cause != nil {
				known.Expansion, known.DependsOn = nil, nil
				left := &node{Unit: unit.Unit{Name: name, Settings: known}, transient: cause.transient}
				left.fail(cause.hidesOthers())
				x.nodes = append(x.nodes, left)
			}
			break
		}
	}
}
