package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Outstanding shows a path's drift and holds as steps, and with withFailure also a failed Ready condition.
func Outstanding(path status.Path, withFailure bool) []Step {
	var steps []Step
	if ready := path.Condition(status.Ready); withFailure && ready.Status == metav1.ConditionFalse && ready.Reason != status.PruneHeld {
		steps = append(steps, Step{Path: path.Path, Action: Fail, Reason: ready.Message})
	}
	for _, drift := range path.Drifted {
		if drift.Cause != status.Lost { // Its hold says the same.
			steps = append(steps, DriftStep(path.Path, drift))
		}
	}
	for _, pending := range path.Pending {
		steps = append(steps, PendingStep(path.Path, pending))
	}
	for _, hold := range path.Held {
		steps = append(steps, Step{Path: path.Path, ID: hold.ID, Action: Hold, Reason: hold.Message})
	}
	return steps
}

// KeptBack shows the freeze that keeps a commit from the path, for where it is not known which objects that concerns.
func KeptBack(path status.Path) []Step {
	if ready := path.Condition(status.Ready); ready.Reason == status.Paused || ready.Reason == status.OutsideWindow {
		return []Step{{Path: path.Path, Action: Skip, Reason: "kept back " + ready.Message}}
	}
	return nil
}

// PendingStep shows a change in Git that is not applied.
func PendingStep(path string, pending status.Pending) Step {
	return Step{
		Path: path, ID: pending.ID, Action: Skip, File: pending.File,
		Reason: "in Git, and not applied: " + pending.Action, Changes: pending.Changes,
	}
}

// DriftStep shows a drift as a step.
func DriftStep(path string, drift status.Drift) Step {
	step := Step{
		Path: path, ID: drift.ID, Action: Drift, File: drift.File, Reason: drift.Message,
		Changes: drift.Changes, User: drift.User, Manager: drift.Manager, Time: drift.Time,
	}
	if drift.Cause == status.Unmanaged {
		step.Cause, step.Reason = drift.Cause, "unmanaged: "+step.Reason
	}
	if drift.Deleted && step.Reason == "" {
		step.Reason = deletedByHand
	} else if drift.Deleted {
		step.Reason = deletedByHand + ": " + step.Reason
	}
	return step
}

const deletedByHand = "deleted outside Git"
