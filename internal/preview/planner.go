// Package preview says what a sync would do, without doing it: for `diff`, `scan`, a pull request,
// and the pull request that accepts drift. It starts no loop, and needs no lease.
package preview

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/prune"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// change is what is being previewed: a work tree, or a pull request.
type change interface {
	// touches reports whether the change may have the path write the object.
	touches(ps *pass, id resource.ID) bool
	// causes reports whether a step for an object is the change's doing.
	causes(ps *pass, step plan.Step) bool
	// excuses reports whether the path's failure to render says nothing about the change.
	excuses(p *managed.Path) bool
	// observed returns the steps of a path that is never applied.
	observed(ctx context.Context, ps *pass) []plan.Step
	// try returns the step for an object that Git changes.
	try(ctx context.Context, ps *pass, m *desired.Manifest) (plan.Step, error)
	// unchanged lists the objects to look for drift in, of those that have no step.
	unchanged(ps *pass, steps []plan.Step) []managed.Object
	// runsHooks reports whether the change has the hooks of a release run, given that they are due.
	runsHooks(ps *pass, r *desired.Release) bool
}

// planner makes the passes of one preview.
type planner struct {
	cluster  *installation.Cluster
	renderer *prepare.Renderer
	writer   *apply.Writer
	// outage is set where the cluster, and not the change, made a step fail.
	outage    error
	rollsBack bool
}

func newPlanner(cluster *installation.Cluster, access prepare.Access) *planner {
	return &planner{
		cluster: cluster, renderer: prepare.NewRenderer(cluster, access), writer: apply.NewWriter(cluster), rollsBack: access.RollsBack,
	}
}

func (pl *planner) noteFailure(err error) {
	if kube.IsTransient(err) {
		pl.outage = err
	}
}

type pass struct {
	*apply.Pass
	preparer *prepare.Preparer
	// fails says that the path's changes would not all go through.
	fails bool
	// unpinned says that the change ends the path's rollback.
	unpinned bool
}

// passFor gives the path a target, and renders nothing yet.
func (pl *planner) passFor(name string, t *desired.Target) (*pass, error) {
	pl.cluster.Update(func(c *managed.Change) { c.Retarget(name, t) })
	ps, err := pl.cluster.NewPass(name, t)
	return &pass{Pass: pl.writer.For(ps), preparer: pl.renderer.NewPreparer()}, err
}

// passesFor makes the snapshot the head, and returns a pass for each path, by name. With pins, a path's target is its pinned commit.
func (pl *planner) passesFor(snapshot *source.Snapshot, configuration *config.Config, pins bool) (passes []*pass, err error) {
	var targets map[string]*desired.Target
	pl.cluster.Update(func(c *managed.Change) { targets = c.Advance(snapshot, configuration, nil) })
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		t := targets[name]
		if pins {
			t = t.PinnedAt(pl.cluster.View().PinOf(name))
		}
		ps, err := pl.passFor(name, t)
		if err != nil {
			return nil, err
		}
		passes = append(passes, ps)
	}
	return passes, nil
}

func (ps *pass) prepare(ctx context.Context) { ps.preparer.Prepare(ctx, ps.Pass.Pass) }

// endPin has the path planned as if no pin or rollback kept anything back.
func (pl *planner) endPin(name string) {
	pl.cluster.Update(func(c *managed.Change) {
		c.Touch()
		c.Overrides, _ = pathplan.End(c.Overrides, name, status.Override.Pins, audit.Entry{})
	})
}

// plan returns the steps of the passes, once all paths have rendered.
func (pl *planner) plan(ctx context.Context, passes []*pass, of change) plan.Plan {
	steps := make([][]plan.Step, len(passes))
	for _, ps := range passes {
		if ps.Target.Pin == "" && ps.preparer.EndsRollback(ctx, ps.Pass.Pass) {
			pl.endPin(ps.Name)
			ps.unpinned = true
		}
	}
	for i, ps := range passes {
		steps[i] = pl.writes(ctx, ps, of)
	}
	result := plan.Plan{Steps: []plan.Step{}}
	// Prunes come last, when each object that moves has found its new path.
	prunes := make([]*prune.Rehearsal, len(passes))
	for i, ps := range passes {
		if next := ps.Next(); next.Course == pathplan.Deploy {
			prunes[i] = prune.New(pl.renderer).DryRun(ctx, ps.Pass, next, !ps.fails)
		}
	}
	for i, ps := range passes {
		next := ps.Next()
		if prunes[i] != nil {
			for _, f := range prunes[i].Failures {
				pl.noteFailure(f.Err)
			}
			removals := prunes[i].Steps()
			steps[i] = slices.Concat(steps[i], removals, ps.deleteHooks(removals, of))
		}
		for _, step := range steps[i] {
			if step.Kind == "" || step.Action == plan.Run || of.causes(ps, step) {
				result.Add(next.KeptBack(step))
			}
		}
	}
	result.Sort()
	return result
}

// deleteHooks returns the steps of the hooks that go with the change's removals.
func (ps *pass) deleteHooks(removals []plan.Step, of change) (steps []plan.Step) {
	p := ps.Path()
	removals = slices.DeleteFunc(slices.Clone(removals), func(step plan.Step) bool { return !of.causes(ps, step) })
	for _, f := range pathplan.Farewells(p, ps.Store.Farewells(p.Name)) {
		if f.IsRemoval(ps.View(), removals) {
			steps = append(steps, f.Steps("", f.Awaited()...)...)
		}
	}
	return steps
}

// writes returns all the path's steps but those of its prune.
func (pl *planner) writes(ctx context.Context, ps *pass, of change) (steps []plan.Step) {
	p, next := ps.Path(), ps.Next()
	switch {
	case errors.Is(p.RenderErr, render.ErrEncrypted), p.RenderErr != nil && of.excuses(p):
		return []plan.Step{{Path: p.Name, Action: plan.Skip, Reason: plan.NotChecked + ": " + p.RenderErr.Error()}}
	case next.Course == pathplan.StayFrozen:
		steps = next.Skipped
	case p.RenderErr != nil:
		return []plan.Step{{Path: p.Name, Action: plan.Fail, Reason: p.RenderErr.Error()}}
	case next.Course == pathplan.Observe:
		return of.observed(ctx, ps)
	default:
		steps = pl.deploy(ctx, ps, next, of)
	}
	objects := of.unchanged(ps, steps)
	checked := make([]plan.Step, len(objects))
	lanes.Each(ctx, ps.Lanes, objects, func(i int, obj managed.Object) {
		step, err := ps.DryCheck(ctx, obj.ID)
		checked[i] = ps.complete(step, obj.ID, err)
	})
	return append(steps, checked...)
}

func (pl *planner) deploy(ctx context.Context, ps *pass, next pathplan.Steps, of change) []plan.Step {
	p, failures, held := ps.Path(), managed.Failures{}, ps.preparer.Held(ps.Pass.Pass)
	prune.NoteSize(ps.Pass, next)
	isLeft := func(m *desired.Manifest) bool { return !of.touches(ps, m.ID) }
	stillFails := slices.ContainsFunc(next.Changed, func(m *desired.Manifest) bool {
		return isLeft(m) && p.Outcome.Failures[m.ID].Err != nil
	})
	wanted, steps := ps.withoutPinned(slices.DeleteFunc(next.Changed, isLeft))
	queue, _ := ps.Reserve(ctx, wanted, failures)
	for id, hold := range held {
		steps = append(steps, plan.Step{Path: p.Name, ID: id, Action: plan.Hold, File: hold.File, Reason: hold.Err.Error()})
	}
	for id, f := range failures {
		step := plan.Step{Path: p.Name, ID: id, Action: plan.Fail, File: f.File, Reason: f.Err.Error()}
		if errors.Is(f.Err, kube.ErrUnknownKind) && apply.BringsKindOf(ps.View(), p.Declaration.Find(id).Declared) {
			step.Action, step.Reason = plan.Create, apply.NotCheckable
		}
		steps = append(steps, step)
	}
	queue = slices.DeleteFunc(queue, func(m *desired.Manifest) bool { return held[m.ID].Err != nil })
	tried, errs := make([]plan.Step, len(queue)), make([]error, len(queue))
	lanes.Each(ctx, ps.Lanes, queue, func(i int, m *desired.Manifest) { tried[i], errs[i] = of.try(ctx, ps, m) })
	for i, m := range queue {
		pl.noteFailure(errs[i])
		tried[i].File = m.File
		steps = append(steps, ps.complete(tried[i], m.ID, errs[i]))
	}
	for i, step := range steps {
		steps[i] = ps.checkLocally(step)
	}
	ps.fails = stillFails ||
		slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Action == plan.Fail || step.Action == plan.Hold })
	for _, r := range next.Releases {
		if of.runsHooks(ps, r) {
			steps = append(steps, r.Steps(desired.OccasionOf(pathplan.IsInstall(p, r.Name), pl.rollsBack), desired.ChangePhases...)...)
		}
	}
	return steps
}

// withoutPinned takes out what another path keeps under its pin. A plan renders that path as if it had none, and so would let it go.
func (ps *pass) withoutPinned(wanted []*desired.Manifest) (free []*desired.Manifest, steps []plan.Step) {
	v := ps.View()
	for _, m := range wanted {
		owner, obj := v.Find(m.ID)
		if owner == nil || owner.Name == ps.Name || !obj.IsApplied() || owner.Observed ||
			v.PinOf(owner.Name) == "" || owner.Target.Pin != "" ||
			slices.ContainsFunc(owner.Outcome.Held, func(hold status.Hold) bool { return hold.ID == m.ID }) {
			free = append(free, m)
			continue
		}
		step := plan.Step{Path: ps.Name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: "path " + owner.Name + " has it, and is pinned"}
		if obj.Record.Digest != m.Digest {
			step.Action, step.Reason = plan.Fail, step.Reason+" to a commit that declares it otherwise"
		}
		steps = append(steps, step)
	}
	return free, steps
}

// complete has the step name its object, and show the error if there is one.
func (ps *pass) complete(step plan.Step, id resource.ID, err error) plan.Step {
	if step.Path, step.ID = ps.Name, id; err != nil {
		step.Action, step.Reason = plan.Fail, err.Error()
	}
	return step
}
