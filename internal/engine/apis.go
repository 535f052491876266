package engine

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// A chart is told of APIs as a sorted list of group versions and kinds, such as "apps/v1" and "apps/v1/Deployment".

// ownAPIs holds the CRDs that the paths declare.
type ownAPIs map[schema.GroupKind]definition

// ownAPIs returns those that are applied as Git has them, or also those that are still to be. It needs mu.
func (e *Engine) ownAPIs(alsoPending bool) ownAPIs {
	own := ownAPIs{}
	for _, p := range e.paths {
		if p.declaration == nil || p.observing {
			continue
		}
		for kind, crd := range p.declaration.defined {
			obj, m := e.objects[crd.id], p.declaration.objects[crd.id]
			if m != nil && (obj != nil && obj.holds(m) || alsoPending && !p.frozen && p.outcome.failures[crd.id].isPassing()) {
				own[kind] = crd
			}
		}
	}
	return own
}

// isPassing is false for an object that the path's account may not write, which is not on its way.
func (f failure) isPassing() bool { return kube.MissingRight(f.err) == "" }

// addTo returns the APIs with exactly the versions that our CRDs serve of their kinds.
func (own ownAPIs) addTo(apis []string) []string {
	var result, emptied []string
	for _, api := range apis {
		parts := strings.Split(api, "/")
		if len(parts) == 3 && own[schema.GroupKind{Group: parts[0], Kind: parts[2]}].id.Name != "" {
			emptied = append(emptied, parts[0]+"/"+parts[1])
		} else {
			result = append(result, api)
		}
	}
	for kind, crd := range own {
		for _, version := range crd.versions {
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

// areIn reports whether the APIs already say what our CRDs do.
func (own ownAPIs) areIn(apis []string) bool {
	return len(own) == 0 || slices.Equal(own.addTo(apis), apis)
}

// kindsIn returns the entries of the sorted APIs that are kinds of the group version.
func kindsIn(apis []string, groupVersion string) []string {
	first, _ := slices.BinarySearch(apis, groupVersion+"/")
	end, _ := slices.BinarySearch(apis, groupVersion+"0") // The character after the slash.
	return apis[first:end]
}

// withUnanswered gives the group versions that are listed without kinds, since they do not answer, those that they had before.
func withUnanswered(apis, before []string) []string {
	result := slices.Clone(apis)
	for _, api := range apis {
		if len(kindsIn(apis, api)) == 0 {
			result = append(result, kindsIn(before, api)...)
		}
	}
	slices.Sort(result)
	return result
}
