package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxPlanBytes keeps an answer well within what a ConfigMap holds.
const maxPlanBytes = 512 << 10

// planRollback fills in where a rollback goes and from where, and puts what it changes into the answer.
func (o *overrides) planRollback(ctx context.Context, request state.Request, asked *status.Override, answer *state.Answer) (err error) {
	v := o.cluster.View()
	p := v.Path(request.Path)
	if p == nil || p.Target == nil {
		return errors.New("the daemon has not started on the path yet; ask again")
	}
	digits := cmp.Or(request.Revision, pathplan.RollbackTarget(p))
	// Whoever asks may not know that `onFailure` was quicker, and means the same commit.
	if inForce := v.RollbackOf(p.Name); inForce != nil && inForce.Automatic {
		digits = cmp.Or(request.Revision, inForce.Revision)
	}
	if why := pathplan.WhyNoRollback(v, p); why != "" {
		return fmt.Errorf("%s cannot be rolled back, since %s", p.Name, why)
	} else if digits == "" {
		return fmt.Errorf("no earlier commit is known at which %s was healthy; name one with --to", p.Name)
	}
	if asked.Revision, err = o.findCommit(ctx, p.Name, digits); err != nil {
		return err
	}
	// A commit that arrives from here on is newer than the rollback, and ends it if it changes the path.
	if asked.From = cmp.Or(v.Head.Revision(), p.Outcome.Attempted); asked.From == asked.Revision {
		return fmt.Errorf("commit %s is the newest; name an earlier one, or end a rollback with `%s`",
			status.Abbreviate(asked.From), v.Command("resume", p.Name))
	}
	asked.Rejected = pathplan.Fingerprint(v, p)
	if _, err := o.cluster.Remote.At(ctx, asked.Revision); err != nil {
		return fmt.Errorf("commit %s is not in the cache, and cannot be fetched: %w", status.Abbreviate(asked.Revision), err)
	}
	changes, err := preview.Rollback(ctx, o.cluster, v, p.Name, asked.Revision)
	answer.Summary = changes.Summary(false)
	answer.Plan, answer.Omitted = plan.Within(changes, maxPlanBytes)
	return err
}
