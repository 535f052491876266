package tests

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// fluxObject is in the test's namespace. The spec is the inside of a flow mapping.
func fluxObject(kind, name, spec string) string {
	apiVersion, isListed := map[string]string{
		"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2",
		"ArtifactGenerator": "source.extensions.fluxcd.io/v1beta1", "Alert": "notification.toolkit.fluxcd.io/v1beta3",
	}[kind]
	if !isListed {
		apiVersion = "source.toolkit.fluxcd.io/v1"
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: $NS}\nspec: {%s}", apiVersion, kind, name, spec)
}

const fluxOwnSource = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}"

// fluxFolder is a Kustomization that deploys the folder of its name to the test's namespace.
func fluxFolder(name, more string) string {
	return fluxObject("Kustomization", name, "interval: 10m, prune: true, targetNamespace: $NS, path: ./"+name+", "+fluxOwnSource+", "+more)
}

// fluxRemotes are a chart repository and an OCI registry on loopback.
type fluxRemotes struct {
	e                *Env
	dir, charts, oci string
}

func startFluxRemotes(e *Env) fluxRemotes {
	dir := e.T.TempDir()
	web := httptest.NewServer(http.FileServer(http.Dir(dir)))
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	e.T.Cleanup(web.Close)
	e.T.Cleanup(images.Close)
	return fluxRemotes{e, dir, web.URL, strings.Replace(images.URL, "http", "oci", 1) + "/charts"}
}

// publish puts a version of the chart "web" in both places, and returns its digest in the registry.
// Its folder "plain" lets it serve as an artifact of manifests too.
func (r fluxRemotes) publish(version, template string) (digest string) {
	t, chart := r.e.T, r.e.T.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte(chartFile("web", "")), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(template), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(chart, "plain"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "plain", "map.yaml"), []byte(ConfigMap("artifact", version)), 0o600))
	r.e.Program("helm", "package", chart, "--version", version, "-d", r.dir)
	r.e.Program("helm", "repo", "index", r.dir)
	r.e.Program("helm", "push", filepath.Join(r.dir, "web-"+version+".tgz"), r.oci, "--plain-http")
	address := "http" + strings.TrimSuffix(strings.TrimPrefix(r.oci, "oci"), "/charts") + "/v2/charts/web/manifests/" + version
	response, err := http.Head(address)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return strings.TrimPrefix(response.Header.Get("Docker-Content-Digest"), "sha256:")
}

func (r fluxRemotes) sources() string {
	return Documents(
		fluxObject("HelmRepository", "charts", "interval: 1s, url: '"+r.charts+"'"),
		fluxObject("OCIRepository", "web", "interval: 1h, insecure: true, ref: {semver: 1.0.x}, url: '"+r.oci+"/web'"),
	)
}

const (
	fluxRangedChart = "interval: 1h, chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}"
	fluxChartRef    = "interval: 1h, chartRef: {kind: OCIRepository, name: web}"
)

func TestFluxKustomizationsAreDeployedAsTheyAre(t *testing.T) {
	e := New(t)
	keyFile, encrypt := ageKey(e)
	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	e.Kubectl("create", "secret", "generic", "keys", "--from-literal", "a.agekey="+regexp.MustCompile(`AGE-\S+`).FindString(string(key)))
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "TOKEN=only-in-the-cluster")
	other, err := e.Git.NewRepo("other")
	require.NoError(t, err)
	_, err = other.Commit("Add a map", map[string]string{"deploy/map.yaml": ConfigMap("remote", "1")})
	require.NoError(t, err)

	e.Start("--allow-remote", other.URL())
	secret := encrypt("a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: plain}}", onlyData)
	const target = "interval: 1h, prune: true, targetNamespace: $NS, "
	e.Deploy(Files{
		"holdfast.yaml":                          Config("path: cluster, expand: true"),
		".sourceignore":                          "*.draft.yaml\n",
		"cluster/flux-system/kustomization.yaml": "resources: [sync.yaml]",
		"cluster/flux-system/unlisted.yaml":      ConfigMap("unlisted", "1"),
		"cluster/flux-system/sync.yaml": fluxObject("Kustomization", "root",
			"interval: 1h, prune: true, path: ./cluster, postBuild: {substitute: {REGION: north}}, "+fluxOwnSource),
		"cluster/next.draft.yaml": ConfigMap("draft", "1"),
		"cluster/all.yaml": Documents(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {ZONE: '${REGION}-1'}}",
			fluxObject("Alert", "chat", "providerRef: {name: chat}"),
			fluxFolder("secrets", "decryption: {provider: sops, secretRef: {name: keys}}"),
			fluxFolder("apps", `namePrefix: a-, components: [../extra], images: [{name: web, newTag: "2"}],
  commonMetadata: {labels: {team: shop}},
  patches: [{target: {kind: Deployment}, patch: '[{"op": "replace", "path": "/spec/replicas", "value": 3}]'}],
  postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}, {kind: Secret, name: live}]}`),
			fluxObject("Kustomization", "remote", target+"path: deploy, sourceRef: {kind: GitRepository, name: other}"),
			fluxObject("Kustomization", "composed", target+"sourceRef: {kind: ExternalArtifact, name: parts}"),
			fluxFolder("sources", ""),
		),
		"sources/all.yaml": Documents(
			fluxObject("GitRepository", "other", "interval: 1s, ref: {branch: main}, url: '"+other.URL()+"'"),
			fluxObject("ArtifactGenerator", "parts", `
  sources: [{alias: own, kind: GitRepository, name: flux-system, namespace: flux-system}],
  artifacts: [{name: parts, copy: [{from: "@own/parts/**", to: "@artifact/", exclude: [skipped.yaml]}]}]`),
		),
		"parts/map.yaml": ConfigMap("composed", "1"), "parts/skipped.yaml": ConfigMap("skipped", "1"),
		"secrets/db.yaml":          secret,
		"apps/web.yaml":            Documents(Deployment("web", "web:1"), ConfigMap("vars", "${ZONE} ${TOKEN} ${SIZE:=small}")),
		"extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [map.yaml]}",
		"extra/map.yaml":           ConfigMap("extra", "1"),
	})
	assert.Equal(t, "web:2", e.Field("deployment/a-web", Image))
	assert.Equal(t, "3", e.Field("deployment/a-web", ".spec.replicas"))
	assert.Equal(t, "shop", e.Field("configmap/a-extra", ".metadata.labels.team"))
	assert.Equal(t, "north-1 only-in-the-cluster small", e.Field("configmap/a-vars", ".data.value"))
	assert.Equal(t, "cGxhaW4=", e.Field("secret/db", ".data.a"))
	for name, exists := range map[string]bool{"composed": true, "remote": true, "skipped": false, "draft": false, "unlisted": false} {
		assert.Equal(t, exists, e.Exists("configmap/"+name), name)
	}
	shown := e.Succeed("status", "-o", "json")
	assert.Contains(t, shown, "Holdfast has its own notifications")
	assert.NotContains(t, shown, "only-in-the-cluster")

	// Drift is undone as Flux undoes it, and another repository is followed without a commit here.
	e.Kubectl("set", "image", "deployment/a-web", "app=web:9")
	e.AwaitField("deployment/a-web", Image, "web:2")
	_, err = other.Commit("Change the map", map[string]string{"deploy/map.yaml": ConfigMap("remote", "2")})
	require.NoError(t, err)
	e.AwaitField("configmap/remote", ".data.value", "2")
}

func TestFluxKustomizationsWaitStandStillAndFailAlone(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "serviceaccount", "powerless")
	e.Start()
	fixed := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {value: " + value + "}}"
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: cluster, expand: true"),
		"cluster/all.yaml": Documents(
			fluxFolder("db", `wait: true, healthCheckExprs: [{apiVersion: $NS.example.com/v1, kind: Widget, current: "has(spec.up)"}]`),
			fluxFolder("web", "dependsOn: [{name: db}], force: true"), fluxFolder("held", "suspend: true"),
			fluxFolder("tenant", "serviceAccountName: powerless"), fluxFolder("far", "kubeConfig: {secretRef: {name: far}}"),
		),
		"db/all.yaml": Documents(WidgetCRD("up: {type: boolean}"), Widget("db", "")), "web/map.yaml": fixed("one"),
		"held/all.yaml":    Documents(ConfigMap("held", "1"), fluxFolder("below", "")),
		"db/operator.yaml": fluxFolder("operator", ""), "operator/map.yaml": ConfigMap("operator", "1"),
		"below/map.yaml":  ConfigMap("below", "1"),
		"tenant/map.yaml": ConfigMap("tenant", "1"), "far/map.yaml": ConfigMap("far", "1"),
	})
	child := func(name string) string { return "ks:" + e.NS + "/" + name }
	assert.Contains(t, e.AwaitOutcome(child("far"), revision), "spec.kubeConfig is not supported")
	assert.Contains(t, e.AwaitOutcome(child("tenant"), revision), "powerless")
	e.AwaitDrift(child("held"), "ConfigMap held: deleted")
	e.AwaitDrift(child("below"), "ConfigMap below: deleted")
	e.AwaitReason(child("db"), revision, status.WaitingForHealth)
	e.AwaitField("configmap/operator", ".data.value", "1") // A child may be what makes its parent healthy.
	for _, name := range []string{"fixed", "held", "below", "tenant", "far"} {
		assert.False(t, e.Exists("configmap/"+name), name)
	}

	e.Commit(Files{"db/all.yaml": Documents(WidgetCRD("up: {type: boolean}"), Widget("db", "up: true"))})
	e.AwaitField("configmap/fixed", ".data.value", "one")
	e.Commit(Files{"web/map.yaml": fixed("two")})
	e.AwaitField("configmap/fixed", ".data.value", "two")
}

func TestFluxHelmReleasesAreDeployedAsTheyAre(t *testing.T) {
	e := New(t)
	remotes := startFluxRemotes(e)
	template := valueMap("{{ .Release.Name }}", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}") +
		"  version: {{ .Chart.Version }}\n  {{ .Values.key | default \"key\" }}: x\n"
	digest := remotes.publish("1.0.0", template)
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "word=from-the-secret")
	releases := func(key string) string {
		return Documents(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {values.yaml: '{a: map, b: map, c: map}'}}",
			fluxObject("HelmRelease", "ranged", fluxRangedChart+`, values: {b: inline, c: inline}, driftDetection: {mode: enabled},
  valuesFrom: [{kind: Secret, name: live, valuesKey: word, targetPath: c}, {kind: ConfigMap, name: values}],
  postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/post", "value": "done"}]'}]}}]`),
			fluxObject("HelmRelease", "oci", fluxChartRef+`, targetNamespace: $NS-new, install: {createNamespace: true},
  upgrade: {remediation: {retries: 1}}, values: {a: x, key: '`+key+"'}"),
		)
	}
	e.Start("--allow-remote", remotes.charts+","+remotes.oci)
	e.Deploy(Files{
		"holdfast.yaml": Config("path: cluster, expand: true"),
		"cluster/all.yaml": Documents(fluxFolder("apps", ""), fluxFolder("sources", ""), fluxObject("Kustomization", "artifact",
			"interval: 1h, prune: true, targetNamespace: $NS, path: web/plain, sourceRef: {kind: OCIRepository, name: web}")),
		"sources/all.yaml": remotes.sources(), "apps/all.yaml": releases("good"),
	})
	assert.Equal(t, "map inline from-the-secret", e.Field("configmap/ranged", ".data.value"))
	assert.Equal(t, "1.0.0", e.Field("configmap/artifact", ".data.value"))
	assert.Equal(t, "done", e.Field("configmap/ranged", ".data.post"))
	assert.Equal(t, "1.0.0+"+digest[:12], e.Field("configmap/$NS-new/$NS-new-oci", ".data.version"))

	e.Patch("configmap/ranged", "kubectl-patch", `{"data": {"post": "edited"}}`)
	e.AwaitField("configmap/ranged", ".data.post", "done")
	remotes.publish("1.1.0", template)
	e.AwaitField("configmap/ranged", ".data.version", "1.1.0")

	e.Commit(Files{"apps/all.yaml": releases("not a key")})
	e.AwaitPath("hr:"+e.NS+"/oci", func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, status.RolledBack, path.Condition(status.Ready).Reason, "%+v", path.Conditions)
	})
}
