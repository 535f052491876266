package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestRolloutsAndWorkflowsAreOrdinaryObjects(t *testing.T) {
	for kind, owned := range map[string]bool{"Application": true, "AppProject": true, "Rollout": false, "Workflow": false} {
		assert.Equal(t, owned, Reader{}.Owns(schema.GroupKind{Group: group, Kind: kind}), kind)
	}
}

func TestAnApplicationThatArgoCDWouldSkipIsNoChild(t *testing.T) {
	reading := Reader{}.Read(objectOf(t, group+"/v1alpha1", "Application",
		"{metadata: {name: web, annotations: {argocd.argoproj.io/hook: Skip}}, spec: {"+toShop+fromWeb+"}}"), world{})
	assert.Empty(t, reading.Units)
	assert.Len(t, reading.Notes, 1)
}

func TestSyncPolicy(t *testing.T) {
	for policy, want := range map[string]string{
		"":                "never notify never",
		"automated: null": "never notify never",
		"automated: {}":   "always notify never",
		"automated: {enabled: false, selfHeal: true, prune: true}":         "never notify never",
		"automated: {selfHeal: true, prune: true}, retry: {limit: 3}":      "always revert guarded",
		"automated: {prune: true}, syncOptions: [Prune=false]":             "always notify never",
		"automated: {prune: true}, syncOptions: [Prune=confirm]":           "always notify guarded confirm",
		"automated: {}, syncOptions: [Force=true, CreateNamespace=true]":   "always notify never recreate namespace",
		"automated: {}, syncOptions: [Force=false, CreateNamespace=false]": "always notify never",
	} {
		u := world{}.read(t, toShop+fromWeb+"syncPolicy: {"+policy+"}")
		require.NoError(t, u.Err, policy)
		s, word := u.Settings, func(has bool, word string) string { return map[bool]string{true: " " + word}[has] }
		assert.Equal(t, want, fmt.Sprintf("%s %s %s", s.Apply, s.Drift, s.Prune)+
			word(s.ConfirmPrune, "confirm")+word(s.Recreate, "recreate")+word(s.CreateNamespace, "namespace"), policy)
	}
	u := world{}.read(t, toShop+fromWeb+
		"syncPolicy: {syncOptions: [CreateNamespace=true, Tidy=true], managedNamespaceMetadata: {labels: {a: b}}}")
	assert.Equal(t, &recipe.Namespace{Name: "shop", Labels: map[string]string{"a": "b"}}, u.Recipe.Namespace)
	assert.Equal(t, []string{`Argo CD has no sync option "Tidy", so it has no effect`}, u.Notes)
}

func TestOnlyThisClustersApplicationsAreForIt(t *testing.T) {
	named := declaring(
		argoSecret(t, "cluster", "", "name: home, server: HERE"),
		argoSecret(t, "cluster", "", "name: edge, server: 'https://edge.example.com'"))
	renamed := declaring(argoSecret(t, "cluster", "", "name: in-cluster, server: 'https://edge.example.com'"),
		argoSecret(t, "cluster", "", "name: home, server: HERE"))
	for _, c := range []struct {
		world       world
		destination string
		elsewhere   bool
	}{
		{world{}, "name: in-cluster", false},
		{world{}, "server: 'https://kubernetes.default.svc/'", false},
		{world{}, "server: 'https://kubernetes.default.svc.cluster.local:443'", false},
		{world{}, "server: 'https://kubernetes.default.svc.example.com'", true},
		{world{}, "server: 'https://me:hunter2@edge.example.com'", true},
		{world{}, "name: home", true},
		{named, "name: home", false},
		{named, "name: edge", true},
		{renamed, "name: in-cluster", true},
	} {
		u := c.world.read(t, fromWeb+"destination: {"+c.destination+"}")
		require.NoError(t, u.Err, c.destination)
		assert.Equal(t, c.elsewhere, u.Elsewhere, c.destination)
		assert.Equal(t, c.elsewhere, len(u.Recipe.Parts) == 0, c.destination)
		assert.NotContains(t, fmt.Sprint(u.Notes), "hunter2")
	}
	u := world{failure: errors.New("timeout")}.read(t, fromWeb+"destination: {name: home}")
	assert.ErrorContains(t, u.Err, "timeout", "an outage must not make it look like another cluster's")
}

func TestWhatIsWrongOrUnsupportedFailsByName(t *testing.T) {
	with := func(options string) string { return toShop + "source: {repoURL: OURS, path: web, " + options + "}" }
	for spec, want := range map[string]string{
		fromWeb: "neither name nor server",
		fromWeb + "destination: {name: in-cluster, server: HERE}":  "both name and server",
		fromWeb + "destination: {server: HERE, namespace: '../x'}": "spec.destination.namespace",
		toShop:                                                                 "no source",
		toShop + "sourceHydrator: {}":                                          "spec.sourceHydrator is not supported",
		toShop + fromWeb + "syncpolicy: {}":                                    "spec.syncpolicy is not supported",
		toShop + "source: {path: web}":                                         "repoURL is missing",
		with("tagPrefix: web/"):                                                "spec.source.tagPrefix is not supported",
		with("targetRevision: 1.2"):                                            "spec.source.targetRevision cannot be a JSON number",
		with("helm: {version: v2}"):                                            "helm.version",
		with("helm: {values: '[a]'}"):                                          "helm.values is not a mapping",
		with("helm: {valueFiles: [$v/a.yaml]}"):                                `no source has the ref of "$v/a.yaml"`,
		with("kustomize: {version: v3.5.4}"):                                   "kustomize.version",
		with("kustomize: {images: [web]}"):                                     "kustomize.images",
		with("plugin: {}"):                                                     "plugin has no name",
		with("plugin: {name: nix}"):                                            `the plugin "nix"`,
		with("plugin: {name: mapped, env: [{name: A, value: b}]}"):             "plugin.env",
		with("kustomize: {images: ['web:$ARGOCD_APP_REVISION']}"):              "ARGOCD_APP_REVISION",
		with("helm: {releaseName: a}, directory: {recurse: true}"):             "directory and helm",
		toShop + "source: {repoURL: OURS, path: ../web}":                       "path cannot be",
		toShop + "sources: [{repoURL: OURS, ref: a}, {repoURL: OURS, ref: a}]": "spec.sources[1]: ref",
		toShop + fromWeb + "ignoreDifferences: [{kind: Secret, jqPathExpressions: ['.data | keys']}]":             "jqPathExpressions",
		toShop + fromWeb + "syncPolicy: {automated: {prune: true}, syncOptions: [PrunePropagationPolicy=orphan]}": "orphan",
	} {
		u := world{plugins: map[string]config.Type{"mapped": config.TypeHelm}}.read(t, spec)
		assert.ErrorContains(t, u.Err, want, spec)
		assert.Equal(t, "app:argocd/web", u.Name)
	}
}

func TestWhereASourceIs(t *testing.T) {
	const other = "https://git.example.com/ops/other"
	git := func(url, ref string) recipe.Source {
		return recipe.Source{Kind: recipe.Git, URL: url, Ref: recipe.Ref{Name: ref}, Interval: pollInterval}
	}
	oci := func(ref recipe.Ref) recipe.Source {
		return recipe.Source{Kind: recipe.OCI, URL: "oci://r.example.com/web", Ref: ref, Interval: pollInterval}
	}
	charts := recipe.Source{Kind: recipe.ChartRepository, URL: "oci://r.example.com/charts", Interval: pollInterval}
	for written, want := range map[string]recipe.Source{
		"repoURL: OURS, targetRevision: main":                            {},
		"repoURL: OURS, targetRevision: v1":                              git(ours, "v1"),
		"repoURL: '" + other + "'":                                       git(other, ""),
		"repoURL: r.example.com/charts, chart: web":                      charts,
		"repoURL: 'oci://r.example.com/charts/web', chart: web":          charts,
		"repoURL: 'oci://r.example.com/web', targetRevision: 1.2.3":      oci(recipe.Ref{Tag: "1.2.3"}),
		"repoURL: 'oci://r.example.com/web', targetRevision: 1.x":        oci(recipe.Ref{SemVer: "1.x"}),
		"repoURL: 'oci://r.example.com/web', targetRevision: 'sha256:0'": oci(recipe.Ref{Digest: "sha256:0"}),
	} {
		u := world{}.read(t, toShop+"source: {path: ., "+written+"}")
		require.NoError(t, u.Err, written)
		assert.Equal(t, want, u.Recipe.Parts[0].Source, written)
	}
}

func TestALoginGoesOnlyToItsRepository(t *testing.T) {
	w := declaring(
		argoSecret(t, "repo-creds", "", "url: 'https://git.example.com', username: u, password: wide"),
		argoSecret(t, "repository", "", "url: 'https://git.example.com/a.git', username: u, password: exact"),
		argoSecret(t, "repository", "", "url: 'https://git.example.com/b', username: u, password: theirs, project: team"))
	for url, want := range map[string]string{"com/A": "exact", "com/b": "wide", "com.example.org/a": ""} {
		u := w.read(t, toShop+"source: {path: ., repoURL: 'https://git.example."+url+"'}")
		assert.Equal(t, want, u.Recipe.Parts[0].Source.Login.Password, url)
	}

	w = declaring(argoSecret(t, "repo-creds", "", "url: 'git@git.example.com:team', sshPrivateKey: KEY"),
		objectOf(t, "v1", "ConfigMap", "{metadata: {namespace: argocd, name: "+knownHostsName+"}, data: {ssh_known_hosts: HOSTS}}"))
	u := w.read(t, toShop+"source: {path: ., repoURL: 'git@git.example.com:team/a.git'}")
	assert.Equal(t, recipe.Login{SSHKey: "KEY", KnownHosts: "HOSTS"}, u.Recipe.Parts[0].Source.Login)
}

func TestAChartWithValuesFromAnotherSource(t *testing.T) {
	u := world{}.read(t, toShop+fromWeb+`sources: [
		{repoURL: "https://charts.example.com/", chart: shop, targetRevision: 1.x, helm: {
			valueFiles: [$v/$ARGOCD_APP_NAME.yaml], values: "lost: true", valuesObject: {kept: true}, skipCrds: true,
			fileParameters: [{name: f, path: $v/f.txt}],
			parameters: [{name: s, value: "1", forceString: true}, {name: a, value: "x,$ARGOCD_APP_NAMESPACE$$$HOME"},
				{name: l, value: "{a,b}"}]}},
		{repoURL: OURS, ref: v}, {repoURL: OURS, path: ./extra/, directory: {}}]`)
	require.NoError(t, u.Err)
	require.Len(t, u.Recipe.Parts, 2)
	assert.Equal(t, map[string]recipe.Source{"v": {}}, u.Recipe.Refs)
	assert.Equal(t, recipe.Chart{
		Name: "shop", Version: "1.x", ReleaseName: "web", Namespace: "shop", SkipCRDs: true, AsTemplate: true,
		ValuesFiles: []string{"$v/web.yaml"}, Values: []json.RawMessage{[]byte(`{"kept":true}`)},
		Parameters: []recipe.Parameter{
			{Name: "a", Value: `x\,shop$`}, {Name: "l", Value: "{a,b}"},
			{Name: "s", Value: "1", As: recipe.SetString}, {Name: "f", Value: "$v/f.txt", As: recipe.SetFile},
		},
	}, u.Recipe.Parts[0].Chart)
	assert.Equal(t, config.Helm{Repo: "https://charts.example.com", Chart: "shop", Version: "1.x", ReleaseName: "web", Wait: true},
		u.Settings.Helm)
	assert.Equal(t, "extra", u.Recipe.Parts[1].Folder)
	assert.Equal(t, recipe.Detect, u.Recipe.Parts[1].Tool, "options that say nothing choose no tool")
}

func TestFilesInTheFolderOverrideTheOptions(t *testing.T) {
	u := world{files: map[string]string{
		"web/.argocd-source.yaml":       "path: elsewhere\nkustomize: {nameSuffix: -all, images: [a:1]}",
		"web/.argocd-source-web.yaml":   "kustomize: {images: ['r:5000/a:2', 'b=r/c@sha256:0', 'd=*:3']}",
		"web/.argocd-source-other.yaml": "kustomize: {namePrefix: other-}",
	}}.read(t, toShop+"source: {repoURL: OURS, path: web, kustomize: {namePrefix: a-, replicas: [{name: web, count: '2'}]}}")
	require.NoError(t, u.Err)
	assert.Equal(t, "web", u.Recipe.Parts[0].Folder)
	assert.Equal(t, recipe.Kustomize, u.Recipe.Parts[0].Tool)
	assert.Equal(t, recipe.Overlay{
		NamePrefix: "a-", NameSuffix: "-all", Replicas: []recipe.Replicas{{Name: "web", Count: 2}},
		Images: []recipe.Image{
			{Name: "r:5000/a", NewTag: "2"}, {Name: "b", NewName: "r/c", Digest: "sha256:0"}, {Name: "d", NewName: "*", NewTag: "3"},
		},
	}, u.Recipe.Parts[0].Overlay)
}

func TestAMappedPluginIsABuiltInType(t *testing.T) {
	w := world{plugins: map[string]config.Type{"k": config.TypeKustomize}}
	u := w.read(t, toShop+"source: {repoURL: OURS, path: web, plugin: {name: k}}")
	require.NoError(t, u.Err)
	assert.Equal(t, recipe.Kustomize, u.Recipe.Parts[0].Tool)
}

func TestJQ(t *testing.T) {
	for query, want := range map[string][]string{
		`.webhooks[]?.clientConfig.caBundle`:                         {"webhooks[*].clientConfig.caBundle"},
		`.metadata.annotations."a.b/c", .data["x"], .spec.args[2]`:   {`metadata.annotations["a.b/c"]`, "data.x", "spec.args[2]"},
		`.spec.containers[] | select(.name == "app") | .image`:       {`spec.containers["app"].image`},
		`.env | .[]? | select(.name=="A" or .name=="B").value`:       {`env["A"].value`, `env["B"].value`},
		`.spec.rules[] | select(.name | startswith("autogen-"))`:     {`spec.rules["autogen-*"]`},
		`.spec.containers[] | select(.name != "app")`:                nil,
		`.spec.containers[] | select(.name == "a" and .name == "b")`: nil,
		`.a, .b | .c`: nil, `.`: nil, ``: nil, `.a |`: nil, `.a,`: nil,
	} {
		assert.Equal(t, want, fromJQ(query), query)
	}
}

func TestIgnoreDifferencesSelectAsInArgoCD(t *testing.T) {
	w := declaring(settingsMap(t, `resource.customizations.ignoreDifferences.batch_CronJob: "jsonPointers: [/spec/suspend]"`))
	u := w.read(t, toShop+fromWeb+`ignoreDifferences: [
		{group: apps, kind: Deployment, name: web, jsonPointers: [/spec/replicas], managedFieldsManagers: [scaler]},
		{kind: StatefulSet, jsonPointers: [/spec/replicas]},
		{kind: "*", jsonPointers: [/metadata/annotations/a~1b, /data/*]},
		{group: "*.example.com", kind: "*", jqPathExpressions: [.spec.size]}]`)
	require.NoError(t, u.Err)
	assert.Len(t, u.Notes, 2)
	for _, c := range []struct {
		group, kind, name string
		field             fields.Path
		ignored           bool
	}{
		{"apps", "Deployment", "web", drift.Replicas, true},
		{"apps", "Deployment", "other", drift.Replicas, false},
		{"apps", "StatefulSet", "web", drift.Replicas, false},
		{"", "Secret", "web", fields.Keys("metadata", "annotations", "a/b"), true},
		{"", "Secret", "web", fields.Keys("data", "key"), false},
		{"apps", "Deployment", "other", fields.Keys("metadata", "annotations", "a/b"), false},
		{"db.example.com", "Database", "web", fields.Keys("spec", "size"), true},
		{"db.example.org", "Database", "web", fields.Keys("spec", "size"), false},
		{"batch", "CronJob", "web", fields.Keys("spec", "suspend"), true},
		{"", "Service", "web", fields.Keys("metadata", "labels", "app.kubernetes.io/instance"), true},
	} {
		id := resource.ID{Group: c.group, Kind: c.kind, Namespace: "shop", Name: c.name}
		rules := drift.RulesFor(u.Settings, id)
		assert.Equal(t, c.ignored, rules.Ignores(id, c.field), c)
		assert.Equal(t, c.kind == "Deployment" && c.name == "web", len(rules.IgnoreManagers) == 1, c)
	}
}

func TestWavesOrderApplicationsOnlyWithAHealthCheck(t *testing.T) {
	inWave := func(name, wave, policy string) unit.Object {
		return objectOf(t, group+"/v1alpha1", "Application", "{metadata: {namespace: argocd, name: "+name+
			", annotations: {argocd.argoproj.io/sync-wave: '"+wave+"'}}, spec: {"+toShop+fromWeb+"syncPolicy: {"+policy+"}}}")
	}
	last := inWave("last", "5", "")
	w := declaring(inWave("first", "-1", "automated: {}"), inWave("second", "1", "automated: {}"), inWave("manual", "2", ""), last)
	assert.Empty(t, readApplication(last, w).DependsOn)
	w.objects = append(w.objects, settingsMap(t, "resource.customizations.health.argoproj.io_Application: lua"))
	assert.Equal(t, []string{"app:argocd/second"}, readApplication(last, w).DependsOn)
}
