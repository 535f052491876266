package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	fluxMark = "kustomize.toolkit.fluxcd.io/"
	argoMark = "argocd.argoproj.io/"
)

func TestWhatOtherToolsWouldNotDeployIsNeitherAppliedNorPruned(t *testing.T) {
	e := New(t)
	running(e, "prune: always", ConfigMap("stays", "1"), ConfigMap("earlier", "1"),
		annotated(argoMark+"sync-options: Prune=confirm", ConfigMap("confirm", "1")))
	revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("stays", "1"),
		annotated(fluxMark+"reconcile: disabled", ConfigMap("earlier", "2")),
		hookJob("uninstall", "pre-delete", ""), annotated(argoMark+"hook: SyncFail", ConfigMap("failure", "1")),
		annotated(argoMark+"hook: PreSync", ConfigMap("before", "1")),
	)})
	assert.Len(t, awaitHeld(e, "app", revision, "ConfigMap confirm: NeedsConfirmation").Notes, 2)
	assert.False(t, e.Exists("job/uninstall") || e.Exists("configmap/failure"))
	assert.True(t, e.Exists("configmap/before"))
	assert.Equal(t, "1", e.Field("configmap/earlier", ".data.value"))
	e.Succeed("approve", "app")
	assert.False(t, e.Exists("configmap/confirm"))
}

func TestLiveObjectThatFluxWouldLeaveAloneIsLeftAlone(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("paused", "1"), ConfigMap("other", "1"))
	e.Patch("configmap/paused", "kubectl-patch",
		`{"metadata":{"annotations":{"`+fluxMark+`reconcile":"disabled"}},"data":{"value":"hand"}}`)
	revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("paused", "2"), ConfigMap("other", "2"))})
	assert.Contains(t, e.AwaitReason("app", revision, status.Suspended).Condition(status.Ready).Message,
		"Git has changed, and is not applied")
	assert.Equal(t, "hand 2", e.Field("configmap/paused", ".data.value")+" "+e.Field("configmap/other", ".data.value"))
	assert.Contains(t, e.Holdfast("diff").Stdout, "1 skipped")
	e.Kubectl("annotate", "configmap/paused", fluxMark+"reconcile-")
	e.AwaitReason("app", revision, status.Applied)
	assert.Equal(t, "2", e.Field("configmap/paused", ".data.value"))
}

func TestFluxApplyPoliciesLeaveWhatOthersWrite(t *testing.T) {
	e := New(t)
	manifests := func(value string) string {
		return Documents(annotated(fluxMark+"ssa: IfNotPresent", ConfigMap("there", value)),
			annotated(fluxMark+"ssa: IfNotPresent", ConfigMap("new", value)),
			annotated(fluxMark+"ssa: Merge", ConfigMap("merged", value)))
	}
	e.KubectlWith(ConfigMap("there", "theirs"), "apply", "-f", "-")
	running(e, "drift: revert", manifests("1"))
	setValue(e, "new", "hand")
	e.Patch("configmap/merged", "kubectl-patch", `{"data":{"value":"hand","added":"hand"}}`)
	e.AwaitField("configmap/merged", ".data", `{"added":"hand","value":"1"}`)
	e.Deploy(Files{"app/all.yaml": manifests("2")})
	e.AwaitDrift("app")
	assert.Equal(t, "theirs hand", e.Field("configmap/there", ".data.value")+" "+e.Field("configmap/new", ".data.value"))
	assert.Equal(t, `{"added":"hand","value":"2"}`, e.Field("configmap/merged", ".data"))
	e.Kubectl("delete", "configmap/there")
	e.AwaitField("configmap/there", ".data.value", "2")
}

func TestMarkToKeepCountsFromACommitThatWasNeverApplied(t *testing.T) {
	e := New(t)
	stays := ConfigMaps("m", 4)
	running(e, "drift: notify", stays, ConfigMap("kept", "1"), ConfigMap("confirm", "1"), ConfigMap("goes", "1")).Stop()
	e.Commit(Files{"app/all.yaml": Documents(stays, ConfigMap("goes", "1"),
		annotated(fluxMark+"prune: disabled", ConfigMap("kept", "1")),
		annotated(argoMark+"sync-options: Prune=confirm", ConfigMap("confirm", "1")))})
	e.Commit(Files{"app/all.yaml": stays})
	revision := e.Commit(nil)
	e.Start()
	awaitHeld(e, "app", revision, "ConfigMap confirm: NeedsConfirmation")
	assert.False(t, e.Exists("configmap/goes"))
	awaitHeld(e, "app", e.Commit(nil), "ConfigMap confirm: NeedsConfirmation")
	assert.True(t, e.Exists("configmap/kept"))
	assert.Empty(t, e.Field("configmap/kept", ".metadata.labels"))
}
