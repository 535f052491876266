package desired

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// CRD is a definition that a path declares.
type CRD struct {
	ID         resource.ID
	Namespaced bool
	// Versions are those that it serves.
	Versions []string
}

// CRDs is keyed by the kind that each defines.
type CRDs map[schema.GroupKind]CRD

// KindDefinedBy reads a CRD.
func KindDefinedBy(crd fields.Object) schema.GroupKind {
	return schema.GroupKind{Group: resource.Text(crd, "spec", "group"), Kind: resource.Text(crd, "spec", "names", "kind")}
}

// Inside returns what tells whether an object lies in the live Namespace, or is of the kind of the live CRD.
func Inside(container resource.ID, live fields.Object) func(resource.ID) bool {
	if kind := KindDefinedBy(live); container.GroupKind() == resource.CRD {
		return func(id resource.ID) bool { return id.GroupKind() == kind }
	}
	return func(id resource.ID) bool { return id.Namespace == container.Name }
}

// definedBy returns nil for an object that is no CRD.
func definedBy(id resource.ID, content fields.Object) CRDs {
	if id.GroupKind() != resource.CRD {
		return nil
	}
	crd := CRD{ID: id, Namespaced: resource.Text(content, "spec", "scope") != "Cluster"}
	versions, _ := resource.Map(content, "spec")["versions"].([]any)
	for _, item := range versions {
		if version, _ := item.(fields.Object); version["served"] == true {
			crd.Versions = append(crd.Versions, resource.Text(version, "name"))
		}
	}
	return CRDs{KindDefinedBy(content): crd}
}

// A chart is told of APIs as a sorted list of group versions and kinds, such as "apps/v1" and "apps/v1/Deployment".

// AddTo returns the APIs with exactly the versions that the CRDs serve of their kinds.
func (crds CRDs) AddTo(apis []string) []string {
	var result, emptied []string
	for _, api := range apis {
		parts := strings.Split(api, "/")
		if len(parts) == 3 && crds[schema.GroupKind{Group: parts[0], Kind: parts[2]}].ID.Name != "" {
			emptied = append(emptied, parts[0]+"/"+parts[1])
		} else {
			result = append(result, api)
		}
	}
	for kind, crd := range crds {
		for _, version := range crd.Versions {
			result = append(result, kind.Group+"/"+version, kind.Group+"/"+version+"/"+kind.Kind)
		}
	}
	slices.Sort(result)
	result = slices.Compact(result)
	for _, groupVersion := range emptied {
		if i, listed := slices.BinarySearch(result, groupVersion); listed && len(kindsIn(result, groupVersion)) == 0 {
			result = slices.Delete(result, i, i+1)
		}
	}
	return result
}

// AreIn reports whether the APIs already say what the CRDs do.
func (crds CRDs) AreIn(apis []string) bool {
	return len(crds) == 0 || slices.Equal(crds.AddTo(apis), apis)
}

// kindsIn returns the entries of the sorted APIs that are kinds of the group version.
func kindsIn(apis []string, groupVersion string) []string {
	first, _ := slices.BinarySearch(apis, groupVersion+"/")
	end, _ := slices.BinarySearch(apis, groupVersion+"0") // The character after the slash.
	return apis[first:end]
}

// WithUnanswered gives the group versions that are listed without kinds, since they do not answer, those that they had before.
func WithUnanswered(apis, before []string) []string {
	result := slices.Clone(apis)
	for _, api := range apis {
		if len(kindsIn(apis, api)) == 0 {
			result = append(result, kindsIn(before, api)...)
		}
	}
	slices.Sort(result)
	return result
}
