package expand

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// node is one path of the tree, as one round sees it.
type node struct {
	// Unit has the final settings but for DependsOn. For a root, it is empty otherwise.
	unit.Unit
	recipe *recipe.Recipe
	// parent is nil for a root, and object is what the parent declares.
	parent   *node
	object   unit.Object
	children []*node
	// heritage is what its children start from.
	heritage config.Path
	// own names the unit that a root declares for itself.
	own string

	// rendered is its render, if that succeeded. Declared is what its children are read from, which may be an earlier one.
	rendered, declared *outcome
	// bare is a root's render without its own unit. Provisional says that declared is that one, although it should not be.
	bare        *outcome
	provisional bool
	renderErr   error
	// unsettled says that it waits for another round, and transient that its failure may pass with no commit.
	unsettled, transient bool
	// standIns is that of config.Expansion.
	standIns bool
	// sensitive holds the texts that its messages must not show.
	sensitive []string
}

// fail keeps the first error, and does nothing for nil.
func (n *node) fail(err error) { n.Err = cmp.Or(n.Err, err) }

func (n *node) fails() bool { return n.Err != nil || n.renderErr != nil }

// limits are what a path's object can impose on all that lies below it.
type limits struct {
	account              config.ServiceAccount
	isCompared, isUnsafe bool
}

func (n *node) limits() limits {
	return limits{n.Settings.ServiceAccount, n.heritage.Apply == config.ApplyNever, n.ErrIfApplied != nil}
}

// hidesOthers is the error of the paths that cannot be told while this one fails.
func (n *node) hidesOthers() error {
	return fmt.Errorf("it stays as it is, since %s cannot be read; mend that path first", n.Settings.Path)
}

// doubts returns the node whose failure may hide a known path below this one, or nil.
func (n *node) doubts(known config.Path) *node {
	if n.fails() || len(n.Needs) > 0 {
		return n
	}
	for _, child := range n.children {
		if child.Partial && (known.Parent != n.Settings.Path || known.Origin == child.Settings.Origin) {
			return child
		}
	}
	return nil
}

// finish returns the path's settings, with all that was found.
func (n *node) finish() config.Path {
	settings := n.Settings
	if !settings.Expand && !settings.IsChild() && n.Err == nil {
		return settings
	}
	found := &config.Expansion{Recipe: n.recipe, Check: checkOf(n.Unit), Needs: n.Needs, Unread: n.rendered == nil && len(n.Needs) > 0}
	if n.rendered != nil {
		found.Needs, found.Revisions = slices.Concat(n.Needs, n.rendered.needs), slices.Clone(n.rendered.revisions)
	}
	place := settings.Path
	if n.parent != nil {
		place = placeOf(n.object)
	}
	for above := n.parent; above != nil; above = above.parent {
		if above.provisional {
			n.Err, n.transient = above.hidesOthers(), above.transient
		}
	}
	if n.Err != nil {
		found.Error = n.mask(place + ": " + n.Err.Error())
	} else if n.renderErr != nil {
		found.Error = n.renderErr.Error()
	}
	found.Transient, found.StandIns = found.Error != "" && n.transient, n.standIns
	for _, note := range n.Notes {
		found.Notes = append(found.Notes, n.mask(note))
	}
	found.Needs = slices.Compact(slices.Sorted(slices.Values(found.Needs)))
	for i, need := range found.Needs {
		found.Needs[i] = n.mask(need)
	}
	for i, revision := range found.Revisions {
		found.Revisions[i].Source = n.mask(revision.Source)
	}
	if settings.Expansion = found; settings.IsChild() {
		settings.Helm.Repo, settings.Helm.Values = n.mask(settings.Helm.Repo), nil
	}
	return settings
}

func (n *node) mask(text string) string {
	if len(n.sensitive) == 0 {
		return text
	}
	return fields.MaskText(text, fields.Secrets(n.sensitive...))
}

// read returns the units of one object of a render, as children of the parent.
func (x *expansion) read(parent *node, from *outcome, object unit.Object) (children []*node) {
	spent := x.budgetOf(parent)
	if err := cmp.Or(x.ctx.Err(), spent.exceeded()); err != nil {
		parent.transient = parent.transient || errors.Is(err, errTooSlow)
		parent.fail(err)
		return nil
	}
	defer func(start time.Time) { spent.time += time.Since(start) }(time.Now())
	reader := readerOf(object.GroupKind())
	w := x.newWorld(parent, from, object, parent.Settings.ServiceAccount)
	reading := reader.Read(object, w)
	for _, note := range reading.Notes {
		parent.Notes = append(parent.Notes, placeOf(object)+": "+note)
	}
	parent.Needs, parent.sensitive = slices.Concat(parent.Needs, reading.Needs), slices.Concat(parent.sensitive, w.sensitive)
	for _, u := range reading.Units {
		child := x.newChild(w, u)
		// An item of the configuration may give it another account than its values were read with.
		if account := child.Settings.ServiceAccount; w.hasReadAsOtherThan(account) {
			confined := x.newWorld(parent, from, object, account)
			confined.imposed = true
			again := reader.Read(object, confined).Units
			if i := slices.IndexFunc(again, func(other unit.Unit) bool { return other.Name == u.Name }); i >= 0 {
				child = x.newChild(confined, again[i])
			} else {
				child.fail(errors.New("it is not declared when read with its own account; give that account the right to its values"))
			}
		}
		spent.bytes += len(config.Expansion{Recipe: child.recipe}.Content())
		children = append(children, child)
	}
	return children
}

func (x *expansion) newChild(w *world, u unit.Unit) *node {
	parent := w.parent
	n := &node{Unit: u, parent: parent, object: w.object, unsettled: w.hoped, transient: w.fickle, sensitive: w.sensitive}
	n.Notes = nil
	n.fail(w.unanswered)
	for _, note := range u.Notes {
		n.Notes = append(n.Notes, placeOf(w.object)+": "+note)
	}
	made := u.Recipe
	made.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(made.Sensitive, w.sensitive))))
	n.standIns = made.Incomplete && w.unknown || w.standIns || parent.standIns
	made.Incomplete = made.Incomplete || w.standIns || parent.recipe != nil && parent.recipe.Incomplete
	n.recipe, n.sensitive = &made, made.Sensitive
	if u.Interval > 0 && w.live {
		x.due = earliest(x.due, time.Now().Add(max(u.Interval, time.Second)))
	}

	n.Settings = x.in.Config.Override(u.Name, within(w.Inherited(), u.Settings))
	if n.ErrIfApplied == nil && parent.ErrIfApplied != nil {
		n.ErrIfApplied = fmt.Errorf("%s, which declares it, cannot be applied; see that path", parent.Settings.Path)
	}
	if n.ErrIfApplied != nil && (x.in.ReadOnly || n.Settings.Observes() || w.Offline()) {
		n.Notes = append(n.Notes, fmt.Sprintf("%s: it can be compared, but not applied: %v", placeOf(w.object), n.ErrIfApplied))
	} else {
		n.fail(n.ErrIfApplied)
	}
	named := n.Settings.ServiceAccount
	account, err := w.accountFor(named)
	if n.fail(err); err == nil && named != account && named.Name != "" {
		n.Notes = append(n.Notes, fmt.Sprintf("%s: it acts as %s/%s, as its parent does, and not as %s/%s",
			placeOf(w.object), account.Namespace, account.Name, named.Namespace, named.Name))
	}
	n.Settings.Path, n.Settings.ServiceAccount, n.Settings.DependsOn = u.Name, account, nil
	n.Settings.Parent, n.Settings.Origin = parent.Settings.Path, originOf(w.object)
	n.Settings.Ancestors = slices.Concat(parent.Settings.Ancestors, []string{parent.Settings.Path})
	n.heritage = heritageOf(x.in.Config.Override(u.Name, parent.heritage), n.Settings)
	if n.unsettled {
		n.Err = nil
	}
	return n
}

// heritageOf returns what a path's children start from: what the configuration says of it and its ancestors, but not what its
// object does, since neither tool hands that down. Only that it is not applied goes down too, as its children then take no commit.
func heritageOf(configured, actual config.Path) config.Path {
	defaults := config.Defaults("")
	configured.Path, configured.Namespace, configured.Type, configured.DependsOn = "", defaults.Namespace, "", nil
	configured.Helm, configured.Terraform = config.Helm{Wait: configured.Helm.Wait}, config.Terraform{}
	configured.ExpandSettings = config.ExpandSettings{Expand: true, Plugins: configured.Plugins}
	if configured.ServiceAccount = actual.ServiceAccount; actual.Apply == config.ApplyNever {
		configured.Apply = config.ApplyNever
	}
	return configured
}

// within returns what an object asks for, as far as the inherited settings allow.
func within(inherited, asked config.Path) config.Path {
	if asked.Drift == "" {
		asked = inherited // A reader need not fill in the settings of a unit that fails.
	}
	if inherited.Apply != config.ApplyAlways && asked.Apply != config.ApplyNever {
		asked.Apply = inherited.Apply
	}
	if inherited.Prune == config.PruneNever {
		asked.Prune = config.PruneNever
	}
	if inherited.Drift == config.DriftOff || inherited.Drift == config.DriftBlock && asked.Drift.Reverts() {
		asked.Drift = inherited.Drift
	}
	return asked
}
