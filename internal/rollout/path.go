// Package rollout takes one path to its commit: render, hooks, apply, health and prune.
//
// It never blocks on a wait. A pass does what can be done now, notes why it cannot go on, and the next one starts from the top.
package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/compare"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/prune"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// catchUpAfter is how long commits may arrive faster than a path renders them before it deploys the one that it has.
const catchUpAfter = time.Minute

// Path is what one path keeps from pass to pass, beside what it publishes in the view. It belongs to one goroutine.
type Path struct {
	cluster  *installation.Cluster
	name     string
	writer   *apply.Writer
	renderer *prepare.Renderer
	preparer *prepare.Preparer
	pruner   *prune.Pruner
	comparer *compare.Comparer

	// storedNotes are those that the inventory is known to hold, or nil.
	storedNotes *state.Notes
	failures    managed.Failures
	retry       managed.Retry
	health      healthTracker
	// behindSince is since when each render has been out of date when it ended.
	behindSince time.Time
	// done collects the steps since the last Event about them.
	done plan.Plan
	// toldHolds are those, without their messages, that have had an entry.
	toldHolds map[status.Hold]bool
	// askedLeftAlone is when the objects that are left alone were last given another try.
	askedLeftAlone time.Time
	sources        sourceRecovery
}

// New returns one for a path that has had no pass yet.
func New(cluster *installation.Cluster, name string, renderer *prepare.Renderer, writer *apply.Writer) *Path {
	return &Path{
		cluster: cluster, name: name, writer: writer, renderer: renderer,
		preparer: renderer.NewPreparer(), pruner: prune.New(renderer), comparer: compare.New(cluster.View(), name),
		health: newHealthTracker(cluster.View().Path(name)), sources: sourceRecovery{sought: map[string]time.Time{}},
		toldHolds: holdKeys(cluster.View().Path(name).Outcome.Held),
	}
}

// Run makes a pass whenever the path is woken, or the last pass has asked for one, until ctx ends or the path has ceased to exist.
func (p *Path) Run(ctx context.Context, line Bystanders) {
	defer p.sources.running.Wait()
	woken := p.cluster.View().Path(p.name).Woken()
	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-woken:
		case <-due:
		case <-ctx.Done():
			return
		}
		// A pass grows its goroutine's stack, and a thousand idle paths would each keep that.
		var running sync.WaitGroup
		var goesOn bool
		running.Go(func() { due, goesOn = p.runOnce(ctx, line) })
		if running.Wait(); !goesOn {
			return
		}
	}
}

// runOnce makes one pass. Due is nil unless that asks for another.
func (p *Path) runOnce(ctx context.Context, line Bystanders) (due <-chan time.Time, goesOn bool) {
	done := line.await(ctx, p.cluster.View().Path(p.name))
	ps, err := p.begin()
	var outcome managed.Outcome
	if err != nil {
		outcome = ps.attempt().Failed(status.ApplyFailed, err)
	} else {
		ctx := kube.WhileWanted(ctx, ps.checkWanted)
		outcome = ps.withWayCleared(ctx, ps.reconcile(ctx))
	}
	outcome = ps.attempt().WithOverrides(ps.judgeVersion(ctx, outcome))
	if outcome.Held = ps.withHeldReverts(ctx, outcome); ctx.Err() != nil || ps.conclude(ctx, outcome) {
		return nil, false
	}
	if done(); err == nil {
		ps.scanIfDue(ctx)
	}
	if ps.Again > 0 {
		due = time.After(ps.Again)
	}
	return due, true
}

// pass is one run of the loop.
type pass struct {
	*apply.Pass
	*path
	// superseded says that a write was left to the next pass.
	superseded bool
	// skipping holds the objects that were not applied because they were unlocked or suspended.
	skipping map[resource.ID]bool
	// unhealthy is nil until the pass has looked.
	unhealthy health.Unhealthy
}

// path lets a pass embed the Path beside its method of that name.
type path = Path

func (p *Path) begin() (*pass, error) {
	var began managed.Path
	var progress int
	p.cluster.Update(func(c *managed.Change) {
		now := c.Edit(p.name)
		// Whatever the pass reads of other paths may change behind it, so it listens until it knows better.
		c.SetWaitsForOthers(p.name, true)
		now.Due, now.Busy = false, true
		began, progress = *now, c.Progress
	})
	ps, err := p.cluster.NewPass(p.name, began.Target)
	ps.Demand, ps.Progress, ps.Fresh = began.Requests, progress, began.Requests != began.Answered || p.retry.IsDue(progress)
	// Every change to an object wakes a path that compares it, and is no reason to look for missing kinds again.
	if began.Observed && p.retry.At.IsZero() && progress == p.retry.Progress {
		ps.Fresh = p.comparer.MissesKindsFor() <= 0
	}
	return &pass{Pass: p.writer.For(ps), path: p}, err
}

// checkWanted fails once a newer commit waits for the pass to end. Other paths' prunes wait for its render.
func (ps *pass) checkWanted() error {
	if p := ps.Path(); p.Target != ps.Target && p.IsOvertaken() {
		return apply.ErrSuperseded
	}
	return nil
}

func (ps *pass) attempt() pathplan.Attempt {
	v := ps.View()
	a := pathplan.Attempt{View: v, Path: v.Path(ps.Name), Target: ps.Target}
	if !ps.retry.Since.IsZero() {
		a.FailingFor = time.Since(ps.retry.Since)
	}
	return a
}

// prepare renders the target, and lets the path write again, unless the next target is there already.
func (ps *pass) prepare(ctx context.Context) {
	before := ps.Path().Settings
	if ps.preparer.Prepare(ctx, ps.Pass.Pass) {
		// What other rules found says nothing any more.
		if now := ps.Target.Settings; !slices.Equal(before.Health, now.Health) || before.Wait != now.Wait {
			clear(ps.health.readings)
			ps.health.startSettling()
		}
		ps.retry = managed.Retry{}
		ps.pruner.Forget()
		ps.comparer.Replan()
	}
	if ctx.Err() != nil {
		return
	}
	ps.Update(func(c *managed.Change) {
		p := c.Edit(ps.Name)
		switch p.Known = ps.Target; {
		case p.Target == ps.Target:
			ps.behindSince = time.Time{}
		case ps.behindSince.IsZero():
			ps.behindSince = time.Now()
		case time.Since(ps.behindSince) > catchUpAfter:
			ps.behindSince, p.CatchingUp = time.Time{}, true
		}
		c.ResumeChecks(ps.Name)
	})
}
