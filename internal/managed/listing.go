package managed

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// ObjectHealth is one object of a path, as its watch shows it. It holds no sensitive value.
type ObjectHealth struct {
	resource.ID
	File string
	// Revision is the commit that it was last applied from, if it has been.
	Revision string
	// Images are those of the live object, or where that is not watched, of the applied one.
	Images []string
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
	switch p := v.Path(name); {
	case p == nil:
	case !p.Observed:
		for obj := range p.Objects() {
			objects = append(objects, v.listed(p, cmp.Or(obj.Record, &plan.Record{ID: obj.ID}), obj.Watch))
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
			objects = append(objects, v.listed(p, &plan.Record{ID: id, File: m.File, Hidden: m.Hidden}, watch))
		}
	}
	slices.SortFunc(objects, func(a, b ObjectHealth) int { return resource.Compare(a.ID, b.ID) })
	return objects
}

func (v *View) listed(p *Path, record *plan.Record, watch *kube.Watch) ObjectHealth {
	object := ObjectHealth{ID: record.ID, File: record.File, Revision: record.Revision}
	var live fields.Object
	if watch != nil {
		live = watch.Get(record.ID).Object()
	}
	switch {
	case watch == nil:
		live, _ = resource.Decode(record.Baseline) // Without a record there are no images.
	case !watch.IsCurrent():
		object.Health, object.Message = health.Unknown, "its watch is interrupted"
	case live == nil:
		object.Health = health.Missing
	default:
		verdict := health.RulesOf(p.Settings).Judge(live)
		object.Health, object.Message = verdict.State, v.Secrets.MaskQuotes(verdict.Message)
	}
	if len(record.Hidden) > 0 && live != nil {
		live = v.Sealer.For(record.ID.Key()).Hiding(record.Hidden).Seal(live, fields.LongText)
	}
	for _, image := range health.Images(live) {
		object.Images = append(object.Images, v.Secrets.Mask(image))
	}
	return object
}
