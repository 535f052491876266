package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// maxAccepted bounds the renders that one request causes.
const maxAccepted = 100

var errNotSeen = errors.New("its drift is not one that was shown when this was asked for; look at it, and ask again")

// acceptance builds a change to Git, one drifted object after the other.
type acceptance struct {
	*path
	renderer *render.Renderer
	t        *target
	// now and declared are the files and the declaration with what is accepted so far.
	now      *source.Snapshot
	declared *declaration
	// applied is the path's own declaration, with what was decrypted for it.
	applied *declaration
	// standIns replace the generated values.
	standIns []helm.Value
	// exposure is what may be committed.
	exposure fields.Exposure
}

// Accept returns the files that would put a path's drift into Git, having checked
// that they render to the live objects. Free text goes only to a private repository, unless the path opts in.
func (e *Engine) Accept(ctx context.Context, renderer *render.Renderer, request state.Request, private bool) (accept.Proposal, error) {
	a, drifted, err := e.startAcceptance(ctx, request.Path, request.Only)
	if err != nil {
		return accept.Proposal{}, err
	}
	if e.mayShare(a.t.settings) && !request.AllClusters {
		return accept.Proposal{}, errors.New("other clusters may have this folder too, and would change with it; to accept that, add --all-clusters")
	}
	if a.exposure = fields.HarmlessValues; private || a.t.settings.ShowValues == config.ShowAlways {
		a.exposure = fields.AllValues
	}
	// The renderer has no keys, so what is edited is compared with a render that had none either.
	a.renderer, a.applied = renderer, a.declared
	if a.declared.private {
		if a.declared, err = a.render(ctx, a.now); err != nil {
			return accept.Proposal{}, fmt.Errorf("the path cannot be rendered without decrypting: %w", err)
		}
	}
	proposal := accept.Proposal{Path: a.name, Base: a.t.revision(), Tree: a.now.Hash("."), Files: accept.Files{}}
	for _, found := range drifted {
		files, err := accept.Files(nil), errNotSeen
		if request.Covers.HasDrift(found) {
			files, err = a.accept(ctx, found)
		}
		if err != nil {
			proposal.Refusals = append(proposal.Refusals, fmt.Sprintf("%s: %s", found.ID, err))
			continue
		}
		maps.Copy(proposal.Files, files)
		proposal.Accepted = append(proposal.Accepted, found)
	}
	return proposal, ctx.Err()
}

func (e *Engine) startAcceptance(ctx context.Context, name, only string) (a *acceptance, drifted []status.Drift, err error) {
	observing := false
	err = e.await(ctx, func() bool {
		p := e.paths[name]
		if p == nil {
			return true
		}
		if p.concluded == nil || p.concluded != p.target {
			return false
		}
		now := p.status()
		a, drifted = &acceptance{path: p, t: p.target, now: p.target.snapshot, declared: p.declaration}, now.Drifted
		if p.renderErr != nil || e.cluster.ConfigError != "" {
			a.now = nil
		}
		observing = p.observing
		return now.Checked
	})
	drifted = slices.DeleteFunc(drifted, func(found status.Drift) bool { return only != "" && !found.IsNamed(only) })
	switch {
	case err != nil:
	case a == nil:
		err = fmt.Errorf("there is no path %q", name)
	case a.now == nil || a.t.dropped:
		err = errors.New("the newest commit does not give this path's objects; mend that first")
	case observing:
		err = errors.New("the path is only compared, so there is no applied state to tell a hand edit from; change Git yourself")
	case a.declared.charted && !accept.IsKustomization(a.now, name):
		err = errors.New("a chart's objects cannot be mapped back to its values; change those yourself")
	case a.t.pin != "":
		err = errors.New("the path is pinned, so its objects are not those of the newest commit; resume it first")
	case a.t.settings.ShowValues == config.ShowNever:
		err = errors.New("the path has `showValues: never`, so its live values do not go to GitHub")
	case len(drifted) == 0:
		err = fmt.Errorf("%s has no drift", strings.TrimSpace(name+" "+only))
	case len(drifted) > maxAccepted:
		err = fmt.Errorf("more than %d objects have drifted; name one as KIND/NAME", maxAccepted)
	}
	return a, drifted, err
}

func (a *acceptance) accept(ctx context.Context, found status.Drift) (accept.Files, error) {
	id := found.ID
	m := a.applied.objects[id]
	a.e.mu.Lock()
	obj := a.objects[id]
	current := obj != nil && m != nil && obj.holds(m) && !a.frozen
	a.e.mu.Unlock()
	var j *job
	if current {
		j = a.e.checkJob(obj)
	}
	if j == nil {
		return nil, errors.New("what Git says of it now is not what was applied, or the path is frozen")
	}
	j.spared, j.input.Declared = true, m.Declared
	live, _, err := j.observe(ctx)
	if err != nil {
		return nil, err
	}
	in := j.inputFor(ctx, live)
	if now, err := plan.Decide(in); err == nil && now.Standing != nil && !isSameEdit(&found, a.e.maskDrift(now.Standing)) {
		return nil, errNotSeen
	}
	subject := accept.Subject{ID: id, File: m.File, Folder: a.name, HasNamesake: a.declared.hasNamesake(id)}
	if subject.Declared, subject.Wanted, err = plan.Accept(in, a.exposure, &a.e.secrets); err != nil {
		return nil, err
	}
	ways, err := accept.Edits(a.now, subject)
	for _, files := range ways {
		if err = a.try(ctx, files, j, live); err == nil {
			return files, nil
		}
	}
	return nil, err
}

func (d *declaration) hasNamesake(id resource.ID) bool {
	for other := range d.objects {
		if other != id && other.GroupKind() == id.GroupKind() && other.Name == id.Name {
			return true
		}
	}
	return false
}

// try keeps the files if they end the job's drift and change nothing else.
func (a *acceptance) try(ctx context.Context, files accept.Files, j *job, live fields.Object) error {
	edited, err := a.now.With(files)
	if err != nil {
		return err
	}
	if other := a.otherReader(edited); other != "" {
		return fmt.Errorf("path %s uses the same files, and would change too", other)
	}
	declared, err := a.render(ctx, edited)
	if errors.Is(err, render.ErrMissing) {
		return errors.New("it is all that the path has; remove the path from the configuration")
	}
	if err != nil {
		return errors.New("it cannot be mapped back, since the edited files do not render: " + fields.Quote(err.Error()))
	}
	id := j.obj.id
	for _, other := range slices.Concat(slices.Collect(maps.Keys(declared.objects)), slices.Collect(maps.Keys(a.declared.objects))) {
		before, after := a.declared.objects[other], declared.objects[other]
		if other != id && (before == nil || after == nil || before.Digest != after.Digest) {
			return fmt.Errorf("it cannot be mapped back, since the edit would also change %s, as an anchor or a generated name does", other)
		}
	}
	if err := j.equalsLive(ctx, declared.objects[id], live); err != nil {
		return err
	}
	a.now, a.declared = edited, declared
	return nil
}

func (a *acceptance) render(ctx context.Context, snapshot *source.Snapshot) (*declaration, error) {
	request := a.t.request
	request.Surroundings = a.e.surroundings(chartCluster{settings: a.t.settings, concealed: true, standIns: a.standIns})
	result, err := a.e.renderFor(ctx, a.renderer, snapshot, a.t.settings, request)
	if err != nil {
		return nil, err
	}
	a.standIns = result.Details.Generated
	return a.e.declarer().declare(ctx, a.t.settings, result)
}

// otherReader names another path that the edit would affect, or returns "".
func (a *acceptance) otherReader(edited *source.Snapshot) string {
	inputs := map[string]render.Inputs{}
	a.e.mu.Lock()
	for name, p := range a.e.paths {
		inputs[name] = p.renderInputs
	}
	a.e.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if name != a.name && !inputs[name].Unchanged(edited) && inputs[name].Unchanged(a.t.snapshot) {
			return name
		}
	}
	return ""
}

// equalsLive asks the plan: to apply the manifest must change nothing, and leave no drift.
func (j *job) equalsLive(ctx context.Context, m *manifest, live fields.Object) error {
	if gone := live == nil || resource.IsTerminating(live); gone != (m == nil) {
		return errors.New("it cannot be mapped back, since the edit would rename it or leave it declared")
	} else if gone {
		return nil
	}
	in := j.inputFor(ctx, live)
	in.Declared = m.Declared
	decision, err := plan.Decide(in)
	left := slices.Concat(decision.Step.Changes, decision.Step.Overwrites)
	if decision.Standing != nil {
		left = append(left, decision.Standing.Changes...)
	}
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("it cannot be mapped back, since %s would still differ; "+
			"a kustomization's images, replicas and labels win over a patch, so change those yourself", fields.NoValues.Change(left[0]).Path)
	}
	return err
}
