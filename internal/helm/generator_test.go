package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// version is one state of a release.
type version struct {
	chart, release           string
	generation, certificates string
	templates                map[string]string
}

// render returns each data entry as "object/key", and the values to store.
func (v version) render(t *testing.T, stored []Value) (map[string]string, []Value) {
	c := &chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: cmp.Or(v.chart, "web"), Version: "1.0.0"}}
	for name, text := range v.templates {
		c.Templates = append(c.Templates, &common.File{Name: "templates/" + name, Data: []byte(text)})
	}
	generator := &Generator{
		Load: func() ([]Value, error) { return slices.Clone(stored), nil }, Generation: v.generation, CertificateGeneration: v.certificates,
	}
	manifests, err := Render(c, nil, Options{Release: cmp.Or(v.release, "web"), Namespace: "shop", Generator: generator})
	require.NoError(t, err)
	entries := map[string]string{}
	for _, m := range manifests {
		for key, value := range resource.Map(m.Content, "data") {
			entries[resource.Text(m.Content, "metadata", "name")+"/"+key] = fmt.Sprint(value)
		}
	}
	return entries, generator.Values()
}

func secret(name string, lines ...string) string {
	return "---\nkind: Secret\nmetadata:\n  name: " + name + "\ndata:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func when(condition bool, text string) string {
	return fmt.Sprintf("{{- if %t }}\n%s\n{{- end }}\n", condition, text)
}

const password = "password: {{ randAlpha 20 }}"

func TestValuesStayWithTheirPlace(t *testing.T) {
	type files = map[string]string
	named := func(first bool) string {
		return `{{ define "random" }}{{ randAlpha 20 }}{{ end }}{{ define "all" }}` + "\n" +
			when(first, `  token: {{ include "random" . }}`) + `  password: {{ include "random" . }}` + "\n{{ end }}"
	}
	two := files{"a.yaml": secret("a", password), "b.yaml": secret("b", password)}
	for name, versions := range map[string][2]version{
		"another file includes it for a checksum": {{templates: files{"a.yaml": secret("a", password)}}, {templates: files{
			"a.yaml": secret("a", password),
			"z.yaml": secret("z", `sum: {{ include (print $.Template.BasePath "/a.yaml") . | sha256sum }}`),
		}}},
		"an object before it is turned off": {
			{templates: files{"a.yaml": when(true, secret("first", password)) + secret("a", password)}},
			{templates: files{"a.yaml": when(false, secret("first", password)) + secret("a", password)}},
		},
		"an object is put before it": {{templates: files{"a.yaml": secret("a", password)}},
			{templates: files{"a.yaml": secret("first", password) + secret("a", password)}}},
		"a key of a named template is turned off": {
			{templates: files{"_h.tpl": named(true), "a.yaml": secret("a", `{{- include "all" . }}`)}},
			{templates: files{"_h.tpl": named(false), "a.yaml": secret("a", `{{- include "all" . }}`)}},
		},
		"its variable is renamed, and its length changed": {
			{templates: files{"a.yaml": "{{ $a := randAlpha 20 }}\n" + secret("a", "password: {{ $a }}")}},
			{templates: files{"a.yaml": "{{ $b := randAlpha 30 }}\n" + secret("a", "password: {{ $b }}")}},
		},
		"the chart is renamed":     {{templates: two}, {chart: "other", templates: two}},
		"the release is renamed":   {{templates: two}, {release: "other", templates: two}},
		"certificates are renewed": {{templates: two}, {certificates: "2", templates: two}},
	} {
		t.Run(name, func(t *testing.T) {
			before, stored := versions[0].render(t, nil)
			after, stored := versions[1].render(t, stored)
			require.Len(t, before["a/password"], 20)
			assert.Equal(t, before["a/password"], after["a/password"])
			assert.Len(t, slices.Compact(slices.Sorted(maps.Values(after))), len(after), "no two values are the same")
			again, _ := versions[0].render(t, stored)
			assert.Equal(t, before, again, "after a git revert")
		})
	}
}

func TestGenerationsMakeValuesAnewAndCanBeTakenBack(t *testing.T) {
	v := version{templates: map[string]string{"a.yaml": secret("a", password, `ca: {{ (genCA "ca" 1).Cert | b64enc }}`)}}
	first, stored := v.render(t, nil)
	renewed, stored := version{certificates: "2", templates: v.templates}.render(t, stored)
	assert.NotEqual(t, first["a/ca"], renewed["a/ca"])
	second, stored := version{generation: "2", templates: v.templates}.render(t, stored)
	assert.NotEqual(t, first["a/password"], second["a/password"])
	again, _ := v.render(t, stored)
	assert.Equal(t, first, again)
}

func TestSchemaErrorsQuoteNoValue(t *testing.T) {
	schema := `{"required": ["host"], "properties": {"word": {"pattern": "^x"}, "pin": {"maximum": 1}}}`
	err := checkSchema([]byte(schema), map[string]any{"word": "it's a secret", "pin": 4711}, nil)
	require.Error(t, err)
	assert.ElementsMatch(t, []string{"the top level lacks host", "word breaks the rule pattern", "pin breaks the rule maximum"},
		strings.Split(strings.TrimPrefix(err.Error(), "the values do not fit: "), "; "))
}
