package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// object is one entry of an inventory.
type object struct {
	id resource.ID
	// work is held from reading the live object until the outcome is noted. It is taken before the engine's mu.
	work sync.Mutex

	// writing is true while a write of ours is on its way, which admission then hears of.
	writing atomic.Bool

	// Guarded by work.

	fight drift.Fight
	// retry spaces out failing checks and reverts.
	retry retry
	// allowed sums up the permitted edits that were recorded already. It is nil before the first comparison.
	allowed *string

	// Guarded by the engine's mu.

	owner  *path
	record *plan.Record
	// source is the plain manifest that record was made from, if it is at hand.
	source *plan.Declared
	watch  *kube.Watch
	// autoscalers is held while the object's replicas differ from its record.
	autoscalers *kube.Watch
	// doubtful says that record may lag behind a write of ours, after a crash or a lost reply.
	doubtful          bool
	deletedUnfinished bool
	// stale says that others were free to deploy it since the record was made, so that nothing may be reverted to that.
	stale bool

	// heard holds the authors of the edits that admission has lately let through, which may yet fail.
	heard plan.Authors

	// checked says that it was compared under the present settings; unknown, why that failed.
	checked bool
	unknown string
	drift   *status.Drift
	// driftSince and driftPoll start the grace period.
	driftSince time.Time
	driftPoll  int

	// leaving says that its path no longer declares it, and lost that its entry was rebuilt.
	leaving, lost bool
	// approved releases its hold, and pruning keeps other paths from taking it meanwhile.
	approved, pruning bool
	// heldRevert names the volumes that a revert would delete, and leftBy the live mark that forbids any write.
	heldRevert, leftBy string
}

// own gives an object to the path, with its record if another had it. It needs mu once the engine runs.
func (p *path) own(id resource.ID) *object {
	obj := p.e.objects[id]
	if obj == nil {
		obj = &object{id: id}
		p.e.objects[id] = obj
	} else {
		delete(obj.owner.objects, id)
		obj.owner.records.Remove(id)
		obj.owner.wakeUp()
		obj.leaving, obj.lost, obj.approved, obj.checked = false, false, false, false
	}
	if obj.record != nil {
		p.records.Put(obj.record)
	}
	obj.owner, p.objects[id] = p, obj
	obj.followPolicy()
	return obj
}

// forget drops an object from the inventory. It needs mu.
func (obj *object) forget() {
	obj.record = nil
	obj.unwatch()
	obj.owner.records.Remove(obj.id)
	delete(obj.owner.objects, obj.id)
	delete(obj.owner.e.objects, obj.id)
}

// holds reports whether the manifest is what was last applied. It needs mu.
func (obj *object) holds(m *manifest) bool {
	return obj.record != nil && obj.record.Digest == m.Digest && obj.record.Path == m.Path && obj.record.Blocked == m.Blocked &&
		slices.Equal(obj.record.Hidden, m.Hidden)
}

// isWatched reports whether the object is checked for drift. It needs mu.
func (obj *object) isWatched() bool {
	return obj.isGuarded() && obj.owner.rendersOrFellBack()
}

// rendersOrFellBack is false until the path's settings are known to be current. It needs mu.
func (p *path) rendersOrFellBack() bool {
	return p.renderedSeq > 0 || p.target != nil && p.target.snapshot == nil
}

// followPolicy has the object checked, or releases its watches, as its path's settings say. It needs mu.
func (obj *object) followPolicy() {
	switch {
	case !obj.isWatched():
		obj.unwatch()
	case !obj.checked:
		obj.owner.e.checks.Add(obj.id)
	}
}

// unwatch needs mu.
func (obj *object) unwatch() {
	obj.owner.e.swapWatch(&obj.watch, nil, kube.Scope{})
	obj.owner.e.swapWatch(&obj.autoscalers, nil, kube.Scope{})
	obj.checked, obj.unknown = false, ""
	if obj.owner.rendersOrFellBack() {
		obj.drift = nil
	}
}

// swapWatch makes held the watch of the scope, or releases it if client is nil. It needs mu.
func (e *Engine) swapWatch(held **kube.Watch, client *kube.Client, scope kube.Scope) {
	before := *held
	if before != nil && before.Client() == client && before.Scope == scope {
		return
	}
	*held = nil
	if client != nil {
		*held = e.watches.Acquire(client, scope)
	}
	if before != nil {
		e.watches.Release(before)
	}
}

// scopeOf is the watch that shows the object. A path's own account may have rights in its namespaces only. It needs mu.
func (e *Engine) scopeOf(client *kube.Client, kind kube.Kind, id resource.ID) kube.Scope {
	scope := kube.Scope{Kind: kind, Selector: e.instance.Selector()}
	if client.Impersonates() || e.confined[id.GroupKind()] {
		scope.Namespace = id.Namespace
	}
	return scope
}

// get returns the live object, or nil if there is none.
func get(ctx context.Context, client *kube.Client, kind kube.Kind, id resource.ID) (fields.Object, error) {
	data, err := client.Get(ctx, kind, id)
	if data == nil {
		return nil, err
	}
	return resource.Decode(data)
}
