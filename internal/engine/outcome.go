package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// outcome is where a path stands after a pass.
type outcome struct {
	ready                        status.Condition
	revision, attempted, changed string
	held                         []status.Hold
	conflicts                    []conflict
	failures                     map[resource.ID]failure
	// skipped lists what Git changed and was not applied; paused says that an unlock or a suspension is why.
	skipped []plan.Step
	paused  bool
	// serves says that all is applied and healthy, so that dependants may go on.
	serves bool
	// behind says that a pin keeps the path from what the commit changes in it, so that it vouches for another commit.
	behind bool
	// retries says that the pass is to be repeated, and hopeful that this may well succeed.
	retries, hopeful bool
}

// conflict is shown on the path that holds an object, too.
type conflict struct {
	holder, message string
}

func working(reason status.Reason, message string) status.Condition {
	return status.Condition{Type: status.Ready, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

func failing(reason status.Reason, message string) status.Condition {
	return status.Condition{Type: status.Ready, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

func ready(reason status.Reason, message string) status.Condition {
	return status.Condition{Type: status.Ready, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// unfinished is the outcome of an attempt that goes on. Holds stand until a prune judges them again.
func (ps *pass) unfinished(condition status.Condition) outcome {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	held := slices.DeleteFunc(slices.Clone(ps.outcome.held), func(hold status.Hold) bool {
		obj := ps.objects[hold.ID]
		return obj == nil || !obj.leaving || hold.Reason.HoldsWrite()
	})
	return outcome{ready: condition, held: held, revision: ps.outcome.revision, attempted: ps.outcome.attempted, changed: ps.outcome.changed}
}

// ended is the outcome of an attempt that is over, or only awaits health.
func (ps *pass) ended(condition status.Condition) outcome {
	result := ps.unfinished(condition)
	result.attempted = ps.t.revision()
	return result
}

func (ps *pass) awaiting(condition status.Condition) outcome {
	if condition.Reason == status.Applying {
		return ps.unfinished(condition)
	}
	return ps.ended(condition)
}

func (ps *pass) failed(reason status.Reason, err error) outcome {
	result := ps.ended(failing(reason, err.Error()))
	result.retries = reason != status.RenderFailed || ps.transient
	transient := anyError(err, func(err error) bool { return kube.IsTransient(err) || errors.Is(err, plan.ErrTerminating) })
	result.hopeful = transient && (ps.retry.since.IsZero() || time.Since(ps.retry.since) < ps.t.settings.Timeout)
	return result
}

func anyError(err error, matches func(error) bool) bool {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return matches(err)
	}
	for _, one := range joined.Unwrap() {
		if matches(one) {
			return true
		}
	}
	return false
}

// verdict is the outcome once everything is applied.
func (ps *pass) verdict(unhealthy map[resource.ID]health, pruned *pruneResult) outcome {
	var result outcome
	switch {
	case len(pruned.failures) > 0:
		ps.failures = pruned.failures
		result = ps.failedObjects(status.PruneFailed)
	case pruned.early:
		result = ps.unfinished(working(status.Applying, "its prune waits for the other paths to render"))
	case pruned.needsApproval():
		result = ps.ended(failing(status.PruneHeld, pruned.explain(ps.e.command("approve", ps.name))))
	case len(unhealthy) > 0:
		result = ps.ended(ps.healthCondition(status.WaitingForHealth, unhealthy))
	case ps.frozen:
		result = ps.ended(ready(status.Frozen, "applied once; later commits are not applied"))
	default:
		result = ps.ended(ready(status.Applied, ""))
	}
	if pruned.complete() {
		result.revision = ps.t.applied()
	}
	result.held, result.serves = pruned.held, len(unhealthy) == 0
	return result
}

// stayFrozen applies nothing, and says whether Git has moved on.
func (ps *pass) stayFrozen(ctx context.Context) outcome {
	if ps.notes.FrozenAt == "" {
		ps.notes.FrozenAt, ps.stored = ps.t.revision(), false
	}
	if err := ps.store(ctx); err != nil {
		return ps.failed(status.ApplyFailed, err)
	}
	ps.doubtUnrecorded("its applied record is lost, and the path is frozen; set `apply: always` for one commit")
	skipped := ps.skipped()
	result := ps.verdict(ps.checkHealth(ctx), &pruneResult{})
	if result.skipped = skipped; len(skipped) > 0 {
		result.revision = ps.outcome.revision
		if result.ready.Reason == status.Frozen {
			result.ready.Message = fmt.Sprintf("Git has changed, and is not applied: `apply: once` froze the path at %s", short(ps.notes.FrozenAt))
		}
	}
	return result
}

// doubtUnrecorded says why the objects without a record, which the pass cannot apply, are not checked.
func (ps *pass) doubtUnrecorded(message string) {
	ps.e.update(func() {
		for _, obj := range ps.objects {
			if obj.record == nil && !obj.leaving && ps.settings.Drift != config.DriftOff {
				obj.unknown = message
			}
		}
	})
}

func (ps *pass) skipped() []plan.Step {
	const reason = "frozen by apply: once"
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	if ps.renderErr != nil {
		return []plan.Step{{Path: ps.name, Action: plan.Skip, Reason: reason + ", and fails to render"}}
	}
	var steps []plan.Step
	for _, m := range ps.pending() {
		if obj := ps.objects[m.ID]; obj == nil || obj.record == nil || obj.record.Digest != m.Digest {
			steps = append(steps, plan.Step{Path: ps.name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: reason})
		}
	}
	for id := range ps.objects {
		if ps.declaration.objects[id] == nil {
			steps = append(steps, plan.Step{Path: ps.name, ID: id, Action: plan.Skip, Reason: "no longer in Git, but " + reason})
		}
	}
	return steps
}

// conclude publishes the outcome, and reports whether the path has ceased to exist.
func (ps *pass) conclude(ctx context.Context, result outcome) (gone bool) {
	ps.putReplaced()
	// Reverts may have left new baselines, whatever else the pass did.
	if err := ps.records.Flush(ctx); err != nil || result.retries {
		ps.retry.schedule(ps.progress)
		ps.runAgainIn(time.Until(ps.retry.at))
	} else {
		ps.retry = retry{progress: ps.progress}
	}
	if ps.t.snapshot != nil {
		ps.recordHolds(result)
		ps.tell(result)
	}
	if ps.t.dropped && result.ready.Status == metav1.ConditionTrue && ps.retire(ctx) {
		return true
	}
	ps.e.update(func() {
		news := ps.concluded != ps.t || ps.outcome.ready != result.ready || ps.outcome.serves != result.serves || ps.outcome.hopeful != result.hopeful ||
			ps.outcome.behind != result.behind
		ps.outcome, ps.concluded, ps.answered, ps.busy = result, ps.t, ps.request, false
		ps.catchingUp = false
		ps.resumeChecks()
		ps.waitsForOthers = result.ready.Status != metav1.ConditionTrue || result.paused || len(ps.listed) != len(ps.objects) || len(ps.leavingObjects()) > 0
		if news {
			ps.wakeOthers()
		}
	})
	return false
}

// retire removes a dropped path that has nothing left.
func (ps *pass) retire(ctx context.Context) bool {
	isEmpty := func() bool {
		return ps.target == ps.t && len(ps.objects) == 0 && len(ps.listed) == 0 && len(ps.e.overrides[ps.name]) == 0
	}
	ps.e.mu.Lock()
	empty := isEmpty()
	ps.e.mu.Unlock()
	if !empty {
		return false
	}
	if err := errors.Join(ps.e.Store.ReleaseGenerated(ctx, ps.name), ps.e.Store.ForgetTerraform(ctx, ps.name), ps.inventory.Delete(ctx)); err != nil {
		ps.runAgainIn(lastRetry)
		return false
	}
	ps.stored = false
	ps.e.update(func() {
		if empty = isEmpty(); empty {
			delete(ps.e.paths, ps.name)
			delete(ps.e.knownStates, ps.name)
			ps.wakeOthers()
		}
	})
	return empty
}

// tell logs and records an Event when the path's condition or its objects have changed.
func (ps *pass) tell(result outcome) {
	before, now := ps.outcome.ready, result.ready
	wrote := len(ps.done.Steps) > 0
	if now.Reason == status.Applying || !wrote && now.Reason == before.Reason && (now.Message == before.Message || now.Reason == status.Unhealthy || now.Status == metav1.ConditionUnknown) {
		return
	}
	message := "commit " + short(ps.t.revision())
	if wrote && ps.declaration != nil {
		ps.done.Unchanged = max(len(ps.declaration.objects)-len(ps.done.Steps)+ps.done.Count(plan.Delete)+ps.done.Count(plan.Release)-len(result.failures), 0)
		message += ": " + ps.done.Summary(true)
	}
	if now.Message != "" {
		message += ": " + now.Message
	}
	ps.done = plan.Plan{}
	entry, eventType := entryFor(audit.Sync, ps.t.settings, ps.t.revision(), message), corev1.EventTypeNormal
	if entry.Reason = now.Reason; now.Status == metav1.ConditionFalse {
		entry.Failed, eventType = true, corev1.EventTypeWarning
	}
	if result.changed == ps.t.revision() {
		entry.Fetched = ps.t.fetched
	}
	ps.e.Record(entry)
	ps.event(eventType, string(now.Reason), message)
}
