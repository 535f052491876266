package tests

import (
	"fmt"
	"strings"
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

// assertNoDrift shows that a restarted daemon, which compares every object
// afresh, finds nothing and that nothing was written since the time.
func assertNoDrift(e *Env, daemon *Daemon, since time.Time) *Daemon {
	e.T.Helper()
	daemon.Stop()
	daemon = e.Start()
	e.Deploy(nil)
	e.AwaitDrift("app")
	assert.Empty(e.T, e.Writes(since))
	diff := e.Holdfast("diff")
	assert.Zero(e.T, diff.Code, diff.Stdout+diff.Stderr)
	return daemon
}

func TestWhatTheServerRewritesIsNoDrift(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert", `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, annotations: null, labels: {}, creationTimestamp: null}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {}}
    spec:
      tolerations: []
      hostNetwork: false
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - {name: db, image: db, env: [{name: EMPTY, value: ""}], ports: [{containerPort: 5432}],
           resources: {limits: {cpu: 1000m, memory: 1000M}}}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}
status: {}`,
		WidgetCRD(`cpu: {type: string}, interval: {type: string}, note: {type: string}, backends: {type: array, items:
              {type: object, properties: {name: {type: string}, kind: {type: string, default: Service}}}}`),
		Widget("w", "cpu: 1000m, interval: 1h, note: 1000m, backends: [{name: a}]"),
		ConfigMap("text", "1000m"))
	start := time.Now()
	assert.Equal(t, "1G", e.Field("statefulset/db", ".spec.template.spec.containers[0].resources.limits.memory"))
	e.Patch("widget.$NS.example.com/w", "widget-operator", `{"spec":{"cpu":"1","interval":"1h0m0s"}}`)
	e.Patch("statefulset/db", "someone", `{"metadata":{"finalizers":["example.com/hold"],"ownerReferences":[
		{"apiVersion":"v1","kind":"ConfigMap","name":"text","uid":"`+e.UID("configmap/text")+`"}]}}`)
	assertNoDrift(e, daemon, start)

	e.Deploy(Files{"holdfast.yaml": Config("path: app")})
	setValue(e, "text", "1")
	e.Patch("widget.$NS.example.com/w", "someone", `{"spec":{"note":"1"}}`)
	e.Patch("statefulset/db", "someone",
		`{"spec":{"template":{"spec":{"volumes":[{"name":"scratch","emptyDir":null,"hostPath":{"path":"/"}}]}}}}`)
	e.AwaitDrift("app", "ConfigMap text: data.value: 1000m -> 1", "Widget w: spec.note: 1000m -> 1",
		"StatefulSet db: spec.template.spec.volumes[scratch].emptyDir: {} -> (unset)",
		"StatefulSet db: spec.template.spec.volumes[scratch].hostPath.path: (unset) -> /",
		`StatefulSet db: spec.template.spec.volumes[scratch].hostPath.type: (unset) -> ""`)
	e.Succeed("revert", "app")
	assert.Equal(t, `[{"emptyDir":{},"name":"scratch"}]`, e.Field("statefulset/db", ".spec.template.spec.volumes"))
}

func TestKeyRemovedFromStringDataGoes(t *testing.T) {
	e := New(t)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: one, b: two}}"
	daemon := running(e, "drift: revert", secret)
	e.Deploy(Files{"app/all.yaml": strings.Replace(secret, ", b: two", "", 1)})
	assert.Equal(t, `{"a":"b25l"}`, e.Field("secret/s", ".data"))
	assertNoDrift(e, daemon, time.Now())
}

func autoscaler(target string, minimum int) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s},
		spec: {minReplicas: %[2]d, maxReplicas: 9,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, metrics: [
    {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}},
    {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 60}}}]}}`, target, minimum)
}

func TestAutoscaledReplicasAreLeftAlone(t *testing.T) {
	e := New(t)
	manifests := func(edit func(string) string) Files {
		return Files{
			"app/all.yaml": Documents(edit(Deployment("in-git", "web:1")), edit(Deployment("by-hand", "web:1")), autoscaler("in-git", 4)),
		}
	}
	running(e, "drift: revert", manifests(strings.TrimSpace)["app/all.yaml"])
	start := time.Now()
	e.KubectlWith(autoscaler("by-hand", 4), "create", "-f", "-")
	for _, name := range []string{"in-git", "by-hand"} {
		e.AwaitField("deployment/"+name, ".spec.replicas", "4")
	}
	e.Kubectl("scale", "deployment/in-git", "--replicas", "6")
	assert.Contains(t, e.AwaitEvent(e.NS, "EditAllowed")[0], "-> 6", "the manual scale is recorded")
	e.AwaitDrift("app")
	assert.Empty(t, e.Writes(start))

	// A dip would add to the generation, also if the autoscaler mended it.
	for _, replacement := range []string{"  replicas: 1\n", ""} {
		before := e.Field("deployment/by-hand", ".metadata.generation") + e.Field("deployment/in-git", ".metadata.generation")
		e.Deploy(manifests(func(manifest string) string { return strings.Replace(manifest, "  replicas: 2\n", replacement, 1) }))
		assert.Equal(t, before, e.Field("deployment/by-hand", ".metadata.generation")+e.Field("deployment/in-git", ".metadata.generation"))
		assert.Equal(t, "6", e.Field("deployment/in-git", ".spec.replicas"))
	}

	e.Deploy(manifests(strings.TrimSpace))
	assert.Equal(t, "4", e.Field("deployment/by-hand", ".spec.replicas"))
	e.Kubectl("delete", "horizontalpodautoscaler/by-hand")
	e.AwaitField("deployment/by-hand", ".spec.replicas", "2")
}

func TestRemovingReplicasFromGitCausesNoDip(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", Deployment("web", "web:1"))
	without := strings.Replace(Deployment("web", "web:1"), "  replicas: 2\n", "", 1)
	e.Deploy(Files{"app/all.yaml": without})
	e.Deploy(Files{"app/all.yaml": strings.Replace(without, "web:1", "web:2", 1)})
	assert.Equal(t, "2", e.Field("deployment/web", ".spec.replicas"))
	e.Kubectl("scale", "deployment/web", "--replicas", "5")
	e.AwaitField("deployment/web", ".spec.replicas", "2")
}

func TestWhatWebhooksDoToOurApplyIsNoDrift(t *testing.T) {
	e := New(t)
	var calls atomic.Int32
	e.Mutate(func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		switch {
		case *request.DryRun && request.Name == "no-dry-run":
			response.Allowed, response.Result = false, &metav1.Status{Message: "dry-run is not supported"}
		case !*request.DryRun && request.Name != "kube-root-ca.crt":
			response.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/metadata/annotations/stamp","value":"%d"},
				{"op":"add","path":"/data/value","value":"mutated"}]`, calls.Add(1))
		}
	})
	daemon := running(e, "drift: revert", ConfigMap("mutated", "git"), ConfigMap("no-dry-run", "git"))
	start := time.Now()
	assert.Equal(t, "mutated", e.Field("configmap/mutated", ".data.value"))
	e.Patch("configmap/mutated", "kube-controller-manager", `{"metadata":{"labels":{"seen":"yes"}}}`)
	assertNoDrift(e, daemon, start).Stop()

	e.Commit(Files{"app/all.yaml": Documents(ConfigMap("mutated", "new"), ConfigMap("no-dry-run", "new"))})
	diff := e.Holdfast("diff")
	assert.Equal(t, 1, diff.Code, diff.Stderr)
	assert.Equal(t, 1, strings.Count(diff.Stdout, "not checked by the server"), diff.Stdout)
	assert.Contains(t, diff.Stdout, "2 to update")
}

func validatingWebhook(name, annotations, bundle string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
		metadata: {name: $NS-%s, annotations: {%s}},
  webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, rules: [], timeoutSeconds: 5,
    clientConfig: {url: "https://127.0.0.1:1/", %s}}]}`, name, annotations, bundle)
}

func TestInjectedCABundleIsLeftToItsInjector(t *testing.T) {
	e := New(t)
	all := Documents(
		validatingWebhook("annotated", "cert-manager.io/inject-ca-from: a/b", "caBundle: Cg=="),
		validatingWebhook("undeclared", "", ""),
		validatingWebhook("declared", "", "caBundle: Cg=="))
	running(e, "drift: revert", all)
	for _, name := range []string{"annotated", "undeclared", "declared"} {
		e.Patch("validatingwebhookconfiguration/$NS-"+name, "any-injector",
			`{"webhooks":[{"name":"check.example.com","clientConfig":{"caBundle":"cmVhbA=="}}]}`)
	}
	e.Patch("validatingwebhookconfiguration/$NS-annotated", "pilot-discovery",
		`{"webhooks":[{"name":"check.example.com",`+
			`"rules":[{"operations":["CREATE"],"apiGroups":["none.example.com"],"apiVersions":["v1"],"resources":["x"]}]}]}`)
	const bundle = ".webhooks[0].clientConfig.caBundle"
	e.AwaitField("validatingwebhookconfiguration/$NS-declared", bundle, "Cg==")
	e.Deploy(Files{"app/all.yaml": strings.NewReplacer("timeoutSeconds: 5", "timeoutSeconds: 6", "Cg==", "Cgo=").Replace(all)})
	assert.Equal(t, "cmVhbA==", e.Field("validatingwebhookconfiguration/$NS-annotated", bundle))
	assert.Equal(t, "cmVhbA==", e.Field("validatingwebhookconfiguration/$NS-undeclared", bundle))
	assert.Equal(t, `["x"]`, e.Field("validatingwebhookconfiguration/$NS-annotated", ".webhooks[0].rules[0].resources"),
		"Git's empty list wipes nothing")
	e.AwaitDrift("app")
}

func TestAggregatedRoleIsNeverEmptied(t *testing.T) {
	e := New(t)
	all := Documents(
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-all, labels: {round: one}}, rules: [], "+
			"aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NS}}]}}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {part-of: $NS}}, `+
			`rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	daemon := running(e, "drift: revert", all)
	start := time.Now()
	e.AwaitField("clusterrole/$NS-all", ".rules[0].resources", `["pods"]`)
	assertNoDrift(e, daemon, start)

	// Had the rules been emptied, the controller would have written them again.
	const controllersWrite = `.metadata.managedFields[?(@.manager=="clusterrole-aggregation-controller")].time`
	written := e.Field("clusterrole/$NS-all", controllersWrite)
	require.NotEmpty(t, written)
	e.Eventually(func(c *assert.CollectT) { assert.Greater(c, time.Now().UTC().Format(time.RFC3339), written) })
	e.Deploy(Files{"app/all.yaml": strings.Replace(all, "round: one", "round: two", 1)})
	assert.Equal(t, `["pods"]`, e.Field("clusterrole/$NS-all", ".rules[0].resources"))
	assert.Equal(t, written, e.Field("clusterrole/$NS-all", controllersWrite))
}

func TestOrderCountsOnlyWhereItHasAMeaning(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", Deployment("web", "web:1"), autoscaler("other", 1))
	e.Kubectl("patch", "horizontalpodautoscaler/other", "--type", "json", "--patch",
		`[{"op":"move","from":"/spec/metrics/0","path":"/spec/metrics/1"}]`)
	e.Kubectl("patch", "deployment/web", "--type", "json", "--patch", `[
		{"op":"move","from":"/spec/template/spec/containers/0/env/0","path":"/spec/template/spec/containers/0/env/1"},
		{"op":"move","from":"/spec/template/spec/containers/0/args/0","path":"/spec/template/spec/containers/0/args/1"}]`)
	want := []string{
		`Deployment web: spec.template.spec.containers[app].args: ["serve","--fast"] -> ["--fast","serve"]`,
		`Deployment web: spec.template.spec.containers[app].env: ["MODE","REGION"] -> ["REGION","MODE"]`,
	}
	e.AwaitDrift("app", want...)
	e.Deploy(Files{"app/all.yaml": Documents(Deployment("web", "web:2"), autoscaler("other", 1))})
	e.AwaitDrift("app", want...)
	e.Succeed("revert", "app")
	assert.Equal(t, "MODE REGION", e.Field("deployment/web", ".spec.template.spec.containers[0].env[*].name"))
}

func TestRolloutRestartIsAllowedAndRecorded(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert", Deployment("web", "web:1"))
	start := time.Now()
	e.Kubectl("rollout", "restart", "deployment/web")
	assert.Contains(t, e.AwaitEvent(e.NS, "EditAllowed")[0], "restartedAt")
	assertNoDrift(e, daemon, start)
	e.Deploy(Files{"app/all.yaml": Deployment("web", "web:2")})
	assert.Contains(t, e.Field("deployment/web", ".spec.template.metadata.annotations"), "restartedAt")
}

func TestWhatKnownControllersAddIsNoDriftButWhatTheyChangeIs(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", Deployment("web", "web:1"), Service("web"))
	start := time.Now()
	e.Patch("deployment/web", "Reloader",
		`{"spec":{"template":{"spec":{"containers":[{"name":"app","env":[{"name":"STAKATER_X","value":"1"}]}]}}}}`)
	e.Patch("service/web", "aws-load-balancer-controller", `{"metadata":{"annotations":{"balancer":"42"}}}`)
	assertNoDrift(e, daemon, start)
	e.Patch("deployment/web", "Reloader", `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"web:2"}]}}}}`)
	assert.Equal(t, status.Automation,
		e.AwaitDrift("app", "Deployment web: spec.template.spec.containers[app].image: web:1 -> web:2").Drifted[0].Cause)
	e.Succeed("revert", "app")
	assert.Contains(t, e.Field("deployment/web", ".spec.template.spec.containers[0].env"), "STAKATER_X")
}

func job(image, more string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: once}, "+
		"spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: run, image: %q}]}}}}", more, image)
}

func TestFinishedJobIsNotRunAgainUntilGitChangesIt(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert", job("task:1", "ttlSecondsAfterFinished: 0,"))
	first := e.UID("job/once")
	e.Kubectl("delete", "job/once")
	e.Eventually(func(c *assert.CollectT) {
		assert.NotContains(c, []string{first, Absent}, e.UID("job/once"), "an unfinished Job comes back")
	})

	start := time.Now()
	e.Eventually(func(c *assert.CollectT) {
		pending := e.Kubectl("get", "pods", "-o", "name",
			"-l", "controller-uid="+e.UID("job/once"), "--field-selector", "status.phase=Pending")
		for pod := range strings.FieldsSeq(pending) {
			e.Kubectl("patch", pod, "--subresource", "status", "--patch", `{"status":{"phase":"Succeeded"}}`)
		}
		assert.False(c, e.Exists("job/once"))
	})
	e.AwaitGone("job/once")
	assertNoDrift(e, daemon, start)
	e.Deploy(Files{"app/all.yaml": job("task:2", "ttlSecondsAfterFinished: 0,")})
	assert.Equal(t, "task:2", e.Field("job/once", Image))
}

func TestChildrenAndCopiesAreNotOurs(t *testing.T) {
	e := New(t)
	ownEndpoints := "{apiVersion: v1, kind: Endpoints, metadata: {name: outside}}"
	daemon := running(e, "drift: revert, prune: always", Deployment("web", "web:1"), Service("web"), ConfigMap("a", "1"), ownEndpoints)
	start := time.Now()
	e.AwaitField("endpoints/web", `.metadata.labels.holdfast\.dev/instance`, e.Instance.Label())
	e.KubectlWith(strings.Replace(e.Kubectl("get", "configmap/a", "-o", "yaml"), "name: a\n", "name: copy\n", 1), "create", "-f", "-")
	daemon.Stop()
	e.Kubectl("delete", "configmaps", "--all", "--namespace", e.Instance.Namespace)
	e.Start()
	e.Deploy(nil)
	assert.Equal(t, 4, e.AwaitDrift("app").Objects)
	assert.NotContains(t, e.Writes(start), "delete configmaps/copy")
	assert.True(t, e.Exists("configmap/copy"))
}

func TestKeysOfAnObjectDeclaredWithoutDataAreLeft(t *testing.T) {
	e := New(t)
	all := Documents("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {round: one}}, data: null}",
		"{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {round: one}}, data: {}}")
	daemon := running(e, "drift: revert", all)
	start := time.Now()
	setValue(e, "c", "filled")
	e.Patch("secret/s", "some-job", `{"stringData":{"value":"filled"}}`)
	assertNoDrift(e, daemon, start)
	e.Deploy(Files{"app/all.yaml": strings.ReplaceAll(all, "round: one", "round: two")})
	assert.Equal(t, "filled", e.Field("configmap/c", ".data.value"))
	assert.Equal(t, "ZmlsbGVk", e.Field("secret/s", ".data.value"))
}
