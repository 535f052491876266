package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// beforeCharts does what comes before a chart's objects: its last render, its Namespaces and CRDs, and its first hooks.
func (ps *pass) beforeCharts(ctx context.Context, next pathplan.Steps) *managed.Outcome {
	if ps.Path().Declaration.Provisional {
		if blocker := ps.Blocker(); blocker != nil {
			return ps.ended(*blocker)
		}
		return ps.startOver()
	}
	if stop := ps.awaitValuesInUse(ctx); stop != nil {
		return stop
	}
	var retryHooks bool
	ps.EditPath(ps.Name, func(p *managed.Path) { retryHooks, p.RetryHooks = p.RetryHooks, false })
	if next.HookSuspension != nil {
		step := plan.Step{Path: ps.Name, Action: plan.Skip, Reason: "its hooks would run, but it is " + next.HookSuspension.String()}
		return new(ps.staySuspended(ctx, []plan.Step{step}, nil))
	} else if blocker := ps.Blocker(); blocker != nil && len(next.Releases) > 0 {
		return ps.ended(*blocker)
	}
	if stop := ps.apply(ctx, next, plan.IsContainer); stop != nil {
		return stop
	} else if ps.preparer.PredatesAPIs(ps.Pass.Pass) {
		return ps.startOver()
	}
	for _, r := range next.Releases {
		if err := ps.startHooks(ctx, r, retryHooks); err != nil {
			return ps.failed(err)
		}
	}
	for _, r := range next.Releases {
		if stop := ps.runHooks(ctx, r, desired.BeforeApply); stop != nil {
			return stop
		}
	}
	return nil
}

// awaitValuesInUse keeps the whole path back, since its other objects may hold what belongs to the new values.
func (ps *pass) awaitValuesInUse(ctx context.Context) *managed.Outcome {
	held := ps.preparer.Held(ps.Pass.Pass)
	if len(held) == 0 {
		return nil
	}
	var affected []*desired.Manifest
	for id := range held {
		affected = append(affected, ps.Path().Declaration.Find(id))
	}
	ps.failures = managed.Failures{}
	ours, contested := ps.Reserve(ctx, affected, ps.failures)
	for _, m := range ours {
		if !ps.Path().Object(m.ID).Approved {
			ps.failures[m.ID] = held[m.ID]
		}
	}
	if len(ps.failures) > 0 {
		return new(ps.attempt().FailedObjects(status.ApplyFailed, ps.failures))
	} else if contested != "" {
		return ps.unfinished("")
	} else if err := ps.preparer.Release(ctx, ps.Pass.Pass); err != nil {
		return ps.failed(err)
	}
	return nil
}

// afterCharts runs the last hooks once the objects are healthy, as helm does with --wait.
func (ps *pass) afterCharts(ctx context.Context, unhealthy health.Unhealthy) *managed.Outcome {
	p := ps.Path()
	for name, progress := range p.Notes.Hooks {
		// If its hooks come back, that is a change too.
		if progress.Change != "" && p.Declaration.ChangeOf(name) == "" {
			ps.setHooks(name, state.Hooks{Run: progress.Run})
		}
	}
	for _, r := range pathplan.DueReleases(p) {
		waits := slices.ContainsFunc(r.Objects, func(m *desired.Manifest) bool { _, found := unhealthy[m.ID]; return found })
		if waits && len(r.HooksFor(desired.AfterApply.Event(ps.occasion(r)))) > 0 {
			return ps.ended(*ps.awaited(ctx, status.WaitingForHealth, unhealthy))
		}
		if stop := ps.runHooks(ctx, r, desired.AfterApply); stop != nil {
			return stop
		}
		progress := ps.hooks(r)
		progress.Complete, progress.Done = true, nil
		ps.setHooks(r.Name, progress)
	}
	return nil
}

// hooks returns how far the release's hooks have got.
func (ps *pass) hooks(r *desired.Release) state.Hooks {
	return *cmp.Or(ps.Path().Notes.Hooks[r.Name], &state.Hooks{})
}

func (ps *pass) occasion(r *desired.Release) desired.Occasion {
	return desired.OccasionOf(ps.hooks(r).Install, ps.hooks(r).Rollback)
}

func (ps *pass) setHooks(release string, progress state.Hooks) {
	ps.EditPath(ps.Name, func(p *managed.Path) {
		all := map[string]*state.Hooks{}
		maps.Copy(all, p.Notes.Hooks)
		all[release], p.Notes.Hooks = &progress, all
	})
}

func (ps *pass) startHooks(ctx context.Context, r *desired.Release, again bool) error {
	switch before := ps.hooks(r); {
	case before.Change != r.Change:
		install, err := ps.IsInstall(ctx, r)
		if err != nil {
			return err
		}
		rollback := ps.Target.Pin != "" && ps.View().RollbackOf(ps.Name) != nil
		ps.setHooks(r.Name, state.Hooks{Change: r.Change, Run: before.Run + 1, Install: install, Rollback: rollback})
	case again && before.Failure != "":
		before.Run, before.Failure = before.Run+1, ""
		ps.setHooks(r.Name, before)
	}
	return ps.storeInventory(ctx)
}

// runHooks takes those of a phase one after the other.
func (ps *pass) runHooks(ctx context.Context, r *desired.Release, phase desired.Phase) *managed.Outcome {
	event := phase.Event(ps.occasion(r))
	if slices.Contains(ps.hooks(r).Done, event) {
		return nil
	}
	hooks := r.HooksFor(event)
	for _, h := range hooks {
		if stop := ps.runHook(ctx, r, h, event); stop != nil {
			return stop
		}
	}
	progress := ps.hooks(r)
	for _, h := range slices.Backward(hooks) {
		if !h.DeletesOnSuccess {
			continue
		} else if err := ps.HookRun(h, event, progress).Remove(ctx); err != nil {
			return ps.hookError(h, err)
		}
	}
	progress.Done = append(slices.Clip(progress.Done), event)
	ps.setHooks(r.Name, progress)
	return nil
}

// runHook stores the hook's result before anything else happens.
func (ps *pass) runHook(ctx context.Context, r *desired.Release, h desired.Hook, event string) *managed.Outcome {
	progress, key := ps.hooks(r), event+" "+h.ID.Key()
	if slices.Contains(progress.Done, key) {
		return nil
	} else if progress.Failure != "" {
		return ps.hookFailed(progress)
	}
	run := ps.HookRun(h, event, progress)
	switch finished, err := run.Advance(ctx); {
	case errors.Is(err, apply.ErrSuperseded):
		return ps.unfinished("")
	case err != nil:
		return ps.hookError(h, err)
	case !finished:
		return ps.awaitHook(run)
	case run.Failure() != "":
		progress.Failure = fmt.Sprintf("%s: the %s hook %s failed: %s", h.File, event, h.ID, run.Failure())
	default:
		if progress.Done = append(slices.Clip(progress.Done), key); run.Ran() {
			ps.RecordStep(h.Step(event))
		}
	}
	ps.setHooks(r.Name, progress)
	if err := ps.storeInventory(ctx); err != nil {
		return ps.failed(err)
	}
	if run.RestoreTTL(ctx); progress.Failure == "" {
		return nil
	} else if h.DeletesOnFailure {
		_ = run.Remove(ctx) // The next run replaces what is left.
	}
	return ps.hookFailed(progress)
}

func (ps *pass) hookError(h desired.Hook, err error) *managed.Outcome {
	return new(ps.attempt().Failed(status.HookFailed, managed.Failure{File: h.File, Err: err}.Describe(h.ID)))
}

func (ps *pass) hookFailed(progress state.Hooks) *managed.Outcome {
	message := progress.Failure + "; commit a fix, or run it again with `" + ps.View().Command("revert", ps.Name) + "`"
	return ps.ended(status.Failing(status.HookFailed, message))
}

// awaitHook goes on looking after the timeout, since the hook may yet succeed.
func (ps *pass) awaitHook(run *apply.HookRun) *managed.Outcome {
	ps.RunAgainIn(min(max(run.Age()/4, 250*time.Millisecond), 10*time.Second))
	if timeout := ps.Target.Settings.Timeout; run.Age() > timeout {
		return ps.ended(status.Failing(status.HookFailed,
			fmt.Sprintf("the %s hook %s has not finished after %s", run.Event, run.ID, timeout)))
	}
	return ps.ended(status.Progressing(status.WaitingForHook, fmt.Sprintf("it waits for the %s hook %s", run.Event, run.ID)))
}
