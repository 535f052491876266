package managed

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Advance makes a commit the head, and returns what that means for each path, pins aside. New paths get their state from the store.
func (c *Change) Advance(snapshot *source.Snapshot, configuration *config.Config, store *state.Store) map[string]*desired.Target {
	cluster := c.EditCluster()
	c.Head, c.Seq = snapshot, c.Seq+1
	cluster.Revision, cluster.ConfigError = snapshot.Revision(), ""
	cluster.Notes = slices.Concat(configuration.Notes, cluster.BranchNotes())
	layout, notPlain := cmp.Or(cluster.Layout, &config.Layout{}).Next(snapshot, c.ConfigFile, configuration)
	cluster.Layout = &layout
	targets := map[string]*desired.Target{}
	add := func(name string, settings config.Path) *desired.Target {
		targets[name] = &desired.Target{
			Seq: c.Seq, Snapshot: snapshot, Configuration: configuration, Settings: settings,
			Request: desired.RequestFor(configuration, c.ConfigFile, settings),
		}
		return targets[name]
	}
	for _, settings := range configuration.Paths {
		c.AddPath(settings.Path, store)
		t := add(settings.Path, settings)
		t.Request.NotPlain, t.Fetched = notPlain[settings.Path], time.Now()
	}
	for p := range c.Paths() {
		if targets[p.Name] != nil {
			continue
		}
		t := add(p.Name, p.Settings)
		if p.Target != nil && p.Target.Settings.Observes() {
			t.Settings = p.Target.Settings // The path may not have got to them yet.
		}
		t.Settings.Expansion = nil
		elsewhere, isElsewhere := configuration.Elsewhere[p.Name]
		if !isElsewhere && t.Settings.IsChild() {
			elsewhere, isElsewhere = configuration.Elsewhere[t.Settings.Root()]
		}
		if t.Settings.Observes() || elsewhere.Prune == config.PruneNever {
			t.Settings.Prune = config.PruneNever // For what it applied before it stopped doing so.
		}
		t.Unlisted, t.Dropped, t.Unselected = true, true, isElsewhere
	}
	return targets
}

// Retarget gives a path what it is to reach next.
func (c *Change) Retarget(name string, t *desired.Target) {
	p := c.Edit(name)
	if p.Target == nil {
		c.effects = append(c.effects, func(loops Loops) { loops.StartPath(name) })
	}
	p.Target, p.Expanding = t, false
	c.Wake(name)
}

// FallBack starts the paths that have no commit from their stored settings.
func (c *Change) FallBack() {
	for p := range c.Paths() {
		if p.Target == nil {
			c.Retarget(p.Name, &desired.Target{Settings: p.Settings, Pin: c.PinOf(p.Name)})
		}
	}
}

// Polled ends the grace period of `revertAfter: poll`.
func (c *Change) Polled() {
	c.Touch()
	c.Polls++
	for p := range c.Paths() {
		if p.Settings.RevertAfter.Poll {
			c.CheckWhere(p, Object.HasDrift)
		}
	}
}

// Reclaim puts an object that is in no inventory back into the one that its own marks name. It reports whether the damage is news.
func (c *Change) Reclaim(name string, id resource.ID, store *state.Store) bool {
	if c.Object(id).Exists() {
		return false
	}
	p := c.AddPath(name, store)
	if p.Target == nil && c.Head != nil {
		c.Retarget(name, &desired.Target{
			Seq: c.Seq, Snapshot: c.Head, Settings: p.Settings, Request: render.Request{Path: name}, Unlisted: true, Dropped: true,
		})
	}
	obj := c.Own(name, id)
	obj.Lost, obj.Leaving = true, p.Declaration != nil && p.Declaration.Find(id) == nil
	c.Put(obj)
	c.Request(name)
	return c.NoteDamage(name, "it lacks objects that carry its marks")
}
