package tests

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-gitops/holdfast/internal/config"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// initialized runs init, and checks that its file validates and repeats every remark. It returns each path as "type apply drift prune" too.
func initialized(e *Env, args ...string) (output string, paths map[string]config.Path, policies map[string]string) {
	e.T.Helper()
	output = e.Succeed(append([]string{"init"}, args...)...)
	e.Succeed("validate")
	text, err := os.ReadFile(filepath.Join(e.Repo.Dir(), "holdfast.yaml"))
	require.NoError(e.T, err)
	for line := range strings.Lines(output) {
		if remark, found := strings.CutPrefix(line, "    "); found {
			assert.Contains(e.T, string(text), "# "+remark)
		}
	}
	configuration, err := config.Load(os.DirFS(e.Repo.Dir()), "")
	require.NoError(e.T, err)
	paths, policies = map[string]config.Path{}, map[string]string{}
	for _, p := range configuration.Paths {
		paths[p.Path], policies[p.Path] = p, fmt.Sprintf("%s %s %s %s", p.Type, p.Apply, p.Drift, p.Prune)
	}
	return output, paths, policies
}

func fluxKustomization(name, source, spec string) string {
	return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: flux-system},\n"+
		"  spec: {interval: 10m, sourceRef: {kind: GitRepository, name: %s}, %s}}", name, source, spec)
}

func fluxRepository(name, url string) string {
	return fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s, namespace: flux-system}, "+
		"spec: {url: '%s'}}", name, url)
}

func TestInitFindsWhatIsDeployedAndNeverOverwrites(t *testing.T) {
	e := New(t)
	assertRefused(e, 1, "nothing was written", "init")
	writeUncommitted(e, Files{
		"web/base/kustomization.yaml":  "resources: [a.yaml]",
		"web/base/a.yaml":              ConfigMap("web", "1"),
		"web/extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}",
		"web/dev/kustomization.yaml":   "\uFEFFresources:\r\n- ../base\r\n",
		"web/prod/kustomization.yaml":  "resources: [../base]",
		"web/own/kustomization.yaml":   "{namespace: own, resources: [../base]}",
		"chart/Chart.yaml":             chartFile("chart", ""),
		"chart/templates/a.yaml":       ConfigMap("chart", "1"),
		"library/Chart.yaml":           chartFile("library", "type: library"),
		"cloud/main.tf":                `module "net" { source = "../net" }`,
		"net/main.tf":                  "",
		"plain/a.yaml":                 ConfigMap("a", "1"),
		"plain/deep/b.yaml":            ConfigMap("b", "1"),
		"broken/a.yaml":                "apiVersion: v1\nkind: [",
		"odd[1]/a.yaml":                ConfigMap("odd", "1"),
		"skaffold.yaml":                "{apiVersion: skaffold/v4, kind: Config, metadata: {name: a}}",
		".github/a.yaml":               ConfigMap("hidden", "1"),
	})
	output, _, policies := initialized(e)
	assert.Equal(t, map[string]string{
		"web/dev":  "kustomize never notify guarded",
		"web/prod": "kustomize never notify guarded",
		"web/own":  "kustomize always notify guarded",
		"chart":    "helm always notify guarded",
		"cloud":    "terraform never notify guarded",
		"plain":    "plain always notify guarded",
	}, policies)
	assertContainsAll(t, output, "shares objects with web/prod", "Left out: broken/a.yaml:", "read as a pattern")

	writeUncommitted(e, Files{"holdfast.yaml": "mine"})
	assertRefused(e, 1, "holdfast.yaml exists", "init")
	assert.Equal(t, "mine", filesIn(t, e.Repo.Dir())["holdfast.yaml"])
}

func TestInitExpandsTheRootOfFluxAndWritesNothingBesideIt(t *testing.T) {
	e := New(t)
	git(e, "remote", "add", "upstream", "git@example.com:shop/deploy.git")
	cluster := func(name string) string {
		return Documents(fluxRepository("flux-system", "https://example.com/shop/deploy"),
			fluxKustomization("flux-system", "flux-system", "path: ./clusters/"+name+", prune: true"))
	}
	more := fluxKustomization("more", "flux-system, namespace: flux-system", "path: more, prune: true, targetNamespace: $NS")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(e.Expand(Documents(
		fluxKustomization("apps", "flux-system", "path: ./apps, prune: true, targetNamespace: $NS"),
	)), "\n", "\r\n"))
	require.NoError(t, err)
	writeUncommitted(e, Files{
		"clusters/prod/flux-system/sync.yaml": cluster("prod"),
		"clusters/prod/apps.yaml":             wide,
		"clusters/test/flux-system/sync.yaml": cluster("test"),
		"clusters/test/apps.yaml":             fluxKustomization("apps", "flux-system", "path: apps, prune: true"),
		"apps/kustomization.yaml":             "resources: [a.yaml, more.yaml]",
		"apps/a.yaml":                         ConfigMap("a", "git"),
		"apps/more.yaml":                      more,
		"apps/off/ks.yaml":                    fluxKustomization("off", "flux-system", "path: gone, prune: true"),
		"more/a.yaml":                         ConfigMap("more", "git"),
		"unused/a.yaml":                       ConfigMap("unused", "git"),
	})
	output, paths, _ := initialized(e)
	assert.Equal(t, []string{"clusters/prod"}, slices.Collect(maps.Keys(paths)))
	assertContainsAll(t, output, "clusters/prod (apply: never, expand: true, children: 2)", "clusters/test (left out)",
		"as clusters/prod does", "reads apps/off, unused;")

	e.Commit(Files{"holdfast.yaml": filesIn(t, e.Repo.Dir())["holdfast.yaml"]})
	e.Sync()
	assert.Equal(t, "clusters/prod", e.Path("ks:flux-system/apps").Parent)
	assert.True(t, e.Path("ks:"+e.NS+"/more").Observed)
	assert.False(t, e.Exists("configmap/a") || e.Exists("configmap/more"))
	assert.Regexp(t, `(?m)^clusters/prod .*\n  ks:flux-system/apps .*\n    ks:\S+/more `, e.Holdfast("status").Stdout)

	written := filesIn(t, e.Repo.Dir())["holdfast.yaml"]
	e.Commit(Files{"holdfast.yaml": strings.Replace(written, "\n    apply: never\n", "\n    adopt: true\n", 1)})
	require.Zero(t, e.Sync().Code)
	uid := e.UID("configmap/more")
	e.Commit(Files{"holdfast.yaml": written, "apps/a.yaml": ConfigMap("a", "later"), "apps/kustomization.yaml": "resources: [a.yaml]"})
	e.Sync()
	assert.Equal(t, "git", e.Field("configmap/a", ".data.value"), "going back is one setting")
	assert.Equal(t, uid, e.UID("configmap/more"))
}

func TestInitNeverAppliesAnAppOfAppsAndListsWhatItFetches(t *testing.T) {
	e := New(t)
	git(e, "remote", "add", "upstream", "git@example.com:shop/deploy.git")
	application := func(name, source string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + "}\nspec: {project: default, " +
			"destination: {name: in-cluster, namespace: a}, syncPolicy: {automated: {}}, source: {" + source + "}}"
	}
	const here = "repoURL: 'https://example.com/shop/deploy', "
	writeUncommitted(e, Files{
		"root/Chart.yaml": chartFile("root", ""),
		"root/templates/all.yaml": Documents(
			application("web", here+"path: web"),
			application("plugin", here+"path: web, plugin: {name: mine}"),
			application("chart", "repoURL: 'https://charts.example.com', chart: c, targetRevision: 1.0.0"),
			application("other", "repoURL: 'https://user:CANARY@example.com/other', path: a")),
		"web/a.yaml":    ConfigMap("web", "1"),
		"cloud/main.tf": "",
	})
	output := e.Succeed("init")
	written := filesIn(t, e.Repo.Dir())["holdfast.yaml"]
	assert.Contains(t, written, "  - path: root\n    expand: true\n    apply: never\n    namespace: argocd\n")
	assert.NotContains(t, written, "path: web")
	assertContainsAll(t, output, "--allow-remote https://charts.example.com,https://example.com/other\n", "says why: app:argocd/plugin\n",
		"default values", "cloud (apply: never")
	assert.NotContains(t, output+written, "CANARY")
}

func TestInitOnlyComparesWhereAnotherToolMayDeploy(t *testing.T) {
	for name, test := range map[string]struct {
		files Files
		want  string
	}{
		"from another folder": {Files{"prod/all.yaml": fluxKustomization("apps", "here", "path: apps")}, "in prod may deploy"},
		"from a chart's values": {
			Files{"argo/Chart.yaml": chartFile("argo", "dependencies: [{name: argocd-apps, version: 1.0.0}]")}, "Argo CD is in use",
		},
		"from the cluster": {Files{"apps/web/.argocd-source-web.yaml": "kustomize: {images: [web:2]}"}, "Argo CD is in use"},
	} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			test.files["apps/web/a.yaml"] = ConfigMap("a", "1")
			writeUncommitted(e, test.files)
			output, _, policies := initialized(e, "apps")
			assert.Equal(t, map[string]string{"apps/web": "plain never notify guarded"}, policies)
			assert.Contains(t, output, test.want)
		})
	}
}

func TestInitWarnsWhereFluxWouldReadItsFile(t *testing.T) {
	e := New(t)
	writeUncommitted(e, Files{"a.yaml": ConfigMap("a", "1"), "flux-system/sync.yaml": Documents(
		fluxRepository("flux-system", "https://example.com/deploy"),
		fluxKustomization("flux-system", "flux-system", "path: ./, prune: true"))})
	output, paths, _ := initialized(e)
	assert.True(t, paths["."].Expand)
	assert.Contains(t, output, "add the line /holdfast.yaml to .sourceignore")
}

func TestInitOnPublicProjectsValidates(t *testing.T) {
	corpus := TestData(t, "corpus")
	e := New(t)
	for _, project := range []string{"podinfo", "metrics-server", "ingress-nginx"} {
		require.NoError(t, os.CopyFS(filepath.Join(e.Repo.Dir(), project), os.DirFS(filepath.Join(corpus, project))))
	}
	_, paths, _ := initialized(e)
	assert.Equal(t, config.ApplyAlways, paths["podinfo/kustomize"].Apply)
	assert.Equal(t, config.ApplyNever, paths["metrics-server/manifests/overlays/release"].Apply)
	assert.NotContains(t, paths, "metrics-server/manifests/base")
}
