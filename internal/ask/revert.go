package ask

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Revert undoes the drift that the path has now. Where an object named the path, it undoes only that object's, and runs no hook.
func (a *Asker) Revert(ctx context.Context) error {
	a.Path = a.Narrow(a.Path)
	hookFailed := a.Path.Condition(status.Ready).Reason == status.HookFailed
	whole := shell.Holdfast(a.Cluster.Store.Instance, "revert", a.Path.Path)
	retriesHook := hookFailed && !a.IsObject()
	switch {
	case a.Path.Observed:
		return fmt.Errorf("%s is compared and never applied; deploy it with the tool that does", a.Path.Path)
	case a.Path.Drift == config.DriftOff && !retriesHook:
		return fmt.Errorf("%s has `drift: off`, so no drift is known; set `drift: notify` first", a.Path.Path)
	case !a.running:
		return errNoDaemon
	case a.IsObject() && len(a.Path.Drifted) == 0 && a.Path.Omitted > 0:
		return fmt.Errorf("the path has more drift than its status can list, so that of %s is not known; `%s` undoes all", a.Object, whole)
	}
	request := state.Request{Action: state.Revert}
	// A status that was cut to fit cannot name the drift, and nothing else could revert it.
	if a.IsObject() {
		request.Covers = state.CoverageOf(status.Path{Drifted: a.Path.Drifted})
	} else if a.Path.Omitted == 0 {
		request.Covers = state.CoverageOf(a.Path)
	}
	after, err := a.ask(ctx, request)
	if err != nil {
		return err
	}
	if after = a.Narrow(after); retriesHook {
		follow := shell.Holdfast(a.Cluster.Store.Instance, "status", a.Path.Path)
		a.Out.Linef("a hook that has failed runs again; follow it with `%s`", follow)
	} else if hookFailed {
		a.Out.Linef("a hook of the path has failed; `%s` runs it again", whole)
	}
	var result plan.Plan
	for _, drift := range a.Path.Drifted {
		if !slices.ContainsFunc(after.Drifted, func(other status.Drift) bool { return other.ID == drift.ID }) {
			step := plan.Step{ID: drift.ID, Action: plan.Revert, User: drift.User, Manager: drift.Manager, Time: drift.Time}
			for _, change := range drift.Changes {
				step.Changes = append(step.Changes, change.Reversed())
			}
			result.Add(step)
		}
	}
	for _, drift := range after.Drifted {
		result.Add(plan.DriftStep(after.Path, drift))
	}
	a.print(result.Steps)
	if len(after.Drifted) > 0 {
		return fmt.Errorf("the drift of %s stands", count(len(after.Drifted), "object"))
	}
	if len(after.Unknown) > 0 {
		return fmt.Errorf("%s cannot be checked: %s", count(len(after.Unknown), "object"), after.Unknown[0].Message)
	}
	a.Out.Linef("%s has no drift now", a.subject())
	return nil
}
