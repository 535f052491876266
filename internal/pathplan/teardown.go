package pathplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Deletions go backwards through dependsOn, so that an operator outlasts the resources that it must finalize.

// LeavingDependant names a path that depends on the named one, directly or not, and has yet to delete something, or returns "".
// Stuck says that it will not get on by itself.
func LeavingDependant(v *managed.View, name string) (dependant string, stuck bool) {
	for p := range v.Paths() {
		if p.Name != name && len(toDelete(v, p)) > 0 && dependsOn(v, p, name, map[string]bool{}) {
			outcome := p.Outcome
			return p.Name, p.Concluded == p.Target && !p.Due && !p.Busy &&
				(outcome.Behind || outcome.Suspended || outcome.Ready.Status == metav1.ConditionFalse && !outcome.Transient)
		}
	}
	return "", false
}

// HeldDependant is LeavingDependant for a preview, in which nothing is deleted: it names one whose deletions would not go through.
func HeldDependant(v *managed.View, name string) string {
	for p := range v.Paths() {
		ids := toDelete(v, p)
		if p.Name == name || len(ids) == 0 || !dependsOn(v, p, name, map[string]bool{}) {
			continue
		}
		next := Next(v, p)
		if next.Course != Deploy || len(next.Skipped) > 0 ||
			slices.ContainsFunc(p.Outcome.Held, func(hold status.Hold) bool { return ids[hold.ID] }) {
			return p.Name
		}
	}
	return ""
}

// HasLeavingDependency reports whether a path that p depends on, directly or not, has yet to delete something.
func HasLeavingDependency(v *managed.View, p *managed.Path) bool {
	for other := range v.Paths() {
		if other != p && len(toDelete(v, other)) > 0 && dependsOn(v, p, other.Name, map[string]bool{}) {
			return true
		}
	}
	return false
}

// toDelete leaves out what needs no operator and is held for its own sake, such as a claim that awaits an approval.
func toDelete(v *managed.View, p *managed.Path) map[resource.ID]bool {
	if p.Observed || p.Frozen || p.Declaration == nil || !p.KeptBack && !p.HasLeaving() {
		return nil
	}
	held, ids := map[resource.ID]bool{}, map[resource.ID]bool{}
	for _, hold := range p.Outcome.Held {
		held[hold.ID] = hold.Reason == status.HoldsData && !plan.IsCustom(hold.ID) && !plan.IsContainer(hold.ID)
	}
	for obj := range p.Objects() {
		if p.Declaration.Find(obj.ID) == nil && !held[obj.ID] && !p.Declaration.Renames(obj.ID) && v.DeclaredBy(obj.ID) == nil {
			ids[obj.ID] = true
		}
	}
	return ids
}

func dependsOn(v *managed.View, p *managed.Path, name string, seen map[string]bool) bool {
	if p == nil || p.Target == nil || seen[p.Name] {
		return false
	}
	seen[p.Name] = true
	return slices.ContainsFunc(p.Target.Settings.DependsOn, func(other string) bool {
		return other == name || dependsOn(v, v.Path(other), name, seen)
	})
}
