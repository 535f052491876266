package review

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// ProposeRollback opens the pull request that makes Git agree with the path's rollback.
func (r *Reviewer) ProposeRollback(ctx context.Context, e *engine.Engine, request state.Request) state.Answer {
	if r.followsTag() {
		return state.Answer{Refusals: []string{errFollowsTag.Error()}}
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	change, err := preview.Restore(ctx, e.Cluster, request.Path)
	answer := state.Answer{Refusals: change.LeftOut}
	if err == nil && len(change.Files)+len(change.Blobs) > 0 {
		var branch string
		if branch, err = r.branch(ctx); err == nil {
			answer.URL, err = r.github.ProposeRollback(ctx, branch, change, request.User)
		}
	}
	if err != nil {
		answer.Refusals = append(answer.Refusals, err.Error())
	}
	return answer
}
