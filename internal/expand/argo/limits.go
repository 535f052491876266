package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

// kindList is one of a project's lists of what may be deployed.
type kindList []struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

func (l kindList) has(group, kind, name string) bool {
	for _, item := range l {
		if matches(item.Group, group) && matches(item.Kind, kind) && (item.Name == "" || matches(item.Name, name)) {
			return true
		}
	}
	return false
}

func (p projectSpec) allowsClusterScoped(group, kind, name string) bool {
	return p.ClusterResourceWhitelist.has(group, kind, name) && !p.ClusterResourceBlacklist.has(group, kind, name)
}

func (p projectSpec) allowsNamespaced(group, kind, name string) bool {
	return (len(p.NamespaceResourceWhitelist) == 0 || p.NamespaceResourceWhitelist.has(group, kind, name)) &&
		!p.NamespaceResourceBlacklist.has(group, kind, name)
}

// objectLimits judges what an Application renders by its project.
type objectLimits struct {
	project projectSpec
	cluster cluster
	// namespace is for the objects that name none.
	namespace string
	world     unit.World
}

// fluxGroups are those of the objects that become children with no project.
var fluxGroups = []string{"kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"}

// limitsObjects is false for a project that allows any object anywhere. Only a star matches a star.
func (l objectLimits) limitsObjects() bool {
	p := l.project
	return !p.allowsClusterScoped("*", "*", "*") || !p.allowsNamespaced("*", "*", "*") || !p.allowsDestination(l.cluster, "*") ||
		len(p.ClusterResourceBlacklist)+len(p.NamespaceResourceBlacklist) > 0 ||
		slices.ContainsFunc(p.Destinations, func(d destination) bool { return strings.HasPrefix(d.Namespace, "!") })
}

func (l objectLimits) check(objects []unit.Object) error {
	for _, o := range objects {
		if slices.Contains(fluxGroups, o.GroupKind().Group) && l.limitsObjects() {
			return fmt.Errorf("its limits would not hold for what Flux's %s %s deploys; declare that outside the project", o.Kind, o.Name)
		}
		asCluster, asNamespaced := l.judge(o)
		if asCluster == nil && asNamespaced == nil {
			continue
		}
		// An object's own namespace tells nothing, since the server drops it from one that is cluster-scoped.
		switch clusterScoped, err := l.isClusterScoped(o, objects); {
		case err == nil && clusterScoped && asCluster != nil:
			return asCluster
		case err == nil && !clusterScoped && asNamespaced != nil, asCluster != nil && asNamespaced != nil:
			return asNamespaced
		case err != nil && !errors.Is(err, unit.ErrUnknown):
			return fmt.Errorf("whether it allows the %s %s depends on the scope of that kind: %w; install its CRD first",
				o.Kind, o.Name, err)
		}
	}
	return nil
}

// judge says what is wrong with the object if its kind is cluster-scoped, and what if it is not.
func (l objectLimits) judge(o unit.Object) (asCluster, asNamespaced error) {
	group, namespace := o.GroupKind().Group, o.Namespace
	if namespace == "" {
		namespace = l.namespace
	}
	if !l.project.allowsClusterScoped(group, o.Kind, o.Name) {
		asCluster = fmt.Errorf("its clusterResourceWhitelist or clusterResourceBlacklist does not allow the %s %s; change one of the two",
			o.Kind, o.Name)
	}
	if !l.project.allowsNamespaced(group, o.Kind, o.Name) {
		asNamespaced = fmt.Errorf("its namespaceResourceWhitelist or namespaceResourceBlacklist does not allow the %s %s; "+
			"change one of the two", o.Kind, o.Name)
	} else if !l.project.allowsDestination(l.cluster, namespace) {
		asNamespaced = fmt.Errorf("its destinations do not allow the namespace %q of the %s %s; change one of the two",
			namespace, o.Kind, o.Name)
	}
	return asCluster, asNamespaced
}

// isClusterScoped asks the built-in kinds, then the world, and last the CRDs that come with the object.
func (l objectLimits) isClusterScoped(o unit.Object, beside []unit.Object) (bool, error) {
	if (Reader{}).Owns(o.GroupKind()) {
		return false, nil
	} else if namespaced, known := openapi.IsNamespaceScoped(kyaml.TypeMeta{APIVersion: o.APIVersion, Kind: o.Kind}); known {
		return !namespaced, nil
	}
	clusterScoped, err := l.world.IsClusterScoped(o.GroupKind())
	if !errors.Is(err, unit.ErrNotFound) && !errors.Is(err, unit.ErrUnknown) {
		return clusterScoped, err
	}
	var crd struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Kind string }
		}
	}
	if slices.ContainsFunc(beside, func(other unit.Object) bool {
		return other.Kind == "CustomResourceDefinition" && json.Unmarshal(other.JSON, &crd) == nil &&
			o.GroupKind() == schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	}) {
		return crd.Spec.Scope == "Cluster", nil
	}
	return false, err
}
