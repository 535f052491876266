package desired

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/object/dependson"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Stage orders kinds. Objects of one stage are written together, and pruned in the reverse order.
type Stage int

const (
	containers Stage = iota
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

// StageOf goes by the kind alone.
func StageOf(id resource.ID) Stage {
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

// InStages groups the items in the order of applying. A group may be empty.
func InStages[T any](items []T, idOf func(T) resource.ID) [][]T {
	stages := make([][]T, interceptors+1)
	for _, item := range items {
		stage := StageOf(idOf(item))
		stages[stage] = append(stages[stage], item)
	}
	return stages
}

// NextBatch returns the manifests to write together now: those of the earliest stage that wait for nothing.
func NextBatch(queue []*Manifest, unwritten map[resource.ID]bool, unhealthy health.Unhealthy) []*Manifest {
	isUnwritten := func(id resource.ID) bool { return unwritten[id] }
	isUnready := func(id resource.ID) bool { _, waits := unhealthy[id]; return waits || unwritten[id] }
	free := slices.DeleteFunc(slices.Clone(queue), func(m *Manifest) bool {
		return slices.ContainsFunc(m.After, isUnwritten) || slices.ContainsFunc(m.AfterHealthy, isUnready)
	})
	for _, batch := range InStages(free, func(m *Manifest) resource.ID { return m.ID }) {
		if len(batch) > 0 {
			return batch
		}
	}
	return nil
}

// EnablesOthers reports whether objects of other paths may have failed for want of this one.
func EnablesOthers(id resource.ID) bool {
	return plan.IsContainer(id) || strings.HasPrefix(id.Group, "rbac.")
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
func (d *Declaration) link(inOrder []*Manifest) (problems []error) {
	var dependants []resource.ID
	namespaces := map[string][]resource.ID{} // The objects of one share the list.
	for _, m := range inOrder {
		if m.ID.GroupKind() == resource.Namespace && m.ID.Namespace == "" {
			namespaces[m.ID.Name] = []resource.ID{m.ID}
		}
	}
	for _, m := range inOrder {
		id := m.ID
		m.After = namespaces[id.Namespace]
		if crd, found := d.CRDs[id.GroupKind()]; found {
			m.After = append(slices.Clip(m.After), crd.ID)
		}
		m.AfterHealthy = slices.DeleteFunc(m.AfterHealthy, func(other resource.ID) bool { return d.Undeployed[other] != "" })
		if len(m.AfterHealthy) > 0 {
			dependants = append(dependants, id)
		}
	}
	slices.SortFunc(dependants, resource.Compare)
	for _, id := range dependants {
		for _, dependency := range d.Objects[id].AfterHealthy {
			if d.Objects[dependency] == nil && !d.Unresolved {
				problems = append(problems, fmt.Errorf("%s: %s depends on %s, which this path does not declare; "+
					"correct the annotation, or order the paths with dependsOn", d.Objects[id].File, id, dependency))
			}
		}
	}
	finished := map[resource.ID]bool{}
	for _, id := range dependants {
		if cycle := d.cycleFrom(id, map[resource.ID]bool{}, finished); cycle != nil {
			return append(problems,
				fmt.Errorf("%s: depends-on forms a cycle through %s; remove one link", d.Objects[id].File, plan.Enumerate(cycle)))
		}
	}
	return problems
}

func (d *Declaration) cycleFrom(id resource.ID, trail, finished map[resource.ID]bool) []resource.ID {
	if trail[id] {
		return slices.Collect(maps.Keys(trail))
	}
	m := d.Objects[id]
	if m == nil || finished[id] {
		return nil
	}
	trail[id] = true
	for _, dependency := range slices.Concat(m.After, m.AfterHealthy) {
		if cycle := d.cycleFrom(dependency, trail, finished); cycle != nil {
			return cycle
		}
	}
	delete(trail, id)
	finished[id] = true
	return nil
}
