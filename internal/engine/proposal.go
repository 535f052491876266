package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

const onlyRendered = "only rendered: the base branch does not configure this path"

// proposal is a change that is not merged, and so is trusted with nothing.
type proposal struct {
	// base holds what each path declares without it.
	base map[*path]*declaration
	// unknown is true for the paths that only the change's own configuration has.
	unknown map[string]bool
	// withStandIns holds the private paths whose base was rendered as the change is, and why that failed if it did.
	withStandIns map[*path]error

	mu sync.Mutex
	// outage is set where the cluster, and not the change, made a step fail.
	outage error
}

// changes reports whether the change adds, edits or removes the path's object.
func (c *proposal) changes(p *path, id resource.ID) bool {
	before, after := c.base[p].find(id), p.declaration.find(id)
	if before == nil || after == nil {
		return before != after || c.base[p] == nil
	}
	return before.Digest != after.Digest
}

// publicBase is nil where the path's declaration holds what the repository's readers may not see.
func (c *proposal) publicBase(p *path) *declaration {
	if _, concealed := c.withStandIns[p]; c.base[p] != nil && c.base[p].private && !concealed {
		return nil
	}
	return c.base[p]
}

func (d *declaration) find(id resource.ID) *manifest {
	if d == nil {
		return nil
	}
	return d.objects[id]
}

func (c *proposal) noteFailure(err error) {
	if c != nil && kube.IsTransient(err) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outage = err
	}
}

// PreviewMerge returns what merging the commit head into the one in force would
// do, under the settings in force. It changes nothing. The remote and the renderer
// should not be the engine's, so that no change that is merely proposed delays a sync.
// An error is worth another try; what is wrong with the change is a step that fails.
func (e *Engine) PreviewMerge(ctx context.Context, remote *source.Remote, renderer *render.Renderer, head string) (plan.Preview, error) {
	twin, err := e.twin(ctx, remote, renderer)
	if err != nil {
		return plan.Preview{}, err
	}
	defer twin.halt()
	preview := plan.Preview{Base: twin.cluster.Revision}
	refuse := func(cause error) (plan.Preview, error) {
		preview.Add(plan.Step{Action: plan.Fail, Reason: cause.Error()})
		return preview, nil
	}
	merged, conflicts, err := remote.Merge(ctx, preview.Base, head)
	if errors.Is(err, source.ErrNoMergeBase) {
		return refuse(source.ErrNoMergeBase)
	} else if err != nil {
		return preview, err
	}
	proposed, err := e.configurationOf(ctx, merged)
	if preview.Conflicts = conflicts; err != nil {
		return refuse(err)
	}
	inForce := twin.settingsInForce(merged)
	preview.Policy = config.Changes(inForce, proposed.Paths)
	owners := make(map[resource.ID]*path, len(twin.objects))
	for id, obj := range twin.objects {
		owners[id] = obj.owner
	}
	passes, change, err := twin.prepareProposal(ctx, merged, proposed, inForce)
	if err != nil {
		return preview, err
	}
	if preview.Plan = previewAll(ctx, passes); ctx.Err() != nil {
		return preview, ctx.Err()
	}
	for _, ps := range passes {
		preview.Affected, preview.MayPass = append(preview.Affected, ps.name), preview.MayPass || ps.renderErr != nil && ps.transient
	}
	preview.InGit, preview.ShowValues = map[resource.ID][]fields.Change{}, map[resource.ID]config.ShowValues{}
	for _, step := range preview.Steps {
		// An object that moves is shown only as far as both paths allow.
		to := twin.paths[step.Path]
		from := cmp.Or(owners[step.ID], to)
		// What is made from a stand-in, such as a checksum, differs from the live value for no reason.
		standIns := to.declaration != nil && to.declaration.private || change.base[from] != nil && change.base[from].private
		if step.Kind != "" && !standIns {
			preview.ShowValues[step.ID] = stricter(to.settings.ShowValues, from.settings.ShowValues)
		}
		if before, after := change.publicBase(from).find(step.ID), to.declaration.find(step.ID); before != nil && after != nil {
			preview.InGit[step.ID] = e.secrets.MaskChanges(plan.ChangesBetween(before.Declared, after.Declared, e.sealer))
		}
	}
	e.maskSteps(preview.Steps)
	return preview, change.outage
}

func stricter(a, b config.ShowValues) config.ShowValues {
	if a.Exposure(true) < b.Exposure(true) {
		return a
	}
	return b
}

// twin returns an engine that knows what this one does, and never runs. It has
// no head where no commit has been usable since the start.
func (e *Engine) twin(ctx context.Context, remote *source.Remote, renderer *render.Renderer) (*Engine, error) {
	twin := newEngine(ctx, Options{
		Client: e.Client, Store: e.Store, Remote: remote, Renderer: renderer, ConfigFile: e.ConfigFile,
		Concurrency: max(e.Concurrency/4, 1), Logger: zap.NewNop(), ReadOnly: e.ReadOnly,
		Labels: e.Labels, Home: e.Home, Idle: e.Idle, Shared: e.Shared,
	})
	twin.concealed = true
	err := e.await(ctx, func() bool {
		twin.sealer, twin.head, twin.seq, twin.overrides, twin.cluster.Revision = e.sealer, e.head, e.seq, e.overrides, e.cluster.Revision
		twin.cluster.Layout = e.cluster.Layout
		if e.head != nil {
			if rendering, _ := e.otherRenders(); rendering != "" {
				return false
			}
			twin.cluster.Revision = e.head.Revision()
		} else if e.cluster.ConfigError == "" {
			return false
		}
		for name, p := range e.paths {
			c := twin.addPath(name)
			c.settings, c.declaration, c.renderErr, c.frozen, c.listed = p.settings, p.declaration, p.renderErr, p.frozen, p.listed
			c.observing, c.sources = p.observing, p.renderSources
			if c.inputs, c.outcome.revision = p.renderInputs, twin.cluster.Revision; e.head != nil {
				c.rendered = p.target
			}
			for id, obj := range p.objects {
				c.objects[id] = &object{id: id, owner: c, record: obj.record, leaving: obj.leaving, lost: obj.lost, doubtful: obj.doubtful}
				twin.objects[id] = c.objects[id]
			}
		}
		return true
	})
	if err != nil {
		twin.halt()
		return nil, err
	}
	// A change is measured against what the head declares, and not what a pin does.
	for _, p := range twin.paths {
		if p.rendered != nil && p.rendered.pin != "" {
			(&pass{path: p, t: p.rendered.pinnedAt(""), fresh: true}).prepare(ctx)
		}
	}
	return twin, nil
}

// settingsInForce resolves the head's configuration against the merged folders, so that its patterns cover new ones.
func (e *Engine) settingsInForce(merged *source.Snapshot) (inForce []config.Path) {
	if e.head != nil {
		file := CleanPath(cmp.Or(e.ConfigFile, config.DefaultFile))
		content, readErr := e.head.ReadFile(file)
		if mixed, err := merged.With(map[string][]byte{file: content}); err == nil && readErr == nil {
			if configuration, err := config.LoadFor(mixed, e.ConfigFile, e.identity()); err == nil {
				return configuration.Paths
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.paths)) {
		// A path that never had an object has no stored settings.
		if p := e.paths[name]; p.rendered != nil && !p.rendered.dropped || p.rendered == nil && len(p.listed) > 0 {
			inForce = append(inForce, p.settings)
		}
	}
	return inForce
}

// prepareProposal renders what the change affects, and returns a pass for each such path.
func (e *Engine) prepareProposal(ctx context.Context, merged *source.Snapshot, proposed *config.Config, inForce []config.Path) ([]*pass, *proposal, error) {
	change := &proposal{base: map[*path]*declaration{}, unknown: map[string]bool{}, withStandIns: map[*path]error{}}
	known := map[string]config.Path{}
	for _, settings := range inForce {
		known[settings.Path] = settings
	}
	trusted := &config.Config{Paths: slices.Clone(proposed.Paths), Elsewhere: proposed.Elsewhere, Folders: proposed.Folders}
	for i, settings := range trusted.Paths {
		if base, found := known[settings.Path]; found {
			// Which chart is rendered, and with which values, is content and no right.
			base.Helm, base.Terraform, base.Substitute = settings.Helm, settings.Terraform, settings.Substitute
			if base.Type == "" && settings.Type == config.TypePlain {
				base.Type = config.TypePlain // That is how a folder stops being a kustomization or chart.
			}
			trusted.Paths[i] = base
		} else {
			change.unknown[settings.Path] = true
		}
	}
	e.mu.Lock()
	targets := e.targets(merged, trusted)
	e.mu.Unlock()
	var affected []*pass
	for p, t := range targets {
		p.target, change.base[p] = t, p.declaration
		ps := &pass{path: p, t: t, fresh: true, proposal: change}
		var err error
		if ps.client, err = e.clientFor(t.settings); err != nil {
			return nil, nil, err
		}
		// A render that was cut short tells nothing of its inputs, and its failure is not the change's doing.
		if base := p.rendered; p.renderErr != nil && !t.dropped && !p.readsTheSame(base.snapshot) && reflect.DeepEqual(base.request, t.request) && base.snapshot.Hash(p.name) == merged.Hash(p.name) {
			p.renderedSeq, p.renderInputs = t.seq, p.inputs
			continue
		}
		isAffected := p.rendered == nil || !ps.sameRender(p.rendered)
		// Both sides get the same stand-ins, so that only what the change does shows.
		if isAffected && p.rendered != nil && p.declaration != nil && p.declaration.private {
			change.base[p], change.withStandIns[p] = (&pass{path: p, t: p.rendered}).render(ctx)
			p.rendered = nil
		}
		if ps.prepare(ctx); ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		if isAffected {
			affected = append(affected, ps)
			change.noteFailure(ps.renderErr)
		}
	}
	slices.SortFunc(affected, func(a, b *pass) int { return strings.Compare(a.name, b.name) })
	return affected, change, nil
}

var quoted = regexp.MustCompile(` "[^"]*"`)

// withoutLiveValues is for an object that exists and is not ours, about which a proposal may learn nothing.
func withoutLiveValues(step plan.Step, err error) (plan.Step, error) {
	hidden := plan.Step{Action: plan.Update, Reason: "adopts an object that exists; its fields are not shown"}
	if strings.HasPrefix(step.Reason, plan.NotChecked) {
		hidden.Reason = plan.NotChecked + "; it " + hidden.Reason
	}
	refusal, byServer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return hidden, nil
	case !byServer:
		return hidden, &maskedError{text: quoted.ReplaceAllString(err.Error(), ""), cause: err}
	}
	text := fmt.Sprintf("it exists and is not managed, and the server refuses to change it (%s)", cmp.Or(string(refusal.Status().Reason), "no reason given"))
	if details := refusal.Status().Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Field != "" {
		field, _, _ := strings.Cut(details.Causes[0].Field, "[") // A key may follow.
		text += " at " + field
	}
	return hidden, &maskedError{text: text + "; `holdfast diff` shows why", cause: err}
}
