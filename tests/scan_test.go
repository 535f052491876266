package tests

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func scan(e *Env, args ...string) (code int, results map[string]plan.PathScan) {
	e.T.Helper()
	result := e.Holdfast(append([]string{"scan", "--repo", e.Repo.URL(), "-o", "json"}, args...)...)
	var found plan.Scan
	require.NoError(e.T, json.Unmarshal([]byte(result.Stdout), &found), result.Stderr)
	assert.Contains(e.T, result.Stderr, fmt.Sprintf("[%d/%[1]d]", len(found.Paths)))
	results = map[string]plan.PathScan{}
	for _, path := range found.Paths {
		results[path.Path] = path
	}
	return result.Code, results
}

func TestScanNeedsNoDaemonAndChangesNoWorkload(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: ours, drift: revert", "path: theirs, apply: never", "path: unwatched, drift: off"),
		"ours/all.yaml": Documents(ConfigMap("a", "git"), ConfigMap("old", "1")), "unwatched/all.yaml": ConfigMap("u", "git"),
		"theirs/Chart.yaml": chartFile("theirs", ""), "theirs/templates/map.yaml": valueMap("b", "git") + "  random: {{ randAlpha 9 }}",
	})
	e.Program("helm", "install", "theirs", "theirs", "-n", "$NS")
	code, results := scan(e)
	assert.Equal(t, 1, code)
	assert.Equal(t, []plan.Verdict{plan.NotApplied, plan.Clean, ""},
		[]plan.Verdict{results["ours"].Result, results["theirs"].Result, results["unwatched"].Result})
	require.Zero(t, e.Sync().Code)
	code, _ = scan(e)
	assert.Zero(t, code)

	setValue(e, "a", "```@someone")
	setValue(e, "b", "hand")
	setValue(e, "u", "hand")
	e.Commit(Files{"ours/all.yaml": Documents(ConfigMap("a", "new"), ConfigMap("added", "1"))})
	started := time.Now()
	table := e.Holdfast("scan", "--repo", e.Repo.URL())
	assert.Equal(t, 1, table.Code)
	assert.Regexp(t, `ours +drifted +2 +1 +3 +0`, table.Stdout)
	assertContainsAll(t, table.Stdout, "data.value: git -> hand", "data.value: git -> new", "not applied: create", "not applied: delete")
	markdown := e.Holdfast("scan", "--repo", e.Repo.URL(), "-o", "markdown", "--record=false").Stdout
	assertContainsAll(t, markdown, "| `theirs` | drifted | 1 | 1 | 0 | 0 |", "data.value: (hidden) -> new", "without `-o markdown`")
	assert.NotContains(t, markdown, "@someone")
	_, results = scan(e, "./unwatched/")
	assert.Len(t, results, 1)
	assert.Equal(t, plan.Drifted, results["unwatched"].Result)
	assert.Empty(t, slices.DeleteFunc(e.Writes(started), func(write string) bool { return strings.Contains(write, "selfsubjectreviews") }))
	assert.Len(t, history(e, "--type", "scan", "--user", e.User), 7)

	assert.Equal(t, 2, e.Holdfast("scan", "--repo", e.Repo.URL(), "nowhere").Code)
	e.Commit(Files{"ours/all.yaml": "kind: ["})
	code, results = scan(e)
	assert.Equal(t, 2, code)
	assert.Equal(t, []plan.Verdict{plan.Unchecked, plan.Drifted}, []plan.Verdict{results["ours"].Result, results["theirs"].Result})
}

func TestScheduleScansAndMakesUpOnceForWhatItMissed(t *testing.T) {
	e := New(t)
	daemon := running(e, "schedule: '@every 1s'", ConfigMap("a", "git"))
	setValue(e, "a", "hand")
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, e.Succeed("history", "--type", "scan"), "scheduled scan: drifted")
	})
	scan(e)
	e.Eventually(func(c *assert.CollectT) {
		assert.Len(c, history(e, "--type", "scan", "--user", e.User), 1, "the daemon stores it")
	})

	e.Deploy(Files{"holdfast.yaml": Config("path: app, schedule: 'CRON_TZ=Asia/Kolkata 0 0 1 1 *'")})
	daemon.Stop()
	cluster := e.AwaitStatus(func(*assert.CollectT, status.Cluster) {})
	next, before := cluster.Paths[0].NextScan, len(history(e, "--type", "scan"))
	assert.Equal(t, "12-31 18:30", next.Format("01-02 15:04"))
	// As if the daemon had been down for three years.
	cluster.Paths[0].NextScan = next.AddDate(-3, 0, 0)
	require.NoError(t, e.Store().WriteStatus(t.Context(), cluster))
	daemon = e.Start()
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Equal(c, next, path.NextScan) })
	e.Deploy(nil)
	daemon.Stop()
	assert.Len(t, history(e, "--type", "scan"), before+1)
}
