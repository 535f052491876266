package config

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// commit is the inside of holdfast.yaml's list of paths, or "" for no such file, and the names of the other files.
type commit struct{ paths, files string }

func (c commit) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name := range strings.FieldsSeq(c.files) {
		tree[name] = &fstest.MapFile{Data: []byte("paths: [.]")}
	}
	if c.paths != "" {
		tree[DefaultFile] = &fstest.MapFile{Data: []byte("paths: [" + c.paths + "]")}
	}
	return tree
}

// follow returns the commit's layout, and what is refused of it.
func follow(t *testing.T, last Layout, c commit) (Layout, string) {
	tree := c.tree()
	if err := last.CheckFile(tree, "", false); err != nil {
		return last, err.Error()
	}
	loaded, err := LoadFor(tree, "", Cluster{Name: "here"})
	require.NoError(t, err)
	if err := last.CheckPaths(tree, loaded); err != nil {
		return last, err.Error()
	}
	next, notPlain := last.Next(tree, "", loaded)
	refusals := ""
	for name, why := range notPlain {
		refusals += name + ": " + why
	}
	return next, refusals
}

func TestWhatIsDeployedWidensOnlyWhenACommitSaysSo(t *testing.T) {
	const both, dropped, gone = "a/x.yaml a/b/x.yaml", "a/b: this is no longer a path", "a: its kustomization.yaml or Chart.yaml is gone"
	for name, test := range map[string]struct {
		before, after commit
		refusal       string
	}{
		"never a file":               {commit{"", both}, commit{"", both}, ""},
		"file deleted":               {commit{"a", both}, commit{"", both}, "the configuration file is missing"},
		"file of the root deleted":   {commit{".", both}, commit{"", both}, "the configuration file is missing"},
		"root listed outright":       {commit{"c, {path: a/b, apply: never}", both}, commit{".", both}, ""},
		"kustomization deleted":      {commit{"a", both + " a/kustomization.yaml"}, commit{"a", both}, gone},
		"chart renamed":              {commit{"a", "a/Chart.yaml"}, commit{"a", "a/Chart.yml"}, gone},
		"root kustomization deleted": {commit{"", both + " Kustomization"}, commit{"", both}, ".: its kustomization"},
		"made plain":                 {commit{"a", "a/kustomization.yaml"}, commit{"{path: a, type: plain}", both}, ""},
		"made a chart":               {commit{"a", "a/kustomization.yaml"}, commit{"a", "a/Chart.yaml"}, ""},
		"folder deleted":             {commit{"a", "a/kustomization.yaml"}, commit{"a", ""}, ""},
		"compared path dropped":      {commit{"a, {path: a/b, apply: never}", both}, commit{"a", both}, dropped},
		"frozen path dropped":        {commit{"., {path: a/b, apply: once}", both}, commit{".", both}, dropped},
		"confined path dropped":      {commit{"a, {path: a/b, serviceAccount: b/b}", both}, commit{"a", both}, dropped},
		"other namespace dropped":    {commit{"a, {path: a/b, namespace: b}", both}, commit{"a", both}, ""},
		"other cluster's dropped":    {commit{"a, {path: a/b, clusters: env=test}", both}, commit{"a", both}, dropped},
		"other cluster's template":   {commit{"a, 'a/${cluster.name}'", both}, commit{"a", both}, dropped},
		"kustomization dropped":      {commit{"a, a/b", both + " a/b/kustomization.yaml"}, commit{"a", both}, dropped},
		"dropped with its folder":    {commit{"a, {path: a/b, apply: never}", both}, commit{"a", "a/x.yaml a/b/README.md"}, ""},
		"like path handed over":      {commit{"a, {path: a/b, drift: revert}", both}, commit{"a", both}, ""},
		"hidden path dropped":        {commit{"a, {path: a/.b, apply: never}", "a/.b/x.yaml"}, commit{"a", "a/.b/x.yaml"}, ""},
		"dropped in a kustomization": {
			commit{"a, {path: a/b, apply: never}", both + " a/Kustomization"}, commit{"a", both + " a/Kustomization"}, "",
		},
		"compared folder renamed": {
			commit{"a, {path: a/b, apply: never}", both}, commit{"a, {path: a/b, apply: never}", "a/c/x.yaml"},
			"a: the folder a/b has `apply: never`",
		},
	} {
		t.Run(name, func(t *testing.T) {
			layout, refusal := follow(t, Layout{}, test.before)
			require.Empty(t, refusal)
			// A refusal must not wear off with the next commit.
			for range 2 {
				if layout, refusal = follow(t, layout, test.after); test.refusal == "" {
					assert.Empty(t, refusal)
				}
				assert.Contains(t, refusal, test.refusal)
			}
		})
	}
}

func TestAnotherConfigurationFileNeedsASwitch(t *testing.T) {
	layout, both := Layout{File: "prod.yaml"}, commit{"a", "prod.yaml"}.tree()
	assert.NoError(t, layout.CheckFile(both, "./prod.yaml", false))
	assert.ErrorContains(t, layout.CheckFile(both, "", false), "--config prod.yaml")
	assert.NoError(t, layout.CheckFile(both, "", true))
	assert.NoError(t, layout.CheckFile(commit{"", "live.yaml"}.tree(), "live.yaml", false), "it was renamed")
	assert.ErrorContains(t, layout.CheckFile(commit{"", "prod.yaml"}.tree(), "", true), "is missing")
}
