// Package cascade finds out what the cluster would delete along with an object.
package cascade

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

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Contents lists what deleting a live Namespace or CRD would delete with it.
func Contents(ctx context.Context, ps *installation.Pass, container resource.ID, live fields.Object) plan.Contents {
	inside, isCRD := desired.Inside(container, live), container.GroupKind() == resource.CRD
	contents, scope := plan.Contents{Declared: pathplan.StillDeclared(ps.View(), inside)}, kube.Scope{Namespace: container.Name}
	kinds, failed, err := ps.Account.AllKinds(ctx)
	if isCRD {
		scope.Namespace = ""
		failed = slices.DeleteFunc(failed, func(group string) bool { return group != desired.KindDefinedBy(live).Group })
	}
	if contents.Err = err; err == nil && len(failed) > 0 {
		contents.Err = fmt.Errorf("the API group %s does not answer", strings.Join(failed, ", "))
	}
	served, instances := false, map[resource.ID]fields.Object{}
	for _, scope.Kind = range kinds {
		probe := resource.ID{Group: scope.Kind.Group, Kind: scope.Kind.Kind}
		if scope.Kind.Namespaced {
			probe.Namespace = scope.Namespace
		}
		if !inside(probe) || isEvent(probe) {
			continue
		}
		served = true
		items, err := ps.Account.ListMetadata(ctx, scope)
		contents.Err = cmp.Or(fields.MaskError(err), contents.Err)
		for _, item := range items {
			id, content := item.ID(scope.Kind), item.Object()
			if isCRD {
				instances[id] = content
			}
			protected := !resource.IsTerminating(content) && (isProtected(content) || belongsToAnother(ps, id))
			if protected {
				contents.Protected = append(contents.Protected, id)
			}
			if protected || isLoss(container, id, content, kinds) {
				contents.Objects = append(contents.Objects, id)
			}
		}
	}
	for _, owned := range Dependents(ctx, ps.Cluster, instances) {
		contents.Declared, contents.Protected = append(contents.Declared, owned.Declared...), append(contents.Protected, owned.Protected...)
		contents.Err = cmp.Or(contents.Err, owned.Err)
	}
	if !served && contents.Err == nil {
		contents.Err = errors.New("its kind is not served")
	}
	return contents
}

func isProtected(live fields.Object) bool {
	return resource.KeptBy(live) != "" || resource.ConfirmedBy(live) != ""
}

func belongsToAnother(ps *installation.Pass, id resource.ID) bool {
	owner, obj := ps.View().Find(id)
	return owner != nil && owner.Name != ps.Name && (obj.IsApplied() || !owner.IsConfined())
}

func isEvent(id resource.ID) bool {
	return id.Kind == "Event" && (id.Group == "" || id.Group == "events.k8s.io")
}

// isLoss reports whether to lose the object would be to lose something of its
// own. In a Namespace, what has an owner there is judged by that owner, unless it is a volume.
func isLoss(container, id resource.ID, live fields.Object, kinds []kube.Kind) bool {
	switch {
	case resource.IsTerminating(live):
		return false
	case container.GroupKind() == resource.CRD || plan.HoldsData(id):
		return true
	case id.Group == "" && (id.Kind == "ServiceAccount" && id.Name == "default" || id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt"):
		return false
	case id.Group == "" && id.Kind == "Endpoints":
		writers := fields.OwnershipOf(live).Writers()
		return !slices.ContainsFunc(writers, func(w *fields.Writer) bool { return w.Manager == "kube-controller-manager" })
	}
	owners := (&unstructured.Unstructured{Object: live}).GetOwnerReferences()
	return len(owners) == 0 || slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool {
		ownerKind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		return !slices.ContainsFunc(kinds, func(kind kube.Kind) bool { return kind.Namespaced && kind.GroupKind() == ownerKind })
	})
}

// Loss says what to delete the live object would cost that Git cannot bring back, or returns "". Protected
// says that `prune: always` would not allow it either. Next is the manifest that is to take its place.
func Loss(
	ctx context.Context, c *installation.Cluster, id resource.ID, live, next fields.Object, record *plan.Record,
) (loss string, protected bool) {
	l := plan.Leaving{ID: id, Live: live, Keys: plan.UnrestorableKeys(id, live, next, record, c.View().Sealer)}
	l.Contents = Dependents(ctx, c, map[resource.ID]fields.Object{id: live})[id]
	return plan.LossOf(l, config.PruneGuarded), plan.LossOf(l, config.PruneAlways) != ""
}
