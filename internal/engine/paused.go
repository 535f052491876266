package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// errPaused is for an object that was unlocked or suspended while its pass ran.
var errPaused = errors.New("it has just been unlocked or suspended")

// paused lists what Git has changed and an unlock or a suspension keeps from being deployed.
func (ps *pass) paused() (steps []plan.Step) {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	if len(ps.e.overrides[ps.name])+len(ps.skipping) == 0 {
		return nil
	}
	for _, m := range ps.pending() {
		if o := ps.overrideOf(m.ID); o != nil {
			steps = append(steps, plan.Step{Path: ps.name, ID: m.ID, Action: plan.Skip, File: m.File, Reason: o.String()})
		}
	}
	for _, obj := range ps.leavingObjects() {
		if o := obj.override(); o != nil {
			steps = append(steps, plan.Step{Path: ps.name, ID: obj.id, Action: plan.Skip, Reason: "no longer in Git, but " + o.String()})
		}
	}
	return steps
}

// stayPaused prunes nothing, since what is not updated may still need the rest.
func (ps *pass) stayPaused(ctx context.Context, skipped []plan.Step, unhealthy map[resource.ID]health) outcome {
	if err := ps.store(ctx); err != nil {
		return ps.failed(status.ApplyFailed, err)
	}
	result := ps.ended(ready(status.Applied, ""))
	switch {
	case len(skipped) == 0:
		return ps.unfinished(working(status.Applying, "")) // The unlock has just ended, which wakes the path.
	case len(unhealthy) > 0:
		result.ready = ps.healthCondition(status.WaitingForHealth, unhealthy)
	}
	if len(ps.skipping) > 0 {
		ps.runAgainIn(unseenRecheck)
	}
	result.skipped, result.paused = skipped, true
	return result
}

// withOverrides has a path that is ready say what is in force, and whether Git has moved on.
func (ps *pass) withOverrides(result outcome) outcome {
	ps.e.mu.Lock()
	overrides := ps.e.overrides[ps.name]
	ps.e.mu.Unlock()
	result.behind = ps.t.snapshot != nil && ps.t.pin != "" && !ps.readsTheSame(ps.t.snapshot)
	if len(overrides) == 0 && !result.paused || ps.t.snapshot == nil || result.ready.Status != metav1.ConditionTrue {
		return result
	}
	if len(overrides) == 0 {
		result.ready = ready(status.Suspended, result.skipped[0].Reason)
	} else {
		o := overrides[max(slices.IndexFunc(overrides, func(o status.Override) bool { return o.Kind != status.Pinned }), 0)]
		result.ready = ready(o.Kind, o.String())
	}
	if result.behind {
		result.skipped = append(result.skipped, plan.Step{Path: ps.name, Action: plan.Skip, Reason: "pinned at " + short(ps.t.pin)})
	}
	if len(result.skipped) > 0 {
		result.ready.Message = "Git has changed, and is not applied: " + result.ready.Message
	}
	return result
}

// askLeftAloneAgain gives another try to the objects that a mark kept from being applied, where no watch would tell that it is gone.
func (ps *pass) askLeftAloneAgain() {
	if time.Since(ps.askedLeftAlone) < unseenRecheck {
		return
	}
	ps.askedLeftAlone = time.Now()
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	for _, obj := range ps.objects {
		if !obj.isWatched() {
			obj.leftBy = ""
		}
	}
}

// noteOverride has a previewed step say that it would not be carried out now.
func (ps *pass) noteOverride(step plan.Step) plan.Step {
	for _, o := range ps.e.overrides[ps.name] {
		if step.Action != plan.Unchanged && step.Action != plan.Fail && step.Action != plan.Drift && (o.Kind == status.Pinned || o.Stops(step.ID, time.Now())) {
			step.Action, step.Reason = plan.Skip, "would "+string(step.Action)+", but "+o.String()
			break
		}
	}
	return step
}
