package rollout

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// healthTracker follows the health of a path's objects. After a write the path settles: it is not ready until all are healthy.
// From then on an object counts against it only once it has failed, is missing, or has been unhealthy for the path's timeout.
type healthTracker struct {
	readings map[resource.ID]reading
	settling bool
	// since is when the path began to settle.
	since time.Time
	// quietSince is since when it has waited for nothing but operators that have yet to speak, or zero.
	quietSince time.Time
	// bindsLate holds the storage classes that are known to wait for a claim's first pod.
	bindsLate map[string]bool
}

// newHealthTracker carries the stored verdict over a restart.
func newHealthTracker(p *managed.Path) healthTracker {
	h := healthTracker{readings: map[resource.ID]reading{}, bindsLate: map[string]bool{}, since: time.Now()}
	wasHealthy := p.Outcome.Healthy || p.Outcome.Ready.Reason == status.Missing
	if h.settling = !wasHealthy || !pathplan.IsLastHealthy(p.Outcome.Versions, p.Content()); p.Outcome.Ready.Reason == status.Unhealthy {
		h.since = h.since.Add(-p.Settings.Timeout)
	}
	return h
}

func (h *healthTracker) startSettling() {
	h.settling, h.since, h.quietSince = true, time.Now(), time.Time{}
}

func (ps *pass) setAwaitsHealth(awaits bool) {
	if ps.Path().AwaitsHealth != awaits {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.AwaitsHealth = awaits })
	}
}

// checkHealth returns the objects that keep the path from being healthy. It looks once in a pass.
func (ps *pass) checkHealth(ctx context.Context) health.Unhealthy {
	if ps.unhealthy != nil {
		return ps.unhealthy
	}
	ps.setAwaitsHealth(true) // From here on, no change to an object is missed.
	p, h := ps.Path(), &ps.health
	var followed, missing []resource.ID
	for obj := range p.Objects() {
		if obj.IsMissing() {
			missing = append(missing, obj.ID)
		} else if p.FollowsHealth(obj) {
			followed = append(followed, obj.ID)
		}
	}
	ps.unhealthy = ps.unhealthyAmong(ctx, followed, h.settling)
	h.settling = h.settling && len(ps.unhealthy) > 0
	ps.setAwaitsHealth(len(ps.unhealthy)+len(missing) > 0)
	for id, verdict := range ps.unhealthy {
		if left := p.Settings.Timeout - time.Since(h.readings[id].unhealthySince); !h.settling && !verdict.HasFailed() && left > 0 {
			ps.RunAgainIn(left)
			delete(ps.unhealthy, id)
		}
	}
	for _, id := range missing {
		ps.unhealthy[id] = health.Verdict{State: health.Missing}
	}
	return ps.unhealthy
}

// unhealthyAmong brings the objects' readings up to date. It asks the server only where it may and no watch tells.
func (ps *pass) unhealthyAmong(ctx context.Context, ids []resource.ID, mayAsk bool) health.Unhealthy {
	unhealthy := health.Unhealthy{}
	if len(ids) == 0 {
		return unhealthy
	}
	ps.setAwaitsHealth(true)
	ps.takeReadings(ctx, ids, mayAsk)
	h := &ps.health
	for _, id := range ids {
		known, isKnown := h.readings[id]
		if left := deadlinePatience - time.Since(known.retried); known.HasFailed() && left > 0 {
			ps.RunAgainIn(left)
			unhealthy[id] = health.Verdict{State: health.Progressing, Message: "it has made no progress since its latest change"}
		} else if !known.IsHealthy() && (isKnown || mayAsk) {
			unhealthy[id] = known.Verdict
		}
	}
	// The wait for operators starts when all else is healthy, since that may include the operator itself.
	if len(unhealthy) > 0 {
		h.quietSince = time.Time{}
	} else if h.quietSince.IsZero() {
		h.quietSince = time.Now()
	}
	for _, id := range ids {
		known := h.readings[id]
		if left := known.patience - time.Since(h.quietSince); known.patience == 0 || h.quietSince.IsZero() {
			continue
		} else if left > 0 && time.Since(h.since)+left < ps.Target.Settings.Timeout {
			ps.RunAgainIn(left)
			unhealthy[id] = health.Verdict{State: health.Progressing, Message: "its operator has yet to answer"}
		} else {
			known.patience = 0
			h.readings[id] = known
		}
	}
	return unhealthy
}

func (ps *pass) awaitedHealth(ctx context.Context) *status.Condition {
	return ps.awaited(ctx, status.WaitingForHealth, ps.checkHealth(ctx))
}

// awaited says what the path waits for, and has it looked at again when its time is up. It returns nil if all is well.
func (ps *pass) awaited(ctx context.Context, reason status.Reason, unhealthy health.Unhealthy) *status.Condition {
	if len(unhealthy) == 0 {
		return ps.expiredCertificate()
	}
	waited, timeout := time.Since(ps.health.since), ps.Target.Settings.Timeout
	isOver := unhealthy.Condition(reason, waited, timeout).IsFinal()
	if !isOver {
		ps.RunAgainIn(timeout - waited)
	}
	return new(ps.explained(ctx, unhealthy, isOver).Condition(reason, waited, timeout))
}
