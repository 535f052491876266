package managed

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Change is the next view while it is being made. It keeps the records, the
// watches and the loops in step with what it is told, so no caller has to.
type Change struct {
	// View shows all that has been changed so far.
	*View
	state *State
	// edited holds the paths of which this change has a copy of its own. It is nil until it has one of the view.
	edited  map[string]*Path
	effects []func(Loops)
}

// Touch makes a new view even if nothing else changes, so that those who await one look again.
func (c *Change) Touch() {
	if c.edited == nil {
		c.View, c.edited = new(*c.View), map[string]*Path{}
		c.replaced = make(chan struct{})
	}
}

// EditCluster returns the cluster's status to assign to.
func (c *Change) EditCluster() *status.Cluster {
	c.Touch()
	return &c.Cluster
}

// Edit returns a path to assign to. Its maps and slices are still those of earlier views, and must be replaced whole.
func (c *Change) Edit(name string) *Path {
	if c.Touch(); c.edited[name] == nil {
		p := c.Path(name)
		if p == nil {
			return &Path{}
		}
		c.edited[name] = new(*p)
		c.paths = c.paths.Set(name, c.edited[name])
	}
	return c.edited[name]
}

// AddPath returns the path of that name to assign to, which is new if there was none. The store may be nil where nothing is to be stored.
func (c *Change) AddPath(name string, store *state.Store) *Path {
	if c.Touch(); c.Path(name) == nil {
		p := &Path{Name: name, Settings: config.Defaults(name), Observed: c.ReadOnly, objects: newObjectSet()}
		p.Outcome.Ready, p.woken = status.Progressing(status.Applying, ""), make(chan struct{}, 1)
		if store != nil {
			p.Inventory, p.Records = store.Inventory(name), store.Records(name, c.Sealer)
		}
		c.paths = c.paths.Set(name, p)
	}
	return c.Edit(name)
}

// RemovePath is for one that owns nothing.
func (c *Change) RemovePath(name string) {
	c.Touch()
	c.paths, c.Terraform = c.paths.Delete(name), maps.Clone(c.Terraform)
	delete(c.Terraform, name)
	delete(c.edited, name)
	c.SetWaitsForOthers(name, false)
	c.Secrets.Forget(func(source fields.SecretSource) bool { return source.Path == name })
	c.WakeOthers(name)
}

// Put stores an edited copy of an object. A new record goes to the path's next flush, and a watch that it no longer has is released.
func (c *Change) Put(obj Object) {
	if before := c.put(obj); before.Exists() && before.Record != obj.Record {
		c.storeRecord(obj)
	}
}

func (c *Change) put(obj Object) (before Object) {
	if before = c.Path(obj.Path).Object(obj.ID); !before.Exists() || before == obj {
		return before
	}
	c.Edit(obj.Path).objects.replace(before, obj)
	c.release(before.Watch, obj.Watch)
	c.release(before.Autoscalers, obj.Autoscalers)
	if before.IsMissing() != obj.IsMissing() {
		c.Wake(obj.Path) // Its Ready condition depends on that.
	}
	return before
}

func (c *Change) storeRecord(obj Object) {
	if records := c.Path(obj.Path).Records; records != nil && obj.Record != nil {
		records.Put(obj.Record)
	} else if records != nil {
		records.Remove(obj.ID)
	}
}

// Own gives an object to the path, with its record if another had it.
func (c *Change) Own(name string, id resource.ID) Object {
	obj := c.Object(id)
	if obj.Exists() {
		c.disown(obj)
		c.Wake(obj.Path)
		obj.Leaving, obj.Lost, obj.Approved, obj.Checked = false, false, false, false
		obj.Record, obj.Withdrawn = cmp.Or(obj.Record, obj.Withdrawn), nil
	} else {
		obj = Object{ID: id, turn: &turn{}}
	}
	obj.Path = name
	c.Edit(name).objects.replace(Object{}, obj)
	if c.owners = c.owners.Set(id, name); obj.Record != nil {
		c.storeRecord(obj)
	}
	c.FollowPolicy(obj)
	return c.Object(id)
}

// Forget drops an object from its inventory.
func (c *Change) Forget(id resource.ID) {
	if obj := c.Object(id); obj.Exists() {
		c.release(obj.Watch, nil)
		c.release(obj.Autoscalers, nil)
		c.disown(obj)
		c.owners = c.owners.Delete(id)
	}
}

func (c *Change) disown(obj Object) {
	c.Edit(obj.Path).objects.replace(obj, Object{})
	obj.Record = nil
	c.storeRecord(obj)
}

// Wake asks for a pass of the path.
func (c *Change) Wake(name string) {
	if p := c.Path(name); p != nil && !p.Due {
		c.Edit(name).Due = true
		c.effects = append(c.effects, func(Loops) {
			select {
			case p.woken <- struct{}{}:
			default:
			}
		})
	}
}

// WakeWhere asks for a pass of each matching path.
func (c *Change) WakeWhere(matches func(*Path) bool) {
	for p := range c.Paths() {
		if matches(p) {
			c.Wake(p.Name)
		}
	}
}

// WakeOthers wakes the paths that wait for another.
func (c *Change) WakeOthers(name string) {
	for other := range values(c.waiting.Iterator) {
		if other != name {
			c.Wake(other)
		}
	}
}

// SetWaitsForOthers says whether the path is to be woken when another gets on.
func (c *Change) SetWaitsForOthers(name string, waits bool) {
	if c.Touch(); waits {
		c.waiting = c.waiting.Set(name, name)
	} else {
		c.waiting = c.waiting.Delete(name)
	}
}

// Request asks for a pass in which all that failed is tried again.
func (c *Change) Request(name string) {
	c.Edit(name).Requests++
	c.Wake(name)
}

// MadeProgress lets all that failed try again at once.
func (c *Change) MadeProgress(name string) {
	c.Touch()
	c.Progress++
	c.WakeOthers(name)
}

// NoteAPIChange has charts rendered again.
func (c *Change) NoteAPIChange() {
	c.Touch()
	c.APIChanges++
	c.WakeWhere(func(p *Path) bool {
		return p.Busy || p.RenderErr != nil || p.Declaration != nil && p.Declaration.Charted
	})
}

// NoteDamage says that the path's inventory is rebuilt, and reports whether that is news.
func (c *Change) NoteDamage(name, cause string) bool {
	p := c.Edit(name)
	if p.Damage != "" {
		return false
	}
	p.Damage, p.DamagedAt = fmt.Sprintf("the inventory was lost (%s) and has been rebuilt", cause), time.Now().UTC().Truncate(time.Second)
	return true
}
