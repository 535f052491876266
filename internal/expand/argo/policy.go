package argo

import (
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// syncOptions are all that Argo CD has. Those that readPolicy does not ask for choose how it does what Holdfast does in one way.
var syncOptions = []string{
	"ApplyOutOfSyncOnly", "ClientSideApplyMigration", "CreateNamespace", "Delete", "FailOnSharedResource", "Force", "Prune", "PruneLast",
	"PrunePropagationPolicy", "Replace", "RespectIgnoreDifferences", "ServerSideApply", "SkipDryRunOnMissingResource", "Validate",
}

func (a *application) readPolicy() error {
	policy, settings := a.spec.SyncPolicy, &a.unit.Settings
	has := func(option string) bool { return slices.Contains(policy.SyncOptions, option) }
	automated := policy.isAutomated()
	if !automated {
		settings.Apply = config.ApplyNever
	}
	if settings.Drift = config.DriftNotify; automated && policy.Automated.SelfHeal {
		settings.Drift = config.DriftRevert
	}
	switch {
	case !automated || !policy.Automated.Prune || has("Prune=false"):
		settings.Prune = config.PruneNever
	case has("PrunePropagationPolicy=orphan"):
		return errors.New("the sync option PrunePropagationPolicy=orphan is not supported; remove it, or turn off automated.prune")
	case settings.Prune == config.PruneNever || has("Delete=false") || has("Delete=confirm"):
		settings.Prune = config.PruneGuarded
	}
	settings.ConfirmPrune = has("Prune=confirm")
	settings.Recreate = settings.Recreate || has("Force=true")

	settings.CreateNamespace = has("CreateNamespace=true") && a.spec.Destination.Namespace != ""
	if managed := policy.ManagedNamespaceMetadata; managed != nil && settings.CreateNamespace {
		a.unit.Recipe.Namespace = &recipe.Namespace{Name: settings.Namespace, Labels: managed.Labels, Annotations: managed.Annotations}
	}
	for _, option := range policy.SyncOptions {
		if name, _, _ := strings.Cut(option, "="); !slices.Contains(syncOptions, name) {
			a.notef("Argo CD has no sync option %.64q, so it has no effect", name)
		}
	}
	return nil
}
