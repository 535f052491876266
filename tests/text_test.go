package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestNamesStayTextInHintsAndOnTheTerminal(t *testing.T) {
	e := New(t)
	const codes, folder = "\x1b[2J\a\r\u202e", "-x;echo $(id)"
	const value = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "\e[2J\u009b\u0085\u007f"}}`
	const reordered = `{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {a: "\u202e"}}`
	e.Commit(Files{
		"holdfast.yaml": Config("path: '*'"), folder + "/a.yaml": Claim("data"), folder + "/b.yaml": ConfigMap("kept", "1"),
		"a" + codes + "z/" + codes + ".yaml": Documents(ConfigMap("c", "1"), "no: object"),
	})
	e.Succeed("sync", "--repo", e.Repo.URL())
	e.Commit(Files{"values/a.yaml": Documents(value, reordered)})
	for _, format := range []string{"yaml", "json"} {
		rendered := e.Succeed("render", "values", "-o", format)
		assert.NotRegexp(t, `[\x1b\x07\r\x7f\x{80}-\x{9f}\x{202e}]`, rendered)
		if format == "yaml" {
			objects := Objects(t, rendered)
			require.Len(t, objects, 2)
			assert.Equal(t, "\x1b[2J\u009b\u0085\x7f", resource.Text(objects[0], "data", "a"))
			assert.Equal(t, "\u202e", resource.Text(objects[1], "data", "a"))
		}
	}

	e.Commit(Files{
		"b" + codes + "\u009b/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {wrong: 1}}",
	}, folder+"/a.yaml", "values")
	repo := "--repo=" + e.Repo.URL()
	for _, args := range [][]string{
		{"sync", repo, "--log-level=debug"}, {"sync", repo, "--log-format=json", "-o", "json"}, {"scan", repo},
		{"scan", repo, "-o", "markdown"},
		{"validate"}, {"diff"}, {"status"}, {"status", "-o", "json"}, {"history"}, {"approve", "a" + codes + "z"},
		{"init", "--config", "new.yaml"},
	} {
		result := e.Holdfast(args...)
		assert.Contains(t, result.Stdout+result.Stderr, "[2J", args)
		assert.NotRegexp(t, `[\x1b\x07\r\x{9b}\x{202e}]`, result.Stdout+result.Stderr, args)
	}
	assert.Contains(t, e.Succeed("status"), "`holdfast approve './-x;echo $(id)' --namespace "+e.Instance.Namespace+"`")
	assert.Contains(t, e.Succeed("approve", "./"+folder), "approved 1 deletion")
}
