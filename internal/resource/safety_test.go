package resource

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestMarksOfOtherToolsKeepTheirMeaning(t *testing.T) {
	type meaning struct{ kept, confirmed, leftAlone, undeployed, createOnly bool }
	for _, c := range []struct {
		key, value string
		want       meaning
	}{
		{HelmHook, "pre-delete", meaning{undeployed: true}},
		{HelmHook, "post-delete, pre-rollback", meaning{undeployed: true}},
		{HelmHook, "test", meaning{undeployed: true}},
		{HelmHook, "pre-delete,post-install", meaning{}},
		{ArgoHook, "Skip", meaning{undeployed: true}},
		{ArgoHook, "SyncFail", meaning{undeployed: true}},
		{ArgoHook, "PreDelete,PostDelete", meaning{undeployed: true}},
		{ArgoHook, "PreSync, SyncFail", meaning{}},
		{argoSyncOptions, "Validate=false, Prune=confirm", meaning{confirmed: true}},
		{argoSyncOptions, "Delete=confirm", meaning{confirmed: true}},
		{argoSyncOptions, "ServerSideApply=true,prune=false", meaning{kept: true}},
		{argoSyncOptions, "Delete=false", meaning{kept: true}},
		{argoSyncOptions, "PruneLast=true", meaning{}},
		{fluxPrune, "Disabled", meaning{kept: true}},
		{fluxPrune, "enabled", meaning{}},
		{fluxReconcile, "disabled", meaning{kept: true, leftAlone: true, undeployed: true}},
		{fluxReconcile, "enabled", meaning{}},
		{fluxApply, "ignore", meaning{kept: true, leftAlone: true, undeployed: true}},
		{fluxApply, "IfNotPresent", meaning{createOnly: true}},
		{fluxApply, "Override", meaning{}},
		{helmResourcePolicy, " keep ", meaning{kept: true}},
		{"cli-utils.sigs.k8s.io/on-remove", "keep", meaning{kept: true}},
		{"client.lifecycle.config.k8s.io/deletion", "detach", meaning{kept: true}},
	} {
		for _, place := range []string{"annotations", "labels"} {
			obj := fields.Object{"metadata": fields.Object{place: fields.Object{c.key: c.value}}}
			got := meaning{KeptBy(obj) != "", ConfirmedBy(obj) != "", LeftAloneBy(obj) != "", NotDeployedBy(obj) != "", IsCreateOnly(obj)}
			assert.Equal(t, c.want, got, "%s: %s in %s", c.key, c.value, place)
		}
	}
}
