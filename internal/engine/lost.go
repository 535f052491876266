package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/render"
)

// sweep looks through every kind for objects that carry our marks and are in no inventory. While
// some kind does not answer, it goes on in the background, since its objects would be orphans.
func (e *Engine) sweep(ctx context.Context) error {
	complete, err := e.eachMarked(ctx, e.reclaim)
	if err == nil && !complete && !e.Once {
		e.running.Go(func() {
			for delay := lastRetry; !complete && e.ctx.Err() == nil; delay = min(2*delay, time.Hour) {
				sleep(e.ctx, delay)
				complete, _ = e.eachMarked(e.ctx, e.reclaimIfLive)
			}
		})
	}
	return err
}

// eachMarked visits the objects with our label, several at a time. It is complete if every kind that we may list has answered.
func (e *Engine) eachMarked(ctx context.Context, visit func(resource.ID, fields.Object)) (complete bool, err error) {
	kinds, failed, err := e.Client.AllKinds(ctx)
	if err != nil {
		return false, err
	}
	var missed atomic.Bool
	forEach(ctx, e.writes, kinds, func(_ int, kind kube.Kind) {
		items, err := e.Client.ListMetadata(ctx, kube.Scope{Kind: kind, Selector: e.instance.Selector()})
		if err != nil && !apierrors.IsForbidden(err) && ctx.Err() == nil {
			missed.Store(true)
			e.Logger.Warn("cannot look for lost objects", zap.String("kind", kind.Kind), zap.Error(err))
		}
		for _, item := range items {
			if live, err := resource.Decode(item.JSON); err == nil {
				visit(item.ID(kind), live)
			}
		}
	})
	return len(failed) == 0 && !missed.Load(), ctx.Err()
}

// reclaimIfLive is for a list that may be older than our own prune of the object.
func (e *Engine) reclaimIfLive(id resource.ID, _ fields.Object) {
	e.mu.Lock()
	known := e.objects[id] != nil
	e.mu.Unlock()
	if known {
		return
	}
	if kind, err := e.Client.ResolveAny(e.ctx, id.GroupKind()); err == nil {
		live, _ := get(e.ctx, e.Client, kind, id) // What cannot be read is not reclaimed.
		e.reclaim(id, live)
	}
}

// checkStray looks at an object that a watch shows and no inventory lists.
func (e *Engine) checkStray(w *kube.Watch, item *kube.Item) {
	id := item.ID(w.Scope.Kind)
	if live, err := resource.Decode(item.JSON); err != nil || e.instance.PathOf(id, live) == "" || resource.IsTerminating(live) {
		return
	}
	e.running.Go(func() {
		// The event may be older than our own prune of the object.
		if live, err := get(e.ctx, w.Client(), w.Scope.Kind, id); err == nil {
			e.reclaim(id, live)
		}
	})
}

// reclaim puts an object back into the inventory that its own marks name.
func (e *Engine) reclaim(id resource.ID, live fields.Object) {
	name := e.instance.PathOf(id, live)
	if name == "" || resource.IsTerminating(live) {
		return
	}
	e.update(func() {
		if e.objects[id] != nil {
			return
		}
		p := e.paths[name]
		if p == nil {
			p = e.addPath(name)
			if e.head != nil {
				p.retarget(&target{seq: e.seq, snapshot: e.head, settings: p.settings, request: render.Request{Path: name}, unlisted: true, dropped: true})
			}
		}
		obj := p.own(id)
		obj.lost, obj.leaving = true, p.declaration != nil && p.declaration.objects[id] == nil
		p.noteDamage("it lacks objects that carry its marks")
		p.requests++
		p.wakeUp()
	})
}

// noteDamage says, once, that the path's inventory is rebuilt. It needs mu once the engine runs.
func (p *path) noteDamage(cause string) {
	if p.damage != "" {
		return
	}
	p.damage = fmt.Sprintf("the inventory was lost (%s) and has been rebuilt", cause)
	p.damagedAt = time.Now().UTC().Truncate(time.Second)
	p.e.Record(entryFor(audit.Repair, p.settings, "", p.damage))
	p.event(corev1.EventTypeWarning, "StateLost", p.damage)
}
