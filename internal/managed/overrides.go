package managed

import (
	"maps"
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

// PauseOf returns the first unlock or suspension of the path or of any of its objects, or nil.
func (v *View) PauseOf(name string) *status.Override {
	for _, o := range v.Overrides[name] {
		if o.Kind != status.Pinned {
			return new(o)
		}
	}
	return nil
}

// PinOf returns the commit that the path is pinned at, or "".
func (v *View) PinOf(name string) string {
	for _, o := range v.Overrides[name] {
		if o.Kind == status.Pinned {
			return o.Revision
		}
	}
	return ""
}

// SetOverrides puts in force the overrides of all paths, of which those of the named one have changed.
func (c *Change) SetOverrides(all state.Overrides, name string) {
	c.Touch()
	c.Overrides = all
	p := c.Path(name)
	if p == nil {
		return
	}
	if t := p.Target; t != nil && t.Snapshot != nil && t.Pin != c.PinOf(name) {
		c.Retarget(name, t.PinnedAt(c.PinOf(name)))
	}
	c.Request(name)
	c.MadeProgress(name)
	c.CheckWhere(p, p.Watches)
}

// DropEndedUnlocks is for a reader, whose state no daemon keeps up to date.
func (c *Change) DropEndedUnlocks(now time.Time) {
	c.Touch()
	c.Overrides = maps.Clone(c.Overrides)
	for name, overrides := range c.Overrides {
		c.Overrides[name] = slices.DeleteFunc(slices.Clone(overrides), func(o status.Override) bool { return o.HasEnded(now) })
	}
}
