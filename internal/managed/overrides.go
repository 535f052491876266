package managed

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// OverrideOf returns what keeps the path from blocking, reverting and deploying the object, or nil.
// An unlock counts until it is removed, since a daemon looks for commits before it ends one.
func (v *View) OverrideOf(p *Path, id resource.ID) *status.Override {
	for _, o := range v.Overrides[p.Name] {
		if o.Stops(id, o.Since) {
			return new(o)
		}
	}
	if obj := p.Object(id); obj.LeftBy != "" && !obj.Leaving {
		return &status.Override{Kind: status.Suspended, Object: id, Reason: id.String() + " has " + obj.LeftBy}
	}
	return nil
}

// OverridesOf returns all that are in force for a path, with a pause of all paths that covers it.
func (v *View) OverridesOf(name string) []status.Override {
	own := v.Overrides[name]
	for _, o := range v.Overrides[state.AllPaths] {
		if !slices.Contains(o.Resumed, name) {
			o.Resumed = nil
			own = append(slices.Clip(own), o)
		}
	}
	return own
}

// RollbackOf returns the path's rollback, or nil.
func (v *View) RollbackOf(name string) *status.Override {
	for _, o := range v.Overrides[name] {
		if o.Kind == status.RolledBack {
			return new(o)
		}
	}
	return nil
}

// SuspensionOf returns the first unlock or suspension of the path or of any of its objects, or nil.
func (v *View) SuspensionOf(name string) *status.Override {
	for _, o := range v.Overrides[name] {
		if o.Kind == status.Unlocked || o.Kind == status.Suspended {
			return new(o)
		}
	}
	return nil
}

// PinOf returns the commit that the path is pinned at or rolled back to, or "".
func (v *View) PinOf(name string) string {
	for _, o := range v.Overrides[name] {
		if o.Pins() {
			return o.Revision
		}
	}
	return ""
}

// DropEndedOverrides is for a reader, whose state no daemon keeps up to date.
func (c *Change) DropEndedOverrides(now time.Time) {
	c.Touch()
	c.Overrides = maps.Clone(c.Overrides)
	for name, overrides := range c.Overrides {
		c.Overrides[name] = slices.DeleteFunc(slices.Clone(overrides), func(o status.Override) bool { return o.HasEnded(now) })
	}
}

// SetOverrides puts in force the overrides of all paths.
func (c *Change) SetOverrides(all state.Overrides) {
	before := &View{Overrides: c.Overrides}
	c.Touch()
	c.Overrides = all
	for p := range c.Paths() {
		old, now := before.OverridesOf(p.Name), c.OverridesOf(p.Name)
		if reflect.DeepEqual(old, now) {
			continue
		}
		// A new target stops the writes of a pass that is under way.
		isPause := func(o status.Override) bool { return o.Kind == status.Paused }
		pauses := slices.ContainsFunc(now, isPause) && !slices.ContainsFunc(old, isPause)
		if t := p.Target; t != nil && (t.Pin != c.PinOf(p.Name) || pauses) {
			c.Retarget(p.Name, t.PinnedAt(c.PinOf(p.Name)))
		}
		c.Request(p.Name)
		c.MadeProgress(p.Name)
		c.CheckWhere(p, p.Watches)
	}
}
