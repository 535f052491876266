package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func history(e *Env, args ...string) []audit.Entry {
	var printed struct{ Entries []audit.Entry }
	result := e.Holdfast(append([]string{"history", "-o", "json"}, args...)...)
	assert.NoError(e.T, json.Unmarshal([]byte(result.Stdout), &printed), result.Stderr)
	return printed.Entries
}

func typesOf(entries []audit.Entry) string {
	types := make([]string, len(entries))
	for i, entry := range entries {
		types[i] = string(entry.Type)
	}
	return strings.Join(types, " ")
}

// total counts what the entries stand for.
func total(entries []audit.Entry) (sum int) {
	for _, entry := range entries {
		sum += max(entry.Count, 1)
	}
	return sum
}

func TestHistoryTellsWhatHappenedAndSurvivesAKill(t *testing.T) {
	e := New(t)
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: " + value + "}}"
	}
	daemon := running(e, "drift: notify", ConfigMap("a", "1"), ConfigMap("old", "1"), Claim("data"), secret("CANARY1"))
	start := time.Now()
	revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "2"), secret("CANARY2"))})
	awaitHeld(e, "app", revision, "PersistentVolumeClaim data: HoldsData")
	e.Succeed("approve", "app")
	setValue(e, "a", "hand")
	e.AwaitDrift("app", "ConfigMap a: data.value: 2 -> hand")
	e.Succeed("revert", "app")
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--type", "revert"), 1) })
	daemon.Kill()

	assert.Equal(t, "sync drift revert", typesOf(history(e, "--object", "configmap/a")))
	assert.Equal(t, "hold approval prune", typesOf(history(e, "app", "--object", "data")))
	update := history(e, "--object", "Secret/s")[0]
	assert.Equal(t, []string{"default", "app", revision, "data.a: changed (value hidden)"},
		[]string{update.Cluster, update.Path, update.Revision, update.Changes[0].String()})
	assert.Equal(t, "approval", typesOf(history(e, "--user", e.User)))
	assert.Equal(t, "sync", typesOf(history(e, "--until", start.Format(time.RFC3339Nano))))
	assert.Empty(t, history(e, "other"))
	assert.Empty(t, history(e, "--since", "0s"))
	assert.Len(t, history(e, "--since", "1d", "--limit", "2"), 2)
	table := e.Succeed("history")
	assertContainsAll(t, table, "field manager kubectl-patch", "data.value: 2 -> hand", "reverted for "+e.User)
	assert.NotContains(t, table, "CANARY")
	assert.Equal(t, len(history(e)), strings.Count(daemon.Log(), `"type":"`), "each entry is a log line")
	assert.Equal(t, 2, e.Holdfast("history", "--type", "drfit").Code)
}

func TestFloodOfDenialsIsFoldedIntoACount(t *testing.T) {
	e := New(t)
	withAdmission(e)
	blocking(e, "", ConfigMap("a", "git"))
	kind := kube.Kind{GroupVersionKind: resource.ConfigMap.WithVersion("v1"), Resource: "configmaps", Namespaced: true}
	for i := range 200 {
		_, err := Admin().PatchMetadata(t.Context(), kind, resource.ID{Namespace: e.NS, Name: "a"}, "",
			map[string]any{"labels": map[string]any{fmt.Sprint("l", i): "x"}})
		require.ErrorContains(t, err, "drift: block")
	}
	e.Eventually(func(c *assert.CollectT) {
		denials := history(e, "--type", "denial")
		assert.Equal(c, []int{11, 200}, []int{len(denials), total(denials)})
	})
}

func TestHistoryIsBoundedAndNoiseCannotPushTheRestOut(t *testing.T) {
	e := New(t)
	ctx := t.Context()
	require.NoError(t, e.Store().EnsureNamespace(ctx))
	const limit = 64 << 10
	stored, err := e.Store().History(ctx, state.Retention{Age: time.Hour, Bytes: limit})
	require.NoError(t, err)
	add := func(kind audit.Type, count int, age time.Duration) {
		for range count {
			stored.Add(audit.Entry{Type: kind, Time: time.Now().Add(-age), Message: string(noise(10))})
		}
		require.NoError(t, stored.Flush(ctx))
	}
	add(audit.Prune, 1, 2*time.Hour)
	add(audit.Unlock, 1, 0)
	add(audit.Denial, 1000, 0)
	assert.Equal(t, "unlock", typesOf(history(e, "--type", "prune,unlock")))
	assert.NotEmpty(t, history(e, "--type", "denial"))

	stored, err = e.Store().History(ctx, state.Retention{})
	require.NoError(t, err)
	add(audit.Sync, 1000, 0)
	assert.Empty(t, history(e, "--type", "unlock"), "the limits are kept with the history")
	encoded := onState(e, "get", "configmaps", "-o", "jsonpath={.items[*].binaryData.*}")
	assert.InDelta(t, limit*3/4, len(encoded)*3/4, limit/4)
}
