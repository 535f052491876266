package prepare

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
)

// Preparer keeps one path's declaration up to date. It is not safe for concurrent use.
type Preparer struct {
	renderer *Renderer
	last     lastRender
	// applied is the last target that was found to be applied already.
	applied *desired.Target
	// pinErr says why the pinned commit cannot be read.
	pinErr   error
	rejected rejected
}

// lastRender is what decides whether a render must be repeated although Git has not changed.
type lastRender struct {
	// unresolved is kept while some kind is unknown, to declare it again without a render.
	unresolved *rendered
	// transient says that it failed for a reason outside the repository.
	transient bool
	// chartsFault says that this reason is only what a lookup found, and no outage.
	chartsFault bool
	// charted says that it depends on the cluster's APIs, which it was told were apis when their count of changes was apiChanges.
	charted    bool
	apis       []string
	apiChanges int
	// standings are those of its releases, and told is what their charts must be told, once a render has shown that.
	standings map[string]helm.Standing
	told      map[string]helm.Revision
	// provisional says that a chart was told of a cluster which still lacks what the path depends on.
	provisional bool
	// unsaved is a render that waits, because of inUse, for an approval before its values are stored.
	unsaved *rendered
	inUse   valuesInUse
}

// NewPreparer returns one for a path that it has not rendered yet.
func (r *Renderer) NewPreparer() *Preparer { return &Preparer{renderer: r} }

type pass struct {
	*installation.Pass
	*Preparer
}

// Prepare brings the path's declaration and settings up to the pass's target, and renders only if it must. It
// reports whether Git has changed either. If ctx ends meanwhile, there may be neither a declaration nor an error.
func (p *Preparer) Prepare(ctx context.Context, of *installation.Pass) (news bool) {
	p.pinErr = of.ResolvePin(ctx, p.renderer.Load)
	ps, t, before := pass{of, p}, of.Target, of.Path()
	final := p.last.provisional && ps.unmetDependency() == nil
	if final {
		p.renderer.discovery.forget()
	}
	outdated := p.PredatesAPIs(of) || final
	freeze, keptBack := ps.freeze(false)
	freezeChanged := freeze != before.Freeze || keptBack != before.KeptBack
	if before.Rendered == t && !outdated && !freezeChanged && (!ps.Fresh || !p.last.transient && p.last.unresolved == nil) {
		return false
	}
	u := update{Render: before.Render, first: before.RenderedSeq() == 0, reconfigured: !before.Settings.Equal(t.Settings)}
	u.changed = t.Snapshot != nil && before.Rendered != t && p.IsAffected(of)
	switch {
	case u.changed || outdated || p.last.transient && ps.Fresh:
		ps.Fresh = ps.Fresh || outdated
		u.Render = ps.renderTarget(ctx, u.changed && !u.first || p.last.provisional)
	case p.last.unresolved != nil && ps.Fresh:
		u.Declaration, u.RenderErr = ps.declare(ctx, *p.last.unresolved)
	}
	if ctx.Err() != nil {
		return false
	}
	u.Rendered, u.RenderMayPass, news = t, p.last.transient, u.changed || u.reconfigured
	u.freeze, u.keptBack = ps.freeze(u.changed)
	ps.Fresh = ps.Fresh || news || u.keptBack != before.KeptBack
	ps.publish(u)
	return news
}

// freeze returns the one in force, and whether it holds the path still. Those who only plan go on as if it did not.
func (ps pass) freeze(isNewRender bool) (freeze status.Freeze, keptBack bool) {
	now := time.Now()
	freeze, changes := pathplan.FreezeOf(ps.View(), ps.Name, ps.Target, now)
	if !changes.IsZero() {
		ps.RunAgainIn(changes.Sub(now))
	}
	return freeze, freeze.IsInForce() && ps.renderer.access.Applies && (isNewRender || !pathplan.MayFinish(ps.Path(), freeze, now))
}

// IsAffected reports whether the pass's target may render otherwise than the one before it did.
func (p *Preparer) IsAffected(ps *installation.Pass) bool {
	t, path := ps.Target, ps.Path()
	switch previous := path.Rendered; {
	case path.RenderedSeq() == 0:
		return true
	case t.Dropped || previous.Dropped:
		return t.Dropped != previous.Dropped
	case t.Settings.Found().Error != "":
		return !t.RendersLike(previous, false)
	default:
		return !t.RendersLike(previous, p.last.charted) || t.Pin == "" && !path.ReadsTheSame(t.Snapshot)
	}
}

// PredatesAPIs reports whether a chart was rendered before we last changed the cluster's APIs.
func (p *Preparer) PredatesAPIs(ps *installation.Pass) bool {
	v, last := ps.View(), &p.last
	if last.charted && last.apiChanges != v.APIChanges && last.apis != nil && v.CRDs(false).AreIn(last.apis) {
		last.apiChanges = v.APIChanges
	}
	return last.charted && last.apiChanges != v.APIChanges
}

// unmetDependency says why a render that is to be applied comes too early, or returns nil.
func (ps pass) unmetDependency() *status.Condition {
	if !ps.renderer.access.Applies || len(ps.Target.Settings.DependsOn) == 0 && !ps.Target.Settings.IsChild() {
		return nil
	}
	return ps.Blocker()
}

func (ps pass) renderTarget(ctx context.Context, gitChanged bool) (out managed.Render) {
	t, last, path := ps.Target, &ps.last, ps.Path()
	if *last = (lastRender{}); t.Dropped {
		out.Declaration = &desired.Declaration{Notes: []string{"the path is no longer in the configuration, or no longer for this cluster"}}
		return out
	}
	if last.transient = ps.pinErr != nil; last.transient {
		return managed.Render{RenderErr: ps.pinErr}
	}
	if found := t.Settings.Found(); found.Error != "" {
		last.transient = found.Transient
		return managed.Render{RenderErr: errors.New(found.Error)}
	}
	snapshot, err := ps.Snapshot(ctx)
	if last.transient = err != nil; last.transient {
		return managed.Render{RenderErr: err}
	}
	if t.Settings.Type == config.TypeTerraform {
		out.Declaration = &desired.Declaration{}
		_, out.Sources, out.RenderErr = terraform.Collect(snapshot, t.Settings)
		return out
	}
	early := ps.unmetDependency() != nil
	r, err := ps.renderSteadily(ctx, snapshot, gitChanged)
	early = early && err == nil && last.charted && !r.replay && !ps.View().Observes(t) && !path.Frozen && !ps.isApplied()
	last.chartsFault = err != nil && r.isChartsFault()
	if err == nil && len(r.Details.Generated) > 0 {
		if r, last.inUse, err = ps.recoverGenerated(ctx, snapshot, r); err != nil {
			r.Inputs = render.Inputs{} // It depends on the live objects.
		}
	}
	out.Inputs = r.Inputs
	switch {
	case errors.Is(err, render.ErrMissing) && (len(path.Listed) > 0 || path.Outcome.Revision != ""):
		// A folder that vanished declares nothing, and the prune guard takes it from there.
		out.Declaration = &desired.Declaration{Notes: []string{"the folder does not exist; remove the path from the configuration"}}
	case err != nil:
		out.RenderErr, last.transient = err, t.Revision() != "" && !r.Inputs.Unchanged(snapshot)
	default:
		out.Declaration, out.RenderErr = ps.adopt(ctx, r, early)
	}
	return out
}

// adopt declares a render, and stores what it was told unless it has to wait.
func (ps pass) adopt(ctx context.Context, r rendered, provisional bool) (*desired.Declaration, error) {
	last := &ps.last
	last.apis = r.given.APIs
	declared, err := ps.declare(ctx, r)
	switch {
	case err != nil:
	case provisional:
		last.provisional, declared.Provisional = true, true
	case len(last.inUse) > 0:
		last.unsaved = &r
	default:
		if err = ps.storeAnswers(ctx, r, declared); err != nil {
			last.transient = true
		}
	}
	return declared, err
}

func (ps pass) declare(ctx context.Context, r rendered) (*desired.Declaration, error) {
	last := &ps.last
	declared, err := ps.Declarer(ps.Name).Declare(ctx, ps.Target.Settings, r.Result)
	if last.unresolved, last.transient = nil, declared == nil; declared != nil {
		r.noteRead(declared)
		declared.APIs, declared.Provisional, declared.Standings = last.apis, last.provisional, ps.standingsOf(r)
	}
	if err == nil && declared.Unresolved {
		last.unresolved = &r
	}
	return declared, err
}
