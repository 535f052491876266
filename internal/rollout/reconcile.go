package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/compare"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// reconcile does as much for the target as can be done without waiting.
func (ps *pass) reconcile(ctx context.Context) managed.Outcome {
	if ended, err := ps.endRollback(ctx); err != nil {
		return *ps.failed(err)
	} else if ended {
		return *ps.unfinished("")
	}
	if ps.prepare(ctx); ctx.Err() != nil {
		return managed.Outcome{}
	}
	ps.askLeftAloneAgain()
	next := ps.Next()
	if next.Course == pathplan.Observe {
		return ps.observe(ctx)
	}
	ps.comparer.Stop(ps.Pass.Pass)
	ps.recoverSources(ctx, next)
	switch p := ps.Path(); next.Course {
	case pathplan.AwaitCommit:
		ps.doubtUnrecorded("it was being created or deleted when Holdfast stopped, and Git cannot be read")
		if ps.Target.Pin != "" {
			return *ps.failed(fmt.Errorf("commit %s is not in the cache, and Git cannot be read", status.Abbreviate(ps.Target.Pin)))
		}
		return ps.attempt().Uninformed(ps.awaitedHealth(ctx))
	case pathplan.StayFrozen:
		return ps.stayFrozen(ctx, next)
	case pathplan.KeepBack:
		if err := ps.storeInventory(ctx); err != nil {
			return *ps.failed(err)
		}
		ps.doubtUnrecorded("it has no applied record, and the path is " + p.Freeze.String())
		return ps.attempt().KeptBack(ps.awaitedHealth(ctx), next.Skipped)
	case pathplan.FailRender:
		if len(p.Listed) > 0 {
			_ = ps.storeInventory(ctx) // Only the settings are at stake, and the next pass writes them again.
		}
		return ps.attempt().Failed(status.RenderFailed, p.RenderErr)
	default:
		return ps.deploy(ctx, next)
	}
}

// deploy goes through its stages until one returns an outcome, which says why the path cannot go on.
func (ps *pass) deploy(ctx context.Context, next pathplan.Steps) managed.Outcome {
	ps.retryHooks()
	if err := ps.storeFarewells(ctx); err != nil {
		return *ps.failed(err)
	}
	next, unhealthy, stop := ps.change(ctx, next)
	if shared := pathplan.SharedObjects(ps.View(), ps.Path()); !slices.Equal(shared, ps.Path().Notes.Shared) {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Shared = shared })
	}
	if stop != nil {
		return ps.afterFailure(ctx, *stop)
	}
	pruned, stop := ps.pruneWithHooks(ctx, next, len(unhealthy) == 0)
	if stop != nil {
		return *stop
	}
	if pruned.IsComplete() {
		if ps.forgetRemoved(); ps.Target.Settings.Apply == config.ApplyOnce && !ps.Target.Dropped {
			ps.freeze()
		}
	}
	if err := cmp.Or(ps.storeFarewells(ctx), ps.storeInventory(ctx)); err != nil {
		return *ps.failed(err)
	}
	if len(pruned.Failures) > 0 {
		ps.failures = pruned.Failures
	}
	return ps.attempt().Applied(ps.awaited(ctx, status.WaitingForHealth, unhealthy), pruned)
}

// change applies the objects between their hooks. It returns the steps that it went by, and what is not healthy afterwards.
func (ps *pass) change(ctx context.Context, next pathplan.Steps) (pathplan.Steps, health.Unhealthy, *managed.Outcome) {
	if ps.Path().Declaration.Charted || len(next.Releases) > 0 {
		if stop := ps.beforeApply(ctx, next); stop != nil {
			return next, nil, stop
		}
		next = ps.Next()
	}
	if stop := ps.applyInWaves(ctx, next); stop != nil {
		return next, nil, stop
	}
	if len(next.Leaving) > 0 && !ps.pruner.HasJudged() && !ps.health.settling {
		ps.health.startSettling() // Nothing is pruned on the strength of an earlier look.
	}
	unhealthy := ps.checkHealth(ctx)
	if len(ps.skipping)+len(ps.View().Overrides[ps.Name]) > 0 {
		if skipped := ps.Next().Skipped; len(skipped)+len(ps.skipping) > 0 {
			return next, nil, new(ps.staySuspended(ctx, skipped, unhealthy))
		}
	}
	return next, unhealthy, ps.afterApply(ctx, unhealthy)
}

func (ps *pass) failed(err error) *managed.Outcome {
	return new(ps.attempt().Failed(status.ApplyFailed, err))
}

func (ps *pass) ended(condition status.Condition) *managed.Outcome {
	return new(ps.attempt().Ended(condition))
}

func (ps *pass) unfinished(message string) *managed.Outcome {
	return new(ps.attempt().Unfinished(message))
}

// startOver leaves the rest to a pass that follows at once.
func (ps *pass) startOver() *managed.Outcome {
	ps.Update(func(c *managed.Change) { c.Wake(ps.Name) })
	return ps.unfinished("")
}

func (ps *pass) observe(ctx context.Context) managed.Outcome {
	if ps.comparer.Observe(ctx, ps.Pass.Pass); ps.Target.Snapshot == nil {
		return ps.Path().Outcome
	}
	outcome := ps.attempt().Observed()
	if err := errors.Join(ps.storeInventory(ctx), ps.comparer.StoreTerraform(ctx, ps.Pass.Pass)); err != nil {
		outcome = *ps.failed(err)
	}
	outcome.Held = nil
	return outcome
}

func (ps *pass) freeze() {
	ps.EditPath(ps.Name, func(p *managed.Path) {
		p.Frozen, p.Notes.FrozenAt = true, cmp.Or(p.Notes.FrozenAt, ps.Target.Revision())
	})
}

func (ps *pass) stayFrozen(ctx context.Context, next pathplan.Steps) managed.Outcome {
	ps.freeze()
	if err := ps.storeInventory(ctx); err != nil {
		return *ps.failed(err)
	}
	ps.doubtUnrecorded("its applied record is lost, and the path is frozen; set `apply: always` for one commit")
	return ps.attempt().Frozen(ps.awaitedHealth(ctx), next.Skipped)
}

// doubtUnrecorded says why the objects without a record, which the pass cannot apply, are not checked.
func (ps *pass) doubtUnrecorded(message string) {
	ps.Update(func(c *managed.Change) {
		p := c.Path(ps.Name)
		for obj := range p.Objects() {
			if !obj.IsApplied() && !obj.Leaving && p.Settings.Drift != config.DriftOff {
				obj.Unknown = message
				c.Put(obj)
			}
		}
	})
}

func (ps *pass) staySuspended(ctx context.Context, skipped []plan.Step, unhealthy health.Unhealthy) managed.Outcome {
	if err := ps.storeInventory(ctx); err != nil {
		return *ps.failed(err)
	}
	if len(ps.skipping) > 0 {
		ps.RunAgainIn(apply.UnseenRecheck)
	}
	return ps.attempt().Suspended(ps.awaited(ctx, status.WaitingForHealth, unhealthy), skipped)
}

// askLeftAloneAgain gives another try to the objects that a mark kept from being applied, where no watch would tell that it is gone.
func (ps *pass) askLeftAloneAgain() {
	if time.Since(ps.askedLeftAlone) < apply.UnseenRecheck {
		return
	}
	ps.askedLeftAlone = time.Now()
	p := ps.Path()
	for _, obj := range p.SelectNotable(func(obj managed.Object) bool { return obj.LeftBy != "" && !p.Watches(obj) }) {
		ps.EditObject(obj.ID, func(obj *managed.Object) { obj.LeftBy = "" })
	}
}

// withHeldReverts carries out the reverts that have been approved, and returns the outcome's holds with those that still wait.
func (ps *pass) withHeldReverts(ctx context.Context, outcome managed.Outcome) []status.Hold {
	held := slices.DeleteFunc(slices.Clone(outcome.Held), func(hold status.Hold) bool {
		_, ofCommit := outcome.Failures[hold.ID]
		return hold.Reason == status.DeletesData && !ofCommit
	})
	for _, obj := range ps.Path().SelectNotable(func(obj managed.Object) bool { return obj.HeldRevert != "" }) {
		if _, failed := outcome.Failures[obj.ID]; failed || !ps.Path().Watches(obj) {
			continue
		} else if obj.Approved {
			ps.RevertApproved(ctx, obj.ID)
		}
		if atRisk := ps.Path().Object(obj.ID).HeldRevert; atRisk != "" {
			held = append(held, status.Hold{ID: obj.ID, Reason: status.DeletesData, Message: "to revert it would delete " + atRisk})
		}
	}
	return held
}

// scanIfDue runs on the path's own goroutine, so no two scans of it overlap. The
// next is counted from the end of this one, so any number of missed ones make one.
func (ps *pass) scanIfDue(ctx context.Context) {
	p, t := ps.Path(), ps.Target
	if p.NextScan.IsZero() || !ps.View().Polling || t.Snapshot == nil || t.Dropped || t.Settings.Drift == config.DriftOff {
		return
	}
	if started := time.Now(); !started.Before(p.NextScan) {
		found, scan := ps.comparer.Scan(ctx, ps.Pass.Pass)
		if ctx.Err() != nil {
			return
		}
		if p.Observed {
			compare.Show(ps.Pass.Pass, found)
			ps.RunAgainIn(0) // It stores what the scan has learnt.
		}
		ps.Journal.Record(journal.ScanEntry(t, "scheduled scan", scan))
		ps.comparer.Reschedule(ps.Pass.Pass, started, found)
	}
	ps.RunAgainIn(time.Until(ps.Path().NextScan))
}
