package prune

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// selfServed are the finalizers that Kubernetes takes off by itself once no pod or claim uses the volume.
var selfServed = []string{"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection"}

// finalizersOf lists what keeps the object in existence after its deletion, as far as that may depend on another object.
func finalizersOf(id resource.ID, live fields.Object) []string {
	finalizers := (&unstructured.Unstructured{Object: live}).GetFinalizers()
	if live != nil && id.GroupKind() == resource.Namespace {
		finalizers = append(finalizers, "its contents")
	}
	return slices.DeleteFunc(finalizers, func(name string) bool { return slices.Contains(selfServed, name) })
}

// inBatches groups the removals in the reverse order of applying: by wave, then stage, but each before what it depends on.
func inBatches(removals []removal) (batches [][]removal) {
	needs, dependants := map[resource.ID][]resource.ID{}, map[resource.ID]int{}
	for _, r := range removals {
		needs[r.Step.ID] = desired.DependenciesOf(r.live)
		for _, id := range needs[r.Step.ID] {
			dependants[id]++
		}
	}
	rest := slices.Clone(removals)
	placeOf := func(r removal) desired.Place { return desired.PlaceOf(r.Step.ID, r.live) }
	slices.SortStableFunc(rest, func(a, b removal) int { return placeOf(b).Compare(placeOf(a)) })
	for len(rest) > 0 {
		// Annotations that were edited into a cycle leave nothing free, and are then passed over.
		free := slices.IndexFunc(rest, func(r removal) bool { return dependants[r.Step.ID] == 0 })
		place := placeOf(rest[max(free, 0)])
		var batch []removal
		rest = slices.DeleteFunc(rest, func(r removal) bool {
			goes := placeOf(r) == place && (free < 0 || dependants[r.Step.ID] == 0)
			if goes {
				batch = append(batch, r)
			}
			return goes
		})
		for _, r := range batch {
			for _, id := range needs[r.Step.ID] {
				dependants[id]--
			}
		}
		batches = append(batches, batch)
	}
	return batches
}

// sequence is what a path's deletions wait for, and who waits for them.
type sequence struct {
	// awaited says what must be gone before the first deletion, or is empty.
	awaited string
	// followed says that another path's deletions wait for these.
	followed bool
	// replaced tells an object that a new version of itself has made needless, such as a generated ConfigMap.
	replaced func(resource.ID) bool
	// foreseen is for a preview, which takes it that finalizers will finish.
	foreseen bool
}

// sequenceOf takes the name of the dependant that the path waits for, or "".
func sequenceOf(v *managed.View, p *managed.Path, dependant string) sequence {
	s := sequence{followed: pathplan.HasLeavingDependency(v, p), replaced: p.Declaration.Renames}
	if dependant != "" {
		s.awaited = dependant + " depends on this path, and has yet to delete what has left it"
	}
	return s
}

// order holds each deletion that must wait until an earlier one is through, and marks the objects whose finalizers are awaited.
// Those of a custom resource always are, since a later commit may remove its operator.
func (s sequence) order(batches [][]removal) {
	last := -1
	for i, batch := range batches {
		if slices.ContainsFunc(batch, func(r removal) bool { return r.Step.Action == plan.Delete || r.Step.Action == plan.Hold }) {
			last = i
		}
	}
	awaited := s.awaited
	for i, batch := range batches {
		before := awaited
		for j := range batch {
			r, id := &batch[j], batch[j].Step.ID
			if r.Step.Action == plan.Delete && before != "" && !s.replaced(id) {
				r.Step.Action, r.Held, r.Step.Reason = plan.Hold, status.WaitingForDeletion, r.Step.Reason+", but "+before
			}
			passed := r.Step.Action == plan.Release || r.Step.Action == plan.Unchanged && r.approved || s.foreseen &&
				r.Step.Action != plan.Hold
			if passed || len(finalizersOf(id, r.live)) == 0 {
				continue
			}
			r.awaited = r.Step.Action != plan.Hold && (i < last || s.followed || plan.IsCustom(id))
			awaited = cmp.Or(awaited, id.String()+" must be gone first")
		}
	}
}

// finalizing is the hold of an object that has been deleted, and is awaited.
func (r removal) finalizing() status.Hold {
	names := fields.Printable(strings.Join(finalizersOf(r.Step.ID, r.live), ", "))
	return status.Hold{ID: r.Step.ID, Reason: status.Finalizing, Message: "it is being deleted, and waits for " + names}
}

// deletedFor is how long ago the object was deleted, or zero.
func (r removal) deletedFor(cluster *kube.Client) time.Duration {
	if at := (&unstructured.Unstructured{Object: r.live}).GetDeletionTimestamp(); at != nil {
		return cluster.Since(at.Time)
	}
	return 0
}

func (r removal) lingers() bool { return r.awaited && r.Step.Action == plan.Delete }
