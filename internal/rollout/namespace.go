package rollout

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// createNamespace makes the path's namespace if it is to, and has something to put there. As with Helm and Argo CD, nobody owns it.
func (ps *pass) createNamespace(ctx context.Context, next pathplan.Steps) *managed.Outcome {
	settings, v := ps.Target.Settings, ps.View()
	id := resource.ID{Kind: resource.Namespace.Kind, Name: settings.Namespace}
	if !settings.CreateNamespace || len(next.Changed)+len(next.Releases) == 0 || v.DeclaredBy(id) != nil ||
		v.OverrideOf(ps.Path(), id) != nil || ps.Path().IsOvertaken() || ps.Blocker() != nil {
		return nil
	}
	// An account that may not look can still use one that exists.
	if live, err := ps.Account.Get(ctx, kube.Namespaces, id); live != nil || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return ps.failed(err)
	}
	if other := pathplan.Rendering(v); other != "" {
		return ps.unfinished("it waits for " + other + ", which may declare its namespace")
	}
	namespace := fields.Object{"apiVersion": "v1", "kind": id.Kind, "metadata": fields.Object{"name": id.Name}}
	if _, err := ps.Account.Replace(ctx, kube.Namespaces, id, namespace, false); err != nil && !apierrors.IsConflict(err) {
		return ps.failed(fmt.Errorf("create the namespace %s: %w", id.Name, err))
	}
	ps.Update(func(c *managed.Change) { c.MadeProgress(ps.Name) })
	return nil
}
