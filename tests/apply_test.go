package tests

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestCommitCostsOnlyWhatItChanges(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml":             Config("path: 'apps/*', drift: revert"),
		"apps/a/kustomization.yaml": "resources: [../../base]\nnamePrefix: a-\n",
		"apps/b/kustomization.yaml": "resources: [../../base]\nnamePrefix: b-\n",
		"base/kustomization.yaml":   "resources: [maps.yaml]\n",
		"base/maps.yaml":            ConfigMaps("shared", 3),
		"apps/c/maps.yaml":          ConfigMaps("c", 20),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	renders := func() int { return strings.Count(daemon.Log(), `"msg":"rendered"`) }
	require.Equal(t, 3, renders())

	e.Eventually(func(c *assert.CollectT) { assert.Len(c, e.Events(e.Instance.Namespace, "Applied"), 3) })
	start := time.Now()
	revision = e.Deploy(Files{"apps/c/maps.yaml": strings.Replace(ConfigMaps("c", 20), `"1"`, `"2"`, 1)})
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, e.Events(e.Instance.Namespace, "Applied"), 4) })
	assert.Equal(t, []string{"patch configmaps/c0"}, e.Writes(start))
	assert.LessOrEqual(t, len(e.Requests(start)), 10)
	assert.Equal(t, 4, renders())
	assert.Equal(t, revision, e.Path("apps/a").Revision, "an untouched path moves to the commit")

	start = time.Now()
	e.Deploy(Files{"base/maps.yaml": strings.Replace(ConfigMaps("shared", 3), `"1"`, `"2"`, 1)})
	assert.ElementsMatch(t, []string{"patch configmaps/a-shared0", "patch configmaps/b-shared0"}, e.Writes(start))
	assert.Equal(t, 6, renders())

	e.Eventually(func(c *assert.CollectT) { assert.Len(c, e.Events(e.Instance.Namespace, "Applied"), 6) })
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e), 9) })
	start, polls := time.Now(), e.Git.Requests()
	e.Eventually(func(c *assert.CollectT) { assert.Greater(c, e.Git.Requests(), polls+5) })
	assert.Empty(t, e.Requests(start), "an idle daemon sends nothing")
	assert.Equal(t, 6, renders())

	daemon.Stop()
	start = time.Now()
	e.Start()
	e.Deploy(nil)
	assert.Empty(t, e.Writes(start), "a restart writes nothing")
	for _, request := range e.Requests(start) {
		assert.NotEqual(t, e.NS, request.Namespace, "a restart reads no single object: %+v", request)
	}
}

func TestCRDsAndNamespacesGoFirstAlsoAcrossPaths(t *testing.T) {
	e := New(t)
	inOwnNamespace := strings.Replace(Widget("w", "size: 1"), "name: w", "name: w, namespace: $NS-own", 1)
	e.Commit(Files{
		"holdfast.yaml": Config("path: a", "path: b"),
		"a/all.yaml":    strings.Replace(inOwnNamespace, "name: w,", "name: other-path,", 1),
		"b/1.yaml":      inOwnNamespace, "b/2.yaml": WidgetCRD("size: {type: integer}"), "b/3.yaml": Namespace("$NS-own"),
	})
	preview := e.Holdfast("diff")
	assert.Equal(t, 1, preview.Code, preview.Stdout+preview.Stderr)
	assert.Equal(t, 2, strings.Count(preview.Stdout, "not checkable yet"))
	result := e.Sync()
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
	assert.Contains(t, result.Stdout, "4 created, 0 unchanged")
	assert.True(t, e.Exists("widget.$NS.example.com/$NS-own/other-path"))

	e.Commit(Files{
		"b/1.yaml": strings.Replace(inOwnNamespace, "size: 1", "size: 1, colour: red", 1),
		"b/2.yaml": WidgetCRD("size: {type: integer}, colour: {type: string}"),
	})
	assert.Contains(t, e.Holdfast("diff").Stdout, "not checkable yet")
	result = e.Sync()
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
	assert.Equal(t, "red", e.Field("widget.$NS.example.com/$NS-own/w", ".spec.colour"))
}

func TestDependsOnWaitsForHealthButHoldsUpNoCommit(t *testing.T) {
	e := New(t)
	dependant := strings.Replace(ConfigMap("after-object", "1"), "name: after-object",
		"name: after-object, annotations: {config.kubernetes.io/depends-on: apps/namespaces/$NS/Deployment/db}", 1)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: db, wait: true", "path: web, dependsOn: [db]"),
		"db/all.yaml":   Documents(dependant, Deployment("db", "db:1")), "web/all.yaml": ConfigMap("after-path", "1"),
	})
	e.Start()
	e.AwaitReason("db", revision, status.WaitingForDependency)
	e.AwaitReason("web", revision, status.WaitingForDependency)

	revision = e.Commit(Files{"db/all.yaml": Documents(dependant, Deployment("db", "db:2"))})
	e.AwaitReason("db", revision, status.WaitingForDependency)
	assert.Equal(t, "db:2", e.Field("deployment/db", Image))
	assert.False(t, e.Exists("configmap/after-object"))
	assert.False(t, e.Exists("configmap/after-path"))

	e.FinishRollout("db")
	e.AwaitReady(revision)
	assert.True(t, e.Exists("configmap/after-object"))
	assert.True(t, e.Exists("configmap/after-path"))
}

func TestHealthTimesOutAndRecovers(t *testing.T) {
	for _, policy := range []string{"notify", "off"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			revision := e.Commit(Files{
				"holdfast.yaml": Config("path: app, wait: true, timeout: 1s, drift: " + policy),
				"app/a.yaml":    Deployment("web", "web:1"),
			})
			e.Start()
			path := e.AwaitReason("app", revision, status.Unhealthy)
			assert.Equal(t, revision, path.Revision)
			assert.Equal(t, metav1.ConditionFalse, path.Condition(status.Ready).Status)
			assert.Contains(t, path.Condition(status.Ready).Message, "Deployment "+e.NS+"/web")
			assert.Equal(t, 1, e.Holdfast("status", "--wait").Code)
			e.FinishRollout("web")
			e.AwaitReady(revision)
		})
	}
}

func TestOneFailureHoldsUpNoOtherObjectOrPath(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml":                   Config("path: good", "path: rejected", "path: unrenderable", "path: missing"),
		"good/a.yaml":                     ConfigMap("good", "1"),
		"rejected/ok.yaml":                ConfigMap("beside", "1"),
		"rejected/bad.yaml":               strings.Replace(Deployment("web", "web:1"), "replicas", "replicass", 1),
		"rejected/odd.yaml":               "{apiVersion: nothing.example.com/v1, kind: Gadget, metadata: {name: g}}",
		"unrenderable/kustomization.yaml": "resources: [nowhere.yaml]\n",
	})
	e.Start()
	e.AwaitReason("good", revision, status.Applied)
	rejected := e.AwaitReason("rejected", revision, status.ApplyFailed)
	assert.Empty(t, rejected.Revision)
	message := rejected.Condition(status.Ready).Message
	assert.Contains(t, message, "rejected/bad.yaml: Deployment "+e.NS+"/web")
	assert.Contains(t, message, "replicass")
	assert.Contains(t, message, "rejected/odd.yaml: Gadget")
	assert.True(t, e.Exists("configmap/beside"))
	assert.Contains(t, e.AwaitReason("unrenderable", revision, status.RenderFailed).Condition(status.Ready).Message, "nowhere.yaml")
	assert.Contains(t, e.AwaitReason("missing", revision, status.RenderFailed).Condition(status.Ready).Message, "does not exist")
}

func TestFailedApplyIsRetriedWithoutACommit(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": Widget("w", "size: 1")})
	e.Start()
	e.AwaitReason("app", revision, status.ApplyFailed)
	e.KubectlWith(WidgetCRD("size: {type: integer}"), "create", "-f", "-")
	e.AwaitReady(revision)
}

func TestBrokenConfigurationLeavesTheLastGoodCommitInForce(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert", ConfigMap("a", "good"))
	good := e.Path("app").Revision
	broken := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revret"), "app/all.yaml": ConfigMap("a", "newer")})
	for range 2 {
		path := e.AwaitReason("app", broken, status.ConfigInvalid)
		assert.Equal(t, good, path.Revision)
		assert.Contains(t, path.Condition(status.Ready).Message, "holdfast.yaml:4")
		setValue(e, "a", "hand")
		e.AwaitField("configmap/a", ".data.value", "good")
		daemon.Stop()
		daemon = e.Start()
	}
	e.Deploy(Files{"holdfast.yaml": Config("path: app")})
	assert.Equal(t, "newer", e.Field("configmap/a", ".data.value"))
}

func TestCustomResourceMovesToAVersionWithANewField(t *testing.T) {
	e := New(t)
	crd := WidgetCRD("size: {type: integer}")
	running(e, "drift: notify", crd, Widget("w", "size: 1"))
	uid := e.UID("widget.$NS.example.com/w")
	withV2 := strings.Replace(crd, "storage: true", "storage: false", 1) + `    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}, shape: {type: string, default: round}, colour: {type: string}}}
`
	e.Deploy(Files{"app/all.yaml": Documents(withV2, strings.Replace(Widget("w", "size: 2, colour: red"), "/v1", "/v2", 1))})
	assert.Equal(t, uid, e.UID("widget.$NS.example.com/w"))
	assert.Equal(t, "red round", e.Kubectl("get", "widgets.v2.$NS.example.com/w", "-o", "jsonpath={.spec.colour} {.spec.shape}"))
	e.AwaitDrift("app")
}

func TestDeploymentSwitchesToTheRecreateStrategy(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", Deployment("web", "web:1"))
	e.Deploy(Files{
		"app/all.yaml": strings.Replace(Deployment("web", "web:1"), "  replicas: 2", "  replicas: 2\n  strategy: {type: Recreate}", 1),
	})
	assert.Equal(t, `{"type":"Recreate"}`, e.Field("deployment/web", ".spec.strategy"))
}

func TestPathBehindASlowWebhookHoldsUpNoOther(t *testing.T) {
	e := New(t)
	var writes, objects atomic.Int32
	var seen sync.Map
	e.Mutate(func(request *admissionv1.AdmissionRequest, _ *admissionv1.AdmissionResponse) {
		if strings.HasPrefix(request.Name, "slow") {
			if _, again := seen.LoadOrStore(request.Name, true); !again {
				objects.Add(1)
			}
			writes.Add(1)
			<-t.Context().Done()
		}
	})
	e.Commit(Files{"holdfast.yaml": Config("path: a", "path: b"), "a/all.yaml": ConfigMaps("slow", 50), "b/all.yaml": ConfigMaps("b", 1)})
	e.Start("--concurrency", "4")
	e.Eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, writes.Load(), int32(3)) })
	e.AwaitReason("b", e.Commit(Files{"b/all.yaml": ConfigMaps("b", 10)}), status.Applied)
	// The writes that hang are given up for the new commit, and sent again.
	e.Eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, writes.Load(), int32(6)) })
	assert.EqualValues(t, 3, objects.Load(), "the slow path has left one of the four lanes free")
}
