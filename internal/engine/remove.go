package engine

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// carryOut removes in the reverse order of applying, and stops at a stage that fails.
func (ps *pass) carryOut(ctx context.Context, removals []removal, result *pruneResult) {
	stages := map[stage][]removal{}
	for _, r := range removals {
		if r.Step.Overwrites != nil {
			ps.noteOverwritten(r)
		}
		if r.Step.Action == plan.Hold {
			result.held = append(result.held, status.Hold{ID: r.obj.id, Reason: r.Held, Message: r.Step.Reason})
		} else {
			stages[stageOf(r.obj.id)] = append(stages[stageOf(r.obj.id)], r)
		}
	}
	if err := ps.dropRecords(ctx, stages); err != nil {
		for _, batch := range stages {
			result.failures[batch[0].obj.id] = failure{err: err}
		}
	}
	removed := false
	for s := interceptors; s >= containers && len(result.failures) == 0 && !result.early; s-- {
		batch := stages[s]
		errs := make([]error, len(batch))
		forEach(ctx, ps.e.writes, batch, func(i int, _ removal) { errs[i] = ps.remove(ctx, &batch[i]) })
		for i, r := range batch {
			switch {
			case errors.Is(errs[i], errSuperseded) || ctx.Err() != nil:
				result.early = true
			case errs[i] != nil:
				result.failures[r.obj.id] = failure{err: errs[i]}
			default:
				removed = true
				ps.done.Add(plan.Step{Action: r.Step.Action})
				delete(ps.health, r.obj.id)
			}
		}
	}
	if removed {
		ps.e.update(ps.madeProgress)
	}
}

// noteOverwritten tells, once, of the hand edits that end with a leaving object.
func (ps *pass) noteOverwritten(r removal) {
	r.obj.work.Lock()
	defer r.obj.work.Unlock()
	ps.e.mu.Lock()
	told := r.obj.record == nil || slices.ContainsFunc(ps.overwritten, func(found status.Drift) bool { return found.ID == r.obj.id })
	var j *job
	if !told {
		j = ps.e.recordJob(r.obj, ps.client)
	}
	ps.e.mu.Unlock()
	if !told {
		j.revision = ps.t.applied()
		j.note(converged{Decision: plan.Decision{Overwritten: r.edits}, live: r.live})
	}
}

// dropRecords comes before any deletion. After a crash, a record of a pruned
// object would make its absence look like drift if Git declared it again.
func (ps *pass) dropRecords(ctx context.Context, stages map[stage][]removal) error {
	ps.e.mu.Lock()
	for _, batch := range stages {
		for _, r := range batch {
			if r.obj.owner == ps.path {
				r.obj.record, r.obj.source = nil, nil
				ps.records.Remove(r.obj.id)
			}
		}
	}
	ps.e.mu.Unlock()
	return ps.records.Flush(ctx)
}

func (ps *pass) remove(ctx context.Context, r *removal) (err error) {
	obj := r.obj
	obj.work.Lock()
	defer obj.work.Unlock()
	checkFresh := func() error {
		ps.e.mu.Lock()
		defer ps.e.mu.Unlock()
		if ps.target != ps.t || obj.owner != ps.path || obj.override() != nil {
			return errSuperseded
		}
		obj.pruning = true
		return nil
	}
	if err := checkFresh(); err != nil {
		return err
	}
	defer ps.e.update(func() {
		if obj.pruning = false; err == nil {
			obj.forget()
		}
		ps.wakeOthers()
	})
	for attempt := 0; ; attempt++ {
		switch {
		case r.Step.Action == plan.Delete:
			if err = ps.client.Delete(kube.WithPrecondition(ctx, checkFresh), r.kind, obj.id, r.live); err == nil && plan.IsCustom(obj.id) {
				// Another path may have taken the version away since the object was read.
				err = checkServed(ctx, ps.client, r.kind, obj.id)
			}
		case r.Unmark:
			_, err = ps.client.PatchMetadata(ctx, r.kind, obj.id, resource.Version(r.live), fields.Object{
				"labels":      fields.Object{resource.InstanceLabel: nil, resource.BlockLabel: nil},
				"annotations": fields.Object{resource.PathAnnotation: nil, resource.IdentityAnnotation: nil, resource.InventoryAnnotation: nil},
			})
		}
		if ps.mayNotRelease(err) {
			err = nil
		}
		if err == nil && r.Step.Action != plan.Unchanged {
			ps.recordStep(r.Step)
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return masked(err, r.live)
		}
		// It changed since it was judged, perhaps to protect it.
		judged := r.live
		if r.live, err = ps.getIfServed(ctx, r.kind, obj.id); err != nil {
			return err
		}
		again := plan.Removable(ps.e.instance, ps.t.settings, obj.id, r.live)
		if again.Step.Action == plan.Delete && (r.Step.Action != plan.Delete || !plan.IsSameToDelete(obj.id, judged, r.live)) {
			return errors.New("it changed while it was being pruned, and is judged again")
		}
		r.Removal = again
	}
}
