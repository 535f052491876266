package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// contentsOf lists what deleting a Namespace or CRD would delete with it.
func (ps *pass) contentsOf(ctx context.Context, container resource.ID, live fields.Object) plan.Contents {
	inside := func(id resource.ID) bool { return id.Namespace == container.Name }
	scope := kube.Scope{Namespace: container.Name}
	if container.GroupKind() == resource.CRD {
		inside = func(id resource.ID) bool { return id.GroupKind() == definedKind(live) }
		scope = kube.Scope{}
	}
	contents := plan.Contents{Declared: ps.e.declaredWhere(inside)}
	kinds, failed, err := ps.client.AllKinds(ctx)
	if container.GroupKind() == resource.CRD {
		failed = slices.DeleteFunc(failed, func(group string) bool { return group != definedKind(live).Group })
	}
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("the API group %s does not answer", strings.Join(failed, ", "))
	}
	contents.Err = err
	served, instances := false, map[resource.ID]fields.Object{}
	for _, scope.Kind = range kinds {
		probe := resource.ID{Group: scope.Kind.Group, Kind: scope.Kind.Kind}
		if scope.Kind.Namespaced {
			probe.Namespace = scope.Namespace
		}
		if !inside(probe) || isByproductKind(probe) {
			continue
		}
		served = true
		items, err := ps.client.ListMetadata(ctx, scope)
		if err != nil {
			contents.Err = masked(err)
		}
		for _, item := range items {
			id := item.ID(scope.Kind)
			content, _ := resource.Decode(item.JSON) // The list was decoded before.
			if container.GroupKind() == resource.CRD {
				instances[id] = content
			}
			protected := !resource.IsTerminating(content) && (ownedOf(id, content).protected || ps.belongsToAnother(id))
			if protected {
				contents.Protected = append(contents.Protected, id)
			}
			if protected || counts(container, id, content, kinds) {
				contents.Objects = append(contents.Objects, id)
			}
		}
	}
	for _, owned := range ps.e.dependentsOf(ctx, instances) {
		contents.Declared, contents.Protected = append(contents.Declared, owned.Declared...), append(contents.Protected, owned.Protected...)
		contents.Err = cmp.Or(contents.Err, owned.Err)
	}
	if !served && contents.Err == nil {
		contents.Err = errors.New("its kind is not served")
	}
	return contents
}

func (ps *pass) belongsToAnother(id resource.ID) bool {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	obj := ps.e.objects[id]
	return obj != nil && obj.owner != ps.path && (obj.record != nil || !obj.owner.isConfined())
}

// declaredWhere lists the matching objects that some path declares. Those of a confined
// path count once it has shown that it may touch them.
func (e *Engine) declaredWhere(matches func(resource.ID) bool) []resource.ID {
	e.mu.Lock()
	defer e.mu.Unlock()
	found := map[resource.ID]bool{}
	for _, p := range e.paths {
		for id, obj := range p.objects {
			found[id] = found[id] || !obj.leaving && (obj.record != nil || !p.isConfined())
		}
		declared := p.declaration
		if p.observing {
			declared = cmp.Or(p.observation.compared, declared)
		}
		if declared == nil || p.frozen || p.isConfined() && !p.observing {
			continue
		}
		unseen := map[resource.ID]bool{}
		for _, unknown := range p.observation.unknown {
			unseen[unknown.ID] = p.isConfined()
		}
		for id := range declared.objects {
			found[id] = found[id] || !unseen[id]
		}
	}
	var ids []resource.ID
	for id, declared := range found {
		if declared && matches(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// isByproductKind is true for the kinds that Kubernetes writes about other objects.
func isByproductKind(id resource.ID) bool {
	return id.Kind == "Event" && (id.Group == "" || id.Group == "events.k8s.io")
}

// counts reports whether to lose the object would be to lose something of its
// own. In a Namespace, what has an owner there is judged by that owner, unless it is a volume.
func counts(container, id resource.ID, live fields.Object, kinds []kube.Kind) bool {
	switch {
	case resource.IsTerminating(live):
		return false
	case container.GroupKind() == resource.CRD || plan.HoldsData(id):
		return true
	case id.Group == "" && (id.Kind == "ServiceAccount" && id.Name == "default" || id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt"):
		return false
	case id.Group == "" && id.Kind == "Endpoints":
		return !slices.ContainsFunc(fields.OwnershipOf(live).Writers(), func(w *fields.Writer) bool { return w.Manager == "kube-controller-manager" })
	}
	owners := (&unstructured.Unstructured{Object: live}).GetOwnerReferences()
	return len(owners) == 0 || slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool {
		ownerKind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		return !slices.ContainsFunc(kinds, func(kind kube.Kind) bool { return kind.Namespaced && kind.GroupKind() == ownerKind })
	})
}
