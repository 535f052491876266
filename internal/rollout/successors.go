package rollout

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// withWayCleared adds to an outcome in which objects were refused the holds on those that may be in their way.
func (ps *pass) withWayCleared(ctx context.Context, outcome managed.Outcome) managed.Outcome {
	if outcome.Ready.Reason != status.ApplyFailed || len(outcome.Failures) == 0 || !ps.Path().HasLeaving() {
		return outcome
	}
	next := ps.Next()
	if len(next.Skipped) > 0 {
		return outcome
	}
	done := len(ps.Done)
	held := ps.pruner.ClearWay(ctx, ps.Pass, next.Leaving, outcome.Failures)
	if len(ps.Done) > done {
		ps.Update(func(c *managed.Change) { c.Request(ps.Name) })
		return *ps.unfinished("")
	}
	return ps.attempt().InTheWay(outcome, held)
}
