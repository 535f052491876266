package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestDaemonOfOneClusterTakesItsPartOfTheBaseline(t *testing.T) {
	e := New(t)
	e.Instance.Cluster = "north"
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: base, substitute: true", "path: prod, clusters: env=prod", "path: test, clusters: env=test"),
		"base/a.yaml":   ConfigMap(`"${cluster.name}"`, "${cluster.labels.env}"),
		"prod/a.yaml":   ConfigMap("env", "prod"),
		"test/a.yaml":   ConfigMap("env", "test"),
	})
	e.Succeed("validate")
	assert.Contains(t, e.Succeed("render", "--cluster", "south", "--cluster-labels", "env=test"), "name: south")
	assert.Contains(t, e.Holdfast("validate", "--cluster", "south").Stderr, "base/a.yaml:1: ${cluster.labels.env} is undefined")
	daemon := e.Start("--cluster", "north", "--cluster-labels", "env=prod")
	assert.Len(t, e.AwaitReady(first).Paths, 2)
	assert.Equal(t, []string{"prod", "prod"}, []string{e.Field("configmap/north", ".data.value"), e.Field("configmap/env", ".data.value")})
	assert.Contains(t, e.Succeed("status"), "prod")
	e.Succeed("diff")
	e.Succeed("revert", "base")

	daemon.Stop()
	e.Start("--cluster", "north", "--cluster-labels", "env=other")
	e.AwaitField("configmap/north", ".data.value", "other")

	second := e.Commit(Files{"base/a.yaml": ConfigMap("other", "${cluster.labels.zone}")})
	assert.Contains(t, e.AwaitReason("base", second, status.RenderFailed).Condition(status.Ready).Message,
		"cluster north has no such label")
	assert.True(t, e.Exists("configmap/north"))
}

func TestLabelsDeleteNothingThatGitHasNotRemoved(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	first := e.Commit(Files{
		"holdfast.yaml":        Config("path: app, substitute: true, prune: always", `path: "own/${cluster.name}/*", prune: always`),
		"app/a.yaml":           ConfigMap(`"db-${cluster.labels.env}"`, "1"),
		"own/default/a/a.yaml": ConfigMap("a", "1"),
		"own/default/b/b.yaml": ConfigMap("b", "1"),
	})
	daemon := e.Start("--cluster-labels", "env=prod")
	e.AwaitReady(first)
	second := e.Deploy(nil, "own/default/b")
	assert.False(t, e.Exists("configmap/b"))
	setValue(e, "db-prod", "2")
	awaitIssue(e, github, "open", "data.value")
	assert.Contains(t, e.Holdfast("accept", "app").Stderr, "--all-clusters", "other daemons have the path too")

	for range 2 {
		daemon.Stop()
		daemon = e.Start("--cluster-labels", "env=test")
		daemon.AwaitLog(`"syncing"`)
		e.Succeed("status", "own", "--wait")
		assert.Equal(t, status.NotSelected, e.AwaitReason("app", second, status.PruneHeld).Held[0].Reason)
	}
	assert.Equal(t, []bool{true, true}, []bool{e.Exists("configmap/db-prod"), e.Exists("configmap/db-test")})
	e.Succeed("approve", "app")
	e.Deploy(Files{"app/a.yaml": ConfigMap("renamed", "1")})
	assert.Equal(t, []bool{false, false}, []bool{e.Exists("configmap/db-prod"), e.Exists("configmap/db-test")})
}

func TestDecryptedValueWithAVariableStaysMasked(t *testing.T) {
	e := New(t)
	key, encrypt := ageKey(e)
	daemon := e.Start("--age-key-file", key)
	e.Deploy(Files{"holdfast.yaml": Config("path: plain, substitute: true", "path: chart, helm: {valuesFiles: [secret.yaml]}"),
		"plain/a.yaml":     encrypt("a.yaml", valueMap("a", `"${cluster.name} plaintext-1"`), onlyData),
		"chart/Chart.yaml": chartFile("chart", ""), "chart/secret.yaml": encrypt("a.yaml", `word: "${cluster.name} plaintext-2"`),
		"chart/templates/map.yaml": valueMap("b", "{{ .Values.word }}")})
	assert.Equal(t, []string{"default plaintext-1", "default plaintext-2"},
		[]string{e.Field("configmap/a", ".data.value"), e.Field("configmap/b", ".data.value")})
	for path, name := range map[string]string{"plain": "a", "chart": "b"} {
		setValue(e, name, "hand")
		e.AwaitDrift(path, "ConfigMap "+name+": data.value: changed (value hidden)")
	}
	assert.NotContains(t, daemon.Log()+storedState(e), "plaintext-")
}
