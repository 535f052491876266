package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
)

var secretKind = kube.Kind{GroupVersionKind: resource.Secret.WithVersion("v1"), Resource: "secrets", Namespaced: true}

// storedRelease is what was read from one version of one of helm's Secrets.
type storedRelease struct {
	helm.Release
	version  string
	declared *declaration
}

// inspectRelease compares Git with helm's last revision, and that with the live objects.
func (l *lens) inspectRelease(ctx context.Context, expected helm.Expected) findings {
	id := resource.ID{Group: "helm.sh", Kind: "Release", Namespace: l.t.settings.Namespace, Name: expected.Name}
	secrets, err := l.open(ctx, l.client, kube.Scope{Kind: secretKind, Namespace: id.Namespace, Selector: expected.Selector()})()
	if err != nil {
		return blindFor(id, err)
	}
	var stored *storedRelease
	if revisions := secrets.Items(); len(revisions) > 0 {
		// Their names end in their number.
		last := slices.MaxFunc(revisions, func(a, b *kube.Item) int {
			return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
		})
		if stored, err = l.readRelease(ctx, last); err != nil {
			l.runAgainIn(lastRetry)
			return blindFor(id, err)
		}
	}
	switch {
	case stored == nil || stored.Info.Status == common.StatusUninstalled:
		return findings{drifted: []status.Drift{{ID: id, Deleted: true, Cause: status.Manual, Message: "helm has no such release installed; if it should, check namespace and helm.releaseName"}}}
	case stored.Info.Status.IsPending() || stored.Info.Status == common.StatusUninstalling:
		return blindFor(id, fmt.Errorf("helm is at work on the release, or was cut short (%s)", stored.Info.Status))
	}
	found := l.compareAll(ctx, stored.declared)
	rules := drift.Rules{IgnoreFields: l.t.settings.IgnoreFields}
	if changes := stored.Differences(expected, func(field fields.Path) bool { return rules.Ignores(id, field) }); len(changes) > 0 {
		found.drifted = append(found.drifted, status.Drift{
			ID: id, Changes: changes, Cause: status.Manual, Manager: "helm", Time: stored.Info.LastDeployed.UTC().Truncate(time.Second),
			Message: fmt.Sprintf("revision %d differs from Git", stored.Version),
		})
	}
	return found
}

func (l *lens) readRelease(ctx context.Context, item *kube.Item) (*storedRelease, error) {
	if known := l.inspection.release; known != nil && known.version == item.ResourceVersion && (!known.declared.unresolved || !l.fresh) {
		return known, nil
	}
	secret, err := resource.Decode(item.JSON)
	if err != nil {
		return nil, err
	}
	stored := &storedRelease{version: item.ResourceVersion}
	if stored.Release, err = helm.Decode(secret); err != nil {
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
			APIVersion: resource.Text(m.Content, "apiVersion"), Kind: resource.Text(m.Content, "kind"), File: m.File, JSON: resource.Encode(m.Content),
			Namespace: resource.Text(m.Content, "metadata", "namespace"), Name: resource.Text(m.Content, "metadata", "name"),
		})
	}
	if stored.declared, err = l.e.declarer().declare(ctx, l.t.settings, rendered); err != nil {
		return nil, err
	}
	l.e.mu.Lock()
	l.learnDeclared(stored.declared)
	l.e.mu.Unlock()
	l.inspection.release = stored
	return stored, nil
}
