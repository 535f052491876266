package engine

import (
	"context"
	"errors"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// rendering is what a path keeps of its last render.
type rendering struct {
	inputs render.Inputs
	// unresolved is kept while some kind is unknown, to declare it again without a render.
	unresolved *render.Result
	// transient says that the render failed for a reason outside the repository.
	transient bool
	// chartsFault says that this reason is only what a lookup found, and no outage.
	chartsFault bool
	// charted says that it depends on the cluster's APIs, whose count of changes was then apiChanges.
	charted    bool
	apiChanges int
	// apis are those that its charts were told of.
	apis []string
	// provisional says that a chart was told of a cluster which still lacks what the path depends on.
	provisional bool
	// unsaved is a render that waits, because of inUse, for an approval before its values are stored.
	unsaved *rendered
	inUse   valuesInUse
	// sources stands for inputs where the type is terraform.
	sources terraform.Sources
}

// prepare brings the declaration and the settings up to the target, and renders only if it must.
// If ctx ends meanwhile, there may be neither a declaration nor an error.
func (ps *pass) prepare(ctx context.Context) {
	previous, t := ps.rendered, ps.t
	final := ps.provisional && ps.awaitsDependencies() == nil
	if final {
		ps.e.discovery.forget()
	}
	outdated := ps.predatesAPIs() || final
	if previous == t && !outdated && (!ps.fresh || !ps.transient && ps.unresolved == nil) {
		return
	}
	ps.rendered = t
	first := previous == nil || previous.snapshot == nil
	changed := t.snapshot != nil && (first || previous != t && !ps.sameRender(previous))
	declared, err := ps.declaration, ps.renderErr
	switch {
	case changed || outdated || ps.transient && ps.fresh:
		ps.fresh = ps.fresh || outdated
		declared, err = ps.renderTarget(ctx, changed && !first || ps.provisional)
	case ps.unresolved != nil && ps.fresh:
		declared, err = ps.declareRendered(ctx, *ps.unresolved)
	}
	if ctx.Err() != nil {
		return
	}
	reconfigured := !ps.settings.Equal(t.settings)
	if changed || reconfigured {
		ps.fresh, ps.retry, ps.lastPrune, ps.inspection.planAt = true, retry{}, nil, time.Time{}
	}
	if t.settings.Apply != config.ApplyOnce && ps.notes.FrozenAt != "" {
		ps.notes.FrozenAt, ps.stored = "", false
	}
	// A freeze must outlive the inventory that records it.
	ps.e.mu.Lock()
	wasFrozen := ps.damage != "" && ps.notes.Settings.Path == "" && len(ps.objects) > 0
	ps.e.mu.Unlock()
	frozen := !t.dropped && t.settings.Apply == config.ApplyOnce && (ps.notes.FrozenAt != "" || ps.frozen || wasFrozen)
	switch {
	case frozen:
		ps.noteReplaced(nil)
	case err == nil && declared != nil && (declared != ps.declaration || ps.frozen) && !ps.e.observes(t):
		ps.noteReplaced(declared)
	}
	unread := err != nil && ps.transient && !ps.chartsFault && !frozen && !ps.isApplied()
	ps.e.update(func() {
		if unread != ps.unread {
			ps.unread, ps.checksPutOff = unread, true
			for _, obj := range ps.objects {
				obj.checked = obj.checked && obj.drift == nil
			}
		}
		if t.settings.Schedule != ps.settings.Schedule || ps.nextScan.IsZero() {
			ps.nextScan = t.settings.NextScan(time.Now())
		}
		ps.renderedSeq, ps.renderedPin = t.seq, t.pin
		ps.renderErr, ps.renderInputs, ps.renderSources, ps.settings = err, ps.inputs, ps.sources, t.settings
		// What was rendered for a comparison alone must never be applied, nor the other way round.
		if observing := ps.e.observes(t); observing != ps.observing {
			ps.observing, ps.declaration = observing, nil
		}
		if err == nil {
			// A chart that was rendered before this path may not have heard of the CRDs that it had applied by then.
			if ps.declaration == nil && declared != nil && len(declared.defined) > 0 {
				defer ps.e.noteAPIChange()
			}
			ps.learnDeclared(declared)
			ps.declaration = declared
		}
		ps.frozen = frozen
		if changed || reconfigured || previous == nil || declared != nil && declared.unresolved || ps.fresh {
			ps.matchObjects(changed && !first, reconfigured)
		}
		if t.snapshot != nil && (reconfigured || t.pin != "" || changed && (!first || ps.hasNewsAfterStart())) {
			ps.touch()
		}
		if first && t.snapshot != nil {
			ps.resumeHealth()
		}
		ps.wakeOthers()
	})
}

// sameRender reports whether the target would render as the previous one did.
func (ps *pass) sameRender(previous *target) bool {
	t := ps.t
	if t.dropped || previous.dropped {
		return t.dropped == previous.dropped
	}
	blocks := func(t *target) bool { return t.settings.Drift == config.DriftBlock }
	before, now := previous.settings, t.settings
	sameSettings := blocks(t) == blocks(previous) && now.Substitute == before.Substitute && now.Observes() == before.Observes() &&
		(!ps.charted || now.ServiceAccount == before.ServiceAccount) && reflect.DeepEqual(now.Terraform, before.Terraform)
	return sameSettings && reflect.DeepEqual(t.request, previous.request) && t.pin == previous.pin && (t.pin != "" || ps.readsTheSame(t.snapshot))
}

func (r rendering) readsTheSame(snapshot *source.Snapshot) bool {
	return r.inputs.Unchanged(snapshot) || r.sources.Unchanged(snapshot)
}

// snapshot is the commit that the target is rendered from.
func (ps *pass) snapshot(ctx context.Context) (*source.Snapshot, error) {
	if ps.t.pin == "" {
		return ps.t.snapshot, nil
	}
	return ps.e.Remote.At(ctx, ps.t.pin)
}

func (ps *pass) render(ctx context.Context) (*declaration, error) { return ps.renderTarget(ctx, false) }

func (ps *pass) renderTarget(ctx context.Context, gitChanged bool) (*declaration, error) {
	ps.rendering = rendering{}
	if ps.t.dropped {
		return &declaration{notes: []string{"the path is no longer in the configuration, or no longer for this cluster"}}, nil
	}
	snapshot, err := ps.snapshot(ctx)
	if ps.transient = err != nil; ps.transient {
		return nil, err
	}
	if ps.t.settings.Type == config.TypeTerraform {
		_, ps.sources, err = terraform.Collect(snapshot, ps.t.settings)
		return &declaration{}, err
	}
	early := ps.awaitsDependencies() != nil
	result, err := ps.renderSteadily(ctx, snapshot, gitChanged)
	early = early && err == nil && ps.charted && !result.replay && !ps.e.observes(ps.t) && !ps.frozen && !ps.isApplied()
	ps.chartsFault = result.isChartsFault() && err != nil
	if err == nil && len(result.Details.Generated) > 0 {
		if result, ps.inUse, err = ps.recoverGenerated(ctx, snapshot, result); err != nil {
			result.Inputs = render.Inputs{} // It depends on the live objects.
		}
	}
	ps.inputs = result.Inputs
	if errors.Is(err, render.ErrMissing) && (len(ps.listed) > 0 || ps.outcome.revision != "") {
		// A folder that vanished declares nothing, and the prune guard takes it from there.
		return &declaration{notes: []string{"the folder does not exist; remove the path from the configuration"}}, nil
	}
	if err != nil {
		ps.transient = ps.t.revision() != "" && !result.Inputs.Unchanged(snapshot)
		return nil, err
	}
	ps.apis = result.given.APIs
	declared, err := ps.declareRendered(ctx, result.Result)
	if err != nil {
		return declared, err
	} else if early {
		ps.provisional, declared.provisional = true, true
	} else if len(ps.inUse) > 0 {
		ps.unsaved = &result
	} else if err := ps.keepChartState(ctx, result, declared); err != nil {
		ps.transient = true
		return nil, err
	}
	return declared, nil
}

func (ps *pass) declareRendered(ctx context.Context, result render.Result) (*declaration, error) {
	declared, err := ps.e.declarer().declare(ctx, ps.t.settings, result)
	if ps.unresolved, ps.transient = nil, declared == nil; declared != nil {
		declared.apis, declared.provisional = ps.apis, ps.provisional
	}
	if err == nil && declared.unresolved {
		ps.unresolved = &result
	}
	return declared, err
}

// matchObjects tells each object what Git now says of it, and applies the drift policy.
// The approval of a write ends when Git has changed. It needs mu.
func (ps *pass) matchObjects(changed, reconfigured bool) {
	current := ps.renderErr == nil && ps.declaration != nil
	for id, obj := range ps.objects {
		if current {
			m := ps.declaration.objects[id]
			if m != nil && obj.holds(m) {
				if obj.source == nil && obj.drift != nil {
					ps.e.checks.Add(id) // Its revert may have waited for the sensitive values.
				}
				obj.source = m.Declared
			}
			if leaving := m == nil && !ps.frozen; leaving != obj.leaving {
				obj.leaving, obj.approved, obj.checked = leaving, false, false
			}
			obj.lost, obj.approved = obj.lost && obj.leaving, obj.approved && (obj.leaving || !changed)
		}
		if m := ps.declaration.find(id); ps.observing {
			obj.stale = true
		} else if ps.frozen || current && m != nil && obj.holds(m) {
			obj.stale = false
		}
		if reconfigured {
			obj.checked = false
		}
		obj.followPolicy()
	}
}

// hasNewsAfterStart tells a commit that touched the path while nobody ran from
// one that did not, although both need a render. It needs mu.
func (ps *pass) hasNewsAfterStart() bool {
	if ps.outcome.attempted == ps.t.revision() {
		return false
	}
	if ps.renderErr != nil || ps.outcome.ready.Status == metav1.ConditionFalse || ps.outcome.changed == "" || ps.observing {
		return true
	}
	for _, obj := range ps.objects {
		if obj.leaving {
			return true
		}
	}
	return len(ps.pending()) > 0
}

// touch notes that the target's commit concerns this path. It needs mu.
func (ps *pass) touch() {
	if ps.outcome.changed == ps.t.revision() && ps.outcome.attempted == ps.t.revision() {
		return
	}
	ps.outcome.changed, ps.outcome.ready, ps.overwritten = ps.t.revision(), working(status.Applying, ""), nil
}
