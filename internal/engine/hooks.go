package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// dueReleases lists those whose hooks have not been through the present change.
func (ps *pass) dueReleases() []*hookedRelease {
	if ps.declaration == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ps.declaration.hooked), func(r *hookedRelease) bool {
		progress := ps.notes.Hooks[r.name]
		return progress != nil && progress.Change == r.change && progress.Complete
	})
}

// prepareRelease does what comes before a chart's objects: its Namespaces and CRDs, and then its first hooks.
func (ps *pass) prepareRelease(ctx context.Context) (result outcome, ok bool) {
	if !ps.declaration.charted {
		return outcome{}, true
	}
	ps.e.mu.Lock()
	blocker, retry := ps.unmetDependency(), ps.retryHooks
	stopped := slices.IndexFunc(ps.e.overrides[ps.name], func(o status.Override) bool { return o.Kind != status.Pinned })
	var skipped []plan.Step
	if stopped >= 0 {
		skipped = []plan.Step{{Path: ps.name, Action: plan.Skip, Reason: "its hooks would run, but it is " + ps.e.overrides[ps.name][stopped].String()}}
	}
	ps.retryHooks = false
	ps.e.mu.Unlock()
	switch due := len(ps.dueReleases()) > 0; {
	case due && skipped != nil:
		return ps.stayPaused(ctx, skipped, nil), false
	case due && blocker != nil:
		return ps.awaiting(*blocker), false
	}
	if result, ok := ps.apply(ctx, plan.IsContainer); !ok {
		return result, false
	}
	if ps.predatesAPIs() {
		ps.wakeUp()
		return ps.unfinished(working(status.Applying, "")), false
	}
	for _, r := range ps.dueReleases() {
		if err := ps.startHooks(ctx, r, retry); err != nil {
			return ps.failed(status.ApplyFailed, err), false
		}
	}
	for _, r := range ps.dueReleases() {
		if result, ok := ps.runHooks(ctx, r, beforeApply); !ok {
			return result, false
		}
	}
	return outcome{}, true
}

// finishRelease runs the last hooks once the objects are healthy, as helm does with --wait.
func (ps *pass) finishRelease(ctx context.Context, unhealthy map[resource.ID]health) (result outcome, ok bool) {
	for name, progress := range ps.notes.Hooks {
		// If its hooks come back, that is a change too.
		if progress.Change != "" && ps.declaration.changeOf(name) == "" {
			*progress, ps.stored = state.Hooks{Run: progress.Run}, false
		}
	}
	for _, r := range ps.dueReleases() {
		progress := ps.notes.Hooks[r.name]
		waits := slices.ContainsFunc(r.objects, func(m *manifest) bool { _, found := unhealthy[m.ID]; return found })
		if waits && len(r.hooksFor(afterApply.event(progress.Install))) > 0 {
			return ps.ended(ps.healthCondition(status.WaitingForHealth, unhealthy)), false
		}
		if result, ok := ps.runHooks(ctx, r, afterApply); !ok {
			return result, false
		}
		progress.Complete, progress.Done, ps.stored = true, nil, false
	}
	return outcome{}, true
}

func (ps *pass) startHooks(ctx context.Context, r *hookedRelease, retry bool) error {
	switch before := cmp.Or(ps.notes.Hooks[r.name], &state.Hooks{}); {
	case before.Change != r.change:
		install, err := ps.isInstall(ctx, r)
		if err != nil {
			return err
		}
		if ps.notes.Hooks == nil {
			ps.notes.Hooks = map[string]*state.Hooks{}
		}
		ps.notes.Hooks[r.name], ps.stored = &state.Hooks{Change: r.change, Run: before.Run + 1, Install: install}, false
	case retry && before.Failure != "":
		before.Run, before.Failure, ps.stored = before.Run+1, "", false
	}
	return ps.store(ctx)
}

// isInstall is true until the release has been through all its hooks once, unless it was there before them.
func (ps *pass) isInstall(ctx context.Context, r *hookedRelease) (bool, error) {
	if before := ps.notes.Hooks[r.name]; before != nil && before.Change != "" {
		return before.Install && !before.Complete, nil
	}
	for _, m := range r.objects {
		if plan.IsContainer(m.ID) || m.unknownKind != nil {
			continue
		}
		kind, err := ps.client.Resolve(ctx, m.gvk())
		var live fields.Object
		if err == nil {
			live, err = get(ctx, ps.client, kind, m.ID)
		}
		if live != nil || err != nil && !errors.Is(err, kube.ErrUnknownKind) {
			return false, masked(err)
		}
	}
	return true, nil
}

// runHooks takes one after the other, and stores each success before it goes on.
func (ps *pass) runHooks(ctx context.Context, r *hookedRelease, p phase) (result outcome, ok bool) {
	progress := ps.notes.Hooks[r.name]
	event := p.event(progress.Install)
	if slices.Contains(progress.Done, event) {
		return outcome{}, true
	}
	hooks := r.hooksFor(event)
	for _, h := range hooks {
		key := event + " " + h.ID.Key()
		if slices.Contains(progress.Done, key) {
			continue
		}
		if progress.Failure != "" {
			return ps.hookFailed(progress), false
		}
		run := ps.hookRun(h, event, progress)
		finished, err := run.advance(ctx)
		switch {
		case errors.Is(err, errSuperseded):
			return ps.unfinished(working(status.Applying, "")), false
		case err != nil:
			return ps.failed(status.HookFailed, failure{h.File, err}.describe(h.ID)), false
		case !finished:
			return ps.awaitHook(run), false
		}
		if failed := run.failure(); failed != "" {
			progress.Failure = fmt.Sprintf("%s: the %s hook %s failed: %s", h.File, event, h.ID, failed)
		} else {
			progress.Done = append(slices.Clone(progress.Done), key)
			if run.live != nil {
				ps.recordStep(h.step(ps.name, event))
			}
		}
		ps.stored = false
		if err := ps.store(ctx); err != nil {
			return ps.failed(status.ApplyFailed, err), false
		}
		if run.restoreTTL(ctx); progress.Failure != "" {
			if h.DeletesOnFailure {
				_ = run.remove(ctx) // The next run replaces what is left.
			}
			return ps.hookFailed(progress), false
		}
	}
	for _, h := range slices.Backward(hooks) {
		if !h.DeletesOnSuccess {
			continue
		}
		if err := ps.hookRun(h, event, progress).remove(ctx); err != nil {
			return ps.failed(status.HookFailed, failure{h.File, err}.describe(h.ID)), false
		}
	}
	progress.Done, ps.stored = append(slices.Clone(progress.Done), event), false
	return outcome{}, true
}

func (ps *pass) hookFailed(progress *state.Hooks) outcome {
	return ps.ended(failing(status.HookFailed, progress.Failure+"; commit a fix, or run it again with `"+ps.e.command("revert", ps.name)+"`"))
}

// awaitHook goes on looking after the timeout, since the hook may yet succeed.
func (ps *pass) awaitHook(run *hookRun) outcome {
	age := run.age()
	if resource.Annotation(run.live, hookRunAnnotation) == "" {
		age = 0
	}
	ps.runAgainIn(min(max(age/4, 250*time.Millisecond), 10*time.Second))
	if age > ps.t.settings.Timeout {
		return ps.ended(failing(status.HookFailed, fmt.Sprintf("the %s hook %s has not finished after %s", run.event, run.ID, ps.t.settings.Timeout)))
	}
	return ps.ended(working(status.WaitingForHook, fmt.Sprintf("it waits for the %s hook %s", run.event, run.ID)))
}

func (h hook) step(path, event string) plan.Step {
	return plan.Step{Path: path, ID: h.ID, Action: plan.Run, File: h.File, Reason: event + " hook"}
}

// previewHooks lists those that a sync would run. A proposal goes by the inventory, and not by the cluster.
func (ps *pass) previewHooks(ctx context.Context) (steps []plan.Step) {
	for _, r := range ps.dueReleases() {
		install := !slices.ContainsFunc(r.objects, func(m *manifest) bool { return ps.listed[m.ID] })
		if ps.proposal != nil && ps.proposal.base[ps.path].changeOf(r.name) == r.change {
			continue
		} else if ps.proposal == nil {
			install, _ = ps.isInstall(ctx, r) // The objects' own steps show a failure to read them.
		}
		for _, event := range []string{beforeApply.event(install), afterApply.event(install)} {
			for _, h := range r.hooksFor(event) {
				steps = append(steps, h.step(ps.name, event))
			}
		}
	}
	return steps
}
