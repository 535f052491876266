package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/inventory"
)

// smallPrune is how many objects may go whatever share of their path they are.
const smallPrune = 5

// Leaving is an object of the inventory that no path declares.
type Leaving struct {
	ID resource.ID
	// Live is nil where the object does not exist.
	Live fields.Object
	// Lost says that its entry was rebuilt from the cluster.
	Lost bool
	// StillWanted says why Git still wants it to exist, although no path applies it, or is empty.
	StillWanted string
	// SharedBy names a path that shares it and cannot follow Git at present, or is empty.
	SharedBy string
	// Keys are those of its own whose values Git never had.
	Keys []string
	// Approved releases every hold. Reviewed, from a commit trailer, releases the guards but not the waits.
	Approved, Reviewed bool
	// Contents is what it would take with it.
	Contents Contents
}

// Contents is what lies in a Namespace, or exists of a CRD's kind. For any other object, it is
// what the garbage collector would delete with it, as far as that is data, declared or protected.
type Contents struct {
	Objects []resource.ID
	// Declared are those of the objects that some path declares.
	Declared []resource.ID
	// Protected are those that an annotation keeps, or whose removal is another path's to judge.
	Protected []resource.ID
	// Err says why the list may be incomplete.
	Err error
}

// PruneInput is all that decides one path's deletions.
type PruneInput struct {
	Instance resource.Instance
	Settings config.Path
	Leaving  []Leaving
	// Declared counts what the path declares now, and Base what it had before.
	Declared, Base int
	// Wait, if its reason is set, holds whatever nothing else holds.
	Wait status.Hold
}

// Removal is what to do with a leaving object: Delete, Hold, Release, or
// Unchanged if it is gone already.
type Removal struct {
	Step Step
	// Held is the reason for a hold.
	Held status.Reason
	// Unmark says that a released object still carries our marks.
	Unmark bool
}

// Prune plans the removals, in the order of in.Leaving.
func Prune(in PruneInput) []Removal {
	removals := make([]Removal, len(in.Leaving))
	deleting, released := 0, map[resource.ID]bool{}
	for i, leaving := range in.Leaving {
		removals[i] = Removable(in.Instance, in.Settings, leaving.ID, leaving.Live)
		if step := &removals[i].Step; step.Action == Delete && leaving.StillWanted != "" {
			step.Action, step.Reason, removals[i].Unmark = Release, leaving.StillWanted, true
		}
		if released[leaving.ID] = removals[i].Step.Action == Release; removals[i].Step.Action == Delete {
			deleting++
		}
	}
	hold := func(rule func(Leaving) (status.Reason, string)) {
		for i, leaving := range in.Leaving {
			if removals[i].Step.Action != Delete || leaving.Approved {
				continue
			}
			if reason, message := rule(leaving); reason != "" {
				removals[i].Held, removals[i].Step.Action = reason, Hold
				removals[i].Step.Reason += ", but " + message
			}
		}
	}
	hold(in.dataGuard)
	going := map[resource.ID]bool{}
	for _, removal := range removals {
		going[removal.Step.ID] = removal.Step.Action == Delete
	}
	hold(func(l Leaving) (status.Reason, string) {
		kept := slices.DeleteFunc(slices.Clone(l.Contents.Objects), func(id resource.ID) bool {
			return !released[id] || slices.Contains(l.Contents.Protected, id)
		})
		l.Contents.Protected = slices.Concat(l.Contents.Protected, kept)
		return in.contentGuard(l, going)
	})
	hold(func(l Leaving) (status.Reason, string) { return in.sizeGuard(l, deleting) })
	in.holdContainersOfHeld(removals)
	hold(func(Leaving) (status.Reason, string) { return in.Wait.Reason, in.Wait.Message })
	return removals
}

// Removable decides from the live object alone whether it may be deleted at all.
func Removable(instance resource.Instance, settings config.Path, id resource.ID, live fields.Object) Removal {
	removal := Removal{Step: Step{Path: settings.Path, ID: id, Action: Release}, Unmark: true}
	// The marks may name another path of ours, if a move was never completed.
	owned := instance.PathOf(id, live) != "" ||
		!resource.IsCopy(id, live) && inventory.CanPrune(instance.InventoryID(settings.Path), &unstructured.Unstructured{Object: live})
	switch {
	case live == nil || resource.IsTerminating(live):
		removal.Step.Action, removal.Unmark = Unchanged, false
	case !owned:
		removal.Step.Reason, removal.Unmark = "no longer in Git, and not marked as ours", false
	case resource.KeptBy(live) != "":
		removal.Step.Reason = "no longer in Git, and kept by " + resource.KeptBy(live)
	case settings.Prune == config.PruneNever:
		removal.Step.Reason = "no longer in Git, and kept by prune: never"
	case IsVital(instance, id, live):
		removal.Step.Reason = "no longer in Git, and kept because Holdfast or Kubernetes needs it"
	default:
		removal.Step.Action, removal.Step.Reason, removal.Unmark = Delete, "no longer in Git", false
	}
	return removal
}

// IsSameToDelete reports whether what was decided for one version of an object holds for a later one.
func IsSameToDelete(id resource.ID, judged, now fields.Object) bool {
	return resource.UID(judged) == resource.UID(now) && resource.ConfirmedBy(judged) == resource.ConfirmedBy(now) &&
		cascadeOf(id, judged) == cascadeOf(id, now) && reflect.DeepEqual(judged["data"], now["data"])
}

// IsVital reports whether the object is Holdfast's state, its namespace or one of Kubernetes' own.
func IsVital(instance resource.Instance, id resource.ID, live fields.Object) bool {
	if id.GroupKind() == resource.Namespace {
		return slices.Contains([]string{instance.Namespace, "default", "kube-system", "kube-public", "kube-node-lease"}, id.Name)
	}
	return resource.Labels(live)[resource.StateLabel] != nil
}

// LossOf says what to delete one object would cost that the setting guards against, or returns "".
func LossOf(l Leaving, prune config.Prune) string {
	in := PruneInput{Settings: config.Path{GuardSettings: config.GuardSettings{Prune: prune}}}
	_, own := in.dataGuard(l)
	_, contents := in.contentGuard(l, nil)
	if own+contents == "" && IsContainer(l.ID) && in.guards(l) {
		return "would take with it all that it holds"
	}
	return cmp.Or(own, contents)
}

func (in PruneInput) guards(l Leaving) bool {
	return in.Settings.Prune == config.PruneGuarded && !l.Reviewed
}

func (in PruneInput) dataGuard(l Leaving) (status.Reason, string) {
	switch {
	case l.Lost:
		return status.LostState, "was found in the cluster after its inventory was lost"
	case l.SharedBy != "":
		return status.StillShared, "path " + l.SharedBy + " shares it, and is paused, frozen or fails to render"
	case resource.ConfirmedBy(l.Live) != "":
		return status.NeedsConfirmation, "has " + resource.ConfirmedBy(l.Live)
	case in.Settings.ConfirmPrune:
		return status.NeedsConfirmation, "belongs to an Application with Prune=confirm"
	case !in.guards(l):
	case HoldsData(l.ID):
		return status.HoldsData, "holds " + l.ID.Kind + " data"
	case len(l.Keys) > 0:
		return status.HoldsData, "holds values that Git never had, under " + firstFew(l.Keys)
	case cascadeOf(l.ID, l.Live) != "":
		return status.HoldsData, "would take with it " + cascadeOf(l.ID, l.Live)
	}
	return "", ""
}

func (in PruneInput) contentGuard(l Leaving, going map[resource.ID]bool) (status.Reason, string) {
	reason := status.HoldsData
	if IsContainer(l.ID) {
		reason = status.NotEmpty
	}
	others := slices.DeleteFunc(slices.Clone(l.Contents.Objects), func(id resource.ID) bool { return going[id] })
	switch {
	case len(l.Contents.Declared) > 0:
		return status.NotEmpty, "would take with it what Git still declares: " + Enumerate(l.Contents.Declared)
	case len(l.Contents.Protected) > 0:
		return status.NotEmpty, "would take with it what is kept or held: " + Enumerate(l.Contents.Protected)
	case in.guards(l) && len(others) > 0:
		return reason, "would take with it " + Enumerate(others)
	case l.Contents.Err != nil && (in.guards(l) || IsContainer(l.ID)):
		return reason, "what it would take with it is unknown: " + l.Contents.Err.Error()
	}
	return "", ""
}

func (in PruneInput) sizeGuard(l Leaving, deleting int) (status.Reason, string) {
	switch base := max(in.Base, deleting); {
	case !in.guards(l):
	case in.Declared == 0:
		return status.RemovesAll, "the path would be left with no object"
	case deleting > smallPrune && deleting*100 > in.Settings.PruneLimit*base:
		return status.OverPruneLimit, fmt.Sprintf("%d of %d objects would go, over the pruneLimit of %d%%",
			deleting, base, in.Settings.PruneLimit)
	}
	return "", ""
}

// holdContainersOfHeld keeps a Namespace, a CRD or an owner from deleting what is held itself.
func (in PruneInput) holdContainersOfHeld(removals []Removal) {
	held := map[resource.ID]bool{}
	for _, removal := range removals {
		held[removal.Step.ID] = removal.Step.Action == Hold
	}
	for i, leaving := range in.Leaving {
		inside := slices.DeleteFunc(slices.Clone(leaving.Contents.Objects), func(id resource.ID) bool { return !held[id] })
		if removals[i].Step.Action == Delete && len(inside) > 0 {
			removals[i].Held, removals[i].Step.Action = status.NotEmpty, Hold
			removals[i].Step.Reason += ", but would take with it what is held: " + Enumerate(inside)
		}
	}
}

// Enumerate names the first few objects, volumes first, and counts the rest.
func Enumerate(ids []resource.ID) string {
	ids = slices.SortedFunc(slices.Values(ids), func(a, b resource.ID) int {
		switch {
		case HoldsData(a) == HoldsData(b):
			return resource.Compare(a, b)
		case HoldsData(a):
			return -1
		}
		return 1
	})
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return firstFew(names)
}

func firstFew(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
