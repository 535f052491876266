package tests

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func twoKeys(a string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: " + a + ", b: git}}"
}

const removedKey = "ConfigMap c: data.b: git -> (unset)"

func removeKey(e *Env) {
	e.T.Helper()
	e.Patch("configmap/c", "kubectl-patch", `{"data":{"b":null}}`)
	e.AwaitDrift("app", removedKey)
}

func TestRemovalByHandSurvivesAWriteOfUnknownOutcome(t *testing.T) {
	e := New(t)
	var fail atomic.Bool
	e.Mutate(func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		if request.Name == "c" && request.UserInfo.Username == e.User && fail.CompareAndSwap(true, false) {
			response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusInternalServerError, Message: "busy"}
		}
	})
	running(e, "drift: notify", twoKeys("one"))
	removeKey(e)
	fail.Store(true)
	e.Deploy(Files{"app/all.yaml": twoKeys("two")})
	assert.False(t, fail.Load())
	assert.Equal(t, `{"a":"two"}`, e.Field("configmap/c", ".data"))
	e.AwaitDrift("app", removedKey)
}

func TestRemovalByHandSurvivesARefusedCommitAndARestart(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", twoKeys("one"))
	removeKey(e)
	e.AwaitReason("app", e.Commit(Files{
		"app/all.yaml": strings.Replace(twoKeys("one"), "b: git", "b: new, 'bad key': x", 1),
	}), status.ApplyFailed)
	daemon.Stop()
	e.Start()
	e.Deploy(Files{"app/all.yaml": twoKeys("one")})
	assert.Equal(t, `{"a":"one"}`, e.Field("configmap/c", ".data"))
}

func TestRemovalByHandSurvivesAnotherAPIVersion(t *testing.T) {
	e := New(t)
	scaler := func(version string) string {
		return "{apiVersion: autoscaling/" + version + ", kind: HorizontalPodAutoscaler, metadata: {name: h, labels: {team: a}}, " +
			"spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	}
	running(e, "drift: notify", scaler("v1"))
	e.Kubectl("label", "hpa/h", "team-")
	const removed = "HorizontalPodAutoscaler h: metadata.labels.team: a -> (unset)"
	e.AwaitDrift("app", removed)
	e.Deploy(Files{"app/all.yaml": scaler("v2")})
	assert.Empty(t, e.Field("horizontalpodautoscaler/h", ".metadata.labels.team"))
	e.AwaitDrift("app", removed)
}

func TestGitWinsOverAFieldThatExcludesItsOwn(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", Deployment("web", "web:1"))
	e.Kubectl("patch", "deployment/web", "--type", "json", "--patch",
		`[{"op":"add","path":"/spec/template/spec/hostname","value":"by-hand"},
		{"op":"replace","path":"/spec/template/spec/containers/0/env/0",
		 "value":{"name":"MODE","valueFrom":{"configMapKeyRef":{"name":"x","key":"y"}}}}]`)
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.NotEmpty(c, path.Drifted) })
	e.Deploy(Files{"app/all.yaml": strings.Replace(Deployment("web", "web:1"), "value: live", "value: new", 1)})
	assert.Equal(t, `{"name":"MODE","value":"new"}`, e.Field("deployment/web", ".spec.template.spec.containers[0].env[0]"))
	path := e.AwaitDrift("app", "Deployment web: spec.template.spec.hostname: (unset) -> by-hand")
	assert.Contains(t, SortedLines(Lines(path.Overwritten)), "env[MODE].valueFrom")
}

func TestRecreatingASecretWithAddedKeysNeedsApproval(t *testing.T) {
	e := New(t)
	secret := func(kind string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}}, " +
			"type: " + kind + ", stringData: {a: one}}"
	}
	running(e, "drift: revert", secret("Opaque"))
	e.Patch("secret/s", "kubectl-patch", `{"stringData":{"added":"hand"}}`)
	e.AwaitDrift("app", "Secret s: data.added: added (value hidden)")
	revision := e.Commit(Files{"app/all.yaml": secret("example.com/other")})
	awaitHeld(e, "app", revision, "Secret s: RecreateHeld")
	assert.NotEmpty(t, e.Field("secret/s", ".data.added"))
	e.Succeed("approve", "app")
	e.AwaitField("secret/s", ".type", "example.com/other")
}

func TestRemovedEmptySelectorIsDrift(t *testing.T) {
	e := New(t)
	running(e, "drift: notify",
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: p}, spec: {minAvailable: 1, selector: {}}}")
	e.Kubectl("patch", "pdb/p", "--type", "json", "--patch", `[{"op":"remove","path":"/spec/selector"}]`)
	e.AwaitDrift("app", "PodDisruptionBudget p: spec.selector: {} -> (unset)")
}

func TestSensitiveListKeysAreComparedAndStayHidden(t *testing.T) {
	e := New(t)
	const list = "secrets: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [key], " +
		"items: {type: object, required: [key], properties: {key: {type: string}}}}"
	running(e, "drift: notify", WidgetCRD(list), Widget("w", "secrets: [{key: CANARY}]"))
	const widget = "widgets.$NS.example.com/w"
	e.Kubectl("label", widget, "by=hand")
	const label = "Widget w: metadata.labels.by: (unset) -> hand"
	e.AwaitDrift("app", label)
	e.Patch(widget, "kubectl-patch", `{"spec":{"secrets":[{"key":"CANARY"},{"key":"CANARY2"}]}}`)
	e.AwaitDrift("app", label, `Widget w: spec.secrets: [{"key":"(hidden)"}] -> [{"key":"(hidden)"},{"key":"(hidden)"}]`)
	e.Succeed("revert", "app")
	assert.Equal(t, `[{"key":"CANARY"}]`, e.Field("widget.$NS.example.com/w", ".spec.secrets"))
}

func TestEmptyTextThatAControllerFillsInIsNoDrift(t *testing.T) {
	e := New(t)
	volume := "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, " +
		"spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, " +
		"hostPath: {path: /unused}, storageClassName: $NS}}"
	claim := strings.Replace(Claim("data"), "spec: {", "spec: {volumeName: '', storageClassName: $NS, ", 1)
	running(e, "drift: notify", volume, claim)
	e.AwaitField("persistentvolumeclaim/data", ".status.phase", "Bound")
	e.Deploy(Files{"app/all.yaml": Documents(volume, annotated("note: new", claim))})
	assert.Equal(t, e.NS, e.Field("persistentvolumeclaim/data", ".spec.volumeName"))
	e.AwaitDrift("app")
}
