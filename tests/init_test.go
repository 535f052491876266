package tests

import (
	"fmt"
	"os"
	"path/filepath"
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

func argoApplication(name, spec string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s}, spec: {%s}}", name, spec)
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

func TestInitTranslatesFluxAndItsObjectsAreAdoptedInPlace(t *testing.T) {
	e := New(t)
	git(e, "remote", "add", "upstream", "git@example.com:shop/deploy.git")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(e.Expand(Documents(
		fluxRepository("here", "https://example.com/shop/deploy"), fluxRepository("other", "https://user:CANARY@example.com/other"),
		fluxKustomization("infra", "here",
			"path: ./infra, prune: false, targetNamespace: $NS, ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]"),
		fluxKustomization("foreign", "other", "path: ./"),
		fluxKustomization("tenant", "here", "path: tenant, serviceAccountName: deployer, wait: true, timeout: 2m, force: true, "+
			"targetNamespace: a, postBuild: {substitute: {a: b}}, dependsOn: [{name: infra}, {name: foreign}, {name: gone}], prune: true"),
	)), "\n", "\r\n"))
	require.NoError(t, err)
	writeUncommitted(e, Files{
		"clusters/prod/all.yaml":    wide,
		"clusters/staging/all.yaml": fluxKustomization("infra", "here", "path: staging"),
		"staging/a.yaml":            ConfigMap("staging", "1"),
		"infra/a.yaml":              ConfigMap("a", "git"),
		"tenant/a.yaml":             "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: elsewhere}}",
		"tenant/kustomization.yaml": "resources: [a.yaml]",
	})
	output, paths, policies := initialized(e, "clusters/prod")
	assert.Equal(t, map[string]string{"infra": "plain never revert never", "tenant": "kustomize never revert guarded"}, policies)
	tenant := paths["tenant"]
	assert.Equal(t, "a {flux-system deployer} [infra] true 2m0s true", fmt.Sprintf("%v %v %v %v %v %v",
		tenant.Namespace, tenant.ServiceAccount, tenant.DependsOn, tenant.Wait, tenant.Timeout, tenant.Recreate))
	assert.False(t, paths["infra"].Wait)
	assert.Equal(t, "[{ Deployment   [spec.replicas]}]", fmt.Sprint(paths["infra"].IgnoreFields))
	assertContainsAll(t, output, "spec.postBuild is not carried over", "comes from example.com/other",
		"dependency on gone", "which is left out", "another namespace (ConfigMap b)", "only Flux's own objects")
	assert.NotContains(t, output, "CANARY")

	e.KubectlWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {kustomize.toolkit.fluxcd.io/name: infra}}, "+
		"data: {value: git}}\n---\n",
		"apply", "--server-side", "--field-manager", "kustomize-controller", "-f", "-")
	uid := e.UID("configmap/a")
	written, _, _ := strings.Cut(filesIn(t, e.Repo.Dir())["holdfast.yaml"], "  - path: tenant")
	e.Commit(Files{"holdfast.yaml": written}, "clusters")
	require.Zero(t, e.Sync().Code)
	assert.NotContains(t, e.Field("configmap/a", ".metadata.labels"), "holdfast")
	e.Commit(Files{"holdfast.yaml": strings.ReplaceAll(written, "\n    apply: never\n", "\n    apply: always\n    adopt: true\n")})
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, uid, e.UID("configmap/a"))
	assert.Contains(t, e.Field("configmap/a", ".metadata.labels"), "holdfast")
	assert.NotContains(t, e.Field("configmap/a", ".metadata.labels"), "fluxcd")
}

func TestInitTranslatesArgoApplications(t *testing.T) {
	e := New(t)
	const repo = "repoURL: 'https://example.com/deploy', "
	writeUncommitted(e, Files{
		"argo/all.yaml": "---\n" + Documents(
			argoApplication("shop", "destination: {namespace: shop}, "+
				"syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}, source: {"+repo+
				`path: chart, helm: {valueFiles: [prod.yaml, gone.yaml], ignoreMissingValueFiles: true, skipCrds: true,
    values: "b: inline\nc: 'yes'", parameters: [{name: b, value: 'x,y'}, {name: d.e, value: '1', forceString: true}]}},
  ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas, /metadata/annotations/a.b~1c],
    managedFieldsManagers: [scaler],
  jqPathExpressions: ['.spec.containers[] | select(.name == "app") | .image', '.webhooks[]?.caBundle', '.a | length']}]`),
			argoApplication("second",
				"sources: [{"+repo+"path: chart, helm: {valueFiles: [$v/chart/prod.yaml], valuesObject: {b: object}}}, {"+repo+"ref: v}]"),
			argoApplication("remote", "source: {repoURL: 'https://charts.example.com', chart: c, targetRevision: 1.0.0}"),
			argoApplication("plain", "destination: {name: far}, source: {"+repo+"path: plain, kustomize: {namePrefix: a}}"),
			"{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: set}}"),
		"chart/Chart.yaml": chartFile("chart", ""),
		"chart/prod.yaml":  "a: file",
		"chart/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n" +
			"data:\n  value: {{ .Values.a }}-{{ .Values.b }}",
		"plain/a.yaml":  "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {argocd.argoproj.io/hook: PreSync}}}",
		"unused/a.yaml": ConfigMap("unused", "1"),
	})
	output, paths, policies := initialized(e)
	assert.Equal(t, map[string]string{
		"chart":           "helm never revert guarded",
		"releases/second": "helm never notify never",
		"plain":           "plain never notify never",
		"unused":          "plain never notify guarded",
	}, policies)
	shop := paths["chart"]
	assert.JSONEq(t, `{"b": "x,y", "c": "yes", "d": {"e": "1"}}`, string(shop.Helm.Values))
	assert.Equal(t,
		`[{apps Deployment   [spec.replicas metadata.annotations["a.b/c"] spec.containers[app].image webhooks[*].caBundle]}] [scaler]`,
		fmt.Sprint(shop.IgnoreFields, shop.IgnoreManagers))
	assertContainsAll(t, e.Succeed("render"), "name: shop", "file-x,y", "name: second", "file-object")
	assertContainsAll(t, output, "CreateNamespace=true", "source.helm.skipCrds", ".a | length",
		"--allow-remote https://charts.example.com", "another cluster, far",
		"source.kustomize.namePrefix", "synced by hand", "ApplicationSet set")
}

func TestInitOnlyComparesAFolderThatIsDeployedFromAnotherAndNotesWhatItDoesNotRead(t *testing.T) {
	e := New(t)
	marked := func(name, metadata string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}}", name, metadata)
	}
	writeUncommitted(e, Files{
		"clusters/prod/all.yaml":           fluxKustomization("apps", "here", "path: apps"),
		"argo/all.yaml":                    argoApplication("web", "source: {path: apps/web}"),
		".sourceignore":                    "*.md",
		"apps/web/.argocd-source-web.yaml": "kustomize: {images: [web:2]}",
		"apps/web/all.yaml": Documents(
			marked("a", "annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}"),
			marked("b", "annotations: {kustomize.toolkit.fluxcd.io/ssa: ignore}"),
			marked("c", "annotations: {kustomize.toolkit.fluxcd.io/ssa: Merge}"),
			marked("d", "labels: {kustomize.toolkit.fluxcd.io/reconcile: disabled}"),
			marked("e", "annotations: {argocd.argoproj.io/sync-options: 'Prune=confirm, Replace=true'}"),
			marked("calm", "annotations: {kustomize.toolkit.fluxcd.io/ssa: Override, argocd.argoproj.io/sync-options: Replace=false}")),
	})
	output, _, policies := initialized(e, "apps")
	assert.Equal(t, map[string]string{"apps/web": "plain never notify guarded"}, policies)
	assertContainsAll(t, output, "objects in argo, clusters/prod may deploy", ".sourceignore is not read",
		"apps/web/.argocd-source-web.yaml is not read",
		"Replace=true is not read (ConfigMap e)")
	assert.NotRegexp(t, `ConfigMap [a-d]\b|confirm`, output, "marks that keep their meaning need no note")
	assert.NotContains(t, output, "calm")
}

func TestInitLeavesOutHelmValuesThatLookLikeCredentials(t *testing.T) {
	e := New(t)
	const helm = `helm: {values: "db: {password: CANARY, existingSecret: db, url: 'pg://a:CANARY@db'}\n` +
		`env: [{name: API_TOKEN, value: CANARY}]",
  parameters: [{name: apiKey, value: CANARY}, {name: size, value: big}]}`
	writeUncommitted(e, Files{
		"dump/all.yaml": Documents(argoApplication("local", "source: {path: chart, "+helm+"}"),
			argoApplication("commented", "source: {repoURL: 'https://charts.example.com', chart: c, targetRevision: '*', "+helm+"}")),
		"chart/Chart.yaml":       chartFile("chart", ""),
		"chart/templates/a.yaml": ConfigMap("a", "1"),
	})
	output, paths, _ := initialized(e)
	assert.JSONEq(t, `{"db": {"existingSecret": "db"}, "size": "big"}`, string(paths["chart"].Helm.Values))
	assertContainsAll(t, output, "left out: apiKey, db.password, db.url, env;", "do not commit dump/all.yaml")
	assert.NotContains(t, output+filesIn(t, e.Repo.Dir())["holdfast.yaml"], "CANARY")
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
