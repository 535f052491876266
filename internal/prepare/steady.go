package prepare

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Only a commit changes what is wanted. A chart also asks the cluster, so the answers that it got are
// stored, and are given again until a commit changes what the chart is rendered from.

func (ps pass) render(ctx context.Context, snapshot *source.Snapshot, o outlook) (rendered, error) {
	ps.last.apiChanges, o.generation = ps.View().APIChanges, ps.Path().Notes.Generation
	o.counting, o.told = ps.counting(), ps.last.told
	r, err := ps.renderer.render(ctx, ps.Target, snapshot, o)
	ps.last.charted = r.Details.Charted
	return r, err
}

// renderSteadily gives a render that nothing but a commit has changed since the last one.
func (ps pass) renderSteadily(ctx context.Context, snapshot *source.Snapshot, gitChanged bool) (rendered, error) {
	if ps.View().Observes(ps.Target) {
		return ps.render(ctx, snapshot, outlook{})
	} else if !ps.renderer.access.Secrets {
		return ps.atRightRevisions(ctx, func() (rendered, error) { return ps.render(ctx, snapshot, outlook{}) })
	}
	r, err := ps.atRightRevisions(ctx, func() (rendered, error) { return ps.renderWithAnswers(ctx, snapshot, gitChanged) })
	if err == nil && (ps.last.charted && (r.stored == nil || readsMoreValues(r)) || r.Inputs.Expires() && !ps.renderer.access.Refreshes) {
		return ps.keepAsApplied(ctx, snapshot, r)
	}
	return r, err
}

// readsMoreValues reports whether a render has other inputs than the stored one, and values.yml is among those it looked for.
func readsMoreValues(r rendered) bool {
	return !r.replay && r.stored.Releases == nil && slices.Contains(r.Inputs.Names(), path.Join(r.settings.Path, "values.yml"))
}

// renderWithAnswers renders with the stored answers if the inputs are those that they were given for. Only
// a render tells what its inputs are, so it starts from a guess, which is that they are unless Git has changed.
func (ps pass) renderWithAnswers(ctx context.Context, snapshot *source.Snapshot, gitChanged bool) (rendered, error) {
	stored := ps.Store.Answers(ps.Name)
	isSame := func(r rendered, err error) bool {
		return err == nil && stored != nil && r.given.Inputs == stored.Inputs
	}
	var replayErr error
	if stored != nil && !gitChanged {
		r, err := ps.render(ctx, snapshot, outlook{stored: stored, replay: true})
		if replayErr = err; isSame(r, err) || !ps.last.charted && err == nil || ctx.Err() != nil {
			return r, err
		}
	}
	r, err := ps.render(ctx, snapshot, outlook{stored: stored})
	switch {
	case isSame(r, err) && replayErr != nil:
		return rendered{}, replayErr
	case isSame(r, err):
		return ps.render(ctx, snapshot, outlook{stored: stored, replay: true})
	case err != nil || !ps.last.charted:
		return r, err
	}
	return ps.keepOwnObjects(ctx, snapshot, r)
}

// keepOwnObjects is for a template that gives an object only if lookup does not find it. Once we have
// created that, it would leave the render and be pruned, so the chart is not told that it exists.
func (ps pass) keepOwnObjects(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, error) {
	var omitted []resource.ID
	for _, l := range r.given.Lookups {
		if live, _ := resource.Decode(l.Found); l.Name != "" && ps.isOwn(idOf(l), live) && !r.gives(idOf(l)) {
			omitted = append(omitted, idOf(l))
		}
	}
	// What stays omitted has really left the chart, which may be looking for it to carry its values over.
	for len(omitted) > 0 {
		o, hidden := r.outlook, slices.Clone(omitted)
		o.hides = func(id resource.ID, _ fields.Object) bool { return slices.Contains(hidden, id) }
		unaware, err := ps.render(ctx, snapshot, o)
		if err != nil && (!unaware.Details.Charted || unaware.failed.Load()) {
			return unaware, err
		} else if err != nil {
			return r, nil // The chart needs to find them.
		}
		if omitted = slices.DeleteFunc(omitted, func(id resource.ID) bool { return !unaware.gives(id) }); len(omitted) == len(hidden) {
			return unaware, nil
		}
	}
	return r, nil
}

// isOwn reports whether the live object is this path's, or that of a path which is gone and may have been renamed to it.
func (ps pass) isOwn(id resource.ID, live fields.Object) bool {
	if resource.Text(live, "metadata", "namespace") == "" {
		id.Namespace = ""
	}
	owner := ps.View().Path(ps.Store.Instance.PathOf(id, live))
	return owner != nil && (owner.Name == ps.Name || owner.IsUnlisted())
}

// gives reports whether the render has the object.
func (r rendered) gives(id resource.ID) bool {
	return slices.ContainsFunc(r.Objects, func(o render.Object) bool {
		return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind() == id.GroupKind() && o.Name == id.Name &&
			(id.Namespace == "" || cmp.Or(o.Namespace, r.settings.Namespace) == id.Namespace)
	})
}

// keepAsApplied is for the first render since the start, where that depends on what is not stored: answers that were lost or too
// large, or remote content. At the commit that is applied, it must give what was applied, if need be as it did before the install.
func (ps pass) keepAsApplied(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, error) {
	p := ps.Path()
	atApplied := ps.isApplied() && !ps.View().LabelsChanged(p) && !p.Notes.Stale
	if !ps.renderer.access.Applies || !atApplied || p.Frozen || p.Notes.FrozenAt != "" || p.Declaration != nil {
		return r, nil
	}
	differing := ps.differFromApplied(ctx, r)
	if len(differing) == 0 {
		return r, nil
	}
	if len(r.given.Lookups) > 0 {
		if unaware, err := ps.render(ctx, snapshot, outlook{hides: ps.isOwn}); err == nil && len(ps.differFromApplied(ctx, unaware)) == 0 {
			return unaware, nil
		}
	}
	cause := "the cluster now answers its chart otherwise"
	if r.Inputs.Expires() {
		cause = "a remote file or base that is not pinned has changed"
	} else if r.stored != nil {
		cause = "its values.yml is now read"
	}
	return rendered{}, fmt.Errorf("%s: with no new commit, it no longer gives %s as applied, since %s; "+
		"nothing is applied until that is undone, or until the next commit", ps.Name, plan.Enumerate(differing), cause)
}

// isApplied reports whether all that the target declares was applied before this render, perhaps by another process.
func (ps pass) isApplied() bool {
	t, before := ps.Target, ps.Path().Outcome
	if before.Attempted == t.Revision() && (before.Revision == t.Applied() || before.Ready.Reason == status.PruneHeld) {
		ps.applied = t
	}
	return ps.applied == t
}

// differFromApplied lists the objects that to apply the render would create, change or prune.
func (ps pass) differFromApplied(ctx context.Context, r rendered) (differing []resource.ID) {
	declared, err := ps.Declarer(ps.Name).Declare(ctx, ps.Target.Settings, r.Result)
	if err != nil {
		return nil // The render's caller meets it too.
	}
	p := ps.Path()
	for obj := range p.Objects() {
		m := declared.Find(obj.ID)
		if obj.IsApplied() && !obj.Leaving && declared.UndeployedBy(obj.ID) == "" && (m == nil || m.Digest != obj.Record.Digest) {
			differing = append(differing, obj.ID)
		}
	}
	for id := range declared.Objects {
		if !ps.View().Object(id).Exists() && p.Damage == "" {
			differing = append(differing, id)
		}
	}
	return differing
}

// storeAnswers comes before anything that the render gave is applied.
func (ps pass) storeAnswers(ctx context.Context, r rendered, declared *desired.Declaration) error {
	if !r.Details.Charted || !ps.renderer.access.Applies || ps.View().Observes(ps.Target) {
		return nil
	}
	answers, settings := r.given, ps.Target.Settings
	answers.Lookups, answers.Releases = slices.Clone(answers.Lookups), declared.Standings
	for i, l := range answers.Lookups {
		if m := declared.Find(idOf(l)); m != nil && (m.ID.GroupKind() == resource.Secret || m.ID.GroupKind() == resource.ConfigMap) {
			answers.Lookups[i].Declared = m.JSON
		}
	}
	err := ps.Store.WriteGenerated(ctx, state.Generated{Path: ps.Name, Account: settings.User(), Values: r.Details.Generated}, answers)
	if err == nil && len(r.Details.Generated) > 0 {
		ps.EditPath(ps.Name, func(p *managed.Path) { p.Notes.Generation = &settings.Helm.Generation })
	}
	return err
}
