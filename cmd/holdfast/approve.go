package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func newApprove() *cobra.Command {
	r := &pathRequest{}
	return r.bind(&cobra.Command{
		Use:   "approve PATH",
		Short: "Release a path's held deletions and writes",
		Long: `Approve exactly what 'holdfast status PATH' lists as held now.
Where no daemon runs, the approval is stored for the next sync.
For a Terraform path, accept the state that was reported as lost as it is now.`,
		Example: `  holdfast status apps/web
  holdfast approve apps/web`,
	}, r.approve)
}

func (r *pathRequest) approve(ctx context.Context) error {
	if len(r.path.Held) == 0 {
		return fmt.Errorf("%s has no held deletion", r.path.Path)
	}
	if r.path.Observed {
		return r.acceptLostState(ctx)
	}
	request := state.Request{Action: state.Approve, Path: r.path.Path, User: r.user, Covers: state.CoverageOf(r.path)}
	approved := map[resource.ID]bool{}
	var steps []plan.Step
	// To give up on a finalizer is a decision of its own, which must not come with the approval of something else.
	needsOther := slices.ContainsFunc(r.path.Held, func(hold status.Hold) bool { return !hold.Reason.IsOrderly() })
	for _, hold := range r.path.Held {
		if hold.Reason == status.Finalizing && needsOther {
			continue
		}
		request.Objects, approved[hold.ID] = append(request.Objects, hold.ID), true
		step := plan.Step{ID: hold.ID, Action: plan.Delete, Reason: hold.Message}
		if hold.Reason == status.RecreateHeld {
			step.Action, step.Reason = plan.Recreate, "an immutable field changes"
		} else if hold.Reason.HoldsWrite() {
			step.Action = plan.Update
			step.Reason, _, _ = strings.Cut(hold.Message, "; it waits for")
		}
		steps = append(steps, step)
	}
	stepPrinter().Steps(steps...)
	what := count(len(steps), "deletion")
	if slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Action == plan.Update }) {
		what = count(len(steps), "change")
	}
	if !r.running {
		_, err := r.store.File(ctx, request)
		if err == nil {
			stdout.Linef("")
			stdout.Linef("approved %s; no daemon is running, so the next sync carries it out", what)
		}
		return err
	}
	after, err := r.ask(ctx, request)
	if err != nil {
		return err
	}
	waiting := false
	for _, hold := range after.Held {
		if hold.Reason == status.Finalizing || hold.Reason == status.WaitingForDeletion {
			waiting = waiting || approved[hold.ID]
		} else {
			delete(approved, hold.ID)
		}
	}
	ready := after.Condition(status.Ready)
	if len(approved) < len(steps) || ready.Reason == status.PruneFailed || ready.Reason == status.ApplyFailed {
		return fmt.Errorf("approved, but not all is carried out yet: %s", ready.Message)
	}
	stdout.Linef("")
	if waiting || ready.Reason == status.WaitingForHook {
		stdout.Linef("approved %s, to be carried out in order: %s", what, ready.Message)
	} else {
		stdout.Linef("approved and carried out %s", what)
	}
	return nil
}

func (r *pathRequest) acceptLostState(ctx context.Context) error {
	request := state.Request{Action: state.Approve, Path: r.path.Path, User: r.user, Covers: state.CoverageOf(r.path)}
	for _, hold := range r.path.Held {
		request.Objects = append(request.Objects, hold.ID)
	}
	if !r.running {
		return errNoDaemon
	}
	after, err := r.ask(ctx, request)
	if err == nil && len(after.Held) > 0 {
		err = errors.New("accepted, and it takes effect with the next plan that succeeds")
	} else if err == nil {
		stdout.Linef("the Terraform state of %s is accepted as it is now", r.path.Path)
	}
	return err
}
