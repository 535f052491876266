package scaffold

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

func TestUncoveredIsWhatNoPathOfAnyClusterReaches(t *testing.T) {
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		"holdfast.yaml":              "{version: 1, paths: [{path: plain}, {path: overlay, clusters: env=other}]}",
		"plain/deep/a.yaml":          manifest,
		"overlay/kustomization.yaml": "resources: [../base, listed.yaml]",
		"overlay/listed.yaml":        manifest,
		"overlay/forgotten.yaml":     manifest,
		"overlay/extra/a.yaml":       manifest,
		"base/kustomization.yaml":    "resources: [a.yaml]",
		"base/a.yaml":                manifest,
		"new/a.yaml":                 manifest,
		"new/deep/a.yaml":            manifest,
		"chart/Chart.yaml":           "name: chart",
		"linked/a.yaml":              manifest,
		"docs/mkdocs.yaml":           "site_name: text",
		".github/a.yaml":             manifest,
	} {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	configuration, err := config.LoadFor(files, "", config.Cluster{Name: "default"})
	require.NoError(t, err)
	coverage := Coverage{Config: configuration, Read: map[string]bool{"linked/a.yaml": true}}
	assert.Equal(t, []string{"chart", "new", "overlay/forgotten.yaml", "overlay/extra"},
		coverage.Uncovered(t.Context(), files, func(string) bool { return true }))
	assert.Equal(t, []string{"new/deep"},
		coverage.Uncovered(t.Context(), files, func(file string) bool { return file == "new/deep/a.yaml" }))
}
