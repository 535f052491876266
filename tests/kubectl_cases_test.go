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

const podField = ".spec.template.spec"

// workload returns a manifest with no replicas, and the given insides of its spec, its pod's spec and its container.
func workload(kind, name, spec, pod, container string) string {
	return mapping("apiVersion: apps/v1", "kind: "+kind, "metadata: {name: "+name+"}", "spec: "+mapping(spec,
		"replicas: 0, selector: {matchLabels: {app: a}}", "template: "+mapping("metadata: {labels: {app: a}}",
			"spec: "+mapping(pod, "containers: ["+mapping("name: app, image: app:1", container)+"]"))))
}

func TestRepeatedKeysAreKeptAndHandEditsAmongThemAreReverted(t *testing.T) {
	e := New(t)
	const names = podField + ".containers[0]['env', 'ports'][*].name"
	web := func(env string) string {
		return workload("Deployment", "web", "", "", "env: ["+env+"], ports: [{containerPort: 80, name: a}, {containerPort: 80, name: b}]")
	}
	daemon := running(e, "drift: revert", web("{name: A, value: one}, {name: B, value: $(A)}, {name: A, value: two}"))
	assert.Equal(t, "A B A a b", e.Field("deployment/web", names))
	assertNoDrift(e, daemon, time.Now())

	for _, edit := range []string{
		`{"op":"add","path":"/spec/template/spec/containers/0/env/1","value":{"name":"C","value":"c"}}`,
		`{"op":"add","path":"/spec/template/spec/containers/0/env/-","value":{"name":"A","value":"three"}}`,
		`{"op":"replace","path":"/spec/template/spec/containers/0/env/2/value","value":"edited"}`,
		`{"op":"remove","path":"/spec/template/spec/containers/0/env/0"}`,
	} {
		e.Kubectl("patch", "deployment/web", "--type", "json", "--patch", "["+edit+"]")
		e.AwaitField("deployment/web", podField+".containers[0].env[*].value", "one $(A) two")
	}
	e.Deploy(Files{"app/all.yaml": web("{name: B, value: b}")})
	assert.Equal(t, "B a b", e.Field("deployment/web", names))
}

func TestNullsAreLeftOutAndAnEmptiedBlockStaysEmpty(t *testing.T) {
	e := New(t)
	crd := WidgetCRD("tls: {type: object, properties: {name: {type: string}}}, extra: {type: object}")
	running(e, "drift: revert", crd, Widget("w", "tls: {name: a}, extra: null"),
		workload("Deployment", "web", "", "nodeSelector: {disk: null, zone: a}", "resources: {limits: {cpu: null, memory: 1Gi}}"))
	assert.JSONEq(t, `{"zone":"a"}`, e.Field("deployment/web", podField+".nodeSelector"))
	assert.JSONEq(t, `{"memory":"1Gi"}`, e.Field("deployment/web", podField+".containers[0].resources.limits"))
	e.Deploy(Files{"app/all.yaml": Documents(crd, Widget("w", "tls: {}"))})
	assert.JSONEq(t, `{"tls":{}}`, e.Field("widget.$NS.example.com/w", ".spec"))
}

func TestLeftoverOfAnotherChoiceGivesWay(t *testing.T) {
	e := New(t)
	e.KubectlWith(workload("Deployment", "web", "minReadySeconds: 7",
		"volumes: [{name: data, persistentVolumeClaim: {claimName: old}}]", ""),
		"create", "-f", "-")
	running(e, "drift: revert", workload("StatefulSet", "db", "serviceName: db", "", ""))
	files := Files{"app/all.yaml": Documents(workload("StatefulSet", "db", "serviceName: db, updateStrategy: {type: OnDelete}", "", ""),
		workload("Deployment", "web", "", "volumes: [{name: data, emptyDir: {}}]", ""))}
	e.Succeed("pause", "app", "--reason", "to look first")
	e.Commit(files)
	diff := e.Holdfast("diff").Stdout
	assert.Contains(t, diff, "spec.updateStrategy.rollingUpdate")
	assert.Contains(t, diff, "volumes[data].persistentVolumeClaim")
	e.Succeed("resume", "app")
	e.Deploy(nil)
	assert.JSONEq(t, `{"type":"OnDelete"}`, e.Field("statefulset/db", ".spec.updateStrategy"))
	assert.JSONEq(t, `[{"name":"data","emptyDir":{}}]`, e.Field("deployment/web", podField+".volumes"))
	assert.Equal(t, "7", e.Field("deployment/web", ".spec.minReadySeconds"), "what is not in the way stays")
	e.AwaitDrift("app")
}

func TestRemovedAccountGoesUnderBothItsNames(t *testing.T) {
	e := New(t)
	web := func(account string) Files {
		return Files{"app/all.yaml": workload("Deployment", "web", "", account, "")}
	}
	const both = podField + "['serviceAccountName', 'serviceAccount']"
	running(e, "drift: revert", web("serviceAccountName: one")["app/all.yaml"])
	for _, step := range [][2]string{
		{"", ""}, {"serviceAccount: two", "two two"}, {"serviceAccount: three", "three three"}, {`serviceAccountName: ""`, ""},
		{"serviceAccount: four", "four four"}, {"", ""},
	} {
		e.Deploy(web(step[0]))
		assert.Equal(t, step[1], e.Field("deployment/web", both), step[0])
	}
	e.Kubectl("set", "serviceaccount", "deployment/web", "admin")
	e.AwaitField("deployment/web", both, "")
}

func TestAdoptionKeepsADefaultThatWouldNowBeAnother(t *testing.T) {
	e := New(t)
	web := workload("Deployment", "web", "", "", "")
	e.KubectlWith(strings.Replace(web, "app:1", "app:latest", 1), "apply", "-f", "-")
	e.KubectlWith(web, "apply", "-f", "-")
	template := e.Field("deployment/web", ".spec.template")
	running(e, "drift: revert", web)
	assert.Contains(t, template, `"imagePullPolicy":"Always"`)
	assert.Equal(t, template, e.Field("deployment/web", ".spec.template"), "no pod restarts")
}

func TestPathsShareWhatTheyDeclareAlikeUntilTheLastOneGoes(t *testing.T) {
	e := New(t)
	base := func(value string) string { return Documents(Namespace("$NS-shared"), ConfigMap("shared", value)) }
	own := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS-shared, annotations: " +
			"{config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/shared}}}"
	}
	const owner = `.metadata.annotations.holdfast\.dev/path`
	e.Commit(Files{
		"holdfast.yaml": Config("path: a, wait: true", "path: b, wait: true", "path: c, wait: true, drift: revert, dependsOn: [a]"),
		"a/base.yaml":   base("1"), "b/base.yaml": base("1"), "c/base.yaml": base("1"), "b/again.yaml": base("1"),
		"a/own.yaml": own("a"), "b/own.yaml": own("b"), "c/own.yaml": own("c"),
	})
	e.Succeed("validate")
	first := e.Sync()
	require.Zero(t, first.Code, first.Stdout+first.Stderr)
	daemon, uid := e.Start(), e.UID("configmap/shared")
	e.Deploy(nil)
	assert.Equal(t, "c", e.Field("configmap/shared", owner), "the strictest policy holds")

	start := time.Now()
	daemon.Stop()
	e.Start()
	e.Deploy(nil)
	assert.Empty(t, e.Writes(start))
	assert.Zero(t, e.Holdfast("diff").Code)

	e.Deploy(Files{"a/base.yaml": base("2"), "b/base.yaml": base("2"), "c/base.yaml": base("2")}, "b/again.yaml")
	assert.Equal(t, "2", e.Field("configmap/shared", ".data.value"))
	e.AwaitReason("b", e.Commit(Files{"b/base.yaml": base("3")}), status.DeclaredTwice)
	e.Deploy(Files{"b/base.yaml": base("2")})

	for _, path := range []string{"c", "a", "b"} {
		assert.Equal(t, uid, e.UID("configmap/shared"))
		e.Deploy(Files{path + "/base.yaml": Namespace("$NS-shared"), path + "/own.yaml": ConfigMap(path, "1")})
	}
	e.AwaitGone("configmap/shared")
}

func TestSharedObjectIsHeldWhileAPathThatSharesItStandsStill(t *testing.T) {
	e := New(t)
	own := func(path string) string { return ConfigMaps(path, 2) }
	with := func(path string, shared ...string) string {
		all := own(path)
		for _, name := range shared {
			all = Documents(all, ConfigMap(name, "1"))
		}
		return all
	}
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: owner, drift: revert", "path: paused", "path: broken"),
		"owner/a.yaml":  with("owner", "of-paused", "of-broken"), "paused/a.yaml": with("paused", "of-paused"),
		"broken/a.yaml": with("broken", "of-broken"),
	})
	e.Succeed("pause", "paused", "--reason", "test")
	e.AwaitReason("broken", e.Commit(Files{"broken/a.yaml": "a: ["}), status.RenderFailed)
	daemon.Stop()
	revision := e.Commit(Files{"owner/a.yaml": own("owner"), "paused/a.yaml": own("paused")})
	e.Start()
	awaitHeld(e, "owner", revision, "ConfigMap of-paused: StillShared", "ConfigMap of-broken: StillShared")
	e.Succeed("resume", "paused")
	awaitHeld(e, "owner", revision, "ConfigMap of-broken: StillShared")
	e.Deploy(Files{"broken/a.yaml": own("broken")})
	assert.False(t, e.Exists("configmap/of-paused") || e.Exists("configmap/of-broken"))
}
