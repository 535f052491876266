package prune

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/cascade"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// judgement is all that is known of the candidates. Kinds and edits are in the order of Leaving.
type judgement struct {
	plan.PruneInput
	kinds []kube.Kind
	// edits are those by hand that stand in each live object, or nil.
	edits    []*status.Drift
	failures managed.Failures
}

// removal is a planned removal with what it takes to carry it out.
type removal struct {
	plan.Removal
	kind  kube.Kind
	live  fields.Object
	edits *status.Drift
	// awaited says that it stays in the inventory after its deletion, until it is gone or someone has approved to go on.
	awaited, approved bool
}

func (ps pass) judge(ctx context.Context, candidates []managed.Object, wait status.Hold) *judgement {
	p, count := ps.Path(), len(candidates)
	j := &judgement{kinds: make([]kube.Kind, count), edits: make([]*status.Drift, count), failures: managed.Failures{}}
	j.PruneInput = plan.PruneInput{
		Instance: ps.Store.Instance, Settings: ps.Target.Settings, Leaving: make([]plan.Leaving, count),
		Declared: len(p.Declaration.Objects), Wait: wait,
	}
	errs, sharers := make([]error, count), pathplan.StillShared(ps.View())
	lanes.Each(ctx, ps.Lanes, candidates, func(i int, obj managed.Object) {
		var live fields.Object
		if j.kinds[i], live, errs[i] = ps.ReadOwned(ctx, obj); ps.mayNotRelease(errs[i]) {
			errs[i] = nil
		}
		j.Leaving[i], j.edits[i] = ps.describe(ctx, obj, live), ps.handEdits(obj, live)
		j.Leaving[i].SharedBy = sharers[obj.ID]
	})
	ps.addDependents(ctx, j.Leaving, errs)
	size := p.Count(func(obj managed.Object) bool { return obj.IsApplied() && !obj.Leaving })
	for i, obj := range candidates {
		if errs[i] != nil {
			j.failures[obj.ID] = managed.Failure{Err: fields.MaskError(errs[i])}
		}
		if errs[i] != nil || j.Leaving[i].Live != nil {
			size++
		}
	}
	j.Base = cmp.Or(p.Notes.Base, size)
	if slices.ContainsFunc(plan.Prune(j.PruneInput), func(r plan.Removal) bool { return r.Held != "" && r.Held != wait.Reason }) {
		if err := ps.addReviews(ctx, j.Leaving); err != nil {
			ps.Logger.Warn("cannot look for "+Trailer+" trailers", zap.String("path", ps.Name), zap.Error(err))
		}
	}
	return j
}

func (j *judgement) removals(declared *desired.Declaration) []removal {
	removals := make([]removal, len(j.Leaving))
	for i, planned := range plan.Prune(j.PruneInput) {
		r := removal{Removal: planned, kind: j.kinds[i], live: j.Leaving[i].Live, edits: j.edits[i], approved: j.Leaving[i].Approved}
		// An edit to a generated ConfigMap ends with the commit that gives it a new name, whatever becomes of the old one.
		if r.edits != nil && (r.Step.Action == plan.Delete || declared.Renames(r.Step.ID)) {
			r.Step.Overwrites = r.edits.Changes
		}
		removals[i] = r
	}
	return removals
}

func (ps pass) describe(ctx context.Context, obj managed.Object, live fields.Object) plan.Leaving {
	leaving := plan.Leaving{ID: obj.ID, Live: live, Lost: obj.Lost, Approved: obj.Approved, StillWanted: ps.stillWanted(obj.ID, live)}
	leaving.Keys = plan.UnrestorableKeys(obj.ID, live, nil, obj.Record, ps.View().Sealer)
	if plan.IsContainer(obj.ID) && ps.wouldDelete(leaving) {
		leaving.Contents = cascade.Contents(ctx, ps.Pass.Pass, obj.ID, live)
	}
	return leaving
}

// handEdits returns those that stand in the live object, or nil. What cannot be compared has none to tell of.
func (ps pass) handEdits(obj managed.Object, live fields.Object) *status.Drift {
	if !obj.IsApplied() || obj.Stale || live == nil {
		return nil
	}
	in := ps.View().InputFor(obj, ps.Target.Settings, obj.AsApplied())
	in.Live, in.Heard = live, obj.Authors()
	if decision, _ := plan.Decide(in); decision.Standing != nil && !decision.Standing.Deleted && decision.Standing.Cause == status.Manual {
		return decision.Standing
	}
	return nil
}

// wouldDelete reports whether only a guard stands between the object and its deletion.
func (ps pass) wouldDelete(l plan.Leaving) bool {
	return !l.Approved && l.StillWanted == "" &&
		plan.Removable(ps.Store.Instance, ps.Target.Settings, l.ID, l.Live).Step.Action == plan.Delete
}

// addDependents completes the contents of all but Namespaces and CRDs. An outage is an error, which is tried again sooner than a hold.
func (ps pass) addDependents(ctx context.Context, leaving []plan.Leaving, errs []error) {
	going := map[resource.ID]fields.Object{}
	for _, l := range leaving {
		if !plan.IsContainer(l.ID) && ps.wouldDelete(l) {
			going[l.ID] = l.Live
		}
	}
	dependents := cascade.Dependents(ctx, ps.Cluster, going)
	for i, l := range leaving {
		if contents, found := dependents[l.ID]; found && kube.IsTransient(contents.Err) {
			errs[i] = contents.Err
		} else if found {
			leaving[i].Contents = contents
		}
	}
}

// mayNotRelease is true where a path that was only compared is dropped, and lacks the right to take
// its marks off what it once applied. The object is then forgotten as it is.
func (ps pass) mayNotRelease(err error) bool {
	return apierrors.IsForbidden(err) && ps.Target.Settings.Observes()
}
