package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Preview returns what a sync of the snapshot would do, checked by dry runs. It
// changes nothing, and needs no lease. The plan covers the paths in the folder.
func Preview(ctx context.Context, options Options, snapshot *source.Snapshot, folder string) (plan.Plan, error) {
	options.Remote = nil
	e := newEngine(ctx, options)
	defer e.halt()
	passes, err := e.passesFor(ctx, snapshot)
	if err != nil {
		return plan.Plan{}, err
	}
	if !slices.ContainsFunc(passes, func(ps *pass) bool { return Contains(folder, ps.name) }) {
		return plan.Plan{}, fmt.Errorf("%s is no path of the configuration and holds none; add it to %s, or name the repository's root", folder, config.DefaultFile)
	}
	var rendering sync.WaitGroup
	for _, ps := range passes {
		rendering.Go(func() { ps.prepare(ctx) })
	}
	if rendering.Wait(); ctx.Err() != nil {
		return plan.Plan{}, ctx.Err()
	}
	result := previewAll(ctx, slices.DeleteFunc(passes, func(ps *pass) bool { return !Contains(folder, ps.name) }))
	e.maskSteps(result.Steps)
	return result, ctx.Err()
}

// passesFor loads the state into an engine that never runs, and returns a pass for each path, by name.
func (e *Engine) passesFor(ctx context.Context, snapshot *source.Snapshot) (passes []*pass, err error) {
	// The state has the cluster's labels.
	if _, err := e.load(ctx, false); err != nil {
		return nil, err
	}
	configuration, err := e.configurationOf(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for p, t := range e.targets(snapshot, configuration) {
		ps := &pass{path: p, t: t, fresh: true}
		if ps.client, err = e.clientFor(t.settings); err != nil {
			return nil, err
		}
		p.target, passes = t, append(passes, ps)
	}
	slices.SortFunc(passes, func(a, b *pass) int { return strings.Compare(a.name, b.name) })
	return passes, nil
}

func previewAll(ctx context.Context, passes []*pass) plan.Plan {
	result := plan.Plan{Steps: []plan.Step{}}
	// Prunes come last, when each object that moves has found its new path.
	for _, step := range []func(*pass, context.Context) []plan.Step{(*pass).previewApply, (*pass).previewPrune} {
		for _, ps := range passes {
			for _, planned := range step(ps, ctx) {
				if ps.proposal == nil || planned.Kind == "" || planned.Action == plan.Run || ps.proposal.changes(ps.path, planned.ID) {
					result.Add(ps.noteOverride(planned))
				}
			}
		}
	}
	result.Sort()
	return result
}

func (ps *pass) previewApply(ctx context.Context) []plan.Step {
	switch {
	// What fails with stand-ins even without the change is not the change's fault.
	case errors.Is(ps.renderErr, render.ErrEncrypted), ps.renderErr != nil && ps.proposal != nil && ps.proposal.withStandIns[ps.path] != nil:
		return []plan.Step{{Path: ps.name, Action: plan.Skip, Reason: plan.NotChecked + ": " + ps.renderErr.Error()}}
	case ps.observing && ps.renderErr == nil:
		return ps.previewObserved(ctx)
	case ps.frozen && !ps.observing:
		steps := ps.skipped()
		if ps.proposal != nil {
			return steps
		}
		return append(steps, ps.previewObjects(ctx, nil, steps)...)
	case ps.renderErr != nil:
		return []plan.Step{{Path: ps.name, Action: plan.Fail, Reason: ps.renderErr.Error()}}
	}
	ps.e.mu.Lock()
	pending := slices.DeleteFunc(ps.pending(), func(m *manifest) bool { return ps.proposal != nil && !ps.proposal.changes(ps.path, m.ID) })
	ps.e.mu.Unlock()
	queue, _ := ps.reserve(ctx, pending)
	var steps []plan.Step
	for id := range ps.inUse {
		steps = append(steps, plan.Step{Path: ps.name, ID: id, Action: plan.Hold, File: ps.declaration.objects[id].File, Reason: ps.holdFor(id).Error()})
	}
	for id, f := range ps.failures {
		step := plan.Step{Path: ps.name, ID: id, Action: plan.Fail, File: f.file, Reason: f.err.Error()}
		if errors.Is(f.err, kube.ErrUnknownKind) && ps.e.bringsKindOf(ps.declaration.objects[id]) {
			step.Action, step.Reason = plan.Create, notCheckable
			delete(ps.failures, id)
		}
		steps = append(steps, step)
	}
	steps = append(steps, ps.previewObjects(ctx, queue, steps)...)
	for _, step := range steps {
		if step.Action == plan.Fail || step.Action == plan.Hold {
			ps.failures[step.ID] = failure{}
		}
	}
	return append(steps, ps.previewHooks(ctx)...)
}

const notCheckable = plan.NotCheckable + ": it needs a Namespace or CRD of the same change"

// previewObjects plans the changed objects and looks for drift in the others, leaving out those that have a step.
func (ps *pass) previewObjects(ctx context.Context, changed []*manifest, settled []plan.Step) []plan.Step {
	ps.e.mu.Lock()
	objects := maps.Clone(ps.objects)
	maps.DeleteFunc(objects, func(_ resource.ID, obj *object) bool { return obj.leaving })
	ps.e.mu.Unlock()
	for _, step := range settled {
		delete(objects, step.ID)
	}
	manifests := map[resource.ID]*manifest{}
	for _, m := range changed {
		manifests[m.ID] = m
	}
	if ps.proposal != nil {
		maps.DeleteFunc(objects, func(id resource.ID, _ *object) bool { return manifests[id] == nil })
	}
	steps := make([]plan.Step, len(objects))
	forEach(ctx, ps.e.writes, slices.Collect(maps.Values(objects)), func(i int, obj *object) {
		step, err := ps.previewObject(ctx, obj, manifests[obj.id])
		if step.Path, step.ID = ps.name, obj.id; err != nil {
			ps.proposal.noteFailure(err)
			step.Action, step.Reason = plan.Fail, err.Error()
		}
		if m := manifests[obj.id]; m != nil {
			step.File = m.File
		}
		steps[i] = step
	})
	return steps
}

// previewObject is given no manifest for an object that Git did not change.
func (ps *pass) previewObject(ctx context.Context, obj *object, m *manifest) (step plan.Step, err error) {
	var j *job
	var live fields.Object
	defer func() {
		if ps.proposal != nil && live != nil && ps.e.instance.PathOf(obj.id, live) == "" {
			step, err = withoutLiveValues(step, err)
		}
	}()
	if ps.proposal != nil && ps.proposal.unknown[ps.name] {
		return plan.Step{Action: createOrUpdate(obj.record), Reason: onlyRendered}, nil
	}
	if ps.proposal != nil && len(m.Hidden) > 0 {
		return plan.Step{Action: createOrUpdate(obj.record), Reason: plan.NotChecked + ": it holds encrypted or generated values, which a preview never sees"}, nil
	}
	if m == nil {
		if j = ps.e.checkJob(obj); j == nil {
			return plan.Step{Action: plan.Unchanged}, nil
		}
		live, _, err = j.observe(ctx)
		if _, unwatchable := errors.AsType[watchError](err); unwatchable {
			live, err = get(ctx, j.client, j.kind, obj.id)
		}
	} else {
		ps.e.mu.Lock()
		j = ps.e.newJob(obj, ps.t.settings, ps.client, m.Declared)
		j.input.FromCommit = true
		ps.e.mu.Unlock()
		if j.kind, err = ps.client.Resolve(ctx, m.gvk()); err == nil {
			live, err = get(ctx, j.client, j.kind, obj.id)
		}
		// The rights in a new namespace come with it.
		if errors.Is(err, kube.ErrUnknownKind) && ps.e.bringsKindOf(m) || apierrors.IsForbidden(err) && ps.e.bringsNamespaceOf(m) {
			return plan.Step{Action: createOrUpdate(j.input.Record), Reason: notCheckable}, nil
		}
	}
	if err != nil {
		return plan.Step{}, err
	}
	j.forced, j.spared = ps.t.settings.Drift.Reverts(), ps.proposal != nil
	result, err := j.decide(ctx, live)
	if held, ok := errors.AsType[*heldError](err); ok {
		return plan.Step{Action: plan.Hold, Reason: held.Error()}, nil
	}
	if result.Step.Action == plan.Drift && ps.t.settings.Drift == config.DriftOff {
		result.Step = plan.Step{Action: plan.Unchanged}
	}
	if err != nil || result.Write == nil || m == nil {
		return result.Step, err
	}
	return j.dryRun(ctx, result, m)
}

func createOrUpdate(record *plan.Record) plan.Action {
	if record == nil {
		return plan.Create
	}
	return plan.Update
}

// dryRun asks the server about a planned write, and amends the step by its answer.
func (j *job) dryRun(ctx context.Context, result converged, m *manifest) (plan.Step, error) {
	step := result.Step
	_, err := j.write(ctx, result.live, result.Write, true)
	refusal := j.masked(err, result.Write.Payload, result.live)
	switch {
	case j.clashesWithHandEdit(ctx, result, err):
		j.input.Displace = true
		displacing, err := j.decide(ctx, result.live)
		if err != nil || displacing.Write == nil {
			return step, refusal
		}
		return j.dryRun(ctx, displacing, m)
	case err == nil, apierrors.IsConflict(err):
	case apierrors.IsNotFound(err) && j.e.bringsNamespaceOf(m), kube.IsSchemaMismatch(err) && j.e.bringsKindOf(m):
		step.Reason = notCheckable
	case kube.RefusesDryRun(err), kube.IsTransient(err) && kube.IsWebhookFailure(err), apierrors.IsInvalid(err) && result.Write.ManagedFields != nil && !kube.IsImmutable(err) && j.isValidAlone(ctx):
		// The last case needs the change of ownership that a dry run cannot make first.
		step.Reason = plan.NotChecked + ": " + refusal.Error()
	case kube.IsImmutable(err):
		refusal = j.checkRecreate(ctx, result.live, refusal)
		if held, ok := errors.AsType[*heldError](refusal); ok {
			step.Action, step.Reason = plan.Hold, held.Error()
			break
		}
		step.Action, step.Reason = plan.Recreate, "an immutable field changes"
		return step, refusal
	default:
		return step, refusal
	}
	return step, nil
}

// bringsNamespaceOf reports whether some path declares the object's Namespace, and has yet to apply it.
func (e *Engine) bringsNamespaceOf(m *manifest) bool {
	id := resource.ID{Kind: resource.Namespace.Kind, Name: m.ID.Namespace}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.declaredBy(id) != nil && (e.objects[id] == nil || e.objects[id].record == nil)
}

// bringsKindOf reports whether some path has yet to apply a CRD that serves the object's kind and version.
func (e *Engine) bringsKindOf(m *manifest) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.paths {
		if p.declaration == nil {
			continue
		}
		if defined, found := p.declaration.defined[m.ID.GroupKind()]; found {
			crd := p.declaration.objects[defined.id]
			return slices.Contains(defined.versions, m.gvk().Version) && (e.objects[crd.ID] == nil || !e.objects[crd.ID].holds(crd))
		}
	}
	return false
}

func (ps *pass) previewPrune(ctx context.Context) []plan.Step {
	if ps.frozen || ps.observing || ps.renderErr != nil {
		return nil
	}
	ps.vetClaims(ctx)
	ps.e.mu.Lock()
	candidates := ps.candidates()
	_, broken := ps.e.otherRenders()
	ps.e.mu.Unlock()
	wait := waitForRender(ps.mayHaveTaken(ctx, broken, candidates))
	if hold := ps.unselectedHold(); hold.Reason != "" {
		wait = hold
	} else if len(ps.failures) > 0 {
		wait = status.Hold{Reason: status.ApplyFailed, Message: "the path fails to apply"}
	}
	failures := map[resource.ID]failure{}
	var steps []plan.Step
	removals, _ := ps.planPrune(ctx, candidates, wait, failures)
	for _, r := range removals {
		if f, failed := failures[r.Step.ID]; failed {
			ps.proposal.noteFailure(f.err)
			r.Step.Action, r.Step.Reason = plan.Fail, f.err.Error()
		}
		if r.Step.Action != plan.Unchanged {
			steps = append(steps, r.Step)
		}
	}
	return steps
}
