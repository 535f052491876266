package flux

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

func TestKustomizationBecomesSettingsAndRecipe(t *testing.T) {
	u := with().read(t, kustomization(`path: ./../apps/web/, interval: 10m, prune: true, wait: true, force: true, targetNamespace: prod,
		serviceAccountName: deployer, dependsOn: [{name: db}, {name: crds, namespace: infra}], namePrefix: a-, nameSuffix: -z,
		components: [../tls], images: [{name: web, newTag: "2"}], patches: [{patch: "[]", target: {kind: Service}}],
		commonMetadata: {labels: {team: shop}}, healthCheckExprs: [{apiVersion: example.com/v1, kind: Database, current: status.up}]`))
	want := config.Defaults("")
	want.Drift, want.Recreate, want.Namespace, want.Timeout = config.DriftRevert, true, "prod", 9*time.Minute+30*time.Second
	want.ServiceAccount = config.ServiceAccount{Namespace: "shop", Name: "deployer"}
	want.Health = []config.HealthRule{{Group: "example.com", Kind: "Database", Current: "status.up"}}
	assert.Equal(t, unit.Unit{
		Name: "ks:shop/web", Settings: want, DependsOn: []string{"ks:shop/db", "ks:infra/crds"}, WaitsForChildren: true,
		Interval: 10 * time.Minute,
		Recipe: recipe.Recipe{Parts: []recipe.Part{{
			Tool: recipe.Flux, Folder: "apps/web", Labels: map[string]string{"team": "shop"},
			Overlay: recipe.Overlay{
				Namespace: "prod", NamePrefix: "a-", NameSuffix: "-z", Components: []string{"../tls"},
				Images:  []recipe.Image{{Name: "web", NewTag: "2"}},
				Patches: []recipe.Patch{{Patch: "[]", Target: &recipe.Selector{Kind: "Service"}}},
			},
		}}},
	}, u)
}

func TestWhatFluxWouldKeepIsKept(t *testing.T) {
	w := with(charts, object("GitRepository shop/held", "url: '"+ourURL+"', suspend: true"))
	w.root = func(p *config.Path) { p.Prune = config.PruneAlways }
	assert.Equal(t, config.PruneAlways, w.read(t, kustomization("prune: true")).Settings.Prune)
	assert.Equal(t, config.PruneNever, w.read(t, kustomization("prune: false, deletionPolicy: Delete")).Settings.Prune)
	assert.Equal(t, config.PruneGuarded, w.read(t, kustomization("prune: true, deletionPolicy: Orphan")).Settings.Prune)

	marked := func(key string) unit.Object {
		o := release("")
		o.JSON = append([]byte(`{"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/`+key+`": "disabled"}},`), o.JSON[1:]...)
		return o
	}
	assert.Equal(t, config.PruneGuarded, w.read(t, marked("prune")).Settings.Prune)
	for _, o := range []unit.Object{
		marked("reconcile"), kustomization("suspend: true"), release("suspend: true"),
		object("Kustomization shop/web", "sourceRef: {kind: GitRepository, name: held}"),
	} {
		assert.Equal(t, config.ApplyNever, w.read(t, o).Settings.Apply, "%s", o.JSON)
	}
}

func TestHealthChecksSayWhatIsWaitedFor(t *testing.T) {
	const releaseCheck = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: db}"
	for spec, want := range map[string][]any{
		"":                                       {false, false, []string(nil)},
		"healthChecks: [" + releaseCheck + "]":   {false, false, []string{"hr:shop/db"}},
		"healthChecks: [{kind: Pod, name: web}]": {true, true, []string(nil)},
		"wait: true, healthChecks: [" + releaseCheck + "]": {true, true, []string(nil)},
	} {
		u := with().read(t, kustomization(spec))
		assert.Equal(t, want, []any{u.Settings.Wait, u.WaitsForChildren, u.WaitsFor}, spec)
	}
}

func TestVariablesAreLayeredAsFluxDoes(t *testing.T) {
	w := with(object("ConfigMap shop/a", `A: map, B: map, C: map`), object("Secret shop/b", `B: "pass\nword\n"`))
	u := w.read(t, kustomization(`postBuild: {substitute: {C: inline},
		substituteFrom: [{kind: ConfigMap, name: a}, {kind: Secret, name: b}, {kind: Secret, name: none, optional: true}]}`))
	assert.Equal(t, &recipe.PostBuild{Variables: map[string]string{"A": "map", "B": "password", "C": "inline"}},
		u.Recipe.Parts[0].PostBuild)
	assert.Equal(t, []string{"password"}, u.Recipe.Sensitive)
	assert.False(t, u.Recipe.Incomplete)

	w.offline = true
	u = w.read(t, kustomization("postBuild: {substituteFrom: [{kind: Secret, name: none}]}"))
	assert.True(t, u.Recipe.Incomplete)
	assert.True(t, u.Recipe.Parts[0].PostBuild.Always)
	assert.Nil(t, w.read(t, kustomization("postBuild: {}")).Recipe.Parts[0].PostBuild)
}

func TestDecryptionTakesTheKeysOfItsSecret(t *testing.T) {
	o := kustomization("decryption: {provider: sops, secretRef: {name: keys}}")
	assert.Equal(t, map[string][]byte{"a.agekey": []byte("KEY")}, with(object("Secret shop/keys", "a.agekey: KEY")).read(t, o).Recipe.Keys)
	assert.Contains(t, with().read(t, o).Notes[0], "Secret shop/keys does not exist")
}

func TestSources(t *testing.T) {
	const other = "https://git.example.com/other"
	for spec, want := range map[string]recipe.Source{
		"GitRepository url: '" + ourURL + "', ref: {name: refs/heads/main}": {},
		"GitRepository url: '" + ourURL + "', ignore: /docs":                {Ignore: &recipe.Ignore{Lines: "/docs"}},
		"GitRepository url: '" + ourURL + "', sparseCheckout: [apps/]":      {},
		"GitRepository url: '" + ourURL + "', ref: {tag: v1}":               {Kind: recipe.Git, URL: ourURL, Ref: recipe.Ref{Tag: "v1"}},
		"GitRepository url: '" + other + "', interval: 1m, secretRef: {name: basic}": {
			Kind: recipe.Git, URL: other, Ref: recipe.Ref{Branch: "master"}, Interval: time.Minute,
			Login: recipe.Login{Username: "u", Password: "p"},
		},
		"GitRepository url: 'ssh://git@example.com/other', ref: {branch: dev}, secretRef: {name: ssh}": {
			Kind: recipe.Git, URL: "ssh://git@example.com/other", Ref: recipe.Ref{Branch: "dev"},
			Login: recipe.Login{SSHKey: "KEY", Passphrase: "phrase", KnownHosts: "HOSTS"},
		},
		"GitRepository url: '" + ourURL + "', include: [{repository: {name: lib}, fromPath: base}]": {
			Kind: recipe.Composition, Copies: []recipe.Copy{{From: "**"}, {From: "base/**", To: "lib/"}},
		},
		"OCIRepository url: 'oci://docker.io/a/b', ref: {semver: 1.x}, layerSelector: {mediaType: x/y}, secretRef: {name: docker}": {
			Kind: recipe.OCI, URL: "oci://docker.io/a/b", Ref: recipe.Ref{SemVer: "1.x"}, Layer: "x/y",
			Login: recipe.Login{Username: "u", Password: "p"},
		},
		"OCIRepository url: 'oci://example.com/a/b', secretRef: {name: docker}": {Kind: recipe.OCI, URL: "oci://example.com/a/b"},
	} {
		kind, spec, _ := strings.Cut(spec, " ")
		w := with(
			object(kind+" infra/source", spec), object("GitRepository infra/lib", "url: '"+ourURL+"'"),
			object("Secret infra/basic", "username: u, password: p"),
			object("Secret infra/ssh", "identity: KEY, password: phrase, known_hosts: HOSTS"),
			object("Secret infra/docker", `.dockerconfigjson: '{"auths": {"https://index.docker.io/v1/": {"auth": "dTpw"}}}'`),
		)
		u := w.read(t, object("Kustomization shop/web", "path: apps/web, sourceRef: {kind: "+kind+", name: source, namespace: infra}"))
		assert.Equal(t, want, u.Recipe.Parts[0].Source, spec)
	}
	bootstrap := object("GitRepository flux-system/flux-system", "url: 'ssh://git@mirror.example.com/x', ref: {branch: prod}")
	assert.Zero(t, with(bootstrap).read(t, kustomization("")).Recipe.Parts[0].Source)
}

func TestOfflineAFolderThatOnlyAnotherBranchCanHaveIsFetched(t *testing.T) {
	for spec, want := range map[[2]string]recipe.SourceKind{{"team", "here"}: "", {"team", "there"}: recipe.Git, {"main", "there"}: ""} {
		w := with(object("GitRepository shop/ours", "url: '"+ourURL+"', ref: {branch: "+spec[0]+"}"))
		w.offline, w.files = true, fstest.MapFS{"here/a.yaml": {}}
		u := w.read(t, object("Kustomization shop/web", "sourceRef: {kind: GitRepository, name: ours}, path: "+spec[1]))
		assert.Equal(t, want, u.Recipe.Parts[0].Source.Kind, spec)
	}
}

func TestArtifactGenerators(t *testing.T) {
	const sources = "sources: [{alias: repo, kind: GitRepository, name: flux-system, namespace: flux-system}], "
	w := with(
		object("ArtifactGenerator shop/fixed", sources+`artifacts: [{name: all, copy: [{from: "@repo/apps/**", to: "@artifact/"},
			{from: "@repo/prod.yaml", to: "@artifact/values.yaml", strategy: Merge, exclude: ["*.md"]}]}]`),
		object("ArtifactGenerator shop/each", sources+`pathPattern: "@repo/apps/{app}/envs/{env}",
			artifacts: [{name: "{app}-{env}", copy: [{from: "@repo/apps/{app}/envs/{env}/**", to: "@artifact/"}]}]`),
	)
	w.files = fstest.MapFS{"apps/Web/envs/prod/a.yaml": {}, "apps/Web/envs/file": {}}
	from := func(name string) unit.Object {
		return object("Kustomization shop/web", "sourceRef: {kind: ExternalArtifact, name: "+name+"}")
	}
	assert.Equal(t, []recipe.Copy{{From: "apps/**"}, {From: "prod.yaml", To: "values.yaml", Merge: true, Exclude: []string{"*.md"}}},
		w.read(t, from("all")).Recipe.Parts[0].Source.Copies)
	assert.Equal(t, []recipe.Copy{{From: "apps/Web/envs/prod/**"}}, w.read(t, from("web-prod")).Recipe.Parts[0].Source.Copies)
	assert.ErrorContains(t, w.try(t, from("web-file")).Err, "ExternalArtifact shop/web-file: no ArtifactGenerator makes it")

	w = with(object("OCIRepository shop/remote", "url: 'oci://example.com/a'"), object("ArtifactGenerator shop/each",
		`sources: [{alias: r, kind: OCIRepository, name: remote}], pathPattern: "@r/{app}", artifacts: [{name: "{app}"}]`))
	assert.Equal(t, []string{"oci://example.com/a"}, w.read(t, from("web")).Needs)
}

func TestReleaseBecomesSettingsAndRecipe(t *testing.T) {
	u := with(charts).read(t, release(`targetNamespace: prod, timeout: 9m, dependsOn: [{name: db}], values: {a: 1},
		install: {createNamespace: true}, upgrade: {crds: CreateReplace}, postRenderers: [{kustomize: {images: [{name: a, newName: b}]}}]`))
	want := config.Defaults("")
	want.Namespace, want.CreateNamespace, want.Timeout = "prod", true, 9*time.Minute
	want.Helm = config.Helm{Repo: "https://charts.example.com", Chart: "web", Version: "1.x", ReleaseName: "prod-web", Wait: true}
	assert.Equal(t, unit.Unit{
		Name: "hr:shop/web", Settings: want, DependsOn: []string{"hr:shop/db"},
		Recipe: recipe.Recipe{Parts: []recipe.Part{{
			Tool:   recipe.Helm,
			Source: recipe.Source{Kind: recipe.ChartRepository, URL: "https://charts.example.com", Interval: 10 * time.Minute},
			Chart: recipe.Chart{
				Name: "web", Version: "1.x", ReleaseName: "prod-web", Namespace: "prod", FilesReplaceDefaults: true, PostRenderHooks: true,
				Values:        []json.RawMessage{[]byte(`{"a":1}`)},
				PostRenderers: []recipe.Overlay{{Images: []recipe.Image{{Name: "a", NewName: "b"}}}},
			},
		}}},
	}, u)
}

func TestLongReleaseNamesEndInAHash(t *testing.T) {
	assert.Equal(t, strings.Repeat("a", 53), shortened(strings.Repeat("a", 53)))
	assert.Equal(t, strings.Repeat("a", 40)+"-a3f01b693925", shortened(strings.Repeat("a", 54)))
}

func TestCharts(t *testing.T) {
	w := with(charts, object("OCIRepository shop/oci", "url: 'oci://example.com/charts/web', ref: {tag: 1.2.3}"),
		object("HelmChart shop/chart", "chart: web, sourceRef: {kind: HelmRepository, name: charts}"))
	type described struct {
		repo, chart, version string
		withRevision         bool
	}
	const local = "chart: ./charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}"
	for spec, want := range map[string]described{
		"chartRef: {kind: OCIRepository, name: oci}":                       {"oci://example.com/charts", "web", "1.2.3", true},
		"chartRef: {kind: HelmChart, name: chart}":                         {"https://charts.example.com", "web", "*", false},
		"chart: {kind: OCIRepository, spec: {url: 'oci://example.com/a'}}": {"oci://example.com", "a", "latest", true},
		"chart: {spec: {" + local + "}}":                                   {"", "charts/web", "", false},
		"chart: {spec: {reconcileStrategy: Revision, " + local + "}}":      {"", "charts/web", "", true},
	} {
		u := w.read(t, object("HelmRelease shop/web", spec))
		helm := u.Settings.Helm
		assert.Equal(t, want, described{helm.Repo, helm.Chart, helm.Version, u.Recipe.Parts[0].Chart.VersionFromRevision}, spec)
	}
}

func TestReleasePolicies(t *testing.T) {
	for spec, want := range map[string]config.OnFailure{
		"":                                      "",
		"install: {remediation: {retries: 3}}":  "",
		"upgrade: {remediation: {retries: 3}}":  config.OnFailureRollback,
		"upgrade: {remediation: {retries: -1}}": config.OnFailureRollback,
		"upgrade: {remediation: {remediateLastFailure: true}}":                   config.OnFailureRollback,
		"upgrade: {remediation: {retries: 3, remediateLastFailure: false}}":      config.OnFailureStay,
		"upgrade: {remediation: {retries: 3}, strategy: {name: RetryOnFailure}}": config.OnFailureStay,
	} {
		assert.Equal(t, want, with(charts).read(t, release(spec)).Settings.OnFailure, spec)
	}
	for mode, want := range map[string]config.Drift{"": "notify", "enabled": "revert", "warn": "notify", "disabled": "off"} {
		assert.Equal(t, want, with(charts).read(t, release("driftDetection: {mode: '"+mode+"'}")).Settings.Drift, mode)
	}
	u := with(charts).read(t, release(`install: {disableWait: true, disableHooks: true, crds: Skip},
		upgrade: {disableWait: true, disableHooks: true}`))
	chart := u.Recipe.Parts[0].Chart
	assert.Equal(t, []bool{false, false, true, true}, []bool{u.Settings.Wait, u.Settings.Helm.Wait, chart.SkipHooks, chart.SkipCRDs})
	assert.True(t, chart.CreateOnlyCRDs)
}

func TestValuesAreLayeredAsFluxDoes(t *testing.T) {
	w := with(charts, object("ConfigMap shop/plain", "values.yaml: 'a: 1'"),
		object("Secret shop/private", `values.yaml: 'db: {password: hunter2, pins: [1234567], tls: true}', quoted: '"007"', raw: 'a,{b}'`))
	u := w.read(t, release(`values: {a: 2}, valuesFrom: [{kind: Secret, name: private, valuesKey: quoted, targetPath: x.y},
		{kind: ConfigMap, name: plain}, {kind: Secret, name: private}, {kind: Secret, name: none, optional: true},
		{kind: Secret, name: private, valuesKey: none, optional: true},
		{kind: Secret, name: private, valuesKey: raw, targetPath: z, literal: true}]`))
	chart := u.Recipe.Parts[0].Chart
	assert.Equal(t, []json.RawMessage{[]byte("a: 1"), []byte("db: {password: hunter2, pins: [1234567], tls: true}"), []byte(`{"a":2}`)},
		chart.Values)
	assert.Equal(t, []recipe.Parameter{
		{Name: "x.y", Value: "007", As: recipe.SetString}, {Name: "z", Value: `a\,\{b\}`, As: recipe.SetString},
	}, chart.Parameters)
	assert.Equal(t, []string{"007", "hunter2", "1234567", "a,{b}"}, u.Recipe.Sensitive)

	w.offline = true
	assert.True(t, w.read(t, release("valuesFrom: [{kind: Secret, name: none}]")).Recipe.Incomplete)
}

func TestIgnoreRules(t *testing.T) {
	u := with().read(t, kustomization(`ignore: [{paths: [/spec/replicas, /metadata/annotations/a.io~1b, /spec/ports/0], target: {
		group: cert-manager.io, kind: (Deployment|DaemonSet), name: web-.*}}, {paths: [""]}]`))
	patterns := []fields.Pattern{
		fields.MustPattern("spec.replicas"), fields.MustPattern(`metadata.annotations["a.io/b"]`), fields.MustPattern(`spec.ports["0"]`),
	}
	assert.Equal(t, []config.IgnoreRule{
		{Group: "cert-manager.io", Kind: "Deployment", Name: "web-*", Fields: patterns},
		{Group: "cert-manager.io", Kind: "DaemonSet", Name: "web-*", Fields: patterns},
		{Fields: []fields.Pattern{fields.MustPattern("[*]")}},
	}, u.Settings.IgnoreFields)

	for expression, want := range map[string][]string{
		`^a\.b$`: {"a.b"}, "web(-canary)?": {"web", "web-canary"}, "db-[01]": {"db-0", "db-1"}, ".+-x": {"?*-x"},
		`\d+`: nil, "[^a]": nil, "(?i)web": nil, "(": nil, "a|b+": nil, "[a-z][a-z]": nil,
	} {
		assert.Equal(t, want, globsOf(expression), expression)
	}
}

func TestWhatIsWrongOrUnsupportedFailsByName(t *testing.T) {
	w := with(charts, object("Secret shop/private", `values.yaml: hunter2, list: 'hunter2,hunter2'`),
		object("GitRepository shop/loop", "url: '"+ourURL+"', include: [{repository: {name: loop}}]"),
		object("GitRepository shop/modules", "url: '"+ourURL+"', recurseSubmodules: true"),
		object("GitRepository shop/sparse", "url: '"+ourURL+"', sparseCheckout: [apps]"),
		object("GitRepository shop/password", "url: 'https://me:hunter2@example.com/a'"),
		object("GitRepository shop/file", "url: 'file:///etc'"),
		object("ArtifactGenerator shop/g", `artifacts: [{name: tar, copy: [{from: "@a/b.tgz", to: "@artifact/", strategy: Extract}]}]`),
	)
	from := func(kind, name string) unit.Object {
		return object("Kustomization shop/web", "sourceRef: {kind: "+kind+", name: "+name+"}")
	}
	for want, o := range map[string]unit.Object{
		"spec.kubeConfig is not supported":                   release("kubeConfig: {secretRef: {name: a}}"),
		"spec.install.future, spec.prunee is not supported":  release("prunee: true, install: {future: 1}"),
		"spec.patchesStrategicMerge is not supported":        kustomization("validation: client, patchesStrategicMerge: []"),
		"spec is not as Flux defines it":                     kustomization("prune: maybe"),
		"spec.dependsOn[0].readyExpr is not supported":       kustomization("dependsOn: [{name: a, readyExpr: 'true'}]"),
		"spec.targetNamespace is not a valid name":           kustomization("targetNamespace: A/b"),
		"spec.healthCheckExprs[0].current cannot be used":    kustomization("healthCheckExprs: [{apiVersion: a/v1, current: '1 +'}]"),
		"spec.ignore[0].target with a labelSelector":         kustomization("ignore: [{paths: [/a], target: {labelSelector: a=b}}]"),
		`spec.postBuild has the variable "a-b"`:              kustomization("postBuild: {substitute: {a-b: c}}"),
		"substituteFrom[0]: Secret shop/none: it is neither": kustomization("postBuild: {substituteFrom: [{kind: Secret, name: none}]}"),
		"spec.valuesFrom[0]: Secret shop/private: it is forbidden": release(
			"serviceAccountName: nobody, valuesFrom: [{kind: Secret, name: private, optional: true}]"),
		"values.yaml of Secret shop/private is not a YAML mapping": release("valuesFrom: [{kind: Secret, name: private}]"),
		"Secret shop/private has no key a":                         release("valuesFrom: [{kind: Secret, name: private, valuesKey: a}]"),
		"cannot put list of Secret shop/private": release(
			"valuesFrom: [{kind: Secret, name: private, valuesKey: list, targetPath: a}]"),
		"spec.upgrade.preserveValues is not supported": release("upgrade: {preserveValues: true}"),
		"spec.uninstall.disableHooks alone":            release("uninstall: {disableHooks: true}"),
		"either spec.chart or spec.chartRef":           release("chartRef: {kind: OCIRepository, name: a}"),
		"the kind Bucket is not supported":             from("Bucket", "a"),
		"GitRepository shop/none: it is neither":       from("GitRepository", "none"),
		"sources that include each other":              from("GitRepository", "loop"),
		"spec.recurseSubmodules is not supported":      from("GitRepository", "modules"),
		"spec.sparseCheckout without the folder .":     from("GitRepository", "sparse"),
		"a password in spec.url":                       from("GitRepository", "password"),
		"spec.url is not usable":                       from("GitRepository", "file"),
		"copy.strategy: Extract is not supported":      from("ExternalArtifact", "tar"),
	} {
		err := w.try(t, o).Err
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Less(t, len(err.Error()), 300)
		}
	}
}

func TestWhatShouldBeSignedIsNotApplied(t *testing.T) {
	w := with(charts, object("OCIRepository shop/signed", "url: 'oci://example.com/a', verify: {provider: cosign}"),
		object("GitRepository shop/signed", "url: 'https://example.com/a', verify: {secretRef: {name: keys}}"))
	for _, o := range []unit.Object{
		object("Kustomization shop/web", "sourceRef: {kind: OCIRepository, name: signed}"),
		object("Kustomization shop/web", "sourceRef: {kind: GitRepository, name: signed}"),
		object("HelmRelease shop/web", "chartRef: {kind: OCIRepository, name: signed}"),
		object("HelmRelease shop/web", "chart: {spec: {chart: a, verify: {}, sourceRef: {kind: HelmRepository, name: charts}}}"),
	} {
		assert.ErrorContains(t, w.read(t, o).ErrIfApplied, "spec.verify of", "%s", o.JSON)
	}
}

func TestOtherObjectsGetOneNote(t *testing.T) {
	for _, kind := range []string{"Alert", "ImagePolicy", "ResourceSet"} {
		o := object(kind+" shop/a", "")
		require.True(t, Reader{}.Owns(o.GroupKind()), kind)
		reading := Reader{}.Read(o, with())
		assert.Empty(t, reading.Units, kind)
		assert.Len(t, reading.Notes, 1, kind)
	}
	assert.Zero(t, Reader{}.Read(charts, with()))
	signed := object("GitRepository flux-system/flux-system", "verify: {secretRef: {name: keys}}")
	assert.Contains(t, Reader{}.Read(signed, with()).Notes[0], "--verify-keys")
	assert.False(t, Reader{}.Owns(schema.GroupKind{Group: "kustomize.config.k8s.io", Kind: "Kustomization"}))
}
