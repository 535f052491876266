package yamldoc

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	kubectlyaml "sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// asJSON returns each document as JSON, one a line.
func asJSON(file, text string) (string, error) {
	var lines []string
	for doc := range Documents(file, []byte(text)) {
		if err := errors.Join(doc.Problems...); err != nil {
			return "", err
		}
		value, err := Value(file, doc.Root)
		if err != nil {
			return "", err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return "", err
		}
		lines = append(lines, string(data))
	}
	return strings.Join(lines, "\n"), nil
}

var scalars = strings.Fields(`yes No y OFF oFF "on" true ~ null = 0644 0o17 08 0x1F 0b11 1_000 1e3 1.10 .5 -0 +1 1:30
	9007199254740993 18446744073709551615 99999999999999999999 2024-01-02 2024-01-02T03:04:05Z << é`)

func TestScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	texts := []string{"a: !!str yes", "a: !!bool yes", "a: !!binary aGk=", "a: !custom 12", "on: a", "80: a", "1.50: a", "2024-01-02: a"}
	for _, scalar := range scalars {
		texts = append(texts, "a: "+scalar)
	}
	for _, text := range texts {
		want, err := kubectlyaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		got, err := asJSON("a.yaml", text)
		require.NoError(t, err)
		assert.Equal(t, string(want), got, text)
	}
}

func TestOwnKeysAndEarlierMergesWin(t *testing.T) {
	got, err := asJSON("a.yaml", "- &a {x: 1, z: 1}\n- &b {x: 2, w: 2}\n- {z: 3, <<: [*a, *b]}")
	require.NoError(t, err)
	assert.JSONEq(t, `[{"x":1,"z":1}, {"x":2,"w":2}, {"x":1,"z":3,"w":2}]`, got)
}

func TestErrorsPointAtTheFault(t *testing.T) {
	for _, c := range [][3]string{
		{"a.yaml", "a:\n  b: 1\n  c: 2\n d: 3\n", "a.yaml:4: invalid YAML"},
		{"a.yaml", "a: 1\n---\nb: \"open\nc: 2\n", "a.yaml:3: invalid YAML"},
		{"a.yaml", "a: 1\nb\nc: 2\n", "a.yaml:2: invalid YAML"},
		{"a.yaml", "a:\n  - b\n  - c\n  d: 1\n", "a.yaml:4: invalid YAML"},
		{"a.yaml", "a: [b,\n  c,\n  d}\n", "a.yaml:3: invalid YAML"},
		{"a.yaml", "a: 1\nb: \x01\n", "a.yaml: invalid YAML: control characters"},
		{"a.yaml", "a: 1\nb: *c\n", "a.yaml:2: invalid YAML: an alias has no anchor"},
		{"a.yaml", "a:\u00a01\nb: 2\n", "a.yaml:1: invalid YAML: the line holds a no-break space"},
		{"a.yaml", "```yaml\na: 1\n```\n", "a.yaml:1: invalid YAML: the line is a Markdown fence"},
		{"a.yaml", "yes: 1\ntrue: 2\n", "a.yaml:2: two keys"},
		{"a.yaml", "a: 1\nb: .inf\n", "a.yaml:2: the value is read as infinity"},
		{"a.yaml", "<<: text\n", "a.yaml:1: << merges something"},
		{"a.json", "{}\n{\n\"a\": 1 // note\n}", "a.json:3: invalid JSON"},
		{"a.json", "{\n\"a\": [1", "a.json:2: invalid JSON: the file ends too early"},
		{"a.json", "{\"a\": 1,\n\"a\": 2}", `a.json:2: the key "a" is already set at line 1`},
	} {
		_, err := asJSON(c[0], c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add([]byte("a: &a {b: [1, yes]}\nc: {<<: *a}\n---\n- &x [*x]"), false)
	f.Add([]byte(`{"a": [1.5, null, "\ud83d\ude00"]} {"<<": true}`), true)
	f.Add([]byte("\xff\xfea\x00:\x00 \x001\x00\r\x00\n\x00"), false)
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		file := "a.yaml"
		if isJSON {
			file = "a.json"
		}
		text, err := textfile.Decode(file, data)
		if err != nil {
			require.ErrorContains(t, err, file+":")
			return
		}
		for doc := range Documents(file, text) {
			require.True(t, doc.Root != nil || len(doc.Problems) > 0)
			requireFlat(t, doc.Root)
		}
		if _, err := asJSON(file, string(text)); err != nil {
			require.ErrorContains(t, err, file+":")
		}
	})
}

func requireFlat(t *testing.T, node *yaml.Node) {
	if node == nil {
		return
	}
	require.NotEqual(t, yaml.AliasNode, node.Kind)
	seen := map[string]bool{}
	for key := range Pairs(node) {
		require.False(t, seen[key.Value] || key.Tag == "!!merge")
		seen[key.Value] = true
	}
	for _, child := range node.Content {
		requireFlat(t, child)
	}
}
