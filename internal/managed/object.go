package managed

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Object is one entry of an inventory. It is passed by value, and Change.Put stores an edited copy.
type Object struct {
	ID resource.ID
	// Path names its owner.
	Path   string
	Record *plan.Record
	// Withdrawn is its record from when a prune takes that away until the deletion is begun or called off.
	Withdrawn *plan.Record
	// Source is the plain manifest that Record was made from, if it is at hand.
	Source *plan.Declared
	// Watch shows it. Autoscalers is held while its replicas differ from the record.
	Watch, Autoscalers *kube.Watch
	// Doubtful says that Record may lag behind a write of ours, after a crash or a lost reply.
	Doubtful bool
	// DeletedUnfinished says that a Job was seen to go before it had finished.
	DeletedUnfinished bool
	// Stale says that others were free to deploy it since the record was made, so that nothing may be reverted to that.
	Stale bool
	// Leaving says that its path no longer declares it, and Lost that its entry was rebuilt.
	Leaving, Lost bool
	// Approved releases its hold, and Pruning keeps other paths from taking it meanwhile.
	Approved, Pruning bool
	Comparison

	// heard holds the authors of the edits that admission has lately let through, which may yet fail.
	heard *plan.Authors
	turn  *turn
}

// Comparison is what the last check of an object found.
type Comparison struct {
	// Checked says that it was compared under the present settings; Unknown, why that failed.
	Checked bool
	Unknown string
	Drift   *status.Drift
	// DriftSince and DriftPoll start the grace period.
	DriftSince time.Time
	DriftPoll  int
	// HeldRevert names the volumes that a revert would delete, and LeftBy the live mark that forbids any write.
	HeldRevert, LeftBy string
}

// Exists is false for the zero value.
func (obj Object) Exists() bool { return obj.turn != nil }

// IsApplied reports whether it has a record.
func (obj Object) IsApplied() bool { return obj.Record != nil }

// HasDrift reports whether its last check left drift standing.
func (obj Object) HasDrift() bool { return obj.Drift != nil }

// Holds reports whether the manifest, which may be nil, is what was last applied.
func (obj Object) Holds(m *desired.Manifest) bool {
	return obj.Record != nil && m != nil && obj.Record.Digest == m.Digest && obj.Record.IsMarkedAs(m.Declared)
}

// GVK is the kind in the version that was applied. It needs a record.
func (obj Object) GVK() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(obj.Record.APIVersion, obj.ID.Kind)
}

// AsApplied returns the manifest of the last apply, which lacks its JSON unless that is at hand. It needs a record.
func (obj Object) AsApplied() *plan.Declared { return cmp.Or(obj.Source, obj.Record.AsDeclared()) }

// Settle takes back the announcement of a write, unless that may have happened.
func (obj *Object) Settle() {
	if obj.Record != nil && !obj.Doubtful {
		obj.Record = obj.Record.Settled()
	}
}

// InputFor returns all that is known of an object without asking the cluster.
func (s *Setup) InputFor(obj Object, settings config.Path, declared *plan.Declared) plan.Input {
	id := obj.ID
	if declared != nil {
		id = declared.ID
	}
	return plan.Input{
		Instance: s.Instance, Declared: declared, Record: obj.Record, Sealer: s.Sealer, Adopt: settings.Adopt, Heard: obj.Authors(),
		Rules:      drift.RulesFor(settings, id),
		Unverified: obj.Doubtful, DeletedUnfinished: obj.DeletedUnfinished,
		Approved: obj.Approved, MayLoseData: settings.Prune == config.PruneAlways,
	}
}

// IsMissing reports whether it was deleted, and that stands as drift.
func (obj Object) IsMissing() bool { return obj.HasDrift() && obj.Drift.Deleted && !obj.Leaving }
