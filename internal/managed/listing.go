package managed

import (
	"cmp"
	"iter"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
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
	// Wave is its sync wave, and Unapplied says that the path declares something of it which is not applied.
	Wave      int
	Unapplied bool
}

// ScopeToCompare is what is read for an object that has no label of ours: its kind in
// its namespace, which a Role can grant. CRDs are too large to read those of others.
func ScopeToCompare(kind kube.Kind, id resource.ID) kube.Scope {
	if id.GroupKind() == resource.CRD {
		return kube.Scope{Kind: kind, Name: id.Name}
	}
	return kube.Scope{Kind: kind, Namespace: id.Namespace}
}

// Listing lists what a path owns or is about to create or, if it is only observed, compares, in order. It makes no request.
func (v *View) Listing(name string) (objects []ObjectHealth) {
	p := v.Path(name)
	for record, watch := range v.listable(p) {
		objects = append(objects, v.listed(p, record, watch))
	}
	slices.SortFunc(objects, func(a, b ObjectHealth) int { return resource.Compare(a.ID, b.ID) })
	return objects
}

// listable yields a record for each object, if only a made-up one, with its watch or nil. The path may be nil.
func (v *View) listable(p *Path) iter.Seq2[*plan.Record, *kube.Watch] {
	return func(yield func(*plan.Record, *kube.Watch) bool) {
		// What was last compared outlasts a Helm release that is uninstalled.
		if p != nil && p.Observed && p.Observation.Compared != nil && p.Observation.Objects > 0 {
			for id, m := range p.Observation.Compared.Objects {
				if !yield(&plan.Record{ID: id, File: m.File, Hidden: m.Hidden}, p.Observation.watchOf(id)) {
					return
				}
			}
		}
		if p == nil || p.Observed {
			return
		}
		for obj := range p.Objects() {
			record := obj.Record
			if record == nil {
				record = &plan.Record{ID: obj.ID}
			}
			if !yield(record, obj.Watch) {
				return
			}
		}
		// A new object has no owner while it waits for a dependency or an earlier wave.
		if p.Declaration != nil && p.Outcome.Ready.Reason != status.Applied {
			for id := range p.Declaration.Objects {
				if !v.Object(id).Exists() && !yield(&plan.Record{ID: id}, nil) {
					return
				}
			}
		}
	}
}

func (o *Observation) watchOf(id resource.ID) (watch *kube.Watch) {
	for _, w := range o.Watches {
		if w.Scope.Kind.GroupKind() == id.GroupKind() && w.Scope == ScopeToCompare(w.Scope.Kind, id) {
			watch = w
		}
	}
	return watch
}

func (v *View) listed(p *Path, record *plan.Record, watch *kube.Watch) ObjectHealth {
	object := ObjectHealth{ID: record.ID, File: record.File, Revision: record.Revision}
	if m := p.Declaration.Find(record.ID); m != nil && !p.Observed {
		object.File, object.Wave, object.Unapplied = cmp.Or(object.File, m.File), m.Wave, m.Digest != record.Digest
	}
	var live fields.Object
	if watch != nil {
		live = watch.Get(record.ID).Object()
	}
	switch {
	case watch == nil:
		live, _ = resource.Decode(record.Baseline) // Without a record there are no images.
	case !watch.IsCurrent():
		object.Health, object.Message = health.Unknown, "its watch is interrupted"
		if live != nil {
			object.Message += "; it was last seen " + string(health.RulesOf(p.Settings).Judge(live).State)
		}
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
