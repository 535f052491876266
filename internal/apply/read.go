package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// ReadOwned fetches an object of the inventory, in whichever version the cluster serves. It returns
// nil only for an object that is known not to exist, since that is what lets it leave the inventory.
func (ps *Pass) ReadOwned(ctx context.Context, obj managed.Object) (kind kube.Kind, live fields.Object, err error) {
	err = kube.ErrUnknownKind
	if obj.IsApplied() {
		if kind, err = ps.Account.Resolve(ctx, obj.GVK()); err == nil {
			live, err = ps.ReadIfServed(ctx, kind, obj.ID)
		}
	}
	if errors.Is(err, kube.ErrUnknownKind) {
		if kind, err = ps.Account.ResolveAny(ctx, obj.ID.GroupKind()); errors.Is(err, kube.ErrUnknownKind) {
			return kind, nil, checkUndefined(ps.View(), obj.ID.GroupKind())
		} else if err == nil {
			live, err = ps.ReadIfServed(ctx, kind, obj.ID)
		}
	}
	if apierrors.IsForbidden(err) && !obj.IsApplied() && ps.Account.Impersonates() {
		// The path may list an object that its account was never allowed to create.
		if actual, ownErr := ps.Client.Read(ctx, kind, obj.ID); ownErr == nil && ps.Store.Instance.PathOf(obj.ID, actual) == "" {
			return kind, nil, nil
		}
	}
	return kind, live, err
}

// ReadIfServed fails with ErrUnknownKind where the version is gone, and perhaps not the object.
func (ps *Pass) ReadIfServed(ctx context.Context, kind kube.Kind, id resource.ID) (fields.Object, error) {
	live, err := ps.Account.Read(ctx, kind, id)
	if live != nil || err != nil {
		return live, err
	}
	return nil, ps.CheckServed(ctx, kind, id)
}

// CheckServed tells a "not found" for the object from one for its API version, for which it returns ErrUnknownKind.
func (ps *Pass) CheckServed(ctx context.Context, kind kube.Kind, id resource.ID) error {
	if kind.Version == "v1" && !plan.IsCustom(id) {
		return nil // Kubernetes never takes one of these away.
	}
	served, err := ps.Account.Serves(ctx, kind, id)
	if err == nil && !served {
		return fmt.Errorf("%w (%s in %s) any more", kube.ErrUnknownKind, kind.Kind, kind.GroupVersion())
	}
	return err
}

// checkUndefined fails for a kind that is not served although its CRD is still applied, so that its objects are still stored.
func checkUndefined(v *managed.View, kind schema.GroupKind) error {
	for p := range v.Paths() {
		if p.Declaration == nil {
			continue
		}
		if crd := p.Object(p.Declaration.CRDs[kind].ID); crd.IsApplied() && (!crd.HasDrift() || !crd.Drift.Deleted) {
			return fmt.Errorf("%s serves no version in which to delete it; serve one, or remove the CRD too", crd.ID)
		}
	}
	return nil
}
