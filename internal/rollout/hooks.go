package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// hookRunner runs the hooks of one release, for a change or for its removal.
type hookRunner struct {
	*pass
	release *desired.Release
	// notes points at the part of the inventory's notes that says how far they have got.
	notes func(*state.Notes) *map[string]*state.Hooks
}

func ofChanges(notes *state.Notes) *map[string]*state.Hooks  { return &notes.Hooks }
func ofRemovals(notes *state.Notes) *map[string]*state.Hooks { return &notes.Removals }

func (ps *pass) hooksOf(r *desired.Release) hookRunner { return hookRunner{ps, r, ofChanges} }

func (hr hookRunner) progress() state.Hooks {
	return *cmp.Or((*hr.notes(&hr.Path().Notes))[hr.release.Name], &state.Hooks{})
}

func (hr hookRunner) set(progress state.Hooks) {
	hr.EditPath(hr.Name, func(p *managed.Path) {
		all := map[string]*state.Hooks{}
		maps.Copy(all, *hr.notes(&p.Notes))
		all[hr.release.Name], *hr.notes(&p.Notes) = &progress, all
	})
}

func (hr hookRunner) event(phase desired.Phase) string {
	return hr.release.Event(phase, desired.OccasionOf(hr.progress().Install, hr.progress().Rollback))
}

func doneKey(event string, h desired.Hook) string { return event + " " + h.Key() }

// isDone reports whether all the hooks have succeeded.
func (hr hookRunner) isDone(event string, hooks ...desired.Hook) bool {
	done := hr.progress().Done
	return !slices.ContainsFunc(hooks, func(h desired.Hook) bool { return !slices.Contains(done, doneKey(event, h)) })
}

func (hr hookRunner) noteDone(key string) {
	progress := hr.progress()
	progress.Done = append(slices.Clip(progress.Done), key)
	hr.set(progress)
}

// retryHooks lets those that have failed run again, if someone has asked for that.
func (ps *pass) retryHooks() {
	p := ps.Path()
	if !p.RetryHooks {
		return
	}
	ps.EditPath(ps.Name, func(p *managed.Path) { p.RetryHooks = false })
	for _, notes := range []func(*state.Notes) *map[string]*state.Hooks{ofChanges, ofRemovals} {
		for name := range *notes(&p.Notes) {
			hr := hookRunner{ps, &desired.Release{Name: name}, notes}
			if progress := hr.progress(); progress.Failure != "" {
				isOfFailure := func(key string) bool { return strings.HasPrefix(key, hr.event(desired.AfterFailure)) }
				progress.Run, progress.Failure, progress.FailedAt = progress.Run+1, "", ""
				progress.Done = slices.DeleteFunc(slices.Clone(progress.Done), isOfFailure)
				hr.set(progress)
			}
		}
	}
}

func newNonce() string { return rand.Text()[:8] }

func (ps *pass) startHooks(ctx context.Context, r *desired.Release) error {
	hr := ps.hooksOf(r)
	if before := hr.progress(); before.Change != r.Change {
		hr.set(state.Hooks{
			Change: r.Change, Run: before.Run + 1, Nonce: newNonce(), Started: before.Started,
			Install: pathplan.IsInstall(ps.Path(), r.Name), Rollback: ps.Target.Pin != "" && ps.View().RollbackOf(ps.Name) != nil,
		})
	}
	return ps.storeInventory(ctx)
}

// forgetHooks is for the releases that no longer have any, so that it is a change if they come back.
func (ps *pass) forgetHooks(which func(release string) bool) {
	p := ps.Path()
	for name, progress := range p.Notes.Hooks {
		if progress.Change != "" && p.Declaration.ChangeOf(name) == "" && which(name) {
			ps.hooksOf(&desired.Release{Name: name}).set(state.Hooks{Run: progress.Run})
		}
	}
}

// afterApply runs the last hooks of a change. Those of Argo CD wait until the objects are healthy, and those of Helm do not.
func (ps *pass) afterApply(ctx context.Context, unhealthy health.Unhealthy) *managed.Outcome {
	p := ps.Path()
	ps.forgetHooks(func(name string) bool { return p.Declaration.Charts[name] != nil })
	// Argo CD's come last, since the pods that they wait for may need a chart's.
	due := pathplan.DueReleases(p)
	if i := slices.IndexFunc(due, (*desired.Release).IsArgo); i >= 0 {
		due = slices.Concat(due[:i], due[i+1:], due[i:i+1])
	}
	for _, r := range due {
		hr := ps.hooksOf(r)
		event := hr.event(desired.AfterApply)
		waits := slices.ContainsFunc(r.Objects, func(m *desired.Manifest) bool { _, found := unhealthy[m.ID]; return found })
		if waits && (r.IsArgo() || ps.Target.Settings.Helm.Wait) && !hr.isDone(event, r.HooksFor(event)...) {
			return ps.ended(*ps.awaited(ctx, status.WaitingForHealth, unhealthy))
		}
		if stop := hr.run(ctx, desired.AfterApply); stop != nil {
			return stop
		} else if stop := hr.removeSupports(ctx, desired.ChangePhases...); stop != nil {
			return stop
		}
		progress := hr.progress()
		progress.Complete, progress.Done, progress.Started = true, nil, nil
		hr.set(progress)
	}
	ps.noteInstalled()
	for _, r := range p.Declaration.Releases {
		// It was never due because its hooks have records, which the prune is about to drop.
		if ps.Path().Notes.Hooks[r.Name] == nil {
			ps.hooksOf(r).set(state.Hooks{Change: r.Change, Complete: true})
			if err := ps.storeInventory(ctx); err != nil {
				return ps.failed(err)
			}
		}
	}
	return nil
}

// afterFailure runs Argo CD's SyncFail hooks, once, if the outcome says that a change has failed.
// Until they have ended the failure counts as passing, so that neither a rollback nor `holdfast sync` cuts them short.
func (ps *pass) afterFailure(ctx context.Context, outcome managed.Outcome) managed.Outcome {
	due := pathplan.DueReleases(ps.Path())
	i := slices.IndexFunc(due, (*desired.Release).IsArgo)
	if i < 0 || !pathplan.HasFailed(outcome) {
		return outcome
	}
	hr := ps.hooksOf(due[i])
	event := hr.event(desired.AfterFailure)
	if len(hr.release.HooksFor(event)) == 0 || hr.progress().Change != hr.release.Change && ps.startHooks(ctx, hr.release) != nil {
		return outcome
	}
	if stop := hr.run(ctx, desired.AfterFailure); stop != nil {
		outcome.Transient, outcome.Retries = !stop.Ready.IsFinal() || stop.Transient, outcome.Retries || stop.Retries
		outcome.Ready.Message = status.Truncate(strings.TrimSuffix(outcome.Ready.Message+"; "+stop.Ready.Message, "; "))
	} else if hr.removeSupports(ctx, desired.AfterFailure) != nil || ps.storeInventory(ctx) != nil {
		outcome.Retries = true
	}
	return outcome
}

// run takes the hooks of a phase batch by batch, and then deletes those whose policy says so.
func (hr hookRunner) run(ctx context.Context, phase desired.Phase) *managed.Outcome {
	event := hr.event(phase)
	if slices.Contains(hr.progress().Done, event) {
		return nil
	}
	for _, batch := range hr.release.Batches(event) {
		if stop := hr.runBatch(ctx, batch, phase); stop != nil {
			return stop
		}
	}
	// With Argo CD, what a task needs stays for those of later phases.
	if stop := hr.removeSucceeded(ctx, event, func(h desired.Hook) bool { return h.IsTask() || !hr.release.IsArgo() }); stop != nil {
		return stop
	}
	hr.noteDone(event)
	return nil
}

// removeSupports deletes what run has left for later phases.
func (hr hookRunner) removeSupports(ctx context.Context, phases ...desired.Phase) *managed.Outcome {
	for _, phase := range phases {
		isLeft := func(h desired.Hook) bool { return !h.IsTask() && hr.release.IsArgo() }
		if stop := hr.removeSucceeded(ctx, hr.event(phase), isLeft); stop != nil {
			return stop
		}
	}
	return nil
}

func (hr hookRunner) removeSucceeded(ctx context.Context, event string, which func(desired.Hook) bool) *managed.Outcome {
	for _, h := range slices.Backward(hr.release.HooksFor(event)) {
		if !h.DeletesOnSuccess || !which(h) || !hr.isDone(event, h) {
			continue
		} else if err := hr.HookRun(h, event, hr.progress()).Remove(ctx); err != nil {
			return hr.hookError(h, err)
		}
	}
	return nil
}

// runBatch starts all its hooks, and waits for all. A task starts only once what the batch brings for it is there.
func (hr hookRunner) runBatch(ctx context.Context, batch []desired.Hook, phase desired.Phase) (stop *managed.Outcome) {
	event := hr.event(phase)
	for _, h := range batch {
		if hr.isDone(event, h) {
			continue
		} else if failure := hr.progress().Failure; failure != "" && phase != desired.AfterFailure {
			return hr.hookFailed(failure)
		}
		waits := hr.runHook(ctx, h, phase)
		if waits != nil && (waits.Ready.Reason != status.WaitingForHook || !h.IsTask()) {
			return waits
		}
		stop = cmp.Or(stop, waits)
	}
	return stop
}

// runHook stores the hook's result before anything else happens.
func (hr hookRunner) runHook(ctx context.Context, h desired.Hook, phase desired.Phase) *managed.Outcome {
	event := hr.event(phase)
	run := hr.HookRun(h, event, hr.progress())
	switch finished, err := run.Advance(ctx); {
	case errors.Is(err, apply.ErrSuperseded):
		return hr.unfinished("")
	case err != nil:
		return hr.hookError(h, err)
	case !finished:
		if err := hr.noteStarted(ctx, run); err != nil {
			return hr.failed(err)
		}
		return hr.awaitHook(run)
	}
	step, progress := h.Step(event), hr.progress()
	// What has failed after a failure is only told of, since there is nothing left for it to stop.
	failed := run.Failure() != "" && phase != desired.AfterFailure
	if step.ID = run.ID; failed {
		progress.Failure = fmt.Sprintf("%s: the %s hook %s failed: %s", h.File, event, run.ID, run.Failure())
		hr.set(progress)
	} else if hr.noteDone(doneKey(event, h)); run.Ran() {
		if run.Failure() != "" {
			step.Reason += ", which failed: " + run.Failure()
		}
		hr.RecordStep(step)
	}
	if err := hr.storeInventory(ctx); err != nil {
		return hr.failed(err)
	}
	if run.RestoreTTL(ctx); run.Failure() != "" && h.DeletesOnFailure {
		_ = run.Remove(ctx) // The next run replaces what is left.
	}
	if !failed {
		return nil
	} else if stop := hr.clearAfterFailure(ctx, event); stop != nil {
		return stop
	}
	return hr.hookFailed(progress.Failure)
}

// noteStarted lets a later run find a task that has a name of its own, and wait for it.
func (hr hookRunner) noteStarted(ctx context.Context, run *apply.HookRun) error {
	const kept = 50
	progress := hr.progress()
	if !run.Unnamed || !run.Ran() || slices.Contains(progress.Started, run.ID) {
		return nil
	}
	progress.Started = slices.Concat([]resource.ID{run.ID}, progress.Started[:min(len(progress.Started), kept-1)])
	hr.set(progress)
	return hr.storeInventory(ctx)
}

// clearAfterFailure deletes the hooks that succeeded before it, as Helm does. Another try creates again what its tasks need.
func (hr hookRunner) clearAfterFailure(ctx context.Context, event string) *managed.Outcome {
	if hr.release.IsArgo() {
		return nil
	}
	progress := hr.progress()
	_ = hr.removeSucceeded(ctx, event, func(desired.Hook) bool { return true }) // The next run replaces what is left.
	progress.Done = slices.DeleteFunc(slices.Clone(progress.Done), func(key string) bool {
		return slices.ContainsFunc(hr.release.Hooks, func(h desired.Hook) bool {
			return h.DeletesOnSuccess && !h.IsTask() && key == doneKey(event, h)
		})
	})
	hr.set(progress)
	if err := hr.storeInventory(ctx); err != nil {
		return hr.failed(err)
	}
	return nil
}

func (ps *pass) hookError(h desired.Hook, err error) *managed.Outcome {
	return new(ps.attempt().Failed(status.HookFailed, managed.Failure{File: h.File, Err: err}.Describe(h.ID)))
}

func (ps *pass) hookFailed(failure string) *managed.Outcome {
	message := failure + "; commit a fix, or run it again with `" + ps.View().Command("revert", ps.Name) + "`"
	return ps.ended(status.Failing(status.HookFailed, message))
}

func (ps *pass) hooksSuspended(ctx context.Context, by *status.Override) *managed.Outcome {
	step := plan.Step{Path: ps.Name, Action: plan.Skip, Reason: "its hooks would run, but it is " + by.String()}
	return new(ps.staySuspended(ctx, []plan.Step{step}, nil))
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
