package tests

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	cronJob = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: report}, spec: {schedule: "0 0 1 1 *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: report}]}}}}}}`
	role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, ` +
		`rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`
	widgetOfLists = `plain: {type: array, items: {type: object, properties: {host: {type: string}}}},
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
              keyed: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id],
                items: {type: object, required: [id], properties: {id: {type: string}}}}`
	podSpec = "spec.template.spec."
)

func TestHandEditsAreFoundSurviveCommitsAndAreUndone(t *testing.T) {
	e := New(t)
	all := Documents(Deployment("web", "web:1"), Service("web"), cronJob, role, WidgetCRD(widgetOfLists),
		Widget("w", "plain: [{host: a}], tags: [a], keyed: [{id: a}]"))
	daemon := running(e, "drift: notify", all)
	objects := []string{"deployment/web", "service/web", "cronjob/report", "role/reader", "widget.$NS.example.com/w"}
	snapshot := func() (contents []string) {
		for _, object := range objects {
			contents = append(contents, e.Field(object, ".spec")+e.Field(object, ".rules")+e.Field(object, ".metadata.labels"))
		}
		return contents
	}
	declared := snapshot()

	e.Kubectl("set", "env", "deployment/web", "DEBUG=1", "REGION-")
	e.Kubectl("scale", "deployment/web", "--replicas", "5")
	e.Kubectl("label", "deployment/web", "team=blue")
	e.Patch("deployment/web", "node-fetch", `{"spec":{"template":{"spec":{"securityContext":{"runAsUser":0},"containers":[
		{"name":"app","livenessProbe":{"tcpSocket":{"port":80}}}]}}}}`)
	e.KubectlWith("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, "+
		"spec: {template: {spec: {containers: [{name: sidecar, image: spy}]}}}}",
		"apply", "--server-side", "--field-manager", "never-heard-of", "-f", "-")
	e.Patch("cronjob/report", "holdfast", `{"spec":{"suspend":true}}`)
	e.Edit("service/web", "s/port: 80$/port: 8081/")
	e.Kubectl("patch", "role/reader", "--type", "json", "--patch",
		`[{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["secrets"],"verbs":["*"]}}]`)
	e.Patch("widget.$NS.example.com/w", "curl",
		`{"spec":{"plain":[{"host":"a"},{"host":"b"}],"tags":["a","b"],"keyed":[{"id":"a"},{"id":"b"}]}}`)
	const probe = "Deployment web: " + podSpec + "containers[app].livenessProbe."
	want := []string{
		"Deployment web: metadata.labels.team: (unset) -> blue",
		"Deployment web: spec.replicas: 2 -> 5",
		"Deployment web: " + podSpec + `containers[app].env[DEBUG]: (unset) -> {"name":"DEBUG","value":"1"}`,
		"Deployment web: " + podSpec + `containers[app].env[REGION]: {"name":"REGION","value":"north"} -> (unset)`,
		probe + "tcpSocket.port: (unset) -> 80", probe + "failureThreshold: (unset) -> 3", probe + "periodSeconds: (unset) -> 10",
		probe + "successThreshold: (unset) -> 1", probe + "timeoutSeconds: (unset) -> 1",
		"Deployment web: " + podSpec + `containers[sidecar]: (unset) -> {"image":"spy","imagePullPolicy":"Always",` +
			`"name":"sidecar","resources":{},` +
			`"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File"}`,
		"Deployment web: " + podSpec + "securityContext.runAsUser: (unset) -> 0",
		"CronJob report: spec.suspend: false -> true",
		"Service web: spec.ports[http].port: 80 -> 8081",
		`Role reader: rules[1]: (unset) -> {"apiGroups":[""],"resources":["secrets"],"verbs":["*"]}`,
		`Widget w: spec.keyed[b]: (unset) -> {"id":"b"}`, `Widget w: spec.plain[1]: (unset) -> {"host":"b"}`,
		`Widget w: spec.tags: ["a"] -> ["a","b"]`,
	}
	e.AwaitDrift("app", want...)
	edited := snapshot()

	// The commit changes every one of the objects, and none of the edited fields.
	touched := strings.NewReplacer("metadata: {name:", "metadata: {annotations: {round: two}, name:",
		"  name: web\n", "  name: web\n  annotations: {round: two}\n").Replace(all)
	e.Deploy(Files{"app/all.yaml": touched})
	for _, object := range objects {
		require.Equal(t, "two", e.Field(object, ".metadata.annotations.round"))
	}
	daemon.Stop()
	e.Start()
	e.Deploy(nil)
	assert.Equal(t, edited, snapshot())
	path := e.AwaitDrift("app", want...)
	for _, change := range path.Drifted[1].Changes {
		if strings.HasSuffix(change.Path, "[sidecar]") {
			assert.Equal(t, "never-heard-of", change.Manager)
		}
	}

	start := time.Now()
	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert")})
	e.AwaitDrift("app")
	assert.Equal(t, declared, snapshot())
	assert.LessOrEqual(t, len(e.Writes(start)), 2*len(objects)+4, "a handover and an apply each, and a few conflicts with controllers")
}

func TestRemovedMarksAreDrift(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "git"), ConfigMap("b", "git"))
	e.Kubectl("label", "configmap/a", "holdfast.dev/instance-")
	e.Kubectl("annotate", "configmap/b", "config.k8s.io/owning-inventory-")
	e.AwaitDrift("app",
		`ConfigMap a: metadata.labels["holdfast.dev/instance"]: `+e.Instance.Label()+" -> (unset)",
		`ConfigMap b: metadata.annotations["config.k8s.io/owning-inventory"]: `+e.Instance.InventoryID("app")+" -> (unset)")
	uid := e.UID("configmap/a")
	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert")})
	e.AwaitDrift("app")
	e.Kubectl("label", "configmap/a", "holdfast.dev/instance-")
	e.AwaitField("configmap/a", `.metadata.labels.holdfast\.dev/instance`, e.Instance.Label())
	assert.Equal(t, uid, e.UID("configmap/a"))
}

func TestEditsThatHideTheirWriterAreUndone(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("wiped", "git"), ConfigMap("replaced", "git"), ConfigMap("disguised", "git"),
		autoscaler("web", 1))
	e.Kubectl("patch", "configmap/wiped", "--type", "merge", "--patch", `{"metadata":{"managedFields":[{}]},"data":{"extra":"1"}}`)
	e.KubectlWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: replaced}, data: {extra: '1'}}", "replace", "-f", "-")
	e.KubectlWith(strings.Replace(e.Kubectl("get", "configmap/disguised", "-o", "yaml"), "data:\n", "data:\n  extra: '1'\n", 1),
		"apply", "--server-side", "--field-manager", "holdfast", "-f", "-")
	for _, name := range []string{"wiped", "replaced", "disguised"} {
		e.AwaitField("configmap/"+name, ".data", `{"value":"git"}`)
	}
	e.Patch("horizontalpodautoscalers.v1.autoscaling/web", "k9s", `{"metadata":{"labels":{"extra":"1"}},"spec":{"maxReplicas":20}}`)
	e.AwaitField("horizontalpodautoscaler/web", ".spec.maxReplicas", "9")
	e.AwaitField("horizontalpodautoscaler/web", ".metadata.labels.extra", "")
	e.AwaitDrift("app")
}

func TestFieldRemovedFromGitGoesFromAnAdoptedObject(t *testing.T) {
	for _, how := range [][]string{{"apply"}, {"apply", "--server-side"}, {"create"}} {
		t.Run(strings.Join(how, " "), func(t *testing.T) {
			e := New(t)
			all := Documents(Deployment("web", "web:1"), Service("web"))
			e.KubectlWith(all, append(how, "-f", "-")...)
			uid, address := e.UID("deployment/web"), e.Field("service/web", ".spec.clusterIP")
			running(e, "drift: notify", all)
			e.AwaitDrift("app")
			assert.Equal(t, "1", e.Field("deployment/web", `.metadata.annotations.deployment\.kubernetes\.io/revision`),
				"adoption starts no rollout")
			e.Deploy(Files{
				"app/all.yaml": strings.NewReplacer("            - {name: REGION, value: north}\n", "",
					"          args: [serve, --fast]\n", "").Replace(all),
			})
			assert.Equal(t, `[{"name":"MODE","value":"live"}]`, e.Field("deployment/web", ".spec.template.spec.containers[0].env"))
			assert.Empty(t, e.Field("deployment/web", ".spec.template.spec.containers[0].args"))
			assert.Equal(t, uid, e.UID("deployment/web"))
			assert.Equal(t, address, e.Field("service/web", ".spec.clusterIP"))
			e.AwaitDrift("app")
		})
	}
}

func TestAdoptionKeepsReplicasAndSecretKeysAndReportsEarlierEdits(t *testing.T) {
	e := New(t)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: YQ==, b: Yg==}}"
	e.KubectlWith(Documents(Deployment("web", "web:1"), secret), "apply", "-f", "-")
	e.Kubectl("label", "deployment/web", "team=blue")
	running(e, "drift: notify", strings.Replace(Deployment("web", "web:1"), "  replicas: 2\n", "", 1),
		strings.Replace(secret, ", b: Yg==", "", 1))
	assert.Equal(t, "2", e.Field("deployment/web", ".spec.replicas"))
	assert.Equal(t, "Yg==", e.Field("secret/s", ".data.b"))
	e.AwaitDrift("app", "Deployment web: metadata.labels.team: (unset) -> blue", "Secret s: data.b: added (value hidden)")
}

func TestGitWinsTheFieldItChangesAndSaysSo(t *testing.T) {
	for _, policy := range []string{"notify", "off"} {
		t.Run(policy, func(t *testing.T) {
			e := New(t)
			running(e, "drift: "+policy, Deployment("web", "web:1"))
			e.Kubectl("set", "image", "deployment/web", "app=web:hotfix")
			e.Kubectl("set", "env", "deployment/web", "MODE=hand", "REGION=hand", "DEBUG=1")
			e.Kubectl("scale", "deployment/web", "--replicas", "3")
			e.Deploy(nil)
			e.Deploy(Files{"app/all.yaml": strings.NewReplacer(
				"web:1", "web:2", "            - {name: REGION, value: north}\n", "", "replicas: 2", "replicas: 3",
			).Replace(Deployment("web", "web:1"))})
			assert.Equal(t, "web:2", e.Field("deployment/web", Image))
			assert.Equal(t, `[{"name":"MODE","value":"hand"},{"name":"DEBUG","value":"1"}]`,
				e.Field("deployment/web", ".spec.template.spec.containers[0].env"))
			assert.ElementsMatch(t, []string{
				"Deployment web: " + podSpec + "containers[app].image: web:1 -> web:hotfix",
				"Deployment web: " + podSpec + "containers[app].env[REGION].value: north -> hand",
			}, Lines(e.Path("app").Overwritten), "an edit that Git took over is not overwritten")
			assert.Contains(t, e.AwaitEvent(e.NS, "DriftOverwritten")[0], "web:hotfix")

			e.Deploy(Files{"holdfast.yaml": Config("path: app")})
			e.AwaitDrift("app", "Deployment web: "+podSpec+"containers[app].env[MODE].value: live -> hand",
				"Deployment web: "+podSpec+`containers[app].env[DEBUG]: (unset) -> {"name":"DEBUG","value":"1"}`)
		})
	}
}

func TestRevertKeepsWhatGitCannotRestore(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: git}}")
	e.Patch("secret/s", "kubectl-patch",
		`{"metadata":{"annotations":{"cli-utils.sigs.k8s.io/on-remove":"keep"}},"stringData":{"a":"hand","b":"only here"}}`)
	e.AwaitField("secret/s", ".data.a", "Z2l0")
	path := e.AwaitDrift("app", "Secret s: data.b: added (value hidden)",
		`Secret s: metadata.annotations["cli-utils.sigs.k8s.io/on-remove"]: (unset) -> keep`)
	assert.Equal(t, status.NotRestorable, path.Drifted[0].Reason)
	assert.Equal(t, 1, e.Holdfast("revert", "app").Code)
	assert.Equal(t, "b25seSBoZXJl", e.Field("secret/s", ".data.b"))
}

func TestFightIsReportedOnceBacksOffAndEnds(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert", ConfigMap("contested", "git"), ConfigMap("beside", "git"))
	start := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	var fighting sync.WaitGroup
	rounds := make(chan struct{}, 1000)
	fighting.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			e.Patch("configmap/contested", "stubborn-operator", `{"data":{"value":"mine"}}`)
			rounds <- struct{}{}
		}, 20*time.Millisecond)
	})
	defer fighting.Wait()
	defer stop()
	path := e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		require.Len(c, path.Drifted, 1)
		assert.Equal(c, status.Fight, path.Drifted[0].Reason)
	})
	for _, hint := range []string{
		`ignoreManagers: ["stubborn-operator"]`, "ignoreFields: [{kind: ConfigMap, name: contested, fields: ['data.value']}]",
	} {
		assert.Contains(t, path.Drifted[0].Message, hint)
	}
	setValue(e, "beside", "hand")
	e.AwaitField("configmap/beside", ".data.value", "git")
	for range 25 {
		<-rounds
	}
	stop()
	fighting.Wait()
	e.AwaitDrift("app")
	assert.Equal(t, "git", e.Field("configmap/contested", ".data.value"))
	assert.Less(t, len(e.Writes(start)), 15)
	assert.Len(t, e.Events(e.NS, "Fight"), 1)
	assert.Equal(t, 1, strings.Count(daemon.Log(), `"reason":"Fight"`))
}

func TestWatchSurvivesItsCRDBeingRemovedAndInstalledAgain(t *testing.T) {
	e := New(t)
	crd := WidgetCRD("size: {type: integer}")
	e.KubectlWith(crd, "create", "-f", "-")
	running(e, "drift: revert", Widget("w", "size: 1"))
	const widget = "widget.$NS.example.com/w"
	e.KubectlWith(crd, "delete", "-f", "-")
	assert.Equal(t, status.RevertFailed, e.AwaitDrift("app", "Widget w: deleted").Drifted[0].Reason)
	e.KubectlWith(crd, "create", "-f", "-")
	e.AwaitField(widget, ".spec.size", "1")
	e.Patch(widget, "kubectl-patch", `{"spec":{"size":2}}`)
	e.AwaitField(widget, ".spec.size", "1")
	e.AwaitDrift("app")
}

func TestDeletedNamespaceAndCRDComeBackWithTheirContents(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", Namespace("$NS-own"), WidgetCRD("size: {type: integer}"), Widget("w", "size: 1"),
		strings.Replace(ConfigMap("inside", "1"), "name: inside", "name: inside, namespace: $NS-own", 1))
	before := e.UID("namespace/$NS-own") + e.UID("customresourcedefinition/widgets.$NS.example.com")
	e.Kubectl("delete", "namespace/$NS-own", "customresourcedefinition/widgets.$NS.example.com", "--wait=false")
	e.Eventually(func(c *assert.CollectT) {
		assert.NotContains(c, before, e.UID("namespace/$NS-own"))
		assert.NotContains(c, before, e.UID("customresourcedefinition/widgets.$NS.example.com"))
	})
	e.AwaitField("configmap/$NS-own/inside", ".data.value", "1")
	e.AwaitField("widget.$NS.example.com/w", ".spec.size", "1")
	e.AwaitDrift("app")
}
