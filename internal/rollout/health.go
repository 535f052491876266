package rollout

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// healthTracker follows a path's objects from a write until all are healthy.
type healthTracker struct {
	readings map[resource.ID]reading
	// since is when the wait began.
	since time.Time
}

type reading struct {
	health.Verdict
	at time.Time
}

// resume carries the stored verdict over a restart.
func (h *healthTracker) resume(p *managed.Path) {
	if p.AwaitsHealth, h.since = p.Outcome.Ready.Status != metav1.ConditionTrue, time.Now(); p.Outcome.Ready.Reason == status.Unhealthy {
		h.since = h.since.Add(-p.Settings.Timeout)
	}
}

func (ps *pass) setAwaitsHealth(awaits bool) {
	if ps.Path().AwaitsHealth != awaits {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.AwaitsHealth = awaits })
	}
}

// checkHealth returns the objects that keep the path from being healthy. Once
// all were healthy, it looks no more until the next write or prune.
func (ps *pass) checkHealth(ctx context.Context, hasLeaving bool) health.Unhealthy {
	p := ps.Path()
	awaits := p.AwaitsHealth
	if !awaits && hasLeaving && !ps.pruner.HasJudged() {
		awaits, ps.health.since = true, time.Now()
	}
	var ids []resource.ID
	if awaits && ps.Target.Settings.Wait {
		for obj := range p.Objects() {
			if !obj.Leaving {
				ids = append(ids, obj.ID)
			}
		}
	}
	unhealthy := ps.unhealthyAmong(ctx, ids)
	ps.setAwaitsHealth(len(unhealthy) > 0)
	return unhealthy
}

// unhealthyAmong reads health from the watches. Without one it asks the server,
// ever less often, and only about objects that were not yet healthy.
func (ps *pass) unhealthyAmong(ctx context.Context, ids []resource.ID) health.Unhealthy {
	if len(ids) == 0 {
		return nil
	}
	ps.setAwaitsHealth(true) // From here on, no change to an object is missed.
	p, readings := ps.Path(), ps.health.readings
	pause := min(max(time.Since(ps.health.since)/4, 250*time.Millisecond), 30*time.Second)
	var toRead []managed.Object
	for _, id := range ids {
		obj, known := p.Object(id), readings[id]
		var item *kube.Item
		if obj.Watch != nil && obj.Watch.IsCurrent() {
			item = obj.Watch.Get(id)
		}
		switch {
		case !obj.Exists() || item != nil && item.ResourceVersion == known.Version:
		case item != nil:
			readings[id] = reading{health.RulesOf(ps.Target.Settings).Judge(item.Object()), time.Now()}
		case !known.IsHealthy():
			if ps.RunAgainIn(pause); time.Since(known.at) >= pause/2 {
				toRead = append(toRead, obj)
			}
		}
	}
	read := make([]health.Verdict, len(toRead))
	lanes.Each(ctx, ps.Lanes, toRead, func(i int, obj managed.Object) { read[i] = ps.readHealth(ctx, obj, readings[obj.ID].Verdict) })
	for i, obj := range toRead {
		readings[obj.ID] = reading{read[i], time.Now()}
	}
	unhealthy := health.Unhealthy{}
	for _, id := range ids {
		if !readings[id].IsHealthy() {
			unhealthy[id] = readings[id].Verdict
		}
	}
	return unhealthy
}

func (ps *pass) readHealth(ctx context.Context, obj managed.Object, before health.Verdict) health.Verdict {
	switch _, live, err := ps.ReadOwned(ctx, obj); {
	case err != nil:
		return health.Verdict{State: health.Unknown, Message: fields.MaskText(err.Error())}
	case live != nil:
		return health.RulesOf(ps.Target.Settings).Judge(live)
	case before.HasFailed():
		return before // A Job that failed is no better for having been cleaned up.
	}
	// An object that is gone is drift, or a Job that is done.
	return health.Verdict{State: health.Healthy}
}

// awaited says what the path waits for, and has it looked at again when its time is up. It returns nil if all is healthy.
func (ps *pass) awaited(reason status.Reason, unhealthy health.Unhealthy) *status.Condition {
	if len(unhealthy) == 0 {
		return nil
	}
	waited, timeout := time.Since(ps.health.since), ps.Target.Settings.Timeout
	condition := unhealthy.Condition(reason, waited, timeout)
	if condition.Status == metav1.ConditionUnknown {
		ps.RunAgainIn(timeout - waited)
	}
	return &condition
}
