// Package managed knows which path owns each object, what was applied to it, and how both stand.
//
// It is the only state that goroutines share. A View of it never changes, so it is read without
// a lock and for as long as one likes. State.Update makes the next View, one change at a time.
package managed

import (
	"errors"
	"hash/maphash"
	"iter"

	"github.com/benbjohnson/immutable"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/source"
)

// Setup is what holds for as long as the process runs.
type Setup struct {
	Instance resource.Instance
	Sealer   fields.Sealer
	// Secrets holds the values of the paths' Secrets, which are masked wherever else they turn up.
	Secrets *fields.KnownSecrets
	// ConfigFile is empty for the default.
	ConfigFile string
	// ReadOnly has every path compared and never applied, and InFleet says that a hub serves the cluster or runs in it.
	ReadOnly, InFleet bool
	// Polling says that the process stays, so that there is a next poll and a schedule to keep.
	Polling bool
}

// View is the state at one moment. Neither it nor anything that it leads to may be changed.
type View struct {
	*Setup
	// Cluster is the status without its paths.
	Cluster status.Cluster
	// Head is the last commit with a valid configuration, and Seq counts those.
	Head *source.Snapshot
	Seq  int
	// Overrides holds each path's unlocks, suspension and pin.
	Overrides state.Overrides
	Admission Admission
	// Unmanaged holds, for each path that looks for them, the objects that were created outside Git.
	Unmanaged map[string]Findings
	// Polls counts the polls, for `revertAfter: poll`.
	Polls int
	// Progress counts the writes that may clear another path's obstacle.
	Progress int
	// APIChanges counts our writes to CRDs, which charts may ask about.
	APIChanges int
	// Terraform holds what was stored of each path's Terraform state at the start.
	Terraform map[string]terraform.State

	paths  *immutable.SortedMap[string, *Path]
	owners *immutable.Map[resource.ID, string]
	// waiting names the paths that are woken when another gets on.
	waiting *immutable.SortedMap[string, string]
	// scaleTargets holds what each watched autoscaler targets.
	scaleTargets *immutable.Map[resource.ID, resource.ID]
	// perNamespace holds the kinds that the daemon may not watch in all namespaces at once.
	perNamespace []schema.GroupKind
	// replaced is closed once there is a newer view.
	replaced chan struct{}
}

// Path returns nil if there is no such path.
func (v *View) Path(name string) *Path {
	p, _ := v.paths.Get(name)
	return p
}

// Paths yields them by name.
func (v *View) Paths() iter.Seq[*Path] { return values(v.paths.Iterator) }

// WaitsForOthers reports whether the path is woken when another gets on.
func (v *View) WaitsForOthers(name string) bool {
	_, waits := v.waiting.Get(name)
	return waits
}

// PathCount counts all paths, also those that are on their way out.
func (v *View) PathCount() int { return v.paths.Len() }

// ObjectCount counts the objects of all inventories.
func (v *View) ObjectCount() int { return v.owners.Len() }

// Find returns an object with the path that owns it, or nil and the zero value.
func (v *View) Find(id resource.ID) (*Path, Object) {
	name, owned := v.owners.Get(id)
	if !owned {
		return nil, Object{}
	}
	p := v.Path(name)
	return p, p.Object(id)
}

// Object returns the zero value for an object that is in no inventory.
func (v *View) Object(id resource.ID) Object {
	_, obj := v.Find(id)
	return obj
}

// DeclaredBy returns a path that is to apply the object, or nil.
func (v *View) DeclaredBy(id resource.ID) *Path {
	for p := range v.Paths() {
		if p.Declares(id) {
			return p
		}
	}
	return nil
}

// CRDs returns those that are applied as Git has them, or also those that are still to be.
func (v *View) CRDs(alsoPending bool) desired.CRDs {
	crds := desired.CRDs{}
	for p := range v.Paths() {
		if p.Declaration == nil || p.Observed {
			continue
		}
		for kind, crd := range p.Declaration.CRDs {
			// What the path's account may not write is not on its way.
			pending := alsoPending && !p.StandsStill() && kube.MissingRight(p.Outcome.Failures[crd.ID].Err) == ""
			if m := p.Declaration.Find(crd.ID); m != nil && (pending || v.Object(crd.ID).Holds(m)) {
				crds[kind] = crd
			}
		}
	}
	return crds
}

// LabelsChanged reports whether the cluster's labels are others than when the path last had nothing to delete.
func (v *View) LabelsChanged(p *Path) bool { return p.Notes.Labels != v.Labels() }

// Labels returns the cluster's, as a selector writes them.
func (v *View) Labels() string { return labels.Set(v.Cluster.Labels).String() }

// Observes reports whether a path with the target is compared, and not applied.
func (s *Setup) Observes(t *desired.Target) bool {
	return s.ReadOnly || t.Settings.Observes() && !t.Dropped
}

// WhyObserved ends the sentence "it is not applied, because".
func (s *Setup) WhyObserved(settings config.Path) string {
	switch {
	case settings.Type == config.TypeTerraform || settings.Type == config.TypeHelmRelease:
		return "the type " + string(settings.Type) + " only compares"
	case s.ReadOnly:
		return "the daemon is read-only"
	}
	return "the path has `apply: never`"
}

// Command is one that a message offers for a path.
func (s *Setup) Command(verb, path string, more ...string) string {
	return shell.Holdfast(s.Instance, verb, path, more...)
}

// WithApproval adds the command to an error that holds a write of the path, and returns any other as it is.
func (s *Setup) WithApproval(path string, err error) error {
	if hold, ok := errors.AsType[*plan.HeldError](err); ok {
		hold.Approve = s.Command("approve", path)
	}
	return err
}

// idHasher lets resource IDs be the keys of an immutable map.
type idHasher struct{}

var seed = maphash.MakeSeed()

func (idHasher) Hash(id resource.ID) uint32  { return uint32(maphash.Comparable(seed, id)) }
func (idHasher) Equal(a, b resource.ID) bool { return a == b }

// values yields those of an immutable map.
func values[K, V any, I interface{ Next() (K, V, bool) }](start func() I) iter.Seq[V] {
	return func(yield func(V) bool) {
		for entries := start(); ; {
			if _, value, ok := entries.Next(); !ok || !yield(value) {
				return
			}
		}
	}
}
