package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestItemsForChildrenAreNoFolders(t *testing.T) {
	const text = `paths: [{path: a, expand: true, plugins: {p: kustomize}}, ` +
		`{path: "hr:shop/web", drift: block}, {path: "hr:*", drift: off}]`
	require.NoError(t, schemaChecker(t)(text))
	config, err := loadAlone(text)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, config.Folders)
	assert.Equal(t, map[string]Type{"p": TypeKustomize}, config.Paths[0].Plugins)
	for name, want := range map[string]Drift{"hr:shop/web": DriftBlock, "hr:shop/db": DriftOff, "ks:shop/web": DriftNotify} {
		assert.Equal(t, want, config.Override(name, Defaults(name)).Drift, name)
	}
	assert.Equal(t, []string{`holdfast.yaml:1: "hr:shop/web" matches no child`}, config.UnusedOverrides([]string{"hr:shop/db"}))

	config, err = loadAlone(`paths: ["app:v1/x"]`)
	require.NoError(t, err)
	assert.Equal(t, []string{"app:v1/x"}, config.Folders)
}

func TestWrongItemsForExpansionAreRefused(t *testing.T) {
	for item, want := range map[string]string{
		`{path: "hr:web"}`:                          "lacks a namespace",
		`{path: "hr:a/*", helm: {version: 1}}`:      "helm.version cannot be set for a child",
		`{path: "hr:a/*", clusters: env=prod}`:      "clusters cannot be set for a child",
		`{path: b, plugins: {p: jsonnet}}`:          "write kustomize, helm or plain",
		`{path: b, plugins: p}`:                     "must be a mapping",
		`{path: b, expand: true, type: terraform }`: "gives no objects",
	} {
		_, err := loadAlone("paths: [{path: a, expand: true}, " + item + "]")
		assert.ErrorContains(t, err, want, item)
	}
}
