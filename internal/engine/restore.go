package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// restore loads the state, rebuilds what was lost, and claims it for the source.
func (e *Engine) restore(ctx context.Context) (err error) {
	if e.history, err = e.Store.History(ctx, e.History); err != nil {
		return err
	}
	contents, err := e.load(ctx, true)
	if err != nil {
		return err
	}
	current := e.source()
	if contents.Status != nil && !e.ChangeSource {
		if err := CheckSource(*contents.Status, current); err != nil {
			return err
		}
	}
	if err := e.resumeBranch(ctx, e.cluster); err != nil {
		return err
	}
	if before := e.cluster.Source; !sameSource(before, current) {
		e.cluster.Branch, e.cluster.DefaultBranch, e.cluster.Notes = "", "", nil
		if e.ChangeSource && before.Repo != "" && !sameRepository(before.Repo, current.Repo) {
			e.cluster.Layout = &config.Layout{} // Another repository is laid out in its own way.
		}
	}
	e.cluster.Source = current
	damaged := contents.Status == nil || contents.Status.Source.Repo == ""
	for _, p := range e.paths {
		damaged = damaged || p.damage != ""
	}
	if damaged && !e.ReadOnly && !e.Idle {
		if err := e.sweep(ctx); err != nil {
			return err
		}
	}
	e.filed = contents.Requests
	_ = e.catchUpOnOverrides(ctx) // No commit is deployed until it has succeeded.
	return e.flushStatus(ctx)
}

// ErrOtherSource is wrapped by CheckSource's refusal.
var ErrOtherSource = errors.New("the stored state belongs to another source")

// CheckSource refuses state that belongs to another repository or ref, whose
// objects would all look as if they had left Git.
func CheckSource(stored status.Cluster, current status.Source) error {
	before := stored.Source
	// A source that never gave a commit was most likely mistyped.
	if len(stored.Paths) == 0 || sameSource(before, current) {
		return nil
	}
	return fmt.Errorf("%w: cluster %q follows %s at %s, not %s at %s; pass --change-source to switch, or use another --namespace or --cluster",
		ErrOtherSource, stored.Cluster, before.Repo, before.Ref, current.Repo, current.Ref)
}

// otherWayOfServing keeps one cluster's state from being used on another.
func otherWayOfServing(stored status.Cluster) error {
	if stored.Member {
		return fmt.Errorf("the state of cluster %q is that of another cluster, which the hub here serves; use `holdfast scan`, or another --cluster", stored.Cluster)
	}
	return fmt.Errorf("the state of cluster %q is that of the hub's own cluster; give the Secret another name in its label", stored.Cluster)
}

func sameSource(a, b status.Source) bool { return sameRepository(a.Repo, b.Repo) && a.Ref == b.Ref }

func sameRepository(a, b string) bool {
	trim := func(repo string) string { return strings.TrimSuffix(strings.TrimRight(repo, "/"), ".git") }
	return trim(a) == trim(b)
}

func (e *Engine) load(ctx context.Context, writer bool) (contents state.Contents, err error) {
	if e.sealer, err = e.Store.Sealer(ctx, writer); err != nil {
		return contents, err
	}
	if contents, err = e.Store.Load(ctx, e.sealer); err != nil {
		return contents, err
	}
	e.knownStates = contents.Terraform
	names := slices.Sorted(maps.Keys(contents.Paths))
	for _, name := range names {
		e.restoreInventory(name, contents.Paths[name])
	}
	for _, name := range names {
		e.restoreRecords(e.paths[name], contents.Paths[name])
	}
	if contents.Status != nil {
		if contents.Status.Member != (e.Home != nil) {
			return contents, otherWayOfServing(*contents.Status)
		}
		if e.cluster = *contents.Status; e.Labels == nil && (!e.isWriter || e.Once) {
			e.Labels = e.cluster.Labels
		}
		// Without a file, the daemon's own cluster would have had the root as a path.
		if c := &e.cluster; c.Layout == nil && c.Revision != "" && c.ConfigError == "" && len(c.Paths) == 0 && !c.Member && !c.Idle {
			c.Layout = &config.Layout{File: config.FileName(e.ConfigFile)}
		}
		for _, stored := range contents.Status.Paths {
			e.restoreStatus(stored)
		}
	}
	e.restoreOverrides(contents)
	e.cluster.Cluster, e.cluster.Labels, e.cluster.Member = e.instance.Cluster, e.Labels, e.Home != nil
	e.cluster.Unreachable, e.cluster.Refused, e.cluster.Left, e.cluster.Paths = "", "", false, nil
	if !e.Once {
		e.cluster.Selector, e.cluster.Idle = e.Selector, e.Idle
	}
	return contents, nil
}

func (e *Engine) restoreInventory(name string, stored *state.Path) {
	p := e.addPath(name)
	p.inventory, p.records = stored.Inventory, stored.Records
	if stored.Notes != nil {
		p.notes, p.settings = *stored.Notes, stored.Notes.Settings
		p.observing = e.ReadOnly || p.settings.Observes()
	}
	if stored.InventoryDamage != nil {
		p.noteDamage(stored.InventoryDamage.Error())
	}
	if stored.RecordDamage != nil {
		p.recordDamage = fmt.Sprintf("applied records were lost (%s) and are rebuilt from the live objects", stored.RecordDamage)
		p.log.Warn(p.recordDamage)
	}
	for _, id := range stored.Listed {
		p.listed[id] = true
		if e.objects[id] == nil {
			p.own(id)
		}
	}
	for _, id := range p.notes.Lost {
		if obj := p.objects[id]; obj != nil {
			obj.lost = true
		}
	}
}

func (e *Engine) restoreRecords(p *path, stored *state.Path) {
	for _, record := range stored.Applied {
		obj := e.objects[record.ID]
		switch {
		case obj == nil:
			obj = p.own(record.ID)
			obj.lost = true
			p.noteDamage("it lacks objects that were applied")
		case obj.record != nil:
			// A move was cut short, and left a record with both paths.
			p.records.Remove(record.ID)
			continue
		case obj.owner != p && p.listed[record.ID]:
			p.own(record.ID)
		case obj.owner != p:
			p.records.Remove(record.ID)
			obj.owner.records.Put(record)
		}
		obj.owner.learnRecord(record)
		obj.record, obj.doubtful, obj.stale = record, len(record.Pending) > 0, p.notes.Stale || p.observing
	}
}

func (e *Engine) restoreStatus(stored status.Path) {
	p := e.paths[stored.Path]
	if p == nil {
		p = e.addPath(stored.Path)
		if stored.Objects > 0 && stored.Revision != "" && !stored.Observed {
			p.noteDamage("ConfigMap " + e.instance.InventoryID(stored.Path) + " is missing")
		}
	}
	p.outcome = outcome{
		ready: stored.Condition(status.Ready), held: stored.Held,
		revision: stored.Revision, attempted: stored.AttemptedRevision, changed: stored.ChangedRevision,
	}
	p.lastRevert, p.overwritten, p.lastScan, p.nextScan = stored.LastRevert, stored.Overwritten, stored.LastScan, stored.NextScan
	if stored.Observed {
		p.outcome.held, p.observation.findings = nil, findings{objects: stored.Objects, drifted: stored.Drifted, pending: stored.Pending}
		return
	}
	for _, drift := range stored.Drifted {
		if drift.Cause == status.Lost {
			p.damagedAt = drift.Time
		} else if obj := p.objects[drift.ID]; obj != nil {
			obj.drift, obj.driftSince, obj.driftPoll = &drift, drift.Time, -1
		}
	}
	for _, hold := range stored.Held {
		p.toldHolds[status.Hold{ID: hold.ID, Reason: hold.Reason}] = true
		if obj := p.objects[hold.ID]; obj != nil && !hold.Reason.HoldsWrite() {
			obj.leaving = true
		}
	}
}
