package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

func TestDirectoryTakesTheFilesThatArgoCDTakes(t *testing.T) {
	f := files{
		"app/a.yaml": configMap("a"), "app/skipped.yaml": "# +argocd:skip-file-rendering\n" + configMap("skipped"),
		"app/broken.json": "{", "app/sub/b.yml": configMap("b"), "app/sub/c.yaml": configMap("c"), "app/again": "-> sub",
		"app/sub/Chart.yaml": "{apiVersion: v2, name: web}",
	}
	for want, options := range map[string]recipe.DirectoryOptions{
		"[a]":     {},
		"[a b c]": {Recurse: true},
		"[a c]":   {Recurse: true, Include: "*.yaml"},
		"[b]":     {Recurse: true, Include: "sub/*", Exclude: "{*c.yaml,x}"},
	} {
		assert.Equal(t, want, fmt.Sprint(names(f.build(t, shared, recipe.Part{Folder: "app", Directory: options}))))
	}
	unclosed := recipe.DirectoryOptions{Include: "[a"}
	assert.Contains(t, f.refusal(t, shared, recipe.Part{Folder: "app", Directory: unclosed}), "no valid pattern")
	f["app/a.yaml"] += "data: {"
	assert.Contains(t, f.refusal(t, shared, recipe.Part{Folder: "app"}), "app/a.yaml:")
}

func TestJsonnetImportsOnlyFromItsSource(t *testing.T) {
	f := files{
		"app/main.jsonnet": `function(count) [(import "map.libsonnet")(std.extVar("prefix") + i) for i in std.range(1, count)]`,
		"app/one.jsonnet":  `(import "../vendor/map.libsonnet")(importstr "name.txt")`, "app/name.txt": "one",
		"vendor/map.libsonnet": `function(name) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: name}}`,
	}
	part := recipe.Part{Folder: "app", Directory: recipe.DirectoryOptions{Jsonnet: recipe.Jsonnet{
		ExtVars: []recipe.JsonnetVariable{{Name: "prefix", Value: "m"}}, Libs: []string{"vendor"},
		TLAs: []recipe.JsonnetVariable{{Name: "count", Value: "1 + 1", Code: true}},
	}}}
	result := f.build(t, shared, part)
	assert.Equal(t, []string{"m1 app/main.jsonnet:1", "m2 app/main.jsonnet:1", "one app/one.jsonnet:1"}, places(result))
	assert.Contains(t, result.Inputs.Names(), "vendor/map.libsonnet")

	outside := t.TempDir()
	files{"name.txt": "outside"}.write(t, outside)
	for text, want := range map[string]string{
		`importstr "` + outside + `/name.txt"`: "is not in the repository",
		`importstr "../../name.txt"`:           "is not in the repository",
		`error "stop"`:                         "stop",
		`{kind: "ConfigMap"}`:                  "has no apiVersion",
	} {
		f["app/one.jsonnet"] = text
		assert.Contains(t, f.refusal(t, shared, part), want)
	}
}

func TestArgoCDEditsTheKustomization(t *testing.T) {
	f := files{
		"app/kustomization.yaml": "{resources: [web.yaml], commonAnnotations: {by: own}, images: [{name: web, newName: mirror/web}]}",
		"app/web.yaml":           webDeployment,
	}
	part := recipe.Part{Folder: "app", Overlay: recipe.Overlay{
		Images: []recipe.Image{{Name: "web", NewTag: "3"}}, Replicas: []recipe.Replicas{{Name: "web", Count: 4}},
		CommonLabels: map[string]string{"team": "shop"}, LabelWithoutSelector: true, CommonAnnotations: map[string]string{"by": "app"},
	}}
	assert.Contains(t, f.refusal(t, shared, part), "set forceCommonAnnotations")
	part.Overlay.ForceCommonAnnotations = true
	assert.JSONEq(t, `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"name": "web", "labels": {"team": "shop"}, "annotations": {"by": "app"}},
		"spec": {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": {
			"metadata": {"labels": {"app": "web"}, "annotations": {"by": "app"}},
			"spec": {"containers": [{"name": "web", "image": "web:3"}]}}}}`, contents(f.build(t, shared, part))[0])
}

func TestArgoCDsValuesComeInHelmsOrder(t *testing.T) {
	f := chartFiles("chart", "1.0.0")
	maps.Copy(f, files{"env/1.yaml": "{b: one, c: one}", "env/2.yaml": "c: two", "root.yaml": "d: root", "chart/text": "file"})
	request := childOf(recipe.Part{Folder: "chart", Chart: recipe.Chart{
		ValuesFiles: []string{"big.yaml", "$values/env/*.yaml", "/root.yaml", "gone.yaml"}, IgnoreMissingValuesFiles: true,
		Values: []json.RawMessage{[]byte("{e: inline, f: inline}")}, SkipCRDs: true, SkipHooks: true,
		Parameters: []recipe.Parameter{
			{Name: "f", Value: "1"}, {Name: "g.h", Value: "1", As: recipe.SetString}, {Name: "i", Value: "text", As: recipe.SetFile},
		},
	}})
	request.Recipe.Refs = map[string]recipe.Source{"values": {}}
	result, err := shared.Render(t.Context(), f.snapshot(t), request)
	require.NoError(t, err)
	assert.Equal(t, []string{"web"}, names(result))
	assert.JSONEq(t, `{"a": "big", "b": "one", "c": "two", "d": "root", "e": "inline", "f": 1, "g": {"h": "1"}, "i": "file"}`,
		valuesOf(t, result))

	for name, want := range map[string]string{"gone.yaml": "does not exist", "$other/a.yaml": "names no source", "../../a.yaml": "leaves"} {
		assert.Contains(t, f.refusal(t, shared, recipe.Part{Folder: "chart", Chart: recipe.Chart{ValuesFiles: []string{name}}}), want)
	}
}

func TestLaterPartReplacesAnObject(t *testing.T) {
	f := files{"one/a.yaml": configMap("a"), "one/b.yaml": configMap("b"), "two/a.yaml": configMap("a") + "  namespace: default"}
	request := childOf(recipe.Part{Folder: "one"}, recipe.Part{Folder: "two"})
	request.Recipe.Namespace = &recipe.Namespace{Name: "shop", Labels: map[string]string{"team": "shop"}}
	result, err := shared.Render(t.Context(), f.snapshot(t), request)
	require.NoError(t, err)
	assert.Equal(t, []string{"a two/a.yaml:1", "b one/b.yaml:1", "shop ks:team/child:0"}, places(result))
	assert.Contains(t, contents(result)[2], `"cli-utils.sigs.k8s.io/on-remove":"keep"},"labels":{"team":"shop"}`)
}

func TestHelmHookOutsideAChartIsOneOnlyForArgoCD(t *testing.T) {
	f := files{"app/a.yaml": configMap("a") + "  annotations: {helm.sh/hook: pre-install}"}
	assert.Contains(t, contents(f.build(t, shared, recipe.Part{Folder: "app"}))[0], `"argocd.argoproj.io/hook":"PreSync"`)
	assert.NotContains(t, contents(f.build(t, shared, fluxPart("app")))[0], "argocd")
}
