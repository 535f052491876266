package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestMovedObjectKeepsItsUID(t *testing.T) {
	e := New(t)
	moving := Documents(Claim("data"), ConfigMap("moving", "git"))
	revision := e.Commit(Files{"holdfast.yaml": Config("path: 'apps/*', prune: always"),
		"apps/a/own.yaml": ConfigMap("a", "1"), "apps/b/own.yaml": ConfigMap("b", "1"), "apps/a/moving.yaml": moving})
	daemon := e.Start()
	e.AwaitReady(revision)
	start, uid := time.Now(), e.UID("persistentvolumeclaim/data")
	setValue(e, "moving", "hand")
	assertAt := func(path string) {
		t.Helper()
		assert.Equal(t, uid, e.UID("persistentvolumeclaim/data"))
		assert.Equal(t, e.Instance.InventoryID(path),
			e.Field("persistentvolumeclaim/data", `.metadata.annotations.config\.k8s\.io/owning-inventory`))
		assert.Equal(t, 3, e.AwaitDrift(path, "ConfigMap moving: data.value: git -> hand").Objects)
	}
	e.Deploy(Files{"apps/b/moving.yaml": moving}, "apps/a/moving.yaml")
	assertAt("apps/b")
	e.Deploy(Files{"apps/a/moving.yaml": moving}, "apps/b/moving.yaml")
	assertAt("apps/a")

	// The receiving path fails: first to render, also across a restart, then to apply.
	revision = e.Commit(Files{"apps/b/moving.yaml": moving, "apps/b/broken.yaml": "kind: [unclosed"}, "apps/a/moving.yaml")
	waiting := []string{"PersistentVolumeClaim data: WaitingForRender", "ConfigMap moving: WaitingForRender"}
	awaitHeld(e, "apps/a", revision, waiting...)
	awaitHeld(e, "apps/a", e.Commit(Files{"apps/a/own.yaml": ConfigMap("a", "2")}), waiting...)
	daemon.Stop()
	e.Start()
	awaitHeld(e, "apps/a", e.Commit(nil), waiting...)
	revision = e.Commit(Files{"apps/b/moving.yaml": strings.Replace(moving, "accessModes", "accessMoods", 1)}, "apps/b/broken.yaml")
	e.AwaitReason("apps/b", revision, status.ApplyFailed)
	e.AwaitReason("apps/a", revision, status.Applied)
	e.Deploy(Files{"apps/b/moving.yaml": moving})
	assertAt("apps/b")

	e.Deploy(Files{"apps/renamed/moving.yaml": moving, "apps/renamed/own.yaml": ConfigMap("b", "1")}, "apps/b")
	assertAt("apps/renamed")
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assert.Len(c, cluster.Paths, 2) })
	assert.NotContains(t, strings.Join(e.Writes(start), " "), "delete")
}

func TestPathThatWasBrokenBeforeHoldsNoPrune(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app", "path: broken"),
		"app/all.yaml":  ConfigMaps("m", 2),
		"broken/a.yaml": "kind: [unclosed",
	})
	e.Start()
	e.AwaitReason("broken", revision, status.RenderFailed)
	e.AwaitReason("app", revision, status.Applied)
	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": ConfigMaps("m", 1)}), status.Applied)
	assert.False(t, e.Exists("configmap/m1"))
}

func TestChangeOfAPIVersionOrGroupDeletesNothing(t *testing.T) {
	e := New(t)
	// Events are the one kind that a current cluster serves in two groups.
	event := "{apiVersion: v1, kind: Event, metadata: {name: notice}, involvedObject: {namespace: $NS}, reason: Test}"
	scaler := "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web}, " +
		"spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	running(e, "prune: always", event, scaler)
	uids := func() string {
		return e.Kubectl("get", "event/notice", "hpa/web", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before := uids()
	e.Deploy(Files{"app/all.yaml": Documents(
		strings.NewReplacer("apiVersion: v1", "apiVersion: events.k8s.io/v1", "involvedObject", "regarding").Replace(event),
		strings.Replace(scaler, "autoscaling/v1", "autoscaling/v2", 1))})
	assert.Equal(t, before, uids())
	assert.Equal(t, 2, e.AwaitDrift("app").Objects)
}

func TestObjectDeclaredTwiceIsAnErrorAndNoFight(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("shared", "first"))
	start := time.Now()
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert", "path: second, drift: revert"),
		"second/more.yaml": Documents(ConfigMap("shared", "second"), ConfigMap("own", "1"))})
	for _, path := range []string{"app", "second"} {
		message := e.AwaitReason(path, revision, status.DeclaredTwice).Condition(status.Ready).Message
		assert.Contains(t, message, "app/all.yaml")
		assert.Contains(t, message, "second/more.yaml")
	}
	assert.Equal(t, []string{"patch configmaps/own"}, e.Writes(start))
	assert.Contains(t, e.Holdfast("validate").Stderr, "declares it too")
	e.Deploy(Files{"app/all.yaml": ConfigMap("other", "1")})
	assert.Equal(t, "second", e.Field("configmap/shared", ".data.value"))
}

func TestObjectsOfOtherToolsAreRefusedUntilAdopted(t *testing.T) {
	e := New(t)
	deploy := func(name, manager, metadata string) {
		e.KubectlWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", "+metadata+"}, data: {value: theirs, extra: theirs}}",
			"apply", "--server-side", "--field-manager", manager, "-f", "-")
	}
	deploy("flux", "kustomize-controller",
		"labels: {kustomize.toolkit.fluxcd.io/name: apps}, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}")
	deploy("argo", "argocd-controller", "annotations: {argocd.argoproj.io/tracking-id: x, argocd.argoproj.io/sync-options: Prune=false}")
	deploy("helm", "helm", "annotations: {meta.helm.sh/release-name: r, helm.sh/resource-policy: keep}")
	deploy("unprotected", "helm", "annotations: {meta.helm.sh/release-name: r}")
	deploy("kpt", "kpt", "annotations: {config.k8s.io/owning-inventory: another}")
	names := []string{"flux", "argo", "helm", "unprotected"}
	uids := map[string]string{}
	files := Files{
		"holdfast.yaml":  Config("path: app, drift: revert"),
		"app/stays.yaml": ConfigMap("stays", "1"),
		"app/kpt.yaml":   ConfigMap("kpt", "ours"),
	}
	for _, name := range names {
		uids[name], files["app/theirs/"+name+".yaml"] = e.UID("configmap/"+name), ConfigMap(name, "ours")
	}
	revision := e.Commit(files)
	e.Start()
	message := e.AwaitReason("app", revision, status.ApplyFailed).Condition(status.Ready).Message
	for _, hint := range []string{"Flux manages it", "Argo CD manages it", "Helm manages it", "adopt: true", `inventory "another"`} {
		assert.Contains(t, message, hint)
	}
	assert.Equal(t, "theirs", e.Field("configmap/flux", ".data.value"))

	e.AwaitReason("app", e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert, adopt: true")}), status.ApplyFailed)
	e.Deploy(nil, "app/kpt.yaml")
	assert.Equal(t, "theirs", e.Field("configmap/kpt", ".data.value"))
	for _, name := range names {
		assert.Equal(t, `{"value":"ours"}`, e.Field("configmap/"+name, ".data"))
		assert.Equal(t, uids[name], e.UID("configmap/"+name))
	}
	e.AwaitDrift("app")
	e.Deploy(nil, "app/theirs")
	for _, name := range names {
		assert.Equal(t, name != "unprotected", e.Exists("configmap/"+name), name)
	}
}

func TestRecreateNeedsOptInATrueImmutableErrorAndAValidReplacement(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", job("task:1", ""), Service("web"), Claim("data"))
	uids := func() string { return e.UID("job/once") + e.UID("service/web") + e.UID("persistentvolumeclaim/data") }
	before := uids()
	revision := e.Commit(Files{"app/all.yaml": Documents(job("task:2", ""), Service("web"), Claim("data"), ConfigMap("beside", "1"))})
	message := e.AwaitReason("app", revision, status.ApplyFailed).Condition(status.Ready).Message
	for _, hint := range []string{"spec.template", "immutable", "recreate: true"} {
		assert.Contains(t, message, hint)
	}
	assert.True(t, e.Exists("configmap/beside"))

	otherClaim := strings.Replace(Claim("data"), "ReadWriteOnce", "ReadWriteMany", 1)
	revision = e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert, recreate: true"), "app/all.yaml": Documents(
		job("", ""), "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: []}}", otherClaim)})
	path := awaitHeld(e, "app", revision, "PersistentVolumeClaim data: RecreateHeld")
	assert.Contains(t, path.Condition(status.Ready).Message, "its replacement would be refused")
	require.Equal(t, before, uids())

	revision = e.Commit(Files{"app/all.yaml": Documents(job("task:2", ""), Service("web"), otherClaim)})
	awaitHeld(e, "app", revision, "PersistentVolumeClaim data: RecreateHeld")
	assert.Equal(t, "task:2", e.Field("job/once", Image))
	e.Holdfast("approve", "app")
	e.AwaitReady(revision)
	assert.Equal(t, `["ReadWriteMany"]`, e.Field("persistentvolumeclaim/data", ".spec.accessModes"))
	e.AwaitDrift("app")
}

func TestRevertNeverRecreates(t *testing.T) {
	e := New(t)
	running(e, "drift: revert, recreate: true", ConfigMap("a", "git"))
	uid := e.UID("configmap/a")
	e.Patch("configmap/a", "kubectl-patch", `{"immutable":true,"data":{"value":"hand"}}`)
	path := e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand", "ConfigMap a: immutable: (unset) -> true")
	assert.Equal(t, status.RevertFailed, path.Drifted[0].Reason)
	assert.Equal(t, "kubectl-patch", path.Drifted[0].Manager)

	e.Commit(Files{"app/all.yaml": annotated("round: two", ConfigMap("a", "git"))})
	e.AwaitField("configmap/a", ".metadata.annotations.round", "two")
	assert.Equal(t, uid, e.UID("configmap/a"), "nor does a commit that only carries a revert along")
}

func TestServiceAccountConfinesThePath(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	running(e, "drift: revert, serviceAccount: $NS/team", ConfigMap("a", "git"), ConfigMap("b", "git"))
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "git")

	e.KubectlWith(strings.Replace(Service("private"), "8080", "4711", 1), "create", "-f", "-")
	revision := e.Commit(Files{"app/more.yaml": Documents(Service("private"), Namespace("$NS-more"))})
	assert.Contains(t, e.AwaitReason("app", revision, status.ApplyFailed).Condition(status.Ready).Message,
		"system:serviceaccount:"+e.NS+":team")
	diff := e.Holdfast("diff")
	assert.Equal(t, 2, diff.Code)
	assert.NotContains(t, diff.Stdout, "4711")
	e.Deploy(nil, "app/more.yaml")
	assert.Equal(t, "4711", e.Field("service/private", ".spec.ports[0].targetPort"))

	e.Kubectl("patch", "role/team", "--type", "json", "--patch",
		`[{"op":"replace","path":"/rules/0/verbs","value":["get","list","watch"]}]`)
	setValue(e, "a", "hand")
	assert.Contains(t, e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand").Drifted[0].Message, "may not patch configmaps")
	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": ConfigMap("a", "git")}), status.PruneFailed)
	assert.True(t, e.Exists("configmap/b"))
}
