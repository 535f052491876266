package managed

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Restore fills an empty state with what was stored.
func (c *Change) Restore(contents state.Contents, store *state.Store) {
	c.Touch()
	c.Terraform, c.Overrides = contents.Terraform, contents.Overrides
	names := slices.Sorted(maps.Keys(contents.Paths))
	for _, name := range names {
		c.restoreInventory(c.AddPath(name, nil), contents.Paths[name])
	}
	for _, name := range names {
		c.restoreRecords(c.Edit(name), contents.Paths[name].Applied)
	}
	if contents.Status == nil {
		return
	}
	c.Cluster = *contents.Status
	if c.Cluster.Paths = nil; c.Overrides == nil {
		c.Overrides = state.Overrides{}
	}
	for _, stored := range contents.Status.Paths {
		c.restoreStatus(stored, store)
		// The status repeats the overrides, and stands in where those are lost.
		if contents.Overrides == nil && len(stored.Overrides) > 0 {
			c.Overrides[stored.Path] = stored.Overrides
		}
	}
	// Without a file, the daemon's own cluster would have had the root as a path.
	if s := contents.Status; s.Layout == nil && s.Revision != "" && s.ConfigError == "" && len(s.Paths) == 0 && !s.Member && !s.Idle {
		c.Cluster.Layout = &config.Layout{File: config.FileName(c.ConfigFile)}
	}
}

func (c *Change) restoreInventory(p *Path, stored *state.Path) {
	p.Inventory, p.Records, p.Listed = stored.Inventory, stored.Records, map[resource.ID]bool{}
	if stored.Notes != nil {
		p.Notes, p.Settings = *stored.Notes, stored.Notes.Settings
		p.Observed = c.ReadOnly || p.Settings.Observes()
	}
	if stored.InventoryDamage != nil {
		c.NoteDamage(p.Name, stored.InventoryDamage.Error())
	}
	if stored.RecordDamage != nil {
		p.RecordDamage = fmt.Sprintf("applied records were lost (%s) and are rebuilt from the live objects", stored.RecordDamage)
	}
	for _, id := range stored.Listed {
		if p.Listed[id] = true; !c.Object(id).Exists() {
			c.Own(p.Name, id)
		}
	}
	for _, id := range p.Notes.Lost {
		obj := p.Object(id)
		obj.Lost = true
		c.Put(obj)
	}
}

func (c *Change) restoreRecords(p *Path, records []*plan.Record) {
	for _, record := range records {
		owner, obj := c.Find(record.ID)
		switch {
		case owner == nil:
			obj = c.Own(p.Name, record.ID)
			obj.Lost = true
			c.NoteDamage(p.Name, "it lacks objects that were applied")
		case obj.IsApplied():
			// A move was cut short, and left a record with both paths.
			p.Records.Remove(record.ID)
			continue
		case owner != p && p.Listed[record.ID]:
			obj = c.Own(p.Name, record.ID)
		case owner != p:
			p.Records.Remove(record.ID)
			owner.Records.Put(record)
		}
		c.learnRecord(obj.Path, record)
		obj.Record, obj.Doubtful, obj.Stale = record, len(record.Pending) > 0, p.Notes.Stale || p.Observed
		c.put(obj)
	}
}

func (c *Change) restoreStatus(stored status.Path, store *state.Store) {
	isMissing := c.Path(stored.Path) == nil
	p := c.AddPath(stored.Path, store)
	if isMissing && stored.Objects > 0 && stored.Revision != "" && !stored.Observed {
		c.NoteDamage(p.Name, "ConfigMap "+c.Instance.InventoryID(p.Name)+" is missing")
	}
	p.Outcome = Outcome{
		Ready: stored.Condition(status.Ready), Revision: stored.Revision,
		Attempted: stored.AttemptedRevision, Changed: stored.ChangedRevision,
		Healthy: stored.Healthy, KeptBack: stored.KeptBack, Versions: stored.HealthyVersions,
	}
	if len(stored.HealthyVersions) == 0 && p.Outcome.Ready.Status == metav1.ConditionTrue && stored.Revision != "" && !stored.Observed {
		p.Outcome.Healthy, p.Outcome.Versions = true, []status.Version{{Revision: stored.Revision}}
	}
	p.LastRevert, p.Overwritten, p.LastScan, p.NextScan = stored.LastRevert, stored.Overwritten, stored.LastScan, stored.NextScan
	p.Troubles = stored.Troubles
	isUnmanaged := func(found status.Drift) bool { return found.Cause == status.Unmanaged }
	if slices.ContainsFunc(stored.Drifted, isUnmanaged) {
		strays := slices.DeleteFunc(slices.Clone(stored.Drifted), func(found status.Drift) bool { return !isUnmanaged(found) })
		c.SetUnmanaged(p.Name, Findings{Drifted: strays, Blind: true})
		stored.Drifted = slices.DeleteFunc(slices.Clone(stored.Drifted), isUnmanaged)
	}
	if stored.Observed {
		p.Observation.Findings = Findings{Objects: stored.Objects, Drifted: stored.Drifted, Pending: stored.Pending}
		return
	}
	for _, found := range stored.Drifted {
		if obj := p.Object(found.ID); found.Cause == status.Lost {
			p.DamagedAt = found.Time
		} else {
			obj.Drift, obj.DriftSince, obj.DriftPoll = &found, found.Time, -1
			c.Put(obj)
		}
	}
	p.Outcome.Held = stored.Held
	for _, hold := range stored.Held {
		obj := p.Object(hold.ID)
		obj.Leaving = obj.Leaving || !hold.Reason.HoldsWrite()
		c.Put(obj)
	}
}
