package engine

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// watchState follows the instance's own ConfigMaps and Secrets, for requests and for damage.
func (e *Engine) watchState() {
	watch := func(kind kube.Kind) *kube.Watch {
		return e.Watches.Acquire(cmp.Or(e.Home, e.Client), kube.Scope{
			Kind: kind, Namespace: e.Store.Instance.Namespace, Selector: e.Store.Selector(),
		})
	}
	if e.stateWatch, e.keyWatch = watch(kube.ConfigMaps), watch(kube.Secrets); e.options.Admission {
		e.Update(func(c *managed.Change) {
			c.EditAdmission().Autoscalers = e.Watches.Acquire(e.Client, kube.Scope{Kind: kube.Autoscalers})
		})
	}
}

// WatchCount counts the open watches, besides the two on the state.
func (e *Engine) WatchCount() int { return e.Watches.Count() - 2 }

// onChange is told of every event of every watch.
func (e *Engine) onChange(w *kube.Watch, item *kube.Item, change kube.Change) {
	id := item.ID(w.Scope.Kind)
	switch w.Scope.Selector {
	case e.Store.Selector():
		e.notices.Add(item.Name)
	case e.Store.Instance.Selector():
		e.onOwnObject(w, id, item, change)
	default:
		e.onOtherObject(w, id, item)
	}
}

func (e *Engine) onOwnObject(w *kube.Watch, id resource.ID, item *kube.Item, change kube.Change) {
	unfinished, failed := false, false
	if p, _ := e.View().Find(id); p != nil && id.GroupKind() == resource.Job {
		// A failure is noted from the event that tells of it, so that no pass can find the Job gone and take it for done.
		job := item.Object()
		unfinished, failed = change == kube.Removed && !plan.IsFinishedJob(job), health.RulesOf(p.Settings).ForPath(job).HasFailed()
	}
	owned := false
	e.Update(func(c *managed.Change) {
		owner, obj := c.Find(id)
		if owned = owner != nil; !owned {
			return
		}
		obj.DeletedUnfinished = unfinished
		if c.Put(obj); failed {
			c.NoteJob(id, true)
		}
		if c.Check(id); owner.AwaitsHealth {
			c.Wake(owner.Name)
		}
	})
	if !owned && change == kube.Written && e.homeOf(id, item.Object()) != "" {
		e.running.Go(func() {
			// The event may be older than our own prune of the object.
			if live, err := w.Client().Read(e.ctx, w.Scope.Kind, id); err == nil {
				e.reclaim(id, live)
			}
		})
	}
}

// onOtherObject is for autoscalers, helm's Secrets, and the objects of paths that are only compared.
func (e *Engine) onOtherObject(w *kube.Watch, id resource.ID, item *kube.Item) {
	isAutoscaler := w.Scope.Selector == "" && id.GroupKind() == resource.Autoscaler
	e.Update(func(c *managed.Change) {
		if isAutoscaler {
			target := desired.ScaleTarget(item.JSON(), item.Namespace)
			if c.Check(target); w.Get(id) == nil {
				target = resource.ID{}
			}
			c.SetScaleTarget(id, target)
		}
		c.WakeWhere(func(p *managed.Path) bool {
			return slices.Contains(p.Observation.Watches, w) &&
				(isAutoscaler || w.Scope.Selector != "" || p.Observation.Compared.Find(id) != nil)
		})
	})
}

func (e *Engine) onInterruption(w *kube.Watch) {
	e.Update(func(c *managed.Change) {
		for p := range c.Paths() {
			c.CheckWhere(p, func(obj managed.Object) bool { return obj.Watch == w || obj.Autoscalers == w })
		}
		c.WakeWhere(func(p *managed.Path) bool { return slices.Contains(p.Observation.Watches, w) })
	})
}

func (e *Engine) checkObjects() {
	defer e.checking.Wait()
	for {
		id, stopped := e.checks.Get()
		if stopped {
			return
		}
		e.checking.Add(e.ctx, e.View().Object(id).Path, id)
	}
}

func (e *Engine) checkObject(id resource.ID) {
	defer e.checks.Done(id)
	e.writer.Check(e.ctx, id)
	e.noticeHealth(id)
}

// noticeHealth wakes a path whose object has turned unhealthy. Changes to healthy ones cost it nothing.
func (e *Engine) noticeHealth(id resource.ID) {
	if p, obj := e.View().Find(id); p != nil && !p.AwaitsHealth && p.LooksUnhealthy(obj) {
		e.Update(func(c *managed.Change) { c.Wake(p.Name) })
	}
}
