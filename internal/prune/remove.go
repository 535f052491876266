package prune

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxConflicts bounds how often an object that others keep writing is read again.
const maxConflicts = 10

// carryOut removes batch after batch, and stops at one that fails.
func (ps pass) carryOut(ctx context.Context, batches [][]removal, pruned *pathplan.Pruned) {
	for _, r := range slices.Concat(batches...) {
		if r.Step.Overwrites != nil && r.Held != status.WaitingForDeletion {
			ps.NoteOverwritten(r.edits, r.live)
		}
		if r.Step.Action == plan.Hold {
			pruned.Held = append(pruned.Held, status.Hold{ID: r.Step.ID, Reason: r.Held, Message: r.Step.Reason})
		} else if r.awaited && r.Step.Action == plan.Unchanged {
			pruned.Held = append(pruned.Held, r.finalizing())
			pruned.Overdue = pruned.Overdue || r.deletedFor(ps.Account) > ps.Target.Settings.Timeout
		}
	}
	for i, batch := range batches {
		batches[i] = slices.DeleteFunc(batch, func(r removal) bool {
			return r.Step.Action == plan.Hold || r.awaited && r.Step.Action == plan.Unchanged
		})
	}
	going := slices.Concat(batches...)
	defer ps.restoreRecords(going)
	if err := ps.dropRecords(ctx, going); err != nil && len(going) > 0 {
		pruned.Failures[going[0].Step.ID] = managed.Failure{Err: err}
	}
	doneBefore := len(ps.Done)
	for _, batch := range batches {
		if len(pruned.Failures) > 0 || pruned.Early {
			break
		}
		errs := make([]error, len(batch))
		lanes.Each(ctx, ps.Lanes, batch, func(i int, r removal) {
			errs[i] = apply.ErrSuperseded
			ps.Work(r.Step.ID, func(*managed.Memory) { errs[i] = ps.remove(ctx, &batch[i]) })
		})
		for i, r := range batch {
			switch {
			case errors.Is(errs[i], apply.ErrSuperseded) || ctx.Err() != nil:
				pruned.Early = true
			case errs[i] != nil:
				pruned.Failures[r.Step.ID] = managed.Failure{Err: errs[i]}
			default:
				ps.Done = append(ps.Done, plan.Step{ID: r.Step.ID, Action: r.Step.Action})
				if r.lingers() {
					pruned.Held = append(pruned.Held, r.finalizing())
				}
			}
		}
	}
	slices.SortFunc(pruned.Held, func(a, b status.Hold) int { return resource.Compare(a.ID, b.ID) })
	if len(ps.Done) > doneBefore {
		ps.deleted = time.Now()
		ps.Update(func(c *managed.Change) { c.MadeProgress(ps.Name) })
	}
}

// dropRecords comes before any deletion. After a crash, a record of a pruned
// object would make its absence look like drift if Git declared it again.
func (ps pass) dropRecords(ctx context.Context, going []removal) error {
	ps.Update(func(c *managed.Change) {
		for _, r := range going {
			obj := c.Path(ps.Name).Object(r.Step.ID)
			obj.Withdrawn, obj.Record, obj.Source = obj.Record, nil, nil
			c.Put(obj)
		}
	})
	return ps.Path().Records.Flush(ctx)
}

// restoreRecords is for the deletions that were never begun. Without its record, an object
// that Git declares again could not be told what the commit changes from what someone edited.
func (ps pass) restoreRecords(going []removal) {
	ps.Update(func(c *managed.Change) {
		for _, r := range going {
			if obj := c.Path(ps.Name).Object(r.Step.ID); obj.Withdrawn != nil {
				obj.Record, obj.Withdrawn = obj.Withdrawn, nil
				c.Put(obj)
			}
		}
	})
}

// claim keeps other paths from taking the object, unless its removal has been overtaken.
func (ps pass) claim(id resource.ID) (err error) {
	ps.Update(func(c *managed.Change) {
		p := c.Path(ps.Name)
		if obj := p.Object(id); p.Target != ps.Target || !obj.Exists() || c.OverrideOf(p, id) != nil {
			err = apply.ErrSuperseded
		} else {
			obj.Pruning, obj.Withdrawn = true, nil
			c.Put(obj)
		}
	})
	return err
}

func (ps pass) remove(ctx context.Context, r *removal) (err error) {
	id := r.Step.ID
	if err := ps.claim(id); err != nil {
		return err
	}
	defer ps.Update(func(c *managed.Change) {
		obj := c.Object(id)
		obj.Pruning, obj.Approved = false, obj.Approved && err != nil
		if c.Put(obj); err == nil && !r.lingers() {
			c.Forget(id)
		}
		c.WakeOthers(ps.Name)
	})
	for attempt := 0; ; attempt++ {
		if err = ps.send(ctx, *r); ps.mayNotRelease(err) {
			err = nil
		}
		if err == nil && r.Step.Action != plan.Unchanged {
			ps.RecordStep(r.Step)
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return fields.MaskError(err, r.live)
		}
		// It changed since it was judged, perhaps to protect it.
		judged := r.live
		if r.live, err = ps.ReadIfServed(ctx, r.kind, id); err != nil {
			return err
		}
		again := plan.Removable(ps.Store.Instance, ps.Target.Settings, id, r.live)
		if again.Step.Action == plan.Delete && (r.Step.Action != plan.Delete || !plan.IsSameToDelete(id, judged, r.live) ||
			len(finalizersOf(id, r.live)) > len(finalizersOf(id, judged))) {
			return errors.New("it changed while it was being pruned, and is judged again")
		}
		r.Removal = again
	}
}

func (ps pass) send(ctx context.Context, r removal) (err error) {
	switch id := r.Step.ID; {
	case r.Step.Action == plan.Delete:
		err = ps.Account.Delete(kube.WithPrecondition(ctx, func() error { return ps.claim(id) }), r.kind, id, r.live)
		if err == nil && plan.IsCustom(id) {
			// Another path may have taken the version away since the object was read.
			err = ps.CheckServed(ctx, r.kind, id)
		}
	case r.Unmark:
		_, err = ps.Account.PatchMetadata(ctx, r.kind, id, resource.Version(r.live), fields.Object{
			"labels":      fields.Object{resource.InstanceLabel: nil, resource.BlockLabel: nil},
			"annotations": fields.Object{resource.PathAnnotation: nil, resource.IdentityAnnotation: nil, resource.InventoryAnnotation: nil},
		})
	}
	return err
}
