package pathplan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Attempt is a path's try at a target. Its methods say how the path stands, the Ready condition included, if the try ends there.
type Attempt struct {
	View   *managed.View
	Path   *managed.Path
	Target *desired.Target
	// FailingFor is how long the tries before it have failed.
	FailingFor time.Duration
}

// Unfinished is the outcome of an attempt that goes on. Holds stand until a prune judges them again.
func (a Attempt) Unfinished(message string) managed.Outcome {
	last := a.Path.Outcome
	held := slices.DeleteFunc(slices.Clone(last.Held), func(hold status.Hold) bool {
		return !a.Path.Object(hold.ID).Leaving || hold.Reason.HoldsWrite()
	})
	return managed.Outcome{
		Ready: status.Progressing(status.Applying, message), Held: held,
		Revision: last.Revision, Attempted: last.Attempted, Changed: last.Changed, Versions: last.Versions,
	}
}

// Ended is the outcome of an attempt that is over or only waits, unless the condition says that it is still being applied.
func (a Attempt) Ended(condition status.Condition) managed.Outcome {
	outcome := a.Unfinished("")
	if outcome.Ready = condition; condition.Reason != status.Applying {
		outcome.Attempted = a.Target.Revision()
	}
	return outcome
}

// Failed is the outcome of an error. Dependants and `holdfast sync` wait for an outage to pass, until the path's timeout.
func (a Attempt) Failed(reason status.Reason, err error) managed.Outcome {
	outcome := a.Ended(status.Failing(reason, err.Error()))
	outcome.Retries = reason != status.RenderFailed || a.Path.RenderMayPass
	causes := []error{err}
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		causes = joined.Unwrap()
	}
	outcome.Transient = a.FailingFor <= a.Target.Settings.Timeout &&
		slices.ContainsFunc(causes, func(cause error) bool { return kube.IsTransient(cause) || errors.Is(cause, plan.ErrTerminating) })
	return outcome
}

// FailedObjects is the outcome where some objects could not be applied or pruned.
func (a Attempt) FailedObjects(reason status.Reason, failures managed.Failures) managed.Outcome {
	const shown = 10
	var problems []error
	var held []status.Hold
	conflicts, onlyConflicts := map[string]string{}, true
	for _, id := range slices.SortedFunc(maps.Keys(failures), resource.Compare) {
		f := failures[id]
		if hold, ok := errors.AsType[*plan.HeldError](f.Err); ok {
			held = append(held, status.Hold{ID: id, Reason: hold.Reason, Message: hold.Error()})
		}
		conflict, isConflict := errors.AsType[*desired.ConflictError](f.Err)
		if onlyConflicts = onlyConflicts && isConflict; isConflict {
			message := f.Describe(id).Error()
			conflicts[conflict.Holder] = min(message, cmp.Or(conflicts[conflict.Holder], message))
		}
		if len(problems) < shown {
			problems = append(problems, f.Describe(id))
		}
	}
	if len(failures) > shown {
		problems = append(problems, fmt.Errorf("and %d more", len(failures)-shown))
	}
	if onlyConflicts {
		reason = status.DeclaredTwice
	}
	outcome := a.Failed(reason, errors.Join(problems...))
	outcome.Held, outcome.Conflicts, outcome.Failures = append(outcome.Held, held...), conflicts, failures
	return outcome
}

// Pruned is what is left of a path's deletions.
type Pruned struct {
	Held     []status.Hold
	Failures managed.Failures
	// Early says that other paths have yet to render the commit.
	Early bool
	// Overdue says that what the deletions wait for has taken longer than the timeout, or will not come by itself.
	Overdue bool
}

// IsComplete reports whether nothing is left.
func (p Pruned) IsComplete() bool { return len(p.Held) == 0 && len(p.Failures) == 0 && !p.Early }

// Applied is the outcome once everything is applied. Unhealthy says what the path still waits for, or is nil.
func (a Attempt) Applied(unhealthy *status.Condition, pruned Pruned) (outcome managed.Outcome) {
	switch {
	case len(pruned.Failures) > 0:
		outcome = a.FailedObjects(status.PruneFailed, pruned.Failures)
	case pruned.Early:
		outcome = a.Unfinished("its prune waits for the other paths to render")
	case slices.ContainsFunc(pruned.Held, func(hold status.Hold) bool { return !hold.Reason.IsOrderly() }):
		outcome = a.Ended(status.Failing(status.PruneHeld, a.explainHolds(pruned.Held)))
	case unhealthy != nil:
		outcome = a.Ended(*unhealthy)
	case len(pruned.Held) > 0:
		outcome = a.Ended(a.awaitsDeletion(pruned))
	case a.Path.Frozen:
		outcome = a.Ended(status.Succeeding(status.Frozen, "applied once; the path ignores later commits"))
	default:
		outcome = a.Ended(status.Succeeding(status.Applied, ""))
	}
	if pruned.IsComplete() {
		outcome.Revision = a.Target.Applied()
	}
	outcome.Held, outcome.Available = pruned.Held, unhealthy == nil
	return outcome
}

func (a Attempt) explainHolds(held []status.Hold) string {
	ids := make([]resource.ID, len(held))
	var reasons []string
	for i, hold := range held {
		if ids[i] = hold.ID; !slices.Contains(reasons, string(hold.Reason)) {
			reasons = append(reasons, string(hold.Reason))
		}
	}
	return fmt.Sprintf("%d held (%s): %s; to delete, run `%s`",
		len(ids), strings.Join(reasons, ", "), plan.Enumerate(ids), a.View.Command("approve", a.Path.Name))
}

// awaitsDeletion is the condition of a path whose only holds keep its deletions in order.
func (a Attempt) awaitsDeletion(pruned Pruned) status.Condition {
	first := pruned.Held[max(slices.IndexFunc(pruned.Held, func(hold status.Hold) bool { return hold.Reason == status.Finalizing }), 0)]
	message := first.String() + ": " + first.Message
	switch {
	case !pruned.Overdue:
		return status.Progressing(status.WaitingForDeletion, message)
	case first.Reason == status.Finalizing:
		return status.Failing(status.PruneHeld,
			message+"; look at its controller, or to go on without it, run `"+a.View.Command("approve", a.Path.Name)+"`")
	}
	return status.Failing(status.PruneHeld, message+"; look at that path's status")
}

// InTheWay returns an outcome in which objects were refused, with the holds on the leaving objects that may be the cause.
func (a Attempt) InTheWay(outcome managed.Outcome, held []status.Hold) managed.Outcome {
	ids := make([]resource.ID, len(held))
	for i, hold := range held {
		ids[i] = hold.ID
	}
	outcome.Held = append(slices.DeleteFunc(slices.Clone(outcome.Held), func(hold status.Hold) bool {
		return hold.Reason == status.InTheWay || slices.Contains(ids, hold.ID)
	}), held...)
	if len(held) > 0 {
		outcome.Ready.Message += fmt.Sprintf(
			"\nthe cause may be what has left Git and is not pruned yet (%s); to delete that first, run `%s`",
			plan.Enumerate(ids), a.View.Command("approve", a.Path.Name))
	}
	return outcome
}

const gitMovedOn = status.GitMovedOn

// Frozen is the outcome of a path that applies nothing any more. It says whether Git has moved on.
func (a Attempt) Frozen(unhealthy *status.Condition, skipped []plan.Step) managed.Outcome {
	outcome := a.Applied(unhealthy, Pruned{})
	if outcome.Skipped = skipped; len(skipped) > 0 {
		if outcome.Revision = a.Path.Outcome.Revision; outcome.Ready.Reason == status.Frozen {
			outcome.Ready.Message = gitMovedOn + "`apply: once` froze the path at " + status.Abbreviate(a.Path.Notes.FrozenAt)
		}
	}
	return outcome
}

// KeptBack is the outcome of a path under a freeze. It is as ready as ever while Git has nothing new for it.
func (a Attempt) KeptBack(unhealthy *status.Condition, skipped []plan.Step) managed.Outcome {
	if len(skipped) == 0 {
		return a.Applied(unhealthy, Pruned{})
	} else if unhealthy == nil || unhealthy.Status != metav1.ConditionFalse {
		unhealthy = new(a.Path.Freeze.Condition("the path"))
	}
	outcome := a.Ended(*unhealthy)
	outcome.Skipped, outcome.Behind = skipped, true
	return outcome
}

// Uninformed is the outcome of a path that has had no commit since the start: the stored one, with the present health.
func (a Attempt) Uninformed(unhealthy *status.Condition) managed.Outcome {
	outcome := a.Path.Outcome
	ofHealth := slices.Contains([]status.Reason{status.WaitingForHealth, status.Unhealthy, status.Missing}, outcome.Ready.Reason)
	if unhealthy != nil && (ofHealth || outcome.Ready.Status == metav1.ConditionTrue) {
		outcome.Ready = *unhealthy
	} else if ofHealth && outcome.Revision == outcome.Attempted {
		outcome.Ready = status.Succeeding(status.Applied, "")
	}
	return outcome
}

// Suspended is the outcome where an unlock or a suspension keeps some changes back.
func (a Attempt) Suspended(unhealthy *status.Condition, skipped []plan.Step) managed.Outcome {
	if len(skipped) == 0 {
		return a.Unfinished("") // The unlock has just ended, which wakes the path.
	}
	outcome := a.Ended(*cmp.Or(unhealthy, new(status.Succeeding(status.Applied, ""))))
	outcome.Skipped, outcome.Suspended = skipped, true
	return outcome
}

// Observed is the outcome of a path that is only compared.
func (a Attempt) Observed() managed.Outcome {
	if a.Path.RenderErr != nil {
		return a.Failed(status.RenderFailed, a.Path.RenderErr)
	}
	outcome := a.Ended(status.Succeeding(status.Observed, "Git is compared, and not applied: "+a.View.WhyObserved(a.Target.Settings)))
	outcome.Revision, outcome.Available = a.Target.Applied(), true
	return outcome
}

// WithOverrides has a path that is ready say what is in force, and whether Git has moved on.
func (a Attempt) WithOverrides(outcome managed.Outcome) managed.Outcome {
	t, name := a.Target, a.Path.Name
	if t.Snapshot == nil {
		return outcome
	}
	o := a.View.SuspensionOf(name)
	if i := slices.IndexFunc(a.View.Overrides[name], status.Override.Pins); i >= 0 && t.Pin != "" {
		pin := &a.View.Overrides[name][i]
		outcome.Behind = pin.Kind == status.RolledBack || !a.Path.ReadsTheSame(t.Snapshot) ||
			t.Newest != nil && !t.Settings.RendersLike(t.Newest.Settings)
		if o = cmp.Or(o, pin); outcome.Behind {
			outcome.Skipped = append(outcome.Skipped, plan.Step{Path: name, Action: plan.Skip, Reason: pin.String()})
		}
	}
	outcome.KeptBack, outcome.Behind = len(outcome.Skipped) > 0, outcome.Behind || t.Pin != "" && t.Pin != a.View.PinOf(name)
	switch rollback := a.View.RollbackOf(name); {
	case rollback != nil && rollback.Revision == t.Pin:
		return withRollback(outcome, rollback)
	case outcome.Ready.Status != metav1.ConditionTrue || o == nil && !outcome.Suspended:
		return outcome
	case o == nil:
		outcome.Ready = status.Succeeding(status.Suspended, outcome.Skipped[0].Reason)
	default:
		outcome.Ready = status.Succeeding(o.Kind, o.String())
	}
	if outcome.KeptBack {
		outcome.Ready.Message = gitMovedOn + outcome.Ready.Message
	}
	return outcome
}
