package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Only a commit changes what is wanted. A chart also asks the cluster, so the answers that it got are
// stored, and are given again until a commit changes what the chart is rendered from.

// rendered is a render with what it was told.
type rendered struct {
	render.Result
	*answering
}

func (ps *pass) renderIn(ctx context.Context, snapshot *source.Snapshot, o outlook) (rendered, error) {
	ps.e.mu.Lock()
	ps.apiChanges = ps.e.apiChanges
	unapplied := len(ps.objects) == 0
	ps.e.mu.Unlock()
	request := ps.t.request
	var r rendered
	request.Surroundings, r.answering = ps.e.answering(chartCluster{settings: ps.t.settings, generation: ps.notes.Generation, standIns: ps.standIns}, o)
	// A scan may find that something else has deployed a path.
	request.Surroundings.Comparing = request.Surroundings.Comparing && !ps.e.concealed || ps.e.scanning && unapplied || o.probing
	var err error
	r.Result, err = ps.e.renderFor(ctx, ps.e.Renderer, snapshot, ps.t.settings, request)
	if ps.charted = r.Details.Charted; err == nil && ps.charted {
		r.given.Inputs = ps.digestOf(r.Inputs)
	}
	return r, err
}

// digestOf covers all that a chart's render depends on, but for the cluster and the generated values.
func (ps *pass) digestOf(inputs render.Inputs) string {
	settings := ps.t.settings
	encoded, _ := json.Marshal([]any{ // Texts always encode.
		inputs.Digest(), settings.Type, settings.Namespace, ps.t.request.Helm, userOf(settings), labels.Set(ps.e.Labels).String(),
	})
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// renderSteadily gives a render that nothing but a commit has changed since the last one.
func (ps *pass) renderSteadily(ctx context.Context, snapshot *source.Snapshot, gitChanged bool) (rendered, error) {
	r, err := ps.renderWithAnswers(ctx, snapshot, gitChanged)
	if err == nil && (ps.charted && r.stored == nil || r.Inputs.Expires() && !ps.e.Once) {
		return ps.keepAsApplied(ctx, snapshot, r)
	}
	return r, err
}

// renderWithAnswers renders with the stored answers if the inputs are those that they were given for. Only
// a render tells what its inputs are, so it starts from a guess, which is that they are unless Git has changed.
func (ps *pass) renderWithAnswers(ctx context.Context, snapshot *source.Snapshot, gitChanged bool) (rendered, error) {
	if ps.e.concealed || ps.e.observes(ps.t) {
		return ps.renderIn(ctx, snapshot, outlook{})
	}
	stored := ps.e.Store.Answers(ps.name)
	isSame := func(r rendered, err error) bool {
		return err == nil && stored != nil && r.given.Inputs == stored.Inputs
	}
	var replayErr error
	if stored != nil && !gitChanged {
		r, err := ps.renderIn(ctx, snapshot, outlook{stored: stored, replay: true})
		if replayErr = err; isSame(r, err) || !ps.charted && err == nil || ctx.Err() != nil {
			return r, err
		}
	}
	r, err := ps.renderIn(ctx, snapshot, outlook{stored: stored})
	switch {
	case isSame(r, err) && replayErr != nil:
		return rendered{}, replayErr
	case isSame(r, err):
		return ps.renderIn(ctx, snapshot, outlook{stored: stored, replay: true})
	case err != nil || !ps.charted:
		return r, err
	}
	return ps.keepOwnObjects(ctx, snapshot, r)
}

// keepOwnObjects is for a template that gives an object only if lookup does not find it. Once we have
// created that, it would leave the render and be pruned, so the chart is not told that it exists.
func (ps *pass) keepOwnObjects(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, error) {
	var omitted []resource.ID
	for _, l := range r.given.Lookups {
		id := lookedUp(referenceOf(l))
		if live, _ := resource.Decode(l.Found); l.Name != "" && ps.isOwn(id, live) && !ps.gives(r, id) {
			omitted = append(omitted, id)
		}
	}
	// What stays omitted has really left the chart, which may be looking for it to carry its values over.
	for len(omitted) > 0 {
		o, hidden := r.outlook, slices.Clone(omitted)
		o.hides = func(id resource.ID, _ fields.Object) bool { return slices.Contains(hidden, id) }
		unaware, err := ps.renderIn(ctx, snapshot, o)
		if err != nil && (!unaware.Details.Charted || unaware.failed.Load()) {
			return unaware, err
		} else if err != nil {
			return r, nil // The chart needs to find them.
		}
		if omitted = slices.DeleteFunc(omitted, func(id resource.ID) bool { return !ps.gives(unaware, id) }); len(omitted) == len(hidden) {
			return unaware, nil
		}
	}
	return r, nil
}

// isOwn reports whether the live object is this path's, or that of a path which is gone and may have been renamed to it.
func (ps *pass) isOwn(id resource.ID, live fields.Object) bool {
	if resource.Text(live, "metadata", "namespace") == "" {
		id.Namespace = ""
	}
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	owner := ps.e.paths[ps.e.instance.PathOf(id, live)]
	return owner == ps.path || owner != nil && owner.target != nil && owner.target.unlisted
}

// gives reports whether the render has the object.
func (ps *pass) gives(r rendered, id resource.ID) bool {
	return slices.ContainsFunc(r.Objects, func(o render.Object) bool {
		return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind() == id.GroupKind() && o.Name == id.Name &&
			(id.Namespace == "" || cmp.Or(o.Namespace, ps.t.settings.Namespace) == id.Namespace)
	})
}

// keepAsApplied is for the first render since the start, where that depends on what is not stored: answers that were lost or too
// large, or remote content. At the commit that is applied, it must give what was applied, if need be as it did before the install.
func (ps *pass) keepAsApplied(ctx context.Context, snapshot *source.Snapshot, r rendered) (rendered, error) {
	atApplied := ps.isApplied() && ps.notes.Labels == labels.Set(ps.e.Labels).String() && !ps.notes.Stale
	if !ps.e.isWriter || ps.e.observes(ps.t) || !atApplied || ps.frozen || ps.notes.FrozenAt != "" || ps.declaration != nil {
		return r, nil
	}
	differing := ps.differFromApplied(ctx, r)
	if len(differing) == 0 {
		return r, nil
	}
	if len(r.given.Lookups) > 0 {
		if unaware, err := ps.renderIn(ctx, snapshot, outlook{hides: ps.isOwn}); err == nil && len(ps.differFromApplied(ctx, unaware)) == 0 {
			return unaware, nil
		}
	}
	cause := "the cluster now answers its chart otherwise"
	if r.Inputs.Expires() {
		cause = "a remote file or base that is not pinned has changed"
	}
	return rendered{}, fmt.Errorf("%s: with no new commit, it no longer gives %s as applied, since %s; nothing is applied until that is undone, or until the next commit",
		ps.name, plan.Enumerate(differing), cause)
}

// isApplied reports whether all that the target declares was applied before this render, perhaps by another process.
func (ps *pass) isApplied() bool {
	if before := ps.outcome; before.attempted == ps.t.revision() && (before.revision == ps.t.applied() || before.ready.Reason == status.PruneHeld) {
		ps.applied = ps.t
	}
	return ps.applied == ps.t
}

// differFromApplied lists the objects that to apply the render would create, change or prune.
func (ps *pass) differFromApplied(ctx context.Context, r rendered) (differing []resource.ID) {
	declared, err := ps.e.declarer().declare(ctx, ps.t.settings, r.Result)
	if err != nil {
		return nil // The render's caller meets it too.
	}
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	for id, obj := range ps.objects {
		if m := declared.objects[id]; obj.record != nil && !obj.leaving && declared.undeployed[id] == "" && (m == nil || m.Digest != obj.record.Digest) {
			differing = append(differing, id)
		}
	}
	for id := range declared.objects {
		if ps.e.objects[id] == nil && ps.damage == "" {
			differing = append(differing, id)
		}
	}
	return differing
}

// awaitsDependencies says why a path that this one depends on is not ready, or returns nil.
func (ps *pass) awaitsDependencies() *status.Condition {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	if !ps.e.isWriter || len(ps.t.settings.DependsOn) == 0 {
		return nil
	}
	return ps.unmetDependency()
}

// awaitLastRender keeps a provisional render from being applied.
func (ps *pass) awaitLastRender() (result outcome, ok bool) {
	if !ps.provisional {
		return outcome{}, true
	} else if blocker := ps.awaitsDependencies(); blocker != nil {
		return ps.awaiting(*blocker), false
	}
	ps.wakeUp()
	return ps.unfinished(working(status.Applying, "")), false
}

// keepChartState comes before anything that the render gave is applied.
func (ps *pass) keepChartState(ctx context.Context, r rendered, declared *declaration) error {
	values := r.Details.Generated
	if ps.e.concealed {
		ps.standIns = values
	}
	if !r.Details.Charted || !ps.e.isWriter || ps.e.observes(ps.t) {
		return nil
	}
	answers := r.given
	answers.Lookups = slices.Clone(answers.Lookups)
	for i, l := range answers.Lookups {
		id := lookedUp(referenceOf(l))
		if m := declared.find(id); m != nil && (id.GroupKind() == resource.Secret || id.GroupKind() == resource.ConfigMap) {
			answers.Lookups[i].Declared = m.JSON
		}
	}
	if err := ps.e.Store.WriteGenerated(ctx, state.Generated{Path: ps.name, Account: userOf(ps.t.settings), Values: values}, answers); err != nil {
		return err
	}
	if len(values) > 0 {
		ps.notes.Generation, ps.stored = new(ps.t.settings.Helm.Generation), false
	}
	return nil
}
