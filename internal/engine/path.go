package engine

import (
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
)

// path is one folder of the repository and all that it owns.
type path struct {
	e       *Engine
	name    string
	log     *zap.Logger
	records *state.Records
	wake    chan struct{}

	// Guarded by the engine's mu.

	target *target
	// concluded is the last target that a whole pass ran for.
	concluded *target
	busy      bool
	freshness
	// checksPutOff says that some objects wait to be checked until the path has got on.
	checksPutOff bool
	// settings are those in force, which follow target once it is rendered.
	settings config.Path
	// declaration is from the last render that succeeded, and renderErr from the last one.
	declaration *declaration
	renderErr   error
	// renderInputs is what the last render read, and renderedSeq and renderedPin are of the target that all three are current for.
	renderInputs  render.Inputs
	renderSources terraform.Sources
	renderedSeq   int
	renderedPin   string
	frozen        bool
	objects       map[resource.ID]*object
	// listed is what the stored inventory holds.
	listed      map[resource.ID]bool
	outcome     outcome
	lastRevert  *status.Drift
	overwritten []status.Drift
	// damage says that the inventory was rebuilt, at damagedAt.
	damage    string
	damagedAt time.Time
	// recordDamage says that the start found records that it could not read.
	recordDamage string
	// waitsForOthers asks to be woken when another path gets on.
	waitsForOthers bool
	// awaitsHealth is true from a write until all objects are healthy.
	awaitsHealth bool
	// requests counts the demands for a fresh pass, and answered those met.
	requests, answered int
	// observing says that the path is compared and never applied. What it applied before stays in its inventory, unwatched.
	observing   bool
	observation observation
	// lastScan and nextScan are those of the schedule.
	lastScan, nextScan time.Time
	// retryHooks asks for a hook that failed to be run again.
	retryHooks bool

	// Used by the path's goroutine alone.

	inventory *state.Inventory
	notes     state.Notes
	// stored says that the inventory holds notes.
	stored bool
	// rendered is the target that the last render was made for.
	rendered *target
	// applied is the last target that was found to be applied already.
	applied *target
	rendering
	failures map[resource.ID]failure
	// unstored lists the objects whose records are ahead of the stored ones.
	unstored []*object
	// done collects the steps since the last Event about them.
	done plan.Plan
	// toldHolds are those, without their messages, that have had an entry.
	toldHolds   map[status.Hold]bool
	health      map[resource.ID]health
	healthSince time.Time
	lastPrune   *pruneResult
	// cleared says which broken paths cannot have taken what leaves this one at the target clearedFor.
	cleared    map[string]bool
	clearedFor *target
	retry      retry
	inspection inspection
	// standIns are the generated values of a concealed render, which are never stored.
	standIns []helm.Value
	// askedLeftAlone is when the objects that are left alone were last given another try.
	askedLeftAlone time.Time
	// sought lists the commits that were rendered for the sake of reverts.
	sought map[string]time.Time
}

// addPath needs mu once the engine runs.
func (e *Engine) addPath(name string) *path {
	p := &path{
		e: e, name: name, log: e.Logger.With(zap.String("path", name)), wake: make(chan struct{}, 1),
		records: e.Store.Records(name, e.sealer), inventory: e.Store.Inventory(name), settings: config.Defaults(name),
		objects: map[resource.ID]*object{}, listed: map[resource.ID]bool{},
		failures: map[resource.ID]failure{}, health: map[resource.ID]health{}, sought: map[string]time.Time{},
		toldHolds: map[status.Hold]bool{},
	}
	p.outcome.ready, p.observing = working(status.Applying, ""), e.ReadOnly
	p.inspection.known = e.knownStates[name]
	e.paths[name] = p
	return p
}

// retarget starts the path's goroutine with its first target. It needs mu.
func (p *path) retarget(t *target) {
	if p.target == nil {
		p.e.running.Go(func() { p.run(p.e.ctx) })
	}
	p.target = t
	p.wakeUp()
}

func (p *path) wakeUp() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// wakeOthers wakes the paths that wait for another. It needs mu.
func (p *path) wakeOthers() {
	for _, other := range p.e.paths {
		if other != p && other.waitsForOthers {
			other.wakeUp()
		}
	}
}

// pass is one run of a path's loop.
type pass struct {
	*path
	t      *target
	client *kube.Client
	// request is the demand that the pass answers, and progress the engine's count when it began.
	request, progress int
	// fresh says that what failed before is worth another try now.
	fresh bool
	// void holds the claims of confined paths that their accounts have no right to, as far as the pass has asked.
	void map[claim]bool
	// superseded says that a write was left to the next pass.
	superseded bool
	// skipping holds the objects that were not applied because they were unlocked or suspended.
	skipping map[resource.ID]bool
	// proposal is set where the pass previews a change that is not merged.
	proposal *proposal
	// again is when to run next without being woken, or zero for never.
	again time.Duration
}

func (ps *pass) runAgainIn(d time.Duration) {
	if d = max(d, time.Millisecond); ps.again == 0 || d < ps.again {
		ps.again = d
	}
}

func (p *path) run(ctx context.Context) {
	timer := time.NewTimer(time.Hour)
	timer.Stop()
	for {
		select {
		case <-p.wake:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		ps := p.begin()
		result := ps.withOverrides(ps.reconcile(ctx))
		result.held = ps.heldReverts(ctx, result)
		if ctx.Err() != nil || ps.conclude(ctx, result) {
			return
		}
		ps.scanIfDue(ctx)
		if timer.Stop(); ps.again > 0 {
			timer.Reset(ps.again)
		}
	}
}

func (p *path) begin() *pass {
	p.e.mu.Lock()
	defer p.e.mu.Unlock()
	// Whatever the pass reads of other paths may change behind it, so it listens until it knows better.
	p.busy, p.waitsForOthers = true, true
	ps := &pass{path: p, t: p.target, request: p.requests, progress: p.e.progress}
	ps.fresh = ps.request != p.answered || ps.progress != p.retry.progress || !time.Now().Before(p.retry.at)
	// Every change to an object wakes a path that compares it, and is no reason to look for missing kinds again.
	if p.observing && p.retry.at.IsZero() && ps.progress == p.retry.progress {
		ps.fresh = !time.Now().Before(p.inspection.lookAgain)
	}
	return ps
}

// reconcile does as much for the target as can be done without waiting.
func (ps *pass) reconcile(ctx context.Context) outcome {
	var err error
	if ps.client, err = ps.e.clientFor(ps.t.settings); err != nil {
		return ps.failed(status.ApplyFailed, err)
	}
	if ps.prepare(ctx); ctx.Err() != nil {
		return outcome{}
	}
	ps.e.mu.Lock()
	ps.markKnown()
	ps.e.mu.Unlock()
	if ps.observing {
		return ps.observe(ctx)
	}
	ps.stopObserving()
	ps.recoverSources()
	switch {
	case ps.t.snapshot == nil:
		ps.doubtUnrecorded("it was being created or deleted when Holdfast stopped, and Git cannot be read")
		return ps.outcome
	case ps.frozen:
		return ps.stayFrozen(ctx)
	case ps.renderErr != nil:
		if len(ps.listed) > 0 {
			_ = ps.store(ctx) // Only the settings are at stake, and the next pass writes them again.
		}
		return ps.failed(status.RenderFailed, ps.renderErr)
	}
	ps.askLeftAloneAgain()
	if result, ok := ps.awaitLastRender(); !ok {
		return result
	}
	if result, ok := ps.awaitValuesInUse(ctx); !ok {
		return result
	}
	if result, ok := ps.prepareRelease(ctx); !ok {
		return result
	}
	if result, ok := ps.apply(ctx, func(resource.ID) bool { return true }); !ok {
		return result
	}
	unhealthy := ps.checkHealth(ctx)
	if skipped := ps.paused(); len(skipped)+len(ps.skipping) > 0 {
		return ps.stayPaused(ctx, skipped, unhealthy)
	}
	if result, ok := ps.finishRelease(ctx, unhealthy); !ok {
		return result
	}
	pruned := ps.prune(ctx, unhealthy)
	if pruned.complete() && ps.t.settings.Apply == config.ApplyOnce && !ps.t.dropped {
		ps.notes.FrozenAt, ps.stored = ps.t.revision(), false
		ps.e.update(func() { ps.frozen = true })
	}
	if err := ps.store(ctx); err != nil {
		return ps.failed(status.ApplyFailed, err)
	}
	return ps.verdict(unhealthy, pruned)
}

func (e *Engine) clientFor(settings config.Path) (*kube.Client, error) {
	return e.Client.As(userOf(settings))
}

// userOf is "" for a path that acts as the daemon.
func userOf(settings config.Path) string {
	if account := settings.ServiceAccount; account.Name != "" {
		return "system:serviceaccount:" + account.Namespace + ":" + account.Name
	}
	return ""
}

// event records an Event about the path, which its inventory stands for.
func (p *path) event(eventType, reason, message string) {
	p.e.events.Record(p.e.configMapReference(p.e.instance.InventoryID(p.name)), eventType, reason, p.name+": "+message)
}

func (e *Engine) configMapReference(name string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: e.instance.Namespace, Name: name}
}
