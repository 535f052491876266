package render

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPlainFolderIsReadRecursively(t *testing.T) {
	f := files{
		"app/a.yaml":                   configMap("a") + "---\n" + configMap("b"),
		"app/again.yaml":               "-> a.yaml",
		"app/linked":                   "-> ../common",
		"app/sub/c.yml":                configMap("c"),
		"app/README.md":                configMap("readme"),
		"app/._a.yaml":                 "\x00\x05",
		"app/.github/ci.yaml":          configMap("hidden"),
		"app/holdfast.yaml":            "version: 1",
		"app/other/kustomization.yaml": "resources: []",
		"app/values.yaml":              "# values\nkind: Deployment\nreplicas: 2\nreplicas: 3",
		"common/d.yaml":                configMap("d"),
	}
	result, err := shared.Render(t.Context(), f.snapshot(t), Request{Path: "app", Skip: []string{"app/holdfast.yaml", "app/other"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"a app/a.yaml:1", "b app/a.yaml:6", "d common/d.yaml:1", "c app/sub/c.yml:1"}, places(result))
	assert.Equal(t, []string{"app/values.yaml:2: skipped: not a Kubernetes object"}, result.Notes)
}

func TestItemsOfATypedListInheritItsType(t *testing.T) {
	result := files{"app/a.yaml": "apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}"}.mustRender(t)
	assert.Equal(t, []string{`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}`}, contents(result))
}

func TestAPlainFolderIsNeverHalfApplied(t *testing.T) {
	for _, c := range [][3]string{
		{"app/sub/kustomization.yaml", "resources: []", "a kustomization lies inside the plain folder app"},
		{"app/Kustomization.yaml", "resources: []", "name it kustomization.yaml"},
		{"app/sub/Chart.yaml", "name: a", "a Helm chart lies inside"},
		{"app/Chart.yaml", "name: a", "version is required"},
		{"app/b.yaml", configMap("a") + "data: {a: b}", "also declared at app/a.yaml:1"},
		{"app/b.yaml", configMap("123"), "metadata.name is not read as text"},
		{"app/b.json", `[{"apiVersion": "v1", "kind": "Secret", "metadata": {}}]`, "bare list"},
		{"app/b.yaml", "a: [", "invalid YAML"},
		{"app/out", "-> ../..", "leaves the repository"},
		{"app/out.yaml", "-> /outside.yaml", "leaves the repository"},
		{"app/gone", "-> nothing", "points to nothing"},
		{"app/loop", "-> loop", "part of a loop"},
		{"app/up", "-> ..", "a folder that contains it"},
	} {
		_, err := files{"app/a.yaml": configMap("a"), c[0]: c[1]}.render(t, shared)
		assert.ErrorContains(t, err, c[0]+":")
		assert.ErrorContains(t, err, c[2])
	}
}

func TestTheTypeOverridesDetection(t *testing.T) {
	snapshot := files{"k/kustomization.yaml": "resources: []", "k/a.yaml": configMap("a"), "p/a.yaml": configMap("a")}.snapshot(t)
	result, err := shared.Render(t.Context(), snapshot, Request{Path: "k", Type: "plain"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a k/a.yaml:1"}, places(result))

	_, err = shared.Render(t.Context(), snapshot, Request{Path: "p", Type: "kustomize"})
	assert.ErrorContains(t, err, "has no kustomization.yaml")
}

func TestOnlyAnAbsentFolderIsMissing(t *testing.T) {
	_, err := files{"other/a.yaml": ""}.render(t, shared)
	require.ErrorIs(t, err, ErrMissing)

	for _, f := range []files{{"app": "text"}, {"app": "-> gone"}, {"app/kustomization.yaml": "resources: [../gone]"}} {
		_, err := f.render(t, shared)
		require.Error(t, err)
		assert.NotErrorIs(t, err, ErrMissing)
	}
}

func BenchmarkPlain10000Objects(b *testing.B) {
	f := files{}
	for i := range 10_000 {
		f[fmt.Sprintf("app/%d.yaml", i)] = deployment(fmt.Sprint("web-", i))
	}
	snapshot := f.snapshot(b)
	for b.Loop() {
		result, err := shared.Render(b.Context(), snapshot, Request{Path: "app"})
		require.NoError(b, err)
		require.Len(b, result.Objects, len(f))
	}
}
