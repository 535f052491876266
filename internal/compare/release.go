package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	helmcommon "helm.sh/helm/v4/pkg/release/common"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
)

// storedRelease is what was read from one version of one of helm's Secrets.
type storedRelease struct {
	helm.Release
	version  string
	declared *desired.Declaration
}

// inspectRelease compares Git with helm's last revision, and that with the live objects.
func (r *round) inspectRelease(ctx context.Context, expected helm.Expected) managed.Findings {
	id := resource.ID{Group: "helm.sh", Kind: "Release", Namespace: r.Target.Settings.Namespace, Name: expected.Name}
	secrets, err := r.open(ctx, r.Account, kube.Scope{Kind: kube.Secrets, Namespace: id.Namespace, Selector: expected.Selector()})()
	if err != nil {
		return blind(id, err)
	}
	var stored *storedRelease
	if revisions := secrets.Items(); len(revisions) > 0 {
		// Their names end in their number.
		last := slices.MaxFunc(revisions, func(a, b *kube.Item) int {
			return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
		})
		if stored, err = r.readRelease(ctx, last); err != nil {
			r.RunAgainIn(retry.Default.Last)
			return blind(id, err)
		}
	}
	switch {
	case stored == nil || stored.Info.Status == helmcommon.StatusUninstalled:
		const message = "helm has no such release installed; if it should, check namespace and helm.releaseName"
		return managed.Findings{Drifted: []status.Drift{{ID: id, Deleted: true, Cause: status.Manual, Message: message}}}
	case stored.Info.Status.IsPending() || stored.Info.Status == helmcommon.StatusUninstalling:
		return blind(id, fmt.Errorf("helm is at work on the release, or was cut short (%s)", stored.Info.Status))
	}
	found, rules := r.compareAll(ctx, stored.declared), drift.Rules{IgnoreFields: r.Target.Settings.IgnoreFields}
	if changes := stored.Differences(expected, func(field fields.Path) bool { return rules.Ignores(id, field) }); len(changes) > 0 {
		found.Drifted = append(found.Drifted, status.Drift{
			ID: id, Changes: changes, Cause: status.Manual, Manager: "helm", Time: stored.Info.LastDeployed.UTC().Truncate(time.Second),
			Message: fmt.Sprintf("revision %d differs from Git", stored.Version),
		})
	}
	return found
}

func (r *round) readRelease(ctx context.Context, item *kube.Item) (_ *storedRelease, err error) {
	if known := r.release; known != nil && known.version == item.ResourceVersion && (!known.declared.Unresolved || !r.Fresh) {
		return known, nil
	}
	stored := &storedRelease{version: item.ResourceVersion}
	if stored.Release, err = helm.Decode(item.Object()); err != nil {
		return nil, err
	}
	manifests, err := stored.Manifests()
	if err != nil {
		return nil, errors.New("the release's manifest cannot be read: " + fields.Quote(err.Error()))
	}
	// Any of a release's values may be a secret, whatever its name, and none of its texts need be in Git.
	rendered := render.Result{Details: build.Details{Sensitive: fields.Texts(stored.Config), Private: true}}
	for _, m := range manifests {
		rendered.Objects = append(rendered.Objects, render.Object{
			APIVersion: resource.Text(m.Content, "apiVersion"), Kind: resource.Text(m.Content, "kind"),
			Namespace: resource.Text(m.Content, "metadata", "namespace"), Name: resource.Text(m.Content, "metadata", "name"),
			File: m.File, JSON: resource.Encode(m.Content),
		})
	}
	if stored.declared, err = r.Declarer(r.Name).Declare(ctx, r.Target.Settings, rendered); err != nil {
		return nil, err
	}
	r.Update(func(c *managed.Change) { c.LearnDeclared(r.Name, stored.declared) })
	r.release = stored
	return stored, nil
}
