package prune

import (
	"context"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Rehearsal is a prune that has been judged on a fork, and is not carried out.
type Rehearsal struct {
	ps       *apply.Pass
	removals []removal
	// Failures says why some objects could not be judged.
	Failures managed.Failures
}

// DryRun judges what Prune would do once the path is healthy, and notes the holds in the fork.
// All paths must have rendered. Applies says that the path's own changes would go through.
func (p *Pruner) DryRun(ctx context.Context, of *apply.Pass, next pathplan.Steps, applies bool) *Rehearsal {
	ps := pass{of, p}
	candidates := ps.candidates(ctx, next.Leaving)
	wait := ps.wait(ctx, ps.View(), candidates)
	if wait.Reason != status.NotSelected && !applies {
		wait = status.Hold{Reason: status.ApplyFailed, Message: "the path fails to apply"}
	}
	judged := ps.judge(ctx, candidates, wait)
	rehearsal := &Rehearsal{ps: of, removals: judged.removals(ps.Path().Declaration), Failures: judged.failures}
	var held []status.Hold
	for _, r := range rehearsal.removals {
		if r.Step.Action == plan.Hold {
			held = append(held, status.Hold{ID: r.Step.ID, Reason: r.Held})
		}
	}
	ps.EditPath(ps.Name, func(p *managed.Path) { p.Outcome.Held = held })
	return rehearsal
}

// Steps comes after the dry runs of all paths, since a deletion waits for those that are held in the path's dependants.
func (r *Rehearsal) Steps() (steps []plan.Step) {
	v := r.ps.View()
	s := sequenceOf(v, r.ps.Path(), pathplan.HeldDependant(v, r.ps.Name))
	s.foreseen = true
	batches := inBatches(r.removals)
	s.order(batches)
	for _, removal := range slices.Concat(batches...) {
		step := removal.Step
		if f, failed := r.Failures[step.ID]; failed {
			step.Action, step.Reason = plan.Fail, f.Err.Error()
		}
		if step.Action != plan.Unchanged {
			steps = append(steps, step)
		}
	}
	return steps
}
