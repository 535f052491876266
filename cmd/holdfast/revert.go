package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func newRevert() *cobra.Command {
	r := &pathRequest{}
	return r.bind(&cobra.Command{
		Use:   "revert PATH",
		Short: "Undo a path's reported drift now",
		Long: "Ask the daemon to undo the path's drift, whatever its policy, " +
			"and to run a chart's\nfailed hook again. Exits with 1 if some drift stands.",
		Example: `  holdfast status apps/web
  holdfast revert apps/web`,
	}, r.revert)
}

func (r *pathRequest) revert(ctx context.Context) error {
	retriesHook := r.path.Condition(status.Ready).Reason == status.HookFailed
	switch {
	case r.path.Observed:
		return fmt.Errorf("%s is compared and never applied; deploy it with the tool that does", r.path.Path)
	case r.path.Drift == config.DriftOff && !retriesHook:
		return fmt.Errorf("%s has `drift: off`, so no drift is known; set `drift: notify` first", r.path.Path)
	case !r.running:
		return errNoDaemon
	}
	request := state.Request{Action: state.Revert, Path: r.path.Path}
	// A status that was cut to fit cannot name the drift, and nothing else could revert it.
	if r.path.Omitted == 0 {
		request.Covers = state.CoverageOf(r.path)
	}
	after, err := r.ask(ctx, request)
	if err != nil {
		return err
	}
	if retriesHook {
		stdout.Linef("a hook that has failed runs again; follow it with `%s`", shell.Holdfast(r.cluster.Instance, "status", r.path.Path))
	}
	var result plan.Plan
	for _, drift := range r.path.Drifted {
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
	stepPrinter().Steps(result.Steps...)
	if len(after.Drifted) > 0 {
		return fmt.Errorf("the drift of %s stands", count(len(after.Drifted), "object"))
	}
	if len(after.Unknown) > 0 {
		return fmt.Errorf("%s cannot be checked: %s", count(len(after.Unknown), "object"), after.Unknown[0].Message)
	}
	stdout.Linef("%s has no drift now", r.path.Path)
	return nil
}
