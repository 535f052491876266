package managed

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Check asks for an object to be compared with its record.
func (c *Change) Check(id resource.ID) {
	c.effects = append(c.effects, func(loops Loops) { loops.CheckAfter(id, 0) })
}

// CheckWhere asks that for each matching object of the path.
func (c *Change) CheckWhere(p *Path, matches func(Object) bool) {
	for obj := range p.Objects() {
		if matches(obj) {
			c.Check(obj.ID)
		}
	}
}

// FollowPolicy is Put, and has the object checked or releases its watches, as its path's settings say.
func (c *Change) FollowPolicy(obj Object) { c.Put(c.underPolicy(c.Path(obj.Path), obj)) }

// FollowPolicyWith is FollowPolicy for what edit makes of each of the path's objects.
func (c *Change) FollowPolicyWith(p *Path, edit func(Object) Object) {
	for before := range p.Objects() {
		if obj := c.underPolicy(p, edit(before)); obj != before {
			c.Put(obj)
		}
	}
}

func (c *Change) underPolicy(p *Path, obj Object) Object {
	if !p.Watches(obj) {
		if obj.Autoscalers, obj.Checked, obj.Unknown = nil, false, ""; !p.FollowsHealth(obj) {
			obj.Watch = nil
		}
		if p.hasCurrentSettings() {
			obj.Drift = nil
		}
	} else if !obj.Checked {
		c.Check(obj.ID)
	}
	return obj
}

// Watch gives an object that is checked for drift or health the watch that shows it, and returns that. It returns nil for any other.
func (c *Change) Watch(id resource.ID, client *kube.Client, kind kube.Kind) *kube.Watch {
	p, obj := c.Find(id)
	if !p.Watches(obj) && (p == nil || !p.FollowsHealth(obj)) {
		return nil
	}
	scope := kube.Scope{Kind: kind, Selector: c.Instance.Selector()}
	// A path's own account may have rights in its namespaces only.
	if client.Impersonates() || slices.Contains(c.perNamespace, id.GroupKind()) {
		scope.Namespace = id.Namespace
	}
	obj.Watch = c.acquire(obj.Watch, client, scope)
	c.Put(obj)
	return obj.Watch
}

// WatchPerNamespace has all further watches of the kind cover one namespace each.
func (c *Change) WatchPerNamespace(kind schema.GroupKind) {
	if !slices.Contains(c.perNamespace, kind) {
		c.Touch()
		c.perNamespace = append(slices.Clip(c.perNamespace), kind)
	}
}

// WatchAutoscalers returns the watch of those in the object's namespace, for its field of that name.
func (c *Change) WatchAutoscalers(obj Object, client *kube.Client) *kube.Watch {
	return c.acquire(obj.Autoscalers, client, kube.Scope{Kind: kube.Autoscalers, Namespace: obj.ID.Namespace})
}

// SetScaleTarget notes what a watched autoscaler targets, which for one that is gone is the zero ID. It has the last target checked.
func (c *Change) SetScaleTarget(autoscaler, target resource.ID) {
	before, known := c.scaleTargets.Get(autoscaler)
	if before == target {
		return
	}
	if c.Touch(); known {
		c.Check(before)
	}
	if c.scaleTargets = c.scaleTargets.Set(autoscaler, target); target.Name == "" {
		c.scaleTargets = c.scaleTargets.Delete(autoscaler)
	}
}

// IsScaleTarget reports whether a watched autoscaler targets the object.
func (v *View) IsScaleTarget(id resource.ID) bool {
	for target := range values(v.scaleTargets.Iterator) {
		if target == id {
			return true
		}
	}
	return false
}

func (c *Change) acquire(held *kube.Watch, client *kube.Client, scope kube.Scope) *kube.Watch {
	if c.state.watches == nil || held != nil && held.Client() == client && held.Scope == scope {
		return held
	}
	return c.state.watches.Acquire(client, scope)
}

func (c *Change) release(before, now *kube.Watch) {
	if before != nil && before != now && c.state.watches != nil {
		c.state.watches.Release(before)
	}
}
