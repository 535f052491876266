package admission

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// exception is what a person may do to an object of a blocked path.
type exception string

const (
	anything  exception = "anything"
	scaling   exception = "scaling"
	fillingIn exception = "data"
)

// protection is what a member's policy must know, since it can ask nobody. Objects are named by their keys.
type protection struct {
	// isNeeded is also true while all is unlocked, since only a policy can show that the change has arrived.
	isNeeded bool
	// settings are those of the paths that deny anything now, and blocked names those that deny edits.
	settings []config.Path
	blocked  []string
	kinds    map[schema.GroupVersionKind]bool
	// exceptions holds an exception for each object that has one.
	exceptions map[string]string
	// scaled, holders and closed give the path that forbids to scale an object, to delete a
	// Namespace or CRD, and to create in a namespace.
	scaled, holders, closed map[string]string
}

// traits are what takes decoding a record to find.
type traits struct {
	exception   exception
	hasReplicas bool
	// scales is an autoscaler's target, and defines a CRD's kind.
	scales  resource.ID
	defines schema.GroupKind
}

func traitsOf(record *plan.Record) (t traits) {
	declared, _ := resource.Decode(record.Declared) // A damaged record is found by its drift check.
	baseline, _ := resource.Decode(record.Baseline)
	switch t.hasReplicas = fields.Has(baseline, drift.Replicas); {
	case resource.AllowsEdits(declared) || resource.AllowsAdditions(declared):
		t.exception = anything
	case drift.IsPlaceholder(record.ID, declared):
		t.exception = fillingIn
	}
	switch record.ID.GroupKind() {
	case resource.Autoscaler:
		t.scales = desired.ScaleTarget(record.Declared, record.ID.Namespace)
	case resource.CRD:
		t.defines = desired.KindDefinedBy(declared)
	}
	return t
}

// protectionOf needs the traits of every record in the view.
func protectionOf(v *managed.View, known map[*plan.Record]traits) protection {
	pr := protection{
		kinds: map[schema.GroupVersionKind]bool{}, exceptions: map[string]string{},
		scaled: map[string]string{}, holders: map[string]string{}, closed: map[string]string{},
	}
	autoscaled, definitions := map[resource.ID]bool{}, map[schema.GroupKind]resource.ID{}
	for record, t := range known {
		autoscaled[t.scales], definitions[t.defines] = true, record.ID
	}
	for p := range v.Paths() {
		blocks, closes := p.Settings.Drift == config.DriftBlock, p.Settings.Unmanaged == config.UnmanagedBlock
		if !blocks && !closes || p.Observed {
			continue
		} else if pr.isNeeded = true; v.OverrideOf(p, resource.ID{}) != nil {
			continue
		}
		if pr.settings = append(pr.settings, p.Settings); closes {
			for _, namespace := range v.GuardedNamespaces(p) {
				pr.closed[namespace] = p.Name
			}
		}
		if !blocks {
			continue
		}
		pr.blocked = append(pr.blocked, p.Name)
		for obj := range p.Objects() {
			if obj.Leaving || obj.Stale || v.OverrideOf(p, obj.ID) != nil {
				pr.exceptions[obj.ID.Key()] = string(anything)
			} else if obj.IsApplied() {
				pr.add(p, obj, known[obj.Record], autoscaled[obj.ID], definitions)
			}
		}
	}
	return pr
}

func (pr protection) add(p *managed.Path, obj managed.Object, t traits, autoscaled bool, definitions map[schema.GroupKind]resource.ID) {
	key, rules := obj.ID.Key(), drift.Rules{IgnoreFields: p.Settings.IgnoreFields}
	pr.kinds[obj.GVK()] = true
	switch {
	case t.exception != "":
		pr.exceptions[key] = string(t.exception)
	case autoscaled:
		pr.exceptions[key] = string(scaling)
	case t.hasReplicas && !rules.Ignores(obj.ID, drift.Replicas):
		pr.scaled[key] = p.Name
	}
	if obj.ID.Namespace != "" {
		pr.holders[resource.ID{Kind: resource.Namespace.Kind, Name: obj.ID.Namespace}.Key()] = p.Name
	}
	if crd, defined := definitions[obj.ID.GroupKind()]; defined {
		pr.holders[crd.Key()] = p.Name
	}
}
