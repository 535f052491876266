package rollout

import (
	"context"
	"reflect"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// endRollback ends one that a newer commit has overtaken, which gives the path a new target. It reports whether it did.
func (ps *pass) endRollback(ctx context.Context) (bool, error) {
	seen := ps.View().RollbackOf(ps.Name)
	if !ps.preparer.EndsRollback(ctx, ps.Pass.Pass) {
		return false, nil
	}
	revision := ps.Target.Revision()
	return ps.ChangeOverrides(ctx, func(v *managed.View) (state.Overrides, []audit.Entry) {
		isSeen := func(o status.Override) bool { return reflect.DeepEqual(&o, seen) }
		return pathplan.End(v.Overrides, ps.Name, isSeen, audit.Entry{
			Type: audit.Resume, Revision: revision, Message: "commit " + status.Abbreviate(revision) + " changes the path, so it is ",
		})
	})
}

// judgeVersion says in the outcome whether what is live is healthy, and starts a rollback if `onFailure` asks for one.
func (ps *pass) judgeVersion(ctx context.Context, outcome managed.Outcome) managed.Outcome {
	content := ps.Path().Content()
	outcome = ps.attempt().WithVersions(outcome, content)
	outcome.Healthy = !ps.Path().Observed && pathplan.IsLastHealthy(outcome.Versions, content) && len(ps.checkHealth(ctx)) == 0
	if ps.attempt().AutomaticRollback(outcome, content) == nil {
		return outcome
	}
	_, err := ps.ChangeOverrides(ctx, func(v *managed.View) (state.Overrides, []audit.Entry) {
		asked := ps.attempt().AutomaticRollback(outcome, content)
		if asked == nil {
			return nil, nil
		}
		asked.Since = time.Now().UTC()
		return pathplan.Override(v.Overrides, state.Request{Action: state.Rollback, Path: ps.Name}, *asked)
	})
	outcome.Retries = outcome.Retries || err != nil
	return outcome
}
