package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// applyInWaves applies the objects, and runs Argo CD's Sync hooks, one sync wave after the other.
func (ps *pass) applyInWaves(ctx context.Context, next pathplan.Steps) *managed.Outcome {
	declared := ps.Path().Declaration
	var hooks hookRunner
	var batches [][]desired.Hook
	if i := slices.IndexFunc(next.Releases, (*desired.Release).IsArgo); i >= 0 {
		hooks = ps.hooksOf(next.Releases[i])
		batches = slices.DeleteFunc(hooks.release.Batches(hooks.event(desired.DuringApply)), func(batch []desired.Hook) bool {
			return hooks.isDone(hooks.event(desired.DuringApply), batch...)
		})
	}
	if len(next.Changed) == 0 || len(declared.Waves) == 0 {
		if stop := ps.apply(ctx, next, func(resource.ID) bool { return true }); stop != nil {
			return stop
		}
	}
	for _, wave := range declared.Waves {
		changes := slices.ContainsFunc(next.Changed, func(m *desired.Manifest) bool { return m.Wave == wave })
		hasHooks := len(batches) > 0 && batches[0][0].Weight == wave
		if !changes && !hasHooks {
			continue
		}
		if wave != declared.Waves[0] {
			// What an unlock keeps back keeps the later waves back too.
			if len(ps.skipping) > 0 {
				return nil
			} else if stop := ps.awaitWavesBefore(ctx, wave); stop != nil {
				return stop
			}
		}
		if changes {
			// What has failed and is no longer declared is forgotten with the first wave.
			isInWave := func(id resource.ID) bool { return declared.Objects[id] == nil || declared.Objects[id].Wave == wave }
			if stop := ps.apply(ctx, next, isInWave); stop != nil {
				return stop
			}
		}
		if hasHooks && len(ps.skipping) == 0 {
			if stop := hooks.runBatch(ctx, batches[0], desired.DuringApply); stop != nil {
				return stop
			}
			batches = batches[1:]
		}
	}
	if hooks.release == nil || len(ps.skipping) > 0 {
		return nil
	}
	return hooks.run(ctx, desired.DuringApply)
}

// awaitWavesBefore returns an outcome until all their objects are healthy.
func (ps *pass) awaitWavesBefore(ctx context.Context, wave int) *managed.Outcome {
	if blocker := ps.Blocker(); blocker != nil {
		return ps.ended(*blocker)
	}
	p := ps.Path()
	var earlier []resource.ID
	for id, m := range p.Declaration.Objects {
		if m.Wave < wave && p.FollowsHealth(p.Object(id)) {
			earlier = append(earlier, id)
		}
	}
	unhealthy := ps.unhealthyAmong(ctx, earlier, true)
	if len(unhealthy) == 0 {
		return nil
	}
	condition := *ps.awaited(ctx, status.WaitingForHealth, unhealthy)
	condition.Message = status.Truncate(fmt.Sprintf("before sync wave %d: %s", wave, condition.Message))
	return ps.ended(condition)
}
