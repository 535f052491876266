package tests

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const dropFromApp = "Drop it\n\nHoldfast-Prune: app"

func TestTrailerIsVoidOnceTheObjectHasComeBack(t *testing.T) {
	e := New(t)
	all := Documents(ConfigMap("c", "1"), Claim("back"), Claim("gone"))
	running(e, "drift: notify", all).Stop()
	e.CommitAs(dropFromApp, Files{"app/all.yaml": ConfigMap("c", "1")})
	e.Commit(Files{"app/all.yaml": "kind: [unclosed"})
	e.Commit(Files{"app/all.yaml": Documents(ConfigMap("c", "1"), Claim("back"))})
	revision := e.Commit(Files{"app/all.yaml": ConfigMap("c", "2")})
	daemon := e.Start("--poll", "1h")
	awaitHeld(e, "app", revision, "PersistentVolumeClaim back: HoldsData")
	assert.False(t, e.Exists("persistentvolumeclaim/gone"))

	e.Commit(Files{"app/all.yaml": Documents(ConfigMap("c", "2"), Claim("back"))})
	revision = e.CommitAs(dropFromApp, Files{"app/all.yaml": ConfigMap("c", "2")})
	daemon.Deliver(WebhookSecret)
	e.AwaitReady(revision)
	assert.False(t, e.Exists("persistentvolumeclaim/back"), "a new trailer counts, although the files are the same again")
}

func TestHoldEndsWhenItsObjectIsGone(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("c", "1"), Claim("data"))
	awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": ConfigMap("c", "1")}), "PersistentVolumeClaim data: HoldsData")
	e.Kubectl("delete", "pvc", "data")
	assert.Empty(t, e.AwaitReady(e.Commit(Files{"README.md": "unrelated"})).Paths[0].Held)
}

func TestObjectsThatWereNeverAppliedDoNotWaterTheLimitDown(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMaps("m", 12))
	e.AwaitReason("app", e.Commit(Files{"app/bad.yaml": ConfigMaps("INVALID", 12)}), status.ApplyFailed)
	path := e.AwaitReason("app", e.Commit(Files{"app/all.yaml": ConfigMaps("m", 1)}, "app/bad.yaml"), status.PruneHeld)
	assert.Contains(t, path.Held[0].Message, "11 of 12 objects would go")
}

func TestApprovalOutlastsAWaitForADependency(t *testing.T) {
	e := New(t)
	e.Commit(Files{"holdfast.yaml": Config("path: infra", "path: app, dependsOn: [infra]"),
		"infra/all.yaml": ConfigMaps("i", 1), "app/all.yaml": Documents(ConfigMap("c", "1"), Claim("data"))})
	assert.Zero(t, e.Sync().Code)
	e.Commit(Files{"app/all.yaml": ConfigMap("c", "1")})
	assert.NotZero(t, e.Sync().Code)
	e.Succeed("approve", "app")
	e.Commit(Files{"infra/all.yaml": ConfigMaps("i", 40)})
	assert.Zero(t, e.Sync().Code)
	assert.False(t, e.Exists("persistentvolumeclaim/data"))
}

func TestNamespaceWithAnObjectOwnedFromOutsideIsHeld(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("c", "1"), Namespace("$NS-x"))
	e.Kubectl("create", "clusterrole", "$NS-owner", "--verb", "get", "--resource", "pods")
	owner := "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS-owner, uid: " + e.UID("clusterrole/$NS-owner") + "}"
	e.KubectlWith("{apiVersion: v1, kind: Secret, metadata: {name: s, ownerReferences: ["+owner+"]}}",
		"create", "--namespace", "$NS-x", "-f", "-")
	awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": ConfigMap("c", "1")}), "Namespace $NS-x: NotEmpty")
}

func TestNamespaceTakesNothingThatIsKeptOrHeld(t *testing.T) {
	e := New(t)
	kept := inNamespace("$NS-kept", annotated("cli-utils.sigs.k8s.io/on-remove: keep", ConfigMap("kept", "1")))
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, prune: always", "path: db, namespace: $NS-db, dependsOn: [app]"),
		"app/all.yaml": Documents(ConfigMap("c", "1"), Namespace("$NS-db"), Namespace("$NS-kept"), kept), "db/all.yaml": Claim("data")})
	e.Start()
	e.AwaitReady(revision)
	revision = e.Commit(Files{"holdfast.yaml": Config("path: app, prune: always"), "app/all.yaml": ConfigMap("c", "1")}, "db")
	awaitHeld(e, "db", revision, "PersistentVolumeClaim data: HoldsData")
	awaitHeld(e, "app", revision, "Namespace $NS-db: NotEmpty", "Namespace $NS-kept: NotEmpty")
	e.Succeed("approve", "db")
	awaitHeld(e, "app", revision, "Namespace $NS-kept: NotEmpty")
}

func TestFailingPrunesDoNotWakeEachOther(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "get,list,watch,create,patch,update", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: a, serviceAccount: $NS/team", "path: b, serviceAccount: $NS/team"),
		"a/all.yaml": ConfigMaps("a", 2), "b/all.yaml": ConfigMaps("b", 2)})
	e.Start()
	e.AwaitReady(revision)
	start := time.Now()
	revision = e.Commit(Files{"a/all.yaml": ConfigMaps("a", 1), "b/all.yaml": ConfigMaps("b", 1)})
	e.AwaitReason("a", revision, status.PruneFailed)
	e.AwaitReason("b", revision, status.PruneFailed)
	assert.Never(t, func() bool {
		return len(slices.DeleteFunc(e.Writes(start), func(write string) bool { return !strings.HasPrefix(write, "delete") })) > 20
	}, 2*time.Second, 500*time.Millisecond)
}
