package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// bothTypes runs a test on one manifest in a plain folder, and again under a kustomization.
func bothTypes(t *testing.T, title, name, content string, check func(*testing.T, files)) {
	t.Run(title+"/plain", func(t *testing.T) { check(t, files{"app/" + name: content}) })
	t.Run(title+"/kustomize", func(t *testing.T) {
		check(t, files{"app/" + name: content, "app/kustomization.yaml": fmt.Sprintf("resources: [%q]", name)})
	})
}

func TestOrdinaryFilesGiveTheSameObject(t *testing.T) {
	const want = `{"apiVersion":"v1","data":{"a":"é😀\n/\n"},"kind":"ConfigMap","metadata":{"name":"web"}}`
	clean := configMap("web") + "data:\n  a: |\n    é😀\n    /\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	require.NoError(t, err)
	for _, c := range [][3]string{
		{"CRLF", "a.yaml", strings.ReplaceAll(clean, "\n", "\r\n")},
		{"BOM", "a.yaml", "\uFEFF" + clean},
		{"UTF-16", "a.yaml", utf16},
		{"name", "größe eins.YML", clean},
		{"empty documents", "a.yaml", "---\n---\n# note\n---\n" + clean + "---\n"},
		{"merge key", "a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {<<: &m {name: old}, name: web}\ndata: {a: \"é😀\\n/\\n\"}"},
		{"JSON", "a.json", "\t" + strings.NewReplacer("😀", `\ud83d\ude00`, "/", `\/`, ",", ",\n\t").Replace(want)},
		{"List", "a.yaml", "apiVersion: v1\nkind: List\nitems:\n- " + want},
		{"typed List", "a.yaml", "apiVersion: v1\nkind: ConfigMapList\nitems:\n- " + want},
		{"local config", "a.yaml", clean + "---\n" + configMap("x") + "  annotations: {config.kubernetes.io/local-config: \"true\"}"},
	} {
		bothTypes(t, c[0], c[1], c[2], func(t *testing.T, f files) {
			result := f.mustRender(t)
			assert.Equal(t, []string{want}, contents(result))
			assert.Equal(t, "app/"+c[1], result.Objects[0].File)
		})
	}
}

func TestBrokenManifestsAreNamedWithTheirLine(t *testing.T) {
	web := configMap("web")
	for _, c := range [][3]string{
		{"indentation", web + "data:\n  a: b\n   c: d\n", ":7: invalid YAML"},
		{"tab", web + "data:\n\ta: b\n", ":6: invalid YAML: the line is indented with a tab"},
		{"conflict", web + "<<<<<<< HEAD\na: b\n=======\n", ":5: the file holds a merge conflict"},
		{"template", web + "data:\n  a: {{ .Values.a }}\n", ":6: a key is a list or a mapping"},
		{"duplicate key", web + "kind: Secret\n", `:5: the key "kind" is already set at line 2`},
		{"duplicate object", web + "---\n" + web + "data: {a: b}\n", ":6: ConfigMap web is also declared at app/a.yaml:1"},
		{"no kind", strings.Replace(web, "kind", "Kind", 1), ":1: the object has no kind"},
		{"no apiVersion", strings.Replace(web, "apiVersion", "apiVerison", 1), ":1: the object has no apiVersion"},
		{"stray period", strings.Replace(web, "ConfigMap", "ConfigMap.", 1), ":1: the kind holds characters"},
		{"truncated", "apiVersion: apps/v1\n", ":1: the object has no kind"},
		{"stray separator", web + "---\ndata: {a: b}\n", ":6: the object has no kind"},
		{"generateName", strings.Replace(web, "name", "generateName", 1), ":1: the object has generateName but no name"},
		{"numeric label", web + "  labels: {v: 1}\n", `:1: metadata.labels["v"] is not read as text`},
		{"SOPS", web + "sops:\n  mac: ENC[AES256_GCM,data:x]\n", ": the SOPS file is damaged"},
		{"cipher text", web + "data:\n  a: ENC[AES256_GCM,data:x]\n", ":1: this holds SOPS cipher text"},
		{"LFS", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", ":1: the file is a Git LFS pointer"},
		{"binary", "\x00GITCRYPT\x00", ":1: the file is binary or encrypted"},
		{"Latin-1", web + "# gr\xf6\xdfe\n", ":5: the text is not UTF-8"},
		{"alias bomb", aliasBomb(), ":21: aliases expand"},
		{"alias loop", web + "a: &a [*a]\n", ":5: an alias refers to a value that contains it"},
	} {
		bothTypes(t, c[0], "a.yaml", c[1], func(t *testing.T, f files) {
			result, err := f.render(t, shared)
			assert.ErrorContains(t, err, "app/a.yaml"+c[2])
			assert.Empty(t, result.Objects)
		})
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	f := files{"app/a.yaml": "kind: Job\nmetadata: {name: a}", "app/b.json": "{\n\"kind\": \"Job\",\n}"}
	const want = `app/a.yaml:1: the object has no apiVersion; add it, and check its spelling and indentation
app/b.json:3: invalid JSON; look for a missing or trailing comma, a wrong quote or a comment`
	_, err := f.render(t, shared)
	assert.EqualError(t, err, want)

	f["app/kustomization.yaml"] = "resources:\n- a.yaml\n- b.json\n- c.yaml"
	_, err = f.render(t, shared)
	assert.EqualError(t, err, want+"\napp/kustomization.yaml:4: c.yaml does not exist; commit it, or check its spelling and case")
}

func TestAnEmptyFileIsNoted(t *testing.T) {
	bothTypes(t, "empty", "a.yaml", "", func(t *testing.T, f files) {
		assert.Equal(t, []string{"app/a.yaml: the file is empty"}, f.mustRender(t).Notes)
	})
}

func TestTheNumberOfObjectsIsCapped(t *testing.T) {
	r := newRenderer(t, Options{MaxObjects: 1})
	bothTypes(t, "two", "a.yaml", configMap("a")+"---\n"+configMap("b"), func(t *testing.T, f files) {
		_, err := f.render(t, r)
		assert.ErrorContains(t, err, "--max-objects")
	})
}

func TestHooksMayShareAGenerateName(t *testing.T) {
	hook := func(event string) string {
		return "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: run-, annotations: {argocd.argoproj.io/hook: " + event + "}}\n"
	}
	bothTypes(t, "two", "a.yaml", hook("PreSync")+"---\n"+hook("PostSync"), func(t *testing.T, f files) {
		result := f.mustRender(t)
		assert.ElementsMatch(t, []string{"run- app/a.yaml:1", "run- app/a.yaml:5"}, places(result))
		assert.NotContains(t, contents(result)[0], `"name"`)
	})
	prefixed := files{"app/a.yaml": hook("PreSync"), "app/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: shop-"}.mustRender(t)
	assert.Contains(t, contents(prefixed)[0], `"generateName":"shop-run-"`)

	inChart := files{
		"app/kustomization.yaml":          "helmCharts: [{name: web}]",
		"app/charts/web/Chart.yaml":       "{apiVersion: v2, name: web, version: 1.0.0}",
		"app/charts/web/templates/a.yaml": hook("PreSync") + "---\n" + hook("PostSync"),
	}.mustRender(t)
	assert.Len(t, inChart.Objects, 2)
	assert.Contains(t, contents(inChart)[0], `"generateName":"run-"`)
}
