package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Approve releases what the path holds now. Where an object named the path, it releases only that.
func (a *Asker) Approve(ctx context.Context) error {
	if a.Child != (resource.ID{}) {
		return fmt.Errorf("%s is not held itself; to approve %s, with all that it owns, name that as %s",
			a.Child, a.Object, a.Object.Spelling())
	}
	all := a.Path.Held
	if a.Path = a.Narrow(a.Path); len(all) == 0 {
		return fmt.Errorf("%s has no held deletion", a.Path.Path)
	} else if len(a.Path.Held) == 0 {
		return fmt.Errorf("%s is not held; `%s` shows what is", a.Object, shell.Holdfast(a.Cluster.Store.Instance, "status", a.Path.Path))
	}
	if a.Path.Observed {
		return a.acceptLostState(ctx)
	}
	request := state.Request{Action: state.Approve, Covers: state.CoverageOf(a.Path)}
	approved := map[resource.ID]bool{}
	var steps []plan.Step
	// To give up on a finalizer is a decision of its own, which must not come with the approval of something else.
	needsOther := slices.ContainsFunc(a.Path.Held, func(hold status.Hold) bool { return !hold.Reason.IsOrderly() })
	for _, hold := range a.Path.Held {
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
	a.print(steps)
	what := count(len(steps), "deletion")
	if slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Action == plan.Update }) {
		what = count(len(steps), "change")
	}
	if !a.running {
		err := a.file(ctx, request)
		if err == nil {
			a.Out.Linef("")
			a.Out.Linef("approved %s; no daemon is running, so the next sync carries it out", what)
		}
		return err
	}
	after, err := a.ask(ctx, request)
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
	a.Out.Linef("")
	if waiting || ready.Reason == status.WaitingForHook {
		a.Out.Linef("approved %s, to be carried out in order: %s", what, ready.Message)
	} else {
		a.Out.Linef("approved and carried out %s", what)
	}
	return nil
}

func (a *Asker) acceptLostState(ctx context.Context) error {
	request := state.Request{Action: state.Approve, Covers: state.CoverageOf(a.Path)}
	for _, hold := range a.Path.Held {
		request.Objects = append(request.Objects, hold.ID)
	}
	if !a.running {
		return errNoDaemon
	}
	after, err := a.ask(ctx, request)
	if err == nil && len(after.Held) > 0 {
		err = errors.New("accepted, and it takes effect with the next plan that succeeds")
	} else if err == nil {
		a.Out.Linef("the Terraform state of %s is accepted as it is now", a.Path.Path)
	}
	return err
}
