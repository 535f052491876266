package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// storeFarewells keeps the path's delete hooks for when Git no longer has them, and ends the removals that are over or called off.
func (ps *pass) storeFarewells(ctx context.Context) error {
	p := ps.Path()
	if p.Declaration.Provisional {
		return nil
	}
	farewells := pathplan.FarewellsToStore(p, ps.Store.Farewells(ps.Name))
	if err := ps.Store.WriteFarewells(ctx, ps.Name, farewells); err != nil {
		return err
	}
	going, removals := pathplan.Farewells(p, farewells), maps.Clone(p.Notes.Removals)
	maps.DeleteFunc(removals, func(name string, _ *state.Hooks) bool {
		return !slices.ContainsFunc(going, func(f pathplan.Farewell) bool { return f.Name == name })
	})
	if len(removals) != len(p.Notes.Removals) {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Removals = removals })
	}
	return nil
}

func (ps *pass) farewells() []pathplan.Farewell {
	return pathplan.Farewells(ps.Path(), ps.Store.Farewells(ps.Name))
}

// pruneWithHooks prunes between the delete hooks of the releases that go. It returns an outcome while one runs or has failed.
func (ps *pass) pruneWithHooks(ctx context.Context, next pathplan.Steps, healthy bool) (pruned pathplan.Pruned, stop *managed.Outcome) {
	ps.pruner.Gate = ps.gate
	defer func() { ps.pruner.Gate = nil }()
	for hasPruned := false; ; hasPruned = true {
		ran := false
		for _, f := range ps.farewells() {
			if phase := f.Due(); phase != "" {
				if stop := ps.sayFarewell(ctx, f, phase); stop != nil {
					return pruned, stop
				}
				ran = true
			}
		}
		if ran {
			ps.pruner.Forget()
			next = ps.Next()
		} else if hasPruned {
			return pruned, nil
		}
		pruned = ps.pruner.Prune(ctx, ps.Pass, next, healthy)
	}
}

// gate is asked once a prune has been judged, and begins the removals that nothing holds.
func (ps *pass) gate(steps []plan.Step) map[resource.ID]status.Hold {
	waiting := map[resource.ID]status.Hold{}
	for _, f := range ps.farewells() {
		holds, begins := f.Gate(ps.View(), steps)
		for _, hold := range holds {
			waiting[hold.ID] = hold
		}
		if begins {
			hookRunner{ps, f.Release, ofRemovals}.set(state.Hooks{Change: "removal", Run: 1, Nonce: newNonce()})
			ps.forgetHooks(func(name string) bool { return name == f.Name })
		}
	}
	return waiting
}

// sayFarewell runs the hooks of a phase. Git can no longer mend one that fails, so what is left of
// the release is then held, and to approve that skips the hook. With nothing left, the next commit does.
func (ps *pass) sayFarewell(ctx context.Context, f pathplan.Farewell, phase desired.Phase) *managed.Outcome {
	hr := hookRunner{ps, f.Release, ofRemovals}
	if o := ps.View().SuspensionOf(ps.Name); o != nil {
		return ps.hooksSuspended(ctx, o)
	}
	progress := hr.progress()
	isApproved := !slices.ContainsFunc(f.Left, func(id resource.ID) bool { return !ps.Path().Object(id).Approved })
	if progress.FailedAt != "" && isApproved && (len(f.Left) > 0 || progress.FailedAt != ps.Target.Revision()) {
		hr.noteDone(hr.event(phase))
		progress = hr.progress()
		progress.Failure, progress.FailedAt = "", ""
		hr.set(progress)
		return nil
	} else if err := ps.storeInventory(ctx); err != nil {
		return ps.failed(err)
	}
	var stop *managed.Outcome
	if f.IsArgo() && phase == desired.AfterDelete {
		stop = hr.awaitGone(ctx, f)
	}
	if stop == nil {
		stop = hr.run(ctx, phase)
	}
	if stop == nil {
		if progress = hr.progress(); progress.FailedAt != "" {
			progress.FailedAt = ""
			hr.set(progress)
		}
		// These were free to go when the removal began, which a restart or a failure has made the path forget.
		ps.setApproved(slices.DeleteFunc(slices.Clone(f.Left), plan.IsContainer), true)
		return hr.removeSupports(ctx, phase)
	}
	stop.Held = slices.DeleteFunc(stop.Held, func(hold status.Hold) bool { return slices.Contains(f.Left, hold.ID) })
	if stop.Ready.Reason == status.HookFailed && !stop.Transient {
		return ps.farewellFailed(ctx, hr, f, stop)
	}
	return stop
}

// awaitGone returns an outcome while finalizers keep any of the deleted objects, for up to the path's timeout.
func (hr hookRunner) awaitGone(ctx context.Context, f pathplan.Farewell) *managed.Outcome {
	const gone, recheck = "gone", 2 * time.Second
	if slices.Contains(hr.progress().Done, gone) {
		return nil
	}
	lingers := make([]bool, len(f.Members))
	lanes.Each(ctx, hr.Lanes, f.Members, func(i int, id resource.ID) {
		// What cannot be read is no reason to wait, since the prune has seen to it.
		if kind, err := hr.Account.ResolveAny(ctx, id.GroupKind()); err == nil {
			live, _ := hr.Account.Read(ctx, kind, id)
			since, err := time.Parse(time.RFC3339, resource.Text(live, "metadata", "deletionTimestamp"))
			lingers[i] = err == nil && hr.Account.Since(since) < hr.Target.Settings.Timeout
		}
	})
	if i := slices.Index(lingers, true); i >= 0 {
		hr.RunAgainIn(recheck)
		return hr.ended(status.Progressing(status.WaitingForHook, fmt.Sprintf("the PostDelete hooks wait until %s is gone", f.Members[i])))
	}
	hr.noteDone(gone)
	return nil
}

func (ps *pass) farewellFailed(ctx context.Context, hr hookRunner, f pathplan.Farewell, stop *managed.Outcome) *managed.Outcome {
	progress := hr.progress()
	if progress.FailedAt == "" {
		progress.FailedAt = ps.Target.Revision()
		hr.set(progress)
		ps.setApproved(f.Left, false)
		if err := ps.storeInventory(ctx); err != nil {
			return ps.failed(err)
		}
	}
	for _, id := range f.Left {
		hold := status.Hold{ID: id, Reason: status.HookFailed, Message: "no longer in Git, but a delete hook has failed"}
		stop.Held = append(stop.Held, hold)
	}
	message := stop.Ready.Message
	if progress.Failure != "" {
		message = progress.Failure + "; run it again with `" + ps.View().Command("revert", ps.Name) + "`"
	}
	if len(f.Left) > 0 {
		stop.Ready.Message = message + "; to go on without it, run `" + ps.View().Command("approve", ps.Name) + "`"
	} else {
		stop.Ready.Message = message + "; the next commit goes on without it"
	}
	return stop
}

func (ps *pass) setApproved(ids []resource.ID, approved bool) {
	ps.Update(func(c *managed.Change) {
		for _, id := range ids {
			if obj := c.Path(ps.Name).Object(id); obj.Leaving {
				obj.Approved = approved
				c.Put(obj)
			}
		}
	})
}
