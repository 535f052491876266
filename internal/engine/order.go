package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/object/dependson"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// stage orders kinds. Objects of one stage are written together, and pruned in the reverse order.
type stage int

const (
	containers stage = iota
	// supports are what pods need at the moment they are created.
	supports
	workloads
	// customResources go after their operator, and are pruned while it still runs.
	customResources
	// interceptors come last, because they fail requests until their back end runs.
	interceptors
)

var supportKinds = []string{
	"ServiceAccount", "ConfigMap", "Secret", "ResourceQuota", "LimitRange", "PersistentVolume", "PersistentVolumeClaim",
	"Role", "ClusterRole", "StorageClass", "PriorityClass", "RuntimeClass", "IngressClass", "NetworkPolicy",
}

func stageOf(id resource.ID) stage {
	switch {
	case plan.IsContainer(id):
		return containers
	case id.Group == "admissionregistration.k8s.io" || id.Group == "apiregistration.k8s.io":
		return interceptors
	case strings.Contains(id.Group, ".") && !strings.HasSuffix(id.Group, ".k8s.io"):
		return customResources
	case slices.Contains(supportKinds, id.Kind):
		return supports
	}
	return workloads
}

// dependsOn reads cli-utils' depends-on annotation.
func dependsOn(content fields.Object) ([]resource.ID, error) {
	text := resource.Annotation(content, dependson.Annotation)
	if text == "" {
		return nil, nil
	}
	holder := &unstructured.Unstructured{}
	holder.SetAnnotations(map[string]string{dependson.Annotation: text})
	set, err := dependson.ReadAnnotation(holder)
	if err != nil {
		return nil, fmt.Errorf("%w; write GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME, with commas between", err)
	}
	ids := make([]resource.ID, len(set))
	for i, dependency := range set {
		ids[i] = resource.FromMetadata(dependency)
	}
	return ids, nil
}

// link puts each object after its Namespace and CRD, and checks depends-on.
func (d *declaration) link() (problems []error) {
	var dependants []resource.ID
	for id, m := range d.objects {
		if namespace := (resource.ID{Kind: resource.Namespace.Kind, Name: id.Namespace}); d.objects[namespace] != nil {
			m.after = append(m.after, namespace)
		}
		if crd, found := d.defined[id.GroupKind()]; found {
			m.after = append(m.after, crd.id)
		}
		if m.afterHealthy = slices.DeleteFunc(m.afterHealthy, func(other resource.ID) bool { return d.undeployed[other] != "" }); len(m.afterHealthy) > 0 {
			dependants = append(dependants, id)
		}
	}
	sortIDs(dependants)
	for _, id := range dependants {
		for _, dependency := range d.objects[id].afterHealthy {
			if d.objects[dependency] == nil && !d.unresolved {
				problems = append(problems, fmt.Errorf("%s: %s depends on %s, which this path does not declare; correct the annotation, or order the paths with dependsOn",
					d.objects[id].File, id, dependency))
			}
		}
	}
	finished := map[resource.ID]bool{}
	for _, id := range dependants {
		if cycle := d.cycleFrom(id, map[resource.ID]bool{}, finished); cycle != nil {
			return append(problems, fmt.Errorf("%s: depends-on forms a cycle through %s; remove one link", d.objects[id].File, plan.Enumerate(cycle)))
		}
	}
	return problems
}

func (d *declaration) cycleFrom(id resource.ID, trail, finished map[resource.ID]bool) []resource.ID {
	if trail[id] {
		return slices.Collect(maps.Keys(trail))
	}
	m := d.objects[id]
	if m == nil || finished[id] {
		return nil
	}
	trail[id] = true
	for _, dependency := range slices.Concat(m.after, m.afterHealthy) {
		if cycle := d.cycleFrom(dependency, trail, finished); cycle != nil {
			return cycle
		}
	}
	delete(trail, id)
	finished[id] = true
	return nil
}
