package rollout

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// storeInventory writes what changed of the path's records and inventory. The records go first, so that none is left without an entry.
func (ps *pass) storeInventory(ctx context.Context) error {
	if err := ps.Path().Records.Flush(ctx); err != nil {
		return err
	}
	v := ps.View()
	p := v.Path(ps.Name)
	notes := notesOf(v, p, ps.Target.Settings)
	listed, isListed := v.Entries(p)
	if isListed && reflect.DeepEqual(&notes, ps.storedNotes) {
		return nil
	}
	ps.storedNotes = nil
	if err := p.Inventory.Write(ctx, slices.SortedFunc(maps.Keys(listed), resource.Compare), notes); err != nil {
		return err
	}
	ps.storedNotes = &notes
	ps.Update(func(c *managed.Change) {
		c.Edit(ps.Name).Notes = notes
		c.NoteListed(ps.Name, listed)
		c.WakeOthers(ps.Name)
	})
	return nil
}

// notesOf returns what the path's inventory must note.
func notesOf(v *managed.View, p *managed.Path, settings config.Path) state.Notes {
	notes := p.Notes
	settings.Expansion = nil // It is not stored.
	notes.Settings, notes.Labels, notes.Stale, notes.Lost = settings, v.Labels(), false, nil
	for obj := range p.Notable() {
		if obj.Leaving {
			notes.Labels = p.Notes.Labels
		}
		if notes.Stale = notes.Stale || obj.Stale; obj.Lost {
			notes.Lost = append(notes.Lost, obj.ID)
		}
	}
	slices.SortFunc(notes.Lost, resource.Compare)
	return notes
}

// retire removes a dropped path that has nothing left, and reports whether it did.
func (ps *pass) retire(ctx context.Context) (gone bool) {
	isEmpty := func(v *managed.View) bool {
		p := v.Path(ps.Name)
		return p.Target == ps.Target && p.ObjectCount()+len(p.Listed)+len(v.Overrides[ps.Name]) == 0
	}
	if !isEmpty(ps.View()) {
		return false
	}
	ps.storedNotes = nil
	err := errors.Join(ps.Store.ReleaseGenerated(ctx, ps.Name), ps.Store.ForgetTerraform(ctx, ps.Name), ps.Path().Inventory.Delete(ctx))
	if err != nil {
		ps.RunAgainIn(retry.Default.Last)
		return false
	}
	ps.Update(func(c *managed.Change) {
		if gone = isEmpty(c.View); gone {
			c.RemovePath(ps.Name)
		}
	})
	return gone
}
