package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// removal is a planned removal with what it takes to carry it out.
type removal struct {
	plan.Removal
	obj  *object
	kind kube.Kind
	live fields.Object
	// edits are those by hand that end with the object, or nil.
	edits *status.Drift
}

// planPrune also returns the size that the deletions were measured against.
func (ps *pass) planPrune(ctx context.Context, candidates []*object, wait status.Hold, failures map[resource.ID]failure) ([]removal, int) {
	in := plan.PruneInput{
		Instance: ps.e.instance, Settings: ps.t.settings, Leaving: make([]plan.Leaving, len(candidates)),
		Declared: len(ps.declaration.objects), Base: ps.notes.Base, Wait: wait,
	}
	removals := make([]removal, len(candidates))
	errs := make([]error, len(candidates))
	forEach(ctx, ps.e.writes, candidates, func(i int, obj *object) {
		r := removal{obj: obj}
		if r.kind, r.live, errs[i] = ps.read(ctx, obj); ps.mayNotRelease(errs[i]) {
			errs[i] = nil
		}
		in.Leaving[i], r.edits = ps.describeLeaving(ctx, obj, r.live)
		removals[i] = r
	})
	ps.addDependents(ctx, in.Leaving, errs)
	ps.e.mu.Lock()
	size := ps.countApplied(func(obj *object) bool { return !obj.leaving })
	ps.e.mu.Unlock()
	ids := make([]resource.ID, len(candidates))
	for i, obj := range candidates {
		if ids[i] = obj.id; errs[i] != nil {
			failures[obj.id] = failure{err: masked(errs[i])}
		}
		if errs[i] != nil || removals[i].live != nil {
			size++
		}
	}
	in.Base = cmp.Or(in.Base, size)
	planned := plan.Prune(in)
	if slices.ContainsFunc(planned, func(r plan.Removal) bool { return r.Held != "" && r.Held != wait.Reason }) {
		reviewed, err := ps.reviewed(ctx, ids)
		if err != nil {
			ps.log.Warn("cannot look for "+pruneTrailer+" trailers", zap.Error(err))
		}
		for i := range in.Leaving {
			in.Leaving[i].Reviewed = reviewed[in.Leaving[i].ID]
		}
		planned = plan.Prune(in)
	}
	if slices.ContainsFunc(planned, func(r plan.Removal) bool { return r.Step.Action == plan.Delete }) {
		if err := ps.addSkippedMarks(ctx, in.Leaving); err != nil {
			ps.log.Warn("cannot read the commits before a deletion", zap.Error(err))
			in.Wait = status.Hold{Reason: status.WaitingForHistory, Message: "a commit that cannot be read now may have marked it to be kept"}
		}
		planned = plan.Prune(in)
	}
	for i := range removals {
		r := &removals[i]
		// An edit to a generated ConfigMap ends with the commit that gives it a new name, whatever becomes of the old one.
		if r.Removal = planned[i]; r.edits != nil && (r.Step.Action == plan.Delete || ps.declaration.succeeds(r.obj.id)) {
			r.Step.Overwrites = r.edits.Changes
		}
	}
	return removals, in.Base
}

// describeLeaving also returns the hand edits that stand in the live object, or nil.
func (ps *pass) describeLeaving(ctx context.Context, obj *object, live fields.Object) (leaving plan.Leaving, edits *status.Drift) {
	var j *job
	ps.e.mu.Lock()
	leaving = plan.Leaving{ID: obj.id, Live: live, Lost: obj.lost, Approved: obj.approved, Spared: ps.sparedBy(obj.id, live)}
	record := obj.record
	if record != nil && !obj.stale {
		j = ps.e.recordJob(obj, ps.client)
		j.input.Live, j.input.Heard = live, obj.authors()
	}
	ps.e.mu.Unlock()
	leaving.Keys = plan.UnrestorableKeys(obj.id, live, nil, record, ps.e.sealer)
	if plan.IsContainer(obj.id) && ps.wouldDelete(leaving) {
		leaving.Contents = ps.contentsOf(ctx, obj.id, live)
	}
	if j != nil && live != nil {
		// What cannot be compared has no edits to tell of.
		if decision, _ := plan.Decide(j.input); decision.Standing != nil && !decision.Standing.Deleted && decision.Standing.Cause == status.Manual {
			edits = decision.Standing
		}
	}
	return leaving, edits
}

// wouldDelete reports whether only a guard stands between the object and its deletion.
func (ps *pass) wouldDelete(l plan.Leaving) bool {
	return !l.Approved && l.Spared == "" && plan.Removable(ps.e.instance, ps.t.settings, l.ID, l.Live).Step.Action == plan.Delete
}

// addDependents completes the contents of all but Namespaces and CRDs. An outage is an error, which is tried again sooner than a hold.
func (ps *pass) addDependents(ctx context.Context, leaving []plan.Leaving, errs []error) {
	going := map[resource.ID]fields.Object{}
	for _, l := range leaving {
		if !plan.IsContainer(l.ID) && ps.wouldDelete(l) {
			going[l.ID] = l.Live
		}
	}
	dependents := ps.e.dependentsOf(ctx, going)
	for i, l := range leaving {
		if contents, found := dependents[l.ID]; found && kube.IsTransient(contents.Err) {
			errs[i] = contents.Err
		} else if found {
			leaving[i].Contents = contents
		}
	}
}

// generatedName is one with the hash of its content that kustomize appends.
var generatedName = regexp.MustCompile(`^(.+-)[a-z0-9]{10}$`)

// succeeds reports whether the declaration has a generated ConfigMap or Secret under a new name.
func (d *declaration) succeeds(old resource.ID) bool {
	stem := generatedName.FindStringSubmatch(old.Name)
	if stem == nil || old.GroupKind() != resource.ConfigMap && old.GroupKind() != resource.Secret {
		return false
	}
	for id := range d.objects {
		if id.Kind == old.Kind && id.Namespace == old.Namespace && len(id.Name) == len(old.Name) && strings.HasPrefix(id.Name, stem[1]) {
			return true
		}
	}
	return false
}

// mayNotRelease is true where a path that was only compared is dropped, and lacks the right to take
// its marks off what it once applied. The object is then forgotten as it is.
func (ps *pass) mayNotRelease(err error) bool {
	return apierrors.IsForbidden(err) && ps.t.settings.Observes()
}

// read fetches an object of the inventory, in whichever version the cluster serves. It returns
// nil only for an object that is known not to exist, since that is what lets it leave the inventory.
func (ps *pass) read(ctx context.Context, obj *object) (kind kube.Kind, live fields.Object, err error) {
	ps.e.mu.Lock()
	record := obj.record
	ps.e.mu.Unlock()
	err = kube.ErrUnknownKind
	if record != nil {
		if kind, err = ps.client.Resolve(ctx, schema.FromAPIVersionAndKind(record.APIVersion, obj.id.Kind)); err == nil {
			live, err = ps.getIfServed(ctx, kind, obj.id)
		}
	}
	if errors.Is(err, kube.ErrUnknownKind) {
		if kind, err = ps.client.ResolveAny(ctx, obj.id.GroupKind()); errors.Is(err, kube.ErrUnknownKind) {
			return kind, nil, ps.e.checkUndefined(obj.id.GroupKind())
		} else if err == nil {
			live, err = ps.getIfServed(ctx, kind, obj.id)
		}
	}
	if apierrors.IsForbidden(err) && record == nil && ps.client.Impersonates() {
		// The path may list an object that its account was never allowed to create.
		if actual, ownErr := get(ctx, ps.e.Client, kind, obj.id); ownErr == nil && ps.e.instance.PathOf(obj.id, actual) == "" {
			return kind, nil, nil
		}
	}
	return kind, live, err
}

// getIfServed fails with ErrUnknownKind where the version is gone, and perhaps not the object.
func (ps *pass) getIfServed(ctx context.Context, kind kube.Kind, id resource.ID) (fields.Object, error) {
	live, err := get(ctx, ps.client, kind, id)
	if live != nil || err != nil {
		return live, err
	}
	return nil, checkServed(ctx, ps.client, kind, id)
}

func checkServed(ctx context.Context, client *kube.Client, kind kube.Kind, id resource.ID) error {
	if kind.Version == "v1" && !plan.IsCustom(id) {
		return nil // Kubernetes never takes one of these away.
	}
	served, err := client.Serves(ctx, kind, id)
	if err == nil && !served {
		return fmt.Errorf("%w (%s in %s) any more", kube.ErrUnknownKind, kind.Kind, kind.GroupVersion())
	}
	return err
}

// checkUndefined fails for a kind that is not served although its CRD is still applied, so that its objects are still stored.
func (e *Engine) checkUndefined(kind schema.GroupKind) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.paths {
		if p.declaration == nil {
			continue
		}
		crd, defined := p.declaration.defined[kind]
		if obj := p.objects[crd.id]; defined && obj != nil && obj.record != nil && (obj.drift == nil || !obj.drift.Deleted) {
			return fmt.Errorf("%s serves no version in which to delete it; serve one, or remove the CRD too", crd.id)
		}
	}
	return nil
}
