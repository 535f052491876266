package engine

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// store writes what changed of the path's records and inventory. The records go
// first, so that none is left without an entry.
func (ps *pass) store(ctx context.Context) error {
	if err := ps.records.Flush(ctx); err != nil {
		return err
	}
	ps.e.mu.Lock()
	ids, same := ps.entries()
	notes := ps.currentNotes()
	ps.e.mu.Unlock()
	if same && ps.stored && reflect.DeepEqual(notes, ps.notes) {
		return nil
	}
	sortIDs(ids)
	if err := ps.inventory.Write(ctx, ids, notes); err != nil {
		ps.stored = false
		return err
	}
	ps.notes, ps.stored = notes, true
	ps.e.update(func() {
		ps.listed = make(map[resource.ID]bool, len(ids))
		for _, id := range ids {
			ps.listed[id] = true
		}
		ps.wakeOthers()
	})
	return nil
}

// entries returns what the inventory must list, and whether it does. An object
// that moved away stays until its new path has listed it. It needs mu.
func (ps *pass) entries() (ids []resource.ID, same bool) {
	same = true
	for id := range ps.objects {
		ids, same = append(ids, id), same && ps.listed[id]
	}
	for id := range ps.listed {
		if obj := ps.e.objects[id]; obj != nil && obj.owner != ps.path && !obj.owner.listed[id] {
			ids = append(ids, id)
		}
	}
	return ids, same && len(ids) == len(ps.listed)
}

// currentNotes needs mu.
func (ps *pass) currentNotes() state.Notes {
	notes := state.Notes{Settings: ps.t.settings, FrozenAt: ps.notes.FrozenAt, Base: ps.notes.Base, Generation: ps.notes.Generation, Hooks: ps.notes.Hooks}
	notes.Labels = labels.Set(ps.e.Labels).String()
	for id, obj := range ps.objects {
		if obj.leaving {
			notes.Labels = ps.notes.Labels
		}
		if notes.Stale = notes.Stale || obj.stale; obj.lost {
			notes.Lost = append(notes.Lost, id)
		}
	}
	sortIDs(notes.Lost)
	return notes
}

// announce stores what is about to be written to existing objects, so that
// after a crash those writes are neither taken for hand edits nor undone.
func (ps *pass) announce(ctx context.Context, batch []*manifest) error {
	announced := false
	for _, m := range batch {
		var record *plan.Record
		ps.e.mu.Lock()
		if obj := ps.objects[m.ID]; obj != nil {
			record = obj.record
		}
		ps.e.mu.Unlock()
		if record == nil {
			continue
		}
		announcing := record.Announcing(m.Declared, ps.t.applied(), ps.e.sealer)
		ps.e.mu.Lock()
		if obj := ps.objects[m.ID]; obj != nil && obj.record != nil {
			// A revert may have brought a new baseline meanwhile.
			updated := *obj.record
			updated.Pending, updated.Next = announcing.Pending, announcing.Next
			obj.setRecord(&updated)
		}
		ps.e.mu.Unlock()
		announced = true
	}
	if !announced {
		return nil
	}
	ps.putReplaced()
	return ps.records.Flush(ctx)
}

// setRecord needs mu.
func (obj *object) setRecord(record *plan.Record) {
	if record != obj.record {
		obj.record = record
		obj.owner.records.Put(record)
	}
}

// settle takes back an announcement, unless the write may have happened. It needs mu.
func (obj *object) settle() {
	if obj.record != nil && !obj.doubtful {
		obj.setRecord(obj.record.Settled())
	}
}
