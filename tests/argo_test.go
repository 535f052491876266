package tests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	argoAutomated = "syncPolicy: {automated: {prune: true, selfHeal: true}}, "
	argoHere      = "destination: {name: in-cluster, namespace: $NS}, "
)

// argoManifest returns one of Argo CD's objects in the test's namespace. OURS stands for the repository's URL.
func argoManifest(e *Env, kind, name, spec string) string {
	spec = strings.ReplaceAll(spec, "OURS", `"`+e.Repo.URL()+`"`)
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: %s, metadata: {name: %s, namespace: $NS}, spec: {%s}}", kind, name, spec)
}

func argoChild(e *Env, name string) string { return "app:" + e.NS + "/" + name }

func TestArgoApplicationsOfEverySourceTypeAreDeployed(t *testing.T) {
	e := New(t)
	app := func(name, spec string) string {
		return argoManifest(e, "Application", name, argoHere+argoAutomated+spec)
	}
	values, err := e.Git.NewRepo("values")
	require.NoError(t, err)
	_, err = values.Commit("Add values", map[string]string{"prod.yaml": "{a: ref, b: ref, c: ref}"})
	require.NoError(t, err)
	revision := e.Commit(Files{
		"holdfast.yaml":   Config("path: root, expand: true, plugins: {mine: kustomize}"),
		"root/Chart.yaml": "{apiVersion: v2, name: root, version: 1.0.0}",
		"root/templates/apps.yaml": Documents(
			app("plain", `source: {repoURL: OURS, path: plain, directory: {recurse: true, exclude: "skip/*",
				jsonnet: {tlas: [{name: app, value: $ARGOCD_APP_NAME}]}}}`),
			app("built", `source: {repoURL: OURS, path: built,
				kustomize: {namePrefix: p-, images: ["web:2"], replicas: [{name: web, count: 3}]}}`),
			app("plugin", "source: {repoURL: OURS, path: built, plugin: {name: mine}}"),
			app("chart", `sources: [{repoURL: "`+values.URL()+`", ref: v}, {repoURL: OURS, path: chart,
				helm: {valueFiles: [$v/prod.yaml], valuesObject: {b: inline, c: inline}, parameters: [{name: c, value: "x,y"}]}}]`)),
		"plain/deep/a.yaml":        ConfigMap("deep", "1"),
		"plain/skip/a.yaml":        ConfigMap("skipped", "1"),
		"plain/a.jsonnet":          `function(app) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "jsonnet"}, data: {value: app}}`,
		"built/kustomization.yaml": "resources: [web.yaml]",
		"built/web.yaml":           Deployment("web", "web:1"),
		"chart/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/templates/a.yaml":   ConfigMap(`"{{ .Release.Name }}"`, "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"),
		// Argo CD never tells a chart of an upgrade, and runs this hook at each sync.
		"chart/templates/hook.yaml": `{{ if .Release.IsUpgrade }}{{ fail "give the current password" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}},
  data: {value: "{{ .Chart.Version }} {{ .Release.Revision }}"}}`,
	})
	e.Start("--allow-remote", values.URL())
	assert.Len(t, e.AwaitReady(revision).Paths, 5)
	assert.True(t, e.Exists("configmap/deep") && !e.Exists("configmap/skipped"))
	assert.Equal(t, "plain", e.Field("configmap/jsonnet", ".data.value"))
	assert.Equal(t, "ref inline x,y", e.Field("configmap/chart", ".data.value"))
	const image = ".spec.template.spec.containers[0].image"
	assert.Equal(t, "3 web:2", e.Field("deployment/p-web", ".spec.replicas")+" "+e.Field("deployment/p-web", image))
	assert.Equal(t, "web:1", e.Field("deployment/web", image))

	e.AwaitReady(e.Commit(Files{"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 2.0.0}"}))
	assert.Equal(t, "2.0.0 1", e.Field("configmap/hook", ".data.value"))
}

func TestArgoPoliciesDestinationsAndProjectsHold(t *testing.T) {
	e := New(t)
	app := func(name, spec string) string {
		return argoManifest(e, "Application", name, spec+"source: {repoURL: OURS, path: "+name+"}")
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"),
		"root/all.yaml": Documents(
			argoManifest(e, "AppProject", "team", "sourceRepos: [OURS], destinations: [{server: '*', namespace: $NS}]"),
			app("healed", argoHere+argoAutomated+`project: team, ignoreDifferences: [
				{kind: ConfigMap, name: free, jsonPointers: [/data/value]},
				{kind: ConfigMap, name: tuned, managedFieldsManagers: [tuner]}], `),
			app("manual", argoHere),
			app("remote", "destination: {server: 'https://edge.example.com', namespace: $NS}, "+argoAutomated),
			app("greedy", argoHere+argoAutomated+"project: team, "),
			app("fresh", `destination: {name: in-cluster, namespace: $NS-fresh}, syncPolicy: {automated: {prune: true},
				syncOptions: [CreateNamespace=true, Prune=confirm], managedNamespaceMetadata: {labels: {team: shop}}}, `)),
		"healed/a.yaml": Documents(ConfigMap("healed", "git"), ConfigMap("free", "git"), ConfigMap("tuned", "git")),
		"manual/a.yaml": ConfigMap("manual", "1"),
		"remote/a.yaml": ConfigMap("remote", "1"),
		"greedy/a.yaml": Documents(ConfigMap("greedy", "1"),
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, namespace: $NS}}"),
		"fresh/a.yaml": ConfigMap("stays", "1"),
		"fresh/b.yaml": ConfigMap("goes", "1"),
	})
	e.Start()
	e.AwaitReason(argoChild(e, "healed"), revision, status.Applied)
	e.AwaitReason(argoChild(e, "fresh"), revision, status.Applied)
	e.AwaitReason(argoChild(e, "manual"), revision, status.Observed)
	assert.Contains(t, e.AwaitOutcome(argoChild(e, "greedy"), revision), "does not allow the ClusterRole")
	assert.Equal(t, "shop", e.Field("namespace/$NS-fresh", ".metadata.labels.team"))

	for _, name := range []string{"free", "tuned", "healed"} {
		e.Patch("configmap/"+name, "tuner", `{"data":{"value":"hand"}}`)
	}
	e.AwaitField("configmap/healed", ".data.value", "git")
	e.AwaitDrift(argoChild(e, "healed"))
	assert.Equal(t, "hand hand", e.Field("configmap/free", ".data.value")+" "+e.Field("configmap/tuned", ".data.value"))

	awaitHeld(e, argoChild(e, "fresh"), e.Commit(nil, "fresh/b.yaml"), "ConfigMap goes: NeedsConfirmation")
	assert.False(t, e.Exists("configmap/manual") || e.Exists("configmap/remote") || e.Exists("configmap/greedy"))
}

func TestApplicationSetFollowsFoldersAndLosesNothingWhenItFails(t *testing.T) {
	e := New(t)
	set := func(value string) string {
		return argoManifest(e, "ApplicationSet", "all", `goTemplate: true, generators: [{matrix: {generators: [
				{git: {repoURL: OURS, revision: HEAD, directories: [{path: "apps/*"}]}}, {clusters: {}}]}}],
			template: {metadata: {name: "{{.path.basename}}"}, spec: {`+argoAutomated+`destination: {server: "{{.server}}", namespace: $NS},
				source: {repoURL: OURS, path: "{{.path.path}}", directory: {include: '`+value+`'}}}}`)
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "root/set.yaml": set("*"), "apps/a/a.yaml": ConfigMap("a", "1"),
	})
	e.Start()
	e.AwaitReady(revision)
	e.Deploy(Files{"apps/b/b.yaml": ConfigMap("b", "1")})
	uids := e.UID("configmap/a") + e.UID("configmap/b")

	revision = e.Commit(Files{"root/set.yaml": set(`{{env "HOME"}}`)})
	assert.Contains(t, e.AwaitOutcome("appset:"+e.NS+"/all", revision), `function "env" not defined`)
	assert.Contains(t, e.AwaitOutcome(argoChild(e, "b"), revision), "stays as it is")

	revision = e.Commit(Files{"root/set.yaml": set("*")}, "apps/b/b.yaml")
	e.AwaitReason(argoChild(e, "a"), revision, status.Applied)
	e.AwaitReason(argoChild(e, "b"), revision, status.PruneHeld)
	assert.Equal(t, uids, e.UID("configmap/a")+e.UID("configmap/b"))
}

func TestBesideArgoCDThereIsNoFalseDriftAndTheTakeoverRestartsNoPod(t *testing.T) {
	e := New(t)
	const instance = "labels: {app.kubernetes.io/instance: %s}\n  name:"
	marked := func(mark, manifest string) string { return strings.Replace(manifest, "name:", mark, 1) }
	// Argo CD 2 tracks by a label and applies on the client. Argo CD 3 tracks by an annotation, and may apply on the server.
	e.KubectlWith(marked(fmt.Sprintf(instance, "old"), Deployment("old", "web:1")),
		"apply", "--field-manager", "argocd-controller", "-f", "-")
	e.KubectlWith(Documents(
		marked("annotations: {"+argoMark+"tracking-id: 'new:apps/Deployment:$NS/new'}\n  name:", Deployment("new", "web:1")),
		annotated(argoMark+"tracking-id: 'new:/Service:$NS/new'", Service("new")),
	), "apply", "--server-side", "--field-manager", "argocd-controller", "-f", "-")
	app := func(name string) string {
		return argoManifest(e, "Application", name, argoHere+"source: {repoURL: OURS, path: "+name+"}, "+
			"syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}")
	}
	revision := e.Commit(Files{
		"holdfast.yaml":        Config("path: root, expand: true"),
		"root/apps.yaml":       Documents(app("old"), app("new")),
		"old/Chart.yaml":       "{apiVersion: v2, name: shop, version: 1.0.0}",
		"old/templates/a.yaml": marked(fmt.Sprintf(instance, "shop"), Deployment("old", "web:1")),
		"new/all.yaml":         Documents(Deployment("new", "web:1"), Service("new")),
	})
	pods := func() string {
		return e.Kubectl("get", "deployments", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].spec}") + e.UID("service/new")
	}
	before, start := pods(), time.Now()

	daemon := e.Start("--read-only")
	for _, name := range []string{"old", "new"} {
		e.AwaitReason(argoChild(e, name), revision, status.Observed)
		e.AwaitDrift(argoChild(e, name))
	}
	e.Patch("service/new", "kubectl-patch", `{"spec":{"selector":{"app":"other"}}}`)
	e.AwaitPath(argoChild(e, "new"), func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 1) })
	e.Patch("service/new", "argocd-controller", `{"spec":{"selector":{"app":"new"}}}`)
	e.AwaitDrift(argoChild(e, "new"))
	daemon.Stop()
	assert.Empty(t, e.Writes(start))

	e.Start()
	assert.Contains(t, e.AwaitReason(argoChild(e, "new"), revision, status.ApplyFailed).Condition(status.Ready).Message, "adopt: true")
	e.Deploy(Files{"holdfast.yaml": Config("path: root, expand: true, adopt: true")})
	assert.Equal(t, before, pods())
	for _, name := range []string{"old", "new"} {
		e.AwaitDrift(argoChild(e, name))
		e.Patch("deployment/"+name, "kubectl-patch", `{"spec":{"replicas":7}}`)
		e.AwaitField("deployment/"+name, ".spec.replicas", "2")
	}
}
