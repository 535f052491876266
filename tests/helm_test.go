package tests

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func chartFile(name, more string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" + more
}

func valueMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  value: " + value + "\n"
}

func TestChartRendersAsHelmTemplateDoes(t *testing.T) {
	e := New(t)
	e.Program("helm", "create", "web")
	files := Files{
		"holdfast.yaml": Config(
			"path: web, helm: {valuesFiles: [../values/prod.yaml], values: {replicaCount: 3, extra: {enabled: true}}}"),
		"values/prod.yaml": "\ufeffreplicaCount: 2\r\ningress: {enabled: true}\r\nextra: {text: prod}\r\nglobal: {region: north}\r\n",
		"web/Chart.yaml": chartFile("web", `dependencies:
  - {name: part, version: 1.x, repository: "file://../part", alias: extra, condition: extra.enabled}
  - {name: part, version: 1.x, repository: "file://../part", alias: absent, condition: absent.enabled}
`),
		"web/.helmignore": "*.bak\n", "web/templates/old.bak": "{{ broken", "web/files/motd.txt": "hello\n",
		"web/crds/widget.yaml": WidgetCRD(""),
		"web/templates/more.yaml": valueMap("more", `{{ .Files.Get "files/motd.txt" | quote }}`) +
			"  value: repeated\n  big: {{ 12345678 | quote }}\n" +
			"  id: {{- if false }}{{ randAlpha 3 }}{{ else if true }} fixed {{- end }}\n  all: >-\n" +
			"  {{- range $i, $x := list 1 2 }}\n    {{ $x -}} , {{- $i }}\n  {{- end }}\n",
		"web/templates/unended.yaml": "{{- if true }}\n" + valueMap("unended", "|") + "    line\n{{- end }}",
		"part/Chart.yaml":            chartFile("part", ""), "part/values.yaml": "enabled: false\ntext: default\n",
		"part/templates/map.yaml": valueMap("{{ .Chart.Name }}",
			`"{{ .Values.text }} {{ .Values.global.region }} {{ .Release.Namespace }} {{ .Release.Name }}"`),
	}
	writeUncommitted(e, files)
	rendered := Objects(t, e.Succeed("render"))
	e.Program("helm", "dependency", "build", "--skip-refresh", "web")
	expected := Objects(t, e.Program("helm", "template", "web", "web", "--include-crds", "-n", "$NS",
		"-f", "values/prod.yaml", "--set", "replicaCount=3,extra.enabled=true"))
	assert.Len(t, expected, 9)
	assert.ElementsMatch(t, expected, rendered)
	assert.ElementsMatch(t, expected, Objects(t, e.Succeed("render")), "with the dependency in charts/")

	writeUncommitted(e, Files{
		"holdfast.yaml": Config("path: site"),
		"site/kustomization.yaml": `namespace: $NS
namePrefix: a-
helmGlobals: {chartHome: ..}
helmCharts: [{name: part, releaseName: r, namespace: $NS, valuesFile: v.yaml, valuesInline: {global: {region: south}}}]
patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/patched", "value": "yes"}]'}]
`,
		"site/v.yaml": "text: file",
	})
	// This kubectl asks for the version in a way, and expects a number, that only Helm 3 has.
	helm := filepath.Join(t.TempDir(), "helm")
	require.NoError(t, os.WriteFile(helm,
		[]byte("#!/bin/sh\n[ \"$1\" = version ] && echo v3.0.0 || exec '"+e.Tool("helm")+"' \"$@\"\n"), 0o700))
	expected = Objects(t, e.Program("kubectl", "kustomize", "site", "--enable-helm",
		"--helm-command", helm, "--load-restrictor", "LoadRestrictionsNone"))
	assert.Equal(t, expected, Objects(t, e.Succeed("render")))
}

func TestChartsComeFromListedRepositoriesOnce(t *testing.T) {
	e, published := New(t), t.TempDir()
	writeUncommitted(e, Files{
		"part/Chart.yaml":         chartFile("part", ""),
		"part/templates/map.yaml": valueMap("{{ .Release.Name }}", "{{ .Values.text }}"),
	})
	e.Program("helm", "package", "part", "-d", published)
	e.Program("helm", "repo", "index", published)
	files := http.FileServer(http.Dir(published))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "open-sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	defer web.Close()
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer images.Close()
	oci := strings.Replace(images.URL, "http", "oci", 1) + "/charts"
	e.Program("helm", "push", filepath.Join(published, "part-1.0.0.tgz"), oci, "--plain-http")
	from := func(repo, version string) string {
		return fmt.Sprintf("chart: part, repo: %q, version: %q", repo, version)
	}
	writeUncommitted(e, Files{
		"holdfast.yaml": Config("path: a, helm: {"+from(web.URL, "1.0.0")+"}",
			"path: no-folder, helm: {values: {text: inline}, "+from(oci, "1.0.0")+"}", "path: c", "path: d"),
		"a/values.yaml": "text: file", "c/values.yaml": "part: {text: dependency}",
		"c/Chart.yaml": chartFile("c", "dependencies: [{name: part, version: ^1, repository: '"+web.URL+"'}]"),
		"c/Chart.lock": "dependencies: [{name: part, version: 1.0.0, repository: '" + web.URL + "'}]",
		"d/kustomization.yaml": "helmCharts: [{name: part, version: 1.0.0, repo: '" + oci + "', " +
			"releaseName: d, valuesInline: {text: kustomized}}]",
		"logins.json": fmt.Sprintf(`{"auths": {%q: {"username": "u", "password": "open-sesame"}}}`, web.Listener.Addr()),
	})
	assert.Equal(t, 4, strings.Count(e.Holdfast("render").Stderr, "--allow-remote"))
	args := []string{"render", "--allow-remote", web.URL + "," + oci, "--cache-dir", t.TempDir()}
	assert.Contains(t, e.Holdfast(args...).Stderr, "401")
	args = append(args, "--registry-config", "logins.json")
	rendered := e.Succeed(args...)
	assertContainsAll(t, rendered, "value: file", "value: inline", "name: no-folder", "value: dependency", "value: kustomized")

	require.NoError(t, os.Mkdir(filepath.Join(published, "moved"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(published, "moved", "index.yaml"),
		[]byte("entries: {part: [{version: 1.0.0, urls: ['"+oci+"/part:1.0.0']}]}"), 0o600))
	writeUncommitted(e, Files{
		"moved.yaml":   Config("path: m, helm: {" + from(web.URL+"/moved", "1.0.0") + "}"),
		"m/values.yml": "text: short-extension", "m/Values.json": "{}",
	})
	refused := e.Holdfast("render", "--config", "moved.yaml", "--allow-remote", web.URL, "--registry-config", "logins.json")
	assert.Contains(t, refused.Stderr, "the index points to "+oci)
	moved := e.Holdfast(append(args, "--config", "moved.yaml")...)
	assertContainsAll(t, moved.Stdout+moved.Stderr, "value: short-extension", "m/Values.json: the file is not read")

	writeUncommitted(e, Files{
		"other.yaml": Config("path: a, helm: {"+from(web.URL, "1.x")+"}", "path: b, helm: {"+from(web.URL, "2.0.0")+"}"),
	})
	assertContainsAll(t, e.Holdfast(append(args, "--config", "other.yaml")...).Stderr, "is not pinned", "does not list it")
	web.Close()
	images.Close()
	assert.Equal(t, rendered, e.Succeed(args...), "from the cache")
}

const generatingTemplates = `{{- $ca := genCA "authority" 365 }}
{{- $cert := genSignedCert "web" nil (list "web") 365 $ca }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  # more
  password: {{ $password }}
  key: {{ $cert.Key | quote }}
  {{- range .Values.users }}
  {{ . }}: {{ include "random" $ }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: derived}
data:
  value: "login {{ $password }}"
  checksum: {{ $password | sha256sum }}
  started: {{ now | quote }}
  hash: {{ bcrypt $password | quote }}
`

func TestGeneratedValuesOutlastRestartsRevertsUpgradesAndRenamings(t *testing.T) {
	e := New(t)
	files := func(folder, template, users string) Files {
		return Files{
			"holdfast.yaml":                           Config("path: " + folder + ", drift: revert, helm: {releaseName: web}"),
			folder + "/Chart.yaml":                    chartFile("web", ""),
			folder + "/values.yaml":                   "users: [" + users + "]",
			folder + "/templates/_helpers.tpl":        `{{ define "random" }}{{ randAlphaNum 20 }}{{ end }}`,
			folder + "/templates/" + folder + ".yaml": template,
		}
	}
	values := func() string {
		return e.Field("secret/generated", ".data['password','key','first','second']") + e.Field("configmap/derived", ".data")
	}
	daemon := e.Start()
	e.Deploy(files("app", generatingTemplates, "first, second"))
	before, password := values(), strings.TrimPrefix(e.Field("configmap/derived", ".data.value"), "login ")
	assert.NotEqual(t, e.Field("secret/generated", ".data.first"), e.Field("secret/generated", ".data.second"))
	assert.Zero(t, e.Holdfast("diff").Code)

	stored := e.Store().GeneratedName("app")
	onState(e, "delete", "secret", stored)
	e.AwaitEvent(e.Instance.Namespace, "StateLost")
	daemon.Stop()
	restarted := time.Now()
	daemon = e.Start()
	e.Deploy(nil)
	assert.Empty(t, e.Writes(restarted))
	e.Kubectl("delete", "secret/generated")
	setValue(e, "derived", "hand")
	e.Eventually(func(c *assert.CollectT) { assert.Equal(c, before, values()) })

	upgraded := strings.Replace("{{- $other := randAlphaNum 20 }}\n"+generatingTemplates, "# more", "added: {{ $other }}", 1)
	e.Deploy(files("app", upgraded, "zeroth, first, second"))
	assert.Equal(t, before, values())
	e.Deploy(files("renamed", upgraded, "zeroth, first, second"), "app")
	assert.Equal(t, before, values())
	assert.NotContains(t, daemon.Log()+e.Succeed("history", "-o", "json")+storedState(e), password)

	daemon.Stop()
	onState(e, "delete", "secret", stored, e.Store().GeneratedName("renamed"))
	assert.Contains(t, e.Sync().Stdout, "change helm.generation")
	assert.Equal(t, before, values())
	e.Commit(Files{"holdfast.yaml": Config("path: renamed, helm: {releaseName: web, generation: 2}")})
	require.Zero(t, e.Sync().Code)
	assert.NotContains(t, values(), password)
}

func hookJob(name, events, more string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: %s
  annotations: {helm.sh/hook: %q, %s}
spec:
  ttlSecondsAfterFinished: 600
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: job}]}}
`, name, events, more)
}

// endJob waits for a run other than the one given, has its Pod end in the phase, and returns its UID.
func endJob(e *Env, name, earlier, phase string) (uid string) {
	e.T.Helper()
	var pod string
	e.Eventually(func(c *assert.CollectT) {
		uid = e.UID("job/" + name)
		require.NotContains(c, []string{Absent, earlier}, uid)
		pod = e.Kubectl("get", "pods", "-o", "name", "-l", "batch.kubernetes.io/controller-uid="+uid)
		require.NotEmpty(c, pod)
	})
	e.Kubectl("patch", pod, "--subresource", "status", "-p", `{"status":{"phase":"`+phase+`"}}`)
	return uid
}

func TestHooksRunInOrderOncePerChange(t *testing.T) {
	e := New(t)
	daemon := e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "text: one",
		"app/templates/map.yaml": valueMap("a", "{{ .Values.text }}"),
		"app/templates/hooks.yaml": Documents(
			hookJob("a-second", "pre-install", "helm.sh/hook-weight: '5', helm.sh/hook-delete-policy: hook-succeeded"),
			hookJob("migrate", "pre-install,pre-upgrade", "helm.sh/hook-weight: '-1'"),
			annotated("helm.sh/hook: post-upgrade", ConfigMap("after", "1")), hookJob("check", "test", ""),
			hookJob("farewell", "pre-delete", ""),
		),
	})
	e.AwaitReason("app", revision, status.WaitingForHook)
	assert.False(t, e.Exists("job/a-second"))
	daemon.Stop()
	daemon = e.Start()
	run := endJob(e, "migrate", "", "Succeeded")
	e.AwaitField("job/migrate", ".spec.ttlSecondsAfterFinished", "600")
	assert.False(t, e.Exists("configmap/a"))
	endJob(e, "a-second", "", "Succeeded")
	assert.Equal(t, 1, e.AwaitReady(revision).Paths[0].Objects)
	for _, object := range []string{"job/a-second", "job/check", "job/farewell", "configmap/after"} {
		assert.False(t, e.Exists(object), object)
	}
	daemon.Stop()
	e.Start()
	e.Deploy(Files{"app/values.yaml": "text: one # the same objects"})
	assert.Equal(t, run, e.UID("job/migrate"))

	writeUncommitted(e, Files{"app/values.yaml": "text: two"})
	assertContainsAll(t, e.Holdfast("diff").Stdout, "pre-upgrade hook", "2 to run")
	revision = e.Commit(nil)
	run = endJob(e, "migrate", run, "Failed")
	assert.Contains(t, e.AwaitReason("app", revision, status.HookFailed).Condition(status.Ready).Message, "the pre-upgrade hook Job")
	assert.Equal(t, "one", e.Field("configmap/a", ".data.value"))
	e.Succeed("revert", "app")
	endJob(e, "migrate", run, "Succeeded")
	e.AwaitReady(revision)
	assert.Equal(t, "two", e.Field("configmap/a", ".data.value"))
	assert.True(t, e.Exists("configmap/after"))
	assert.False(t, e.Exists("job/a-second"))
}

func TestChartSeesTheClusterWithItsPathsRightsAndKeepsWhatHelmKeeps(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "secret", "generic", "existing", "--from-literal", "word=from-the-cluster")
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: app, prune: always"), "app/Chart.yaml": chartFile("app", ""), "app/crds/widget.yaml": WidgetCRD(""),
		"app/templates/map.yaml": valueMap("a",
			`"{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}"`),
		"app/templates/found.yaml": valueMap("found", `{{ (lookup "v1" "Secret" "$NS" "existing").data.word | b64dec }}`),
		"app/templates/kept.yaml":  annotated("helm.sh/resource-policy: keep", ConfigMap("kept", "1")),
	})
	assert.Equal(t, "34 true", e.Field("configmap/a", ".data.value"))
	assert.Equal(t, "from-the-cluster", e.Field("configmap/found", ".data.value"))
	assert.NotContains(t, storedState(e), "from-the-cluster")
	e.Deploy(nil, "app/crds", "app/templates/kept.yaml")
	assert.True(t, e.Exists("configmap/kept"))
	assert.True(t, e.Exists("customresourcedefinition/widgets.$NS.example.com"))

	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, serviceAccount: $NS/default")})
	assert.Contains(t, e.AwaitReason("app", revision, status.RenderFailed).Condition(status.Ready).Message, `cannot get resource "secrets"`)
}

func TestReleaseOfTheHelmCommandIsComparedAndNeverWritten(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Program("helm", "create", "web")
	started := time.Now()
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: web, type: helm-release, drift: revert, helm: {valuesFiles: [prod.yaml]}"),
		"web/prod.yaml": "replicaCount: 2\nnote: only-in-values", "web/templates/map.yaml": valueMap("note", "{{ .Values.note }}"),
	})
	e.AwaitDrift("web", "Release web: deleted")
	e.Program("helm", "install", "web", "web", "-n", "$NS", "-f", "web/prod.yaml")
	assert.Equal(t, 4, e.AwaitDrift("web").Objects)

	e.Program("helm", "upgrade", "web", "web", "-n", "$NS", "--reuse-values", "--set", "note=set-by-hand,service.port=80")
	e.Kubectl("scale", "deployment/web", "--replicas", "5")
	setValue(e, "note", "edited")
	e.Deploy(Files{"web/Chart.yaml": chartFile("web", "")})
	e.AwaitDrift("web", "Release web: values.note: changed (value hidden)", "Release web: version: 1.0.0 -> 0.1.0",
		"Deployment web: spec.replicas: 2 -> 5", "ConfigMap note: data.value: changed (value hidden)")
	issue := awaitIssue(e, github, "open", "version")
	scan := e.Holdfast("scan", "--repo", e.Repo.URL())
	assert.Equal(t, 1, scan.Code)
	assert.Contains(t, scan.Stdout, "revision 2 differs from Git")
	assert.NotRegexp(t, "only-in-values|set-by-hand", issue.Body+scan.Stdout+storedState(e))
	assert.Contains(t, e.Holdfast("revert", "web").Stderr, "never applied")

	e.Program("helm", "upgrade", "web", "web", "-n", "$NS", "-f", "web/prod.yaml", "--force-conflicts")
	e.AwaitDrift("web")
	awaitIssue(e, github, "closed", "")
	assert.Empty(t, slices.DeleteFunc(e.Writes(started), func(write string) bool { return strings.Contains(write, "selfsubjectreviews") }))
}

func TestEachChartOfAKustomizationHasItsOwnInstallAndUpgrades(t *testing.T) {
	e := New(t)
	hook := func(event string) string {
		return annotated("helm.sh/hook: "+event, ConfigMap(`"{{ .Release.Name }}-`+event+`"`, "1"))
	}
	site := func(charts string) Files {
		return Files{"site/kustomization.yaml": "helmGlobals: {chartHome: ..}\nhelmCharts: [" + charts + "]"}
	}
	e.Commit(Files{
		"holdfast.yaml": Config("path: site, prune: always"), "part/Chart.yaml": chartFile("part", ""), "part/values.yaml": "text: one",
		"part/templates/all.yaml": Documents(valueMap("{{ .Release.Name }}", "{{ .Values.text }}"),
			hook("pre-install"), hook("post-upgrade")),
	})
	e.Start()
	e.Deploy(site("{name: part, releaseName: a}"))
	e.Deploy(site("{name: part, releaseName: a}, {name: part, releaseName: b}"))
	assert.True(t, e.Exists("configmap/b-pre-install"))
	e.Deploy(site("{name: part, releaseName: a}, {name: part, releaseName: b, valuesInline: {text: two}}"))
	assert.Equal(t, []bool{true, false, true},
		[]bool{e.Exists("configmap/a-pre-install"), e.Exists("configmap/a-post-upgrade"), e.Exists("configmap/b-post-upgrade")})

	// What the helm command has taken over is released, also before its path has read the release.
	e.Program("helm", "install", "a", "part", "-n", "$NS", "--take-ownership", "--force-conflicts", "--no-hooks")
	files := site("{name: part, releaseName: b, valuesInline: {text: two}}")
	files["holdfast.yaml"] = Config("path: site, prune: always", "path: a, type: helm-release, drift: off")
	e.Deploy(files)
	assert.True(t, e.Exists("configmap/a"))
}
