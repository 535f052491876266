package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// health is kstatus' verdict on one version of an object.
type health struct {
	version string
	status  kstatus.Status
	message string
	// read is when an object without a watch was last fetched.
	read time.Time
}

func healthOf(live fields.Object) health {
	h := health{version: resource.Version(live), read: time.Now()}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: live})
	if err != nil {
		h.status, h.message = kstatus.UnknownStatus, fields.Quote(fields.MaskText(err.Error(), live))
		return h
	}
	if h.status = result.Status; h.status != kstatus.CurrentStatus {
		if h.message = fields.MaskText(result.Message, live); repeatsCondition(result.Message, live) {
			h.message = fields.Quote(h.message)
		}
	}
	return h
}

// repeatsCondition tells a controller's words from those of kstatus, which hold only counts and names.
func repeatsCondition(message string, live fields.Object) bool {
	conditions, _ := resource.Map(live, "status")["conditions"].([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(fields.Object)
		said := resource.Text(condition, "message")
		return said != "" && strings.Contains(message, said)
	})
}

// resumeHealth carries the stored verdict over a restart. It needs mu.
func (ps *pass) resumeHealth() {
	ps.awaitsHealth, ps.healthSince = ps.outcome.ready.Status != metav1.ConditionTrue, time.Now()
	if ps.outcome.ready.Reason == status.Unhealthy {
		ps.healthSince = ps.healthSince.Add(-ps.t.settings.Timeout)
	}
}

// checkHealth returns the objects that keep the path from being healthy. Once all
// were healthy, it looks no more until the next write or prune.
func (ps *pass) checkHealth(ctx context.Context) map[resource.ID]health {
	var ids []resource.ID
	ps.e.mu.Lock()
	if !ps.awaitsHealth && ps.lastPrune == nil && len(ps.leavingObjects()) > 0 {
		ps.awaitsHealth, ps.healthSince = true, time.Now()
	}
	if ps.awaitsHealth && ps.t.settings.Wait {
		for id, obj := range ps.objects {
			if !obj.leaving {
				ids = append(ids, id)
			}
		}
	}
	ps.e.mu.Unlock()
	unhealthy := ps.unhealthyAmong(ctx, ids)
	ps.e.mu.Lock()
	ps.awaitsHealth = len(unhealthy) > 0
	ps.e.mu.Unlock()
	return unhealthy
}

// unhealthyAmong reads health from the watches. Without one it asks the server,
// ever less often, and only about objects that were not yet healthy.
func (ps *pass) unhealthyAmong(ctx context.Context, ids []resource.ID) map[resource.ID]health {
	pause := min(max(time.Since(ps.healthSince)/4, 250*time.Millisecond), 30*time.Second)
	var toRead []*object
	for _, id := range ids {
		ps.e.mu.Lock()
		obj := ps.objects[id]
		var item *kube.Item
		if obj != nil && obj.watch != nil && obj.watch.IsCurrent() {
			item = obj.watch.Get(id)
		}
		ps.awaitsHealth = true
		ps.e.mu.Unlock()
		known := ps.health[id]
		switch {
		case obj == nil || item != nil && item.ResourceVersion == known.version:
		case item != nil:
			live, _ := resource.Decode(item.JSON) // The watch decoded it before.
			ps.health[id] = healthOf(live)
		case known.status == kstatus.CurrentStatus:
		default:
			if ps.runAgainIn(pause); time.Since(known.read) >= pause/2 {
				toRead = append(toRead, obj)
			}
		}
	}
	read := make([]health, len(toRead))
	forEach(ctx, ps.e.writes, toRead, func(i int, obj *object) { read[i] = ps.readHealth(ctx, obj, ps.health[obj.id]) })
	for i, obj := range toRead {
		ps.health[obj.id] = read[i]
	}
	unhealthy := map[resource.ID]health{}
	for _, id := range ids {
		if h := ps.health[id]; h.status != kstatus.CurrentStatus {
			unhealthy[id] = h
		}
	}
	return unhealthy
}

func (ps *pass) readHealth(ctx context.Context, obj *object, before health) health {
	_, live, err := ps.read(ctx, obj)
	switch {
	case err != nil:
		return health{status: kstatus.UnknownStatus, message: fields.MaskText(err.Error()), read: time.Now()}
	case live != nil:
		return healthOf(live)
	case before.status == kstatus.FailedStatus:
		// A Job that failed is no better for having been cleaned up.
		before.read = time.Now()
		return before
	}
	// An object that is gone is drift, or a Job that is done.
	return health{status: kstatus.CurrentStatus}
}

// healthCondition says what is awaited, and fails once the timeout has passed or an object has.
func (ps *pass) healthCondition(reason status.Reason, unhealthy map[resource.ID]health) status.Condition {
	const shown = 3
	ids := slices.SortedFunc(maps.Keys(unhealthy), resource.Compare)
	failed := slices.IndexFunc(ids, func(id resource.ID) bool { return unhealthy[id].status == kstatus.FailedStatus })
	if failed >= 0 {
		return failing(status.Unhealthy, fmt.Sprintf("%s has failed: %s", ids[failed], unhealthy[ids[failed]].message))
	}
	var lines []string
	for _, id := range ids[:min(len(ids), shown)] {
		lines = append(lines, fmt.Sprintf("%s (%s)", id, unhealthy[id].message))
	}
	message := strings.Join(lines, ", ")
	if len(ids) > shown {
		message += fmt.Sprintf(" and %d more", len(ids)-shown)
	}
	left := time.Until(ps.healthSince.Add(ps.t.settings.Timeout))
	if left <= 0 {
		return failing(status.Unhealthy, fmt.Sprintf("not healthy after %s: %s", ps.t.settings.Timeout, message))
	}
	ps.runAgainIn(left)
	return working(reason, "it waits for "+message)
}
