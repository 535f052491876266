package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const webDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`

func childOf(parts ...recipe.Part) Request {
	return Request{Path: "ks:team/child", Skip: []string{"holdfast.yaml"}, Recipe: &recipe.Recipe{Parts: parts}}
}

func (f files) build(t *testing.T, r *Renderer, parts ...recipe.Part) Result {
	t.Helper()
	result, err := r.Render(t.Context(), f.snapshot(t), childOf(parts...))
	require.NoError(t, err)
	return result
}

func (f files) refusal(t *testing.T, r *Renderer, parts ...recipe.Part) string {
	t.Helper()
	_, err := r.Render(t.Context(), f.snapshot(t), childOf(parts...))
	require.Error(t, err)
	assert.NotErrorIs(t, err, ErrMissing)
	return err.Error()
}

func names(result Result) (list []string) {
	for _, o := range result.Objects {
		list = append(list, o.Name)
	}
	return list
}

func fluxPart(folder string) recipe.Part { return recipe.Part{Tool: recipe.Flux, Folder: folder} }

func TestFluxTakesTheFilesAndKustomizationsBelowAFolder(t *testing.T) {
	f := files{
		"holdfast.yaml": "paths: []", ".sops.yaml": "creation_rules: {", ".github/ci.yaml": "on: {", "values.yaml": "size: 1",
		"a.yaml": configMap("a"), "b.json": configMap("b"), ".hidden/c.yml": configMap("c"), "link.yaml": "-> a.yaml",
		"sub/own/kustomization.yaml": "resources: [d.yaml]", "sub/own/d.yaml": configMap("d"), "sub/own/unlisted.yaml": configMap("e"),
		"docs/README.md": "nothing",
	}
	result := f.build(t, shared, fluxPart("./"))
	assert.Equal(t, []string{"c .hidden/c.yml:1", "a a.yaml:1", "d sub/own/d.yaml:1"}, places(result))
	assert.Equal(t, []string{
		"link.yaml: skipped: Flux leaves out symbolic links", "values.yaml:1: skipped: not a Kubernetes object",
	}, result.Notes)
	assert.Empty(t, f.build(t, shared, fluxPart("docs")).Objects)
	assert.Equal(t, []string{"d"}, names(f.build(t, shared, fluxPart("/../sub"))))
	assert.Contains(t, f.refusal(t, shared, fluxPart("gone")), "gone: the folder does not exist")

	root := childOf(fluxPart("./gone"))
	root.Path = "gone"
	_, err := shared.Render(t.Context(), f.snapshot(t), root)
	assert.ErrorIs(t, err, ErrMissing)
}

func TestSourceIgnoreRulesHideFiles(t *testing.T) {
	f := files{
		".sourceignore": "# all but deploy\r\n/*\r\n!/deploy/prod/\r\n", "deploy/prod/.sourceignore": "*.draft.yaml",
		"other/x.yaml": "{", "deploy/test/x.yaml": "{", "deploy/prod/a.yaml": configMap("a"), "deploy/prod/b.draft.yaml": configMap("b"),
		"deploy/prod/c.yaml": configMap("c"),
	}
	part := fluxPart(".")
	assert.Equal(t, []string{"a", "c"}, names(f.build(t, shared, part)))
	part.Source.Ignore = &recipe.Ignore{Lines: "c.yaml\n!b.draft.yaml"}
	assert.Equal(t, []string{"a", "b"}, names(f.build(t, shared, part)))
	assert.Contains(t, f.refusal(t, shared, fluxPart("deploy/test")), "the folder is left out by .sourceignore")
	f["deploy/prod/kustomization.yaml"] = "resources: [b.draft.yaml]"
	assert.Contains(t, f.refusal(t, shared, fluxPart("deploy/prod")), "b.draft.yaml is left out by .sourceignore")
}

func TestFluxMergesItsOverlayIntoTheKustomization(t *testing.T) {
	f := files{
		"app/kustomization.yaml": "{resources: [web.yaml], namePrefix: own-, unknown: 1, " +
			"images: [{name: web, newName: mirror/web, newTag: 2}]}",
		"app/web.yaml":             webDeployment,
		"extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [map.yaml]}",
		"extra/map.yaml":           configMap("extra"),
	}
	part := fluxPart("app")
	part.Labels, part.Annotations = map[string]string{"team": "shop"}, map[string]string{"note": "x"}
	part.Overlay = recipe.Overlay{
		Namespace: "shop", NamePrefix: "p-", NameSuffix: "-s", Images: []recipe.Image{{Name: "web", NewTag: "3"}},
		Components: []string{"../extra", "../gone"}, IgnoreMissingComponents: true,
		Patches: []recipe.Patch{{Patch: "- {op: add, path: /spec/replicas, value: 2}", Target: &recipe.Selector{Kind: "Deployment"}}},
	}
	result := f.build(t, shared, part)
	assert.Equal(t, []string{"p-web-s app/web.yaml:1", "p-extra-s extra/map.yaml:1"}, places(result))
	assert.JSONEq(t, `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"name": "p-web-s", "namespace": "shop", "labels": {"team": "shop"}, "annotations": {"note": "x"}},
		"spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
			"spec": {"containers": [{"name": "web", "image": "mirror/web:3"}]}}}}`, contents(result)[0])
	part.Overlay.IgnoreMissingComponents = false
	assert.Contains(t, f.refusal(t, shared, part), "../gone does not exist")
	assert.Empty(t, files{"app/kustomization.yaml": "resources: []"}.build(t, shared, fluxPart("app")).Objects)
}

func TestVariablesAreSubstitutedAsFluxDoes(t *testing.T) {
	f := files{
		"app/a.yaml": configMap("${NAME}") + "size: ${SIZE}\ndata:\n  a: ${UNSET:=default} $NAME $${NAME} ${NAME^^}\n",
		"app/b.yaml": configMap("b") + "  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\ndata: {script: '${1}'}",
	}
	part := fluxPart("app")
	part.PostBuild = &recipe.PostBuild{Variables: map[string]string{"NAME": "web\n", "SIZE": "3"}}
	result := f.build(t, shared, part)
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}, "size": 3,
		"data": {"a": "default $NAME ${NAME} WEB"}}`, contents(result)[0])
	assert.Contains(t, contents(result)[1], "${1}")

	part.PostBuild.Variables = map[string]string{"SIZE": "3"}
	assert.Contains(t, f.refusal(t, shared, part), "app/a.yaml:1: ConfigMap ${NAME}: the variable NAME is not defined")
	result = f.build(t, newRenderer(t, Options{Offline: true}), part)
	assert.Equal(t, []string{"name", "b"}, names(result))
	assert.Equal(t, []string{"app/a.yaml:1: the variable NAME is not defined here, so it has a stand-in"}, result.Notes)

	part.PostBuild.Variables = map[string]string{"NAME": "web", "SIZE": "{hunter2"}
	refusal := f.refusal(t, shared, part)
	assert.Contains(t, refusal, "no valid YAML once its variables are replaced")
	assert.NotContains(t, refusal, "hunter2")
	part.PostBuild.Variables = map[string]string{"a-b": ""}
	assert.Contains(t, f.refusal(t, shared, part), `"a-b" cannot name a variable`)
	part.PostBuild.Variables = nil
	assert.Equal(t, []string{"${NAME}", "b"}, names(f.build(t, shared, part)))
}

func TestCompositionCopiesAsAnArtifactGeneratorDoes(t *testing.T) {
	f := files{
		"apps/base/a.yaml": configMap("a"), "apps/base/deep/b.yaml": configMap("b"), "apps/base/deep/b.test.yaml": configMap("test"),
		"apps/prod/a.yaml": "data: {merged: x}", "single/c.yaml": configMap("c"), "single/d.yaml": configMap("d"),
	}
	for want, copies := range map[string][]recipe.Copy{
		"out/a.yaml out/deep/b.yaml": {{From: "apps/base/**", To: "out/", Exclude: []string{"*.test.yaml"}}},
		"out/base/a.yaml":            {{From: "apps/base", To: "out", Exclude: []string{"deep"}}},
		"out/single/c.yaml":          {{From: "sin*/c.*", To: "out/"}, {From: "gone/**", To: "out/", Optional: true}},
		"out/c.yaml out/named.yaml":  {{From: "single/d.yaml", To: "out/named.yaml"}, {From: "single/c.yaml", To: "out"}},
	} {
		part := fluxPart("out")
		part.Source = recipe.Source{Kind: recipe.Composition, Copies: copies}
		all := names(f.build(t, shared, part))
		f["list.yaml"] = "resources: [" + strings.ReplaceAll(want, " ", ", ") + "]"
		part.Folder, part.Source.Copies = ".", append(copies, recipe.Copy{From: "list.yaml", To: "kustomization.yaml"})
		assert.Equal(t, all, names(f.build(t, shared, part)), want)
		assert.Len(t, all, len(strings.Fields(want)), want)
	}

	part := fluxPart(".")
	part.Source = recipe.Source{Kind: recipe.Composition, Copies: []recipe.Copy{
		{From: "apps/base/a.yaml"}, {From: "apps/prod/**", Merge: true},
	}}
	result := f.build(t, shared, part)
	assert.Equal(t, []string{"a apps/prod/a.yaml:1"}, places(result))
	assert.Contains(t, contents(result)[0], `"merged":"x"`)
	for from, want := range map[string]string{"gone/**": "has nothing of that name", "../x": "leaves its source"} {
		part.Source.Copies = []recipe.Copy{{From: from}}
		assert.Contains(t, f.refusal(t, shared, part), want)
	}
}

func TestChildDependsOnlyOnWhatItReads(t *testing.T) {
	_, repo := gitRepo(t)
	r := newRenderer(t, Options{AllowRemote: []string{repo.URL()}})
	commit := func(changed files) Fetched {
		hash, err := repo.Commit("change", changed)
		require.NoError(t, err)
		found, err := r.Fetch(t.Context(), recipe.Source{Kind: recipe.Git, URL: repo.URL(), Ref: recipe.Ref{Commit: hash}})
		require.NoError(t, err)
		return found
	}
	part := fluxPart("a")
	part.Source = recipe.Source{Kind: recipe.Composition, Copies: []recipe.Copy{{From: "apps/**"}}}
	first := commit(files{"apps/a/a.yaml": configMap("a"), "apps/b/b.yaml": configMap("b")})
	result, err := r.Render(t.Context(), first.Snapshot, childOf(part))
	require.NoError(t, err)
	assert.True(t, result.Inputs.Unchanged(commit(files{"apps/b/b.yaml": "", "apps/c/c.yaml": "", "apps/a/README.md": ""}).Snapshot))
	assert.False(t, result.Inputs.Unchanged(commit(files{"apps/.sourceignore": "a.yaml"}).Snapshot))
}

func chartFiles(folder, version string) files {
	return files{
		folder + "/Chart.yaml":  "{apiVersion: v2, name: web, version: " + version + "}",
		folder + "/values.yaml": "{a: own, b: own}",
		folder + "/big.yaml":    "{a: big}",
		folder + "/crds/crd.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, " +
			"metadata: {name: things.example.com}}",
		folder + "/templates/h.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}",
		folder + "/templates/m.yaml": configMap("{{ .Release.Name }}") +
			"data: {version: '{{ .Chart.Version }}', namespace: {{ .Release.Namespace }} }\nvalues: {{ toJson .Values }}",
	}
}

// valuesOf returns those that the chart of chartFiles was given.
func valuesOf(t *testing.T, result Result) string {
	t.Helper()
	var object struct{ Values json.RawMessage }
	require.NoError(t, json.Unmarshal(result.Objects[len(result.Objects)-1].JSON, &object))
	return string(object.Values)
}

func TestReleaseHasFluxsValuesAndPostRenderers(t *testing.T) {
	f := chartFiles("chart", "1.0.0")
	part := recipe.Part{Tool: recipe.Helm, Folder: "./chart", Labels: map[string]string{"team": "shop"}, Chart: recipe.Chart{
		ReleaseName: "shop", FilesReplaceDefaults: true, CreateOnlyCRDs: true,
		Values: []json.RawMessage{[]byte(`{"c": 1}`), []byte("c: 2")},
		PostRenderers: []recipe.Overlay{{Patches: []recipe.Patch{
			{Patch: "- {op: add, path: /patched, value: true}", Target: &recipe.Selector{Name: ".*"}},
		}}},
	}}
	having := func(result Result, text string) (list []string) {
		for _, o := range result.Objects {
			if strings.Contains(string(o.JSON), text) {
				list = append(list, o.Name)
			}
		}
		return list
	}
	result := f.build(t, shared, part)
	assert.JSONEq(t, `{"a": "own", "b": "own", "c": 2}`, valuesOf(t, result))
	assert.Equal(t, "shop chart/templates/m.yaml:0", places(result)[2])
	assert.Equal(t, []string{"shop"}, having(result, "patched"))
	assert.Equal(t, []string{"hook", "shop"}, having(result, "team"))
	assert.Equal(t, []string{"things.example.com"}, having(result, "IfNotPresent"))

	part.Chart.ValuesFiles, part.Chart.PostRenderHooks = []string{"chart/big.yaml"}, true
	result = f.build(t, shared, part)
	assert.JSONEq(t, `{"a": "big", "c": 2}`, valuesOf(t, result))
	assert.Equal(t, []string{"hook", "shop"}, having(result, "patched"))

	part.Chart.PostRenderers[0].Patches[0].Patch = "- {op: remove, path: /gone}"
	assert.Contains(t, f.refusal(t, shared, part), "post-renderer 1: ")
}

func TestChartThatRefusesStandInsGivesANote(t *testing.T) {
	f := chartFiles("chart", "1.0.0")
	f["chart/templates/check.yaml"] = `{{ fail (print "bad token " .Values.c) }}`
	values := []json.RawMessage{[]byte("c: hunter22")}
	request := childOf(recipe.Part{Tool: recipe.Helm, Folder: "chart", Chart: recipe.Chart{Values: values}})
	request.Recipe.Sensitive = []string{"hunter22"}
	_, err := shared.Render(t.Context(), f.snapshot(t), request)
	require.ErrorContains(t, err, "bad token")
	assert.NotContains(t, err.Error(), "hunter22")

	request.Recipe.Incomplete = true
	result, err := shared.Render(t.Context(), f.snapshot(t), request)
	require.NoError(t, err)
	assert.Empty(t, result.Objects)
	assert.Contains(t, result.Notes[0], "cannot be rendered with stand-ins")
}
