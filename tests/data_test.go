package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestOwnerIsJudgedByWhatGoesWithIt(t *testing.T) {
	e := New(t)
	stays := Documents(WidgetCRD(""), ConfigMaps("m", 6))
	running(e, "drift: notify", stays, Widget("db", ""), Widget("deep", ""), Widget("shared", ""),
		Widget("plain", ""), ConfigMap("owner", "1"))
	e.CreateOwned(Claim("data"), "widget.$NS.example.com/db")
	e.CreateOwned(ConfigMap("between", "1"), "widget.$NS.example.com/deep")
	e.CreateOwned(secret("login", "password: only-copy"), "configmap/between")
	e.CreateOwned(Claim("shared"), "widget.$NS.example.com/shared", "configmap/m0")
	e.CreateOwned(ConfigMap("harmless", "1"), "widget.$NS.example.com/plain")
	e.CreateOwned(annotated("helm.sh/resource-policy: keep", Claim("kept")), "configmap/owner")

	revision := e.Commit(Files{"app/all.yaml": Documents(stays, Widget("renamed", ""))})
	held := awaitHeld(e, "app", revision, "Widget db: HoldsData", "Widget deep: HoldsData", "ConfigMap owner: NotEmpty").Held
	assert.Contains(t, fmt.Sprint(held[1].Message, held[2].Message), "PersistentVolumeClaim "+e.NS+"/data")
	assert.Contains(t, held[2].Message, "Secret "+e.NS+"/login")
	assert.Contains(t, e.Holdfast("diff").Stdout, "3 held")
	assert.False(t, e.Exists("widget.$NS.example.com/shared") || e.Exists("widget.$NS.example.com/plain"))

	awaitHeld(e, "app", e.Commit(Files{"holdfast.yaml": Config("path: app, prune: always")}), "ConfigMap owner: NotEmpty")
}

func statefulSet(replicas int, retention, serviceName string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: %d, serviceName: %s,
  podManagementPolicy: Parallel, persistentVolumeClaimRetentionPolicy: {%s}, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		replicas, serviceName, retention)
}

func TestScalingOrRecreatingAStatefulSetDeletesNoClaimUnasked(t *testing.T) {
	const retention = "whenScaled: Delete, whenDeleted: Delete"
	e := New(t)
	running(e, "recreate: true", statefulSet(2, retention, "db"))
	revision := e.Path("app").Revision
	e.Kubectl("scale", "statefulset/db", "--replicas", "3")
	e.Kubectl("label", "statefulset/db", "by=hand")
	e.AwaitField("persistentvolumeclaim/data-db-2", ".metadata.ownerReferences[0].name", "db")
	e.AwaitDrift("app", "StatefulSet db: spec.replicas: 2 -> 3", "StatefulSet db: metadata.labels.by: (unset) -> hand")
	result := e.Holdfast("revert", "app")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, awaitHeld(e, "app", revision, "StatefulSet db: DeletesData").Held[0].Message, "/data-db-2")
	e.AwaitDrift("app", "StatefulSet db: spec.replicas: 2 -> 3")
	e.Succeed("approve", "app")
	assert.Equal(t, "2", e.Field("statefulset/db", ".spec.replicas"))

	awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": statefulSet(1, retention, "db")}), "StatefulSet db: DeletesData")
	held := awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": statefulSet(2, retention, "other")}), "StatefulSet db: RecreateHeld").Held
	assert.Contains(t, held[0].Message, "/data-db-1")
	assert.True(t, e.Exists("persistentvolumeclaim/data-db-1"))
}

func TestSecretWithValuesThatGitNeverHadIsHeld(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMaps("m", 4), secret("empty", ""), secret("rotated", "password: git"),
		secret("plain", "password: git"))
	e.Patch("secret/empty", "kubectl-patch", `{"stringData":{"tls.key":"the only copy"}}`)
	e.Patch("secret/rotated", "kubectl-patch", `{"stringData":{"password":"the only copy"}}`)
	revision := e.Commit(Files{"app/all.yaml": ConfigMaps("m", 4)})
	assert.Contains(t, awaitHeld(e, "app", revision, "Secret empty: HoldsData", "Secret rotated: HoldsData").Held[0].Message,
		"under tls.key")
	assert.False(t, e.Exists("secret/plain"))
}

func TestObjectIsPrunedInTheCommitThatDropsItsVersion(t *testing.T) {
	e := New(t)
	underK8s := func(manifest string) string {
		manifest = strings.Replace(manifest, "metadata: {name: widgets",
			`metadata: {annotations: {api-approved.kubernetes.io: "unapproved, a test"}, name: widgets`, 1)
		return strings.ReplaceAll(manifest, "example.com", "k8s.io")
	}
	second := "    - {name: v2, served: true, storage: false, " +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n"
	running(e, "drift: notify", ConfigMap("a", "1"), underK8s(WidgetCRD(""))+second, underK8s(Widget("w", "")))
	e.Deploy(Files{
		"app/all.yaml": Documents(ConfigMap("a", "1"), strings.Replace(underK8s(WidgetCRD("")), "served: true", "served: false", 1)+second),
	})
	assert.Equal(t, `[]`, strings.TrimSpace(e.Kubectl("get", "widgets.v2.$NS.k8s.io", "-o", "jsonpath={.items}")))
}

func TestEditToAGeneratedConfigMapShowsAsOverwrittenWhenItIsRenamed(t *testing.T) {
	e := New(t)
	generator := func(value string) Files {
		return Files{
			"holdfast.yaml":          Config("path: app"),
			"app/kustomization.yaml": "configMapGenerator: [{name: settings, literals: [value=" + value + ", other=git]}]",
		}
	}
	e.Start()
	e.Deploy(generator("one"))
	name := strings.TrimPrefix(e.Kubectl("get", "configmaps", "-l", "holdfast.dev/instance", "-o", "name"), "configmap/")
	e.Patch("configmap/"+name, "kubectl-patch", `{"data":{"other":"hand"}}`)
	edit := "ConfigMap " + name + ": data.other: git -> hand"
	e.AwaitDrift("app", edit)
	e.Deploy(generator("two"))
	require.Equal(t, []string{edit}, Lines(e.Path("app").Overwritten))
	assert.Contains(t, e.AwaitEvent(e.NS, "DriftOverwritten")[0], "data.other")
	assert.Equal(t, status.Applied, e.Path("app").Condition(status.Ready).Reason)
}
