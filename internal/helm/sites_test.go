package helm

import (
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func execute(text string, t *tracker) (string, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{trackFunction: t.enter}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, map[string]any{"a": "x", "list": []any{"p", "q"}, "map": map[string]any{"k": 1}})
	return out.String(), err
}

func FuzzMarkingChangesNoOutput(f *testing.F) {
	f.Add("a: {{ .a }}\nb:  {{- .a -}} \n {{/* {{ c */}} {{-3}} {{ \"{{ else\" }}")
	f.Add("{{ if not .a }} 1 {{- else if .a }} 2 {{ else }} 3 {{ end }}{{ with .b }} 4 {{ else with .a }} {{ . }}{{ end }}")
	f.Add("{{- range $i, $x := .list }}\n  {{- range $k, $v := $.map -}} {{ $k }} {{ break }}{{ end }} {{ $x }}\n{{ else }} none {{ end }}")
	f.Add("{{ define \"d\" }} {{ . }} {{ end }}\n" +
		"{{- template \"d\" .a }} {{ block \"e\" . }} {{ .a }} {{ end }}{{ template \"{{\" }}{{ define \"{{\" }}{{ end }}")
	f.Fuzz(func(t *testing.T, text string) {
		// A range over a large number takes long, and recursion takes the stack.
		if regexp.MustCompile(`\d{3}|\d[eExX_]`).MatchString(text) || strings.Count(text, "template") > 2 {
			return
		}
		sites := newTracker()
		want, err := execute(text, sites)
		if err != nil {
			return
		}
		marked := string(sites.mark("file", text))
		got, err := execute(marked, sites)
		require.NoError(t, err, marked)
		assert.Equal(t, want, got, marked)
		assert.Equal(t, strings.Count(text, "\n"), strings.Count(marked, "\n"))
	})
}
