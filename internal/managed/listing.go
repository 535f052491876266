package managed

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// ObjectHealth is one object of a path, as its watch shows it. It holds no sensitive value.
type ObjectHealth struct {
	resource.ID
	File string
	// Health is empty for an object that is not watched.
	Health  health.State
	Message string
}

// ScopeToCompare is what is read for an object that has no label of ours: its kind in
// its namespace, which a Role can grant. CRDs are too large to read those of others.
func ScopeToCompare(kind kube.Kind, id resource.ID) kube.Scope {
	if id.GroupKind() == resource.CRD {
		return kube.Scope{Kind: kind, Name: id.Name}
	}
	return kube.Scope{Kind: kind, Namespace: id.Namespace}
}

// Listing lists what a path owns or, if it is only observed, compares, in order. It makes no request.
func (v *View) Listing(name string) (objects []ObjectHealth) {
	add := func(id resource.ID, file string, watch *kube.Watch) {
		verdict := healthIn(watch, id, health.RulesOf(v.Path(name).Settings))
		objects = append(objects, ObjectHealth{ID: id, File: file, Health: verdict.State, Message: v.Secrets.MaskQuotes(verdict.Message)})
	}
	switch p := v.Path(name); {
	case p == nil:
	case !p.Observed:
		for obj := range p.Objects() {
			add(obj.ID, cmp.Or(obj.Record, &plan.Record{}).File, obj.Watch)
		}
	// What was last compared outlasts a Helm release that is uninstalled.
	case p.Observation.Compared != nil && p.Observation.Objects > 0:
		for id, m := range p.Observation.Compared.Objects {
			var watch *kube.Watch
			for _, w := range p.Observation.Watches {
				if w.Scope.Kind.GroupKind() == id.GroupKind() && w.Scope == ScopeToCompare(w.Scope.Kind, id) {
					watch = w
				}
			}
			add(id, m.File, watch)
		}
	}
	slices.SortFunc(objects, func(a, b ObjectHealth) int { return resource.Compare(a.ID, b.ID) })
	return objects
}

func healthIn(watch *kube.Watch, id resource.ID, rules health.Rules) health.Verdict {
	if watch == nil {
		return health.Verdict{}
	} else if !watch.IsCurrent() {
		return health.Verdict{State: health.Unknown, Message: "its watch is interrupted"}
	} else if item := watch.Get(id); item != nil {
		return rules.Judge(item.Object())
	}
	return health.Verdict{State: health.Missing}
}
