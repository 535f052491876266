package prepare

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// outlook says where a render's answers come from, if not from the cluster as it is.
type outlook struct {
	// stored is nil before the first render. With replay, its answers are given again.
	stored *state.Answers
	replay bool
	// hides selects objects that lookup is not to find. It may be nil.
	hides func(resource.ID, fields.Object) bool
	// generation is that of the generated values which are known to have been stored, or nil.
	generation *string
	// seeds are generated values to use beside the stored ones.
	seeds []helm.Value
	// probing marks what depends on any other generated value.
	probing bool
	// pendingCRDs counts the CRDs that are declared, and not only those that are applied.
	pendingCRDs bool
	// counting says which revision a chart is told, unless told has one for its release.
	counting counting
	told     map[string]helm.Revision
}

// answering is the cluster as one render of a path sees it. It notes each answer that it gives.
type answering struct {
	chartCluster
	// given is read once the render has succeeded, and so is known, the generated values that it started from.
	given state.Answers
	known []helm.Value
	// lookedUp says that a template called lookup, and failed that the cluster left some question unanswered.
	lookedUp, failed atomic.Bool
}

// noteFailure returns the error that it is given.
func (a *answering) noteFailure(err error) error {
	if err != nil {
		a.failed.Store(true)
	}
	return err
}

// isChartsFault reports whether a render that failed after a lookup had all its answers. It is tried
// again, since the cluster may come to hold what it missed, but no outage is to blame. A nil one had none.
func (a *answering) isChartsFault() bool { return a != nil && a.lookedUp.Load() && !a.failed.Load() }

func (a *answering) Capabilities(ctx context.Context) (told helm.Capabilities, err error) {
	if a.replay {
		told = helm.Capabilities{Version: a.stored.Version, APIs: a.cluster.View().CRDs(false).AddTo(a.stored.APIs)}
	} else if told, err = a.chartCluster.Capabilities(ctx); err == nil {
		told.APIs = desired.WithUnanswered(told.APIs, a.earlierAPIs())
	}
	a.given.Version, a.given.APIs = told.Version, told.APIs
	return told, a.noteFailure(err)
}

// earlierAPIs makes do with the kinds that the path has applied, where no answers are stored.
func (a *answering) earlierAPIs() (apis []string) {
	if a.stored != nil {
		return a.stored.APIs
	}
	if p := a.cluster.View().Path(a.settings.Path); p != nil {
		for _, obj := range p.Select(managed.Object.IsApplied) {
			apis = append(apis, obj.Record.APIVersion+"/"+obj.ID.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

func (a *answering) Lookup(ctx context.Context, wanted build.Reference) (_ []byte, err error) {
	a.lookedUp.Store(true)
	if again := findLookup(&a.given, wanted); again != nil {
		return again.Found, nil
	}
	answer := state.Lookup{APIVersion: wanted.APIVersion, Kind: wanted.Kind, Namespace: wanted.Namespace, Name: wanted.Name}
	if earlier := findLookup(a.stored, wanted); earlier != nil && a.replay {
		answer.Found = earlier.Found
	} else if answer.Found, err = a.lookUpAnew(ctx, wanted, idOf(answer), earlier); err != nil {
		return nil, a.noteFailure(err)
	}
	a.given.Lookups = append(a.given.Lookups, answer)
	return answer.Found, nil
}

func (a *answering) lookUpAnew(ctx context.Context, wanted build.Reference, id resource.ID, earlier *state.Lookup) ([]byte, error) {
	found, err := a.chartCluster.Lookup(ctx, wanted)
	if err != nil || !a.access.Secrets {
		return nil, err
	}
	var live fields.Object
	if found != nil {
		if live, err = resource.Decode(found); err != nil {
			return nil, err
		}
	}
	if earlier != nil && earlier.Declared != nil {
		live = a.withoutHandEdits(id, live, earlier.Declared)
	}
	if live == nil || a.hides != nil && a.hides(id, live) {
		return nil, nil
	}
	items, _ := live["items"].([]any)
	for _, item := range append(items, live) {
		object, _ := item.(fields.Object)
		delete(resource.Map(object, "metadata"), "managedFields")
	}
	return resource.Encode(live), nil
}

// withoutHandEdits keeps drift in one of the path's own objects from becoming, by way of a lookup, what Git says.
func (a *answering) withoutHandEdits(id resource.ID, live fields.Object, declared []byte) fields.Object {
	v := a.cluster.View()
	obj := v.Path(a.settings.Path).Object(id)
	if !obj.IsApplied() || obj.Stale || a.settings.Drift == config.DriftOff {
		return live
	}
	in := v.InputFor(obj, a.settings, obj.Record.AsDeclared())
	in.Live = live
	return plan.AsApplied(in, declared)
}

func (a *answering) Generated(ctx context.Context) (_ []helm.Value, err error) {
	a.known, err = a.chartCluster.Generated(ctx)
	return slices.Concat(a.seeds, a.known), a.noteFailure(err)
}

func findLookup(answers *state.Answers, wanted build.Reference) *state.Lookup {
	if answers != nil {
		for i, l := range answers.Lookups {
			if (build.Reference{APIVersion: l.APIVersion, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}) == wanted {
				return &answers.Lookups[i]
			}
		}
	}
	return nil
}

func idOf(l state.Lookup) resource.ID {
	return resource.ID{Group: schema.FromAPIVersionAndKind(l.APIVersion, l.Kind).Group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}
}
