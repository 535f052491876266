package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestSyncGoesFromPendingToSuccess(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.run()
	path := web()
	path.Notify = nil
	h.reporter.Update(at(c1, applying(path)))
	h.eventually(func() bool { return h.state(c1, summary) == "pending" })
	h.reporter.Update(at(c1, path))
	h.eventually(func() bool { return h.state(c1, summary) == "success" })
	assert.Equal(t, []string{"pending", "success"}, h.states(c1, webSync))
}

func TestSyncStatusSaysWhatHappened(t *testing.T) {
	leftBehind := ready(web(), metav1.ConditionTrue, status.Frozen, status.GitMovedOn+"x")
	held := ready(web(), metav1.ConditionFalse, status.PruneHeld, "")
	held.Held = []status.Hold{{ID: deployment("old"), Reason: status.RemovesAll}}
	overwrote := web()
	overwrote.Overwritten = []status.Drift{scaledTo(5)}
	for want, test := range map[string]struct {
		path  status.Path
		state string
	}{
		"Frozen: applied once":                                 {ready(web(), metav1.ConditionTrue, status.Frozen, ""), "success"},
		"Frozen: Git has changed, and is not applied":          {leftBehind, "success"},
		"PruneHeld: Deployment shop/old (RemovesAll)":          {held, "failure"},
		"Applied: overwrote hand edits to Deployment shop/web": {overwrote, "success"},
		"RenderFailed: ? bad line x": {
			ready(web(), metav1.ConditionFalse, status.RenderFailed, "🚀 bad\nline "+strings.Repeat("x", 500)), "failure",
		},
	} {
		t.Run(want, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.report(c1, test.path)
			assert.Contains(t, h.LatestStatus(c1, webSync).Description, want)
			assert.Equal(t, test.state, h.state(c1, webSync))
			assert.Equal(t, test.state, h.state(c1, summary))
		})
	}
}

func TestSummaryWaitsForPathsThatAreBehind(t *testing.T) {
	h := start(t, githubserver.Options{})
	behind := web()
	behind.AttemptedRevision = c1
	h.report(c2, behind)
	h.report(c2, web())
	assert.Equal(t, []string{"pending", "success"}, h.states(c2, summary))
	assert.Len(t, h.Statuses(c2), 2, "the untouched path gets no status")
}

func TestBrokenConfigurationFailsTheCommit(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, drifted(web(), scaledTo(5)))
	require.NoError(t, h.flush(status.Cluster{Cluster: "prod", Revision: c2, ConfigError: "line 3: unknown key"}))
	assert.Equal(t, githubserver.Status{Context: summary, State: "failure", Description: "ConfigInvalid: line 3: unknown key"},
		h.LatestStatus(c2, summary))
	assert.Equal(t, "open", h.onlyIssue().State, "a path that cannot be listed has not vanished")
}

func TestSupersededCommitDoesNotStayPending(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(map[bool]string{false: "while running", true: "across a restart"}[restart], func(t *testing.T) {
			h := start(t, githubserver.Options{})
			paths := []status.Path{applying(applied("apps/gone", c1)), applying(web())}
			h.report(c1, paths...)
			if restart {
				h.restart()
				h.reporter.Update(at(c1, paths...))
			}
			h.report(c2, applied("apps/web", c2))
			for _, context := range []string{webSync, "holdfast/prod/apps/gone/sync", summary} {
				assert.Equal(t, []string{"pending", "error"}, h.states(c1, context))
				assert.Contains(t, h.LatestStatus(c1, context).Description, "Superseded by 2222222")
			}
		})
	}
}

func TestOvertakenCommitGetsItsOwnResult(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, applying(web()))
	h.report(c2, applied("apps/db", c2), applying(web()))
	assert.Equal(t, "pending", h.state(c1, summary))
	h.report(c2, applied("apps/db", c2), web())
	assert.Equal(t, []string{"pending", "success"}, h.states(c1, summary))
	assert.Equal(t, []string{"pending", "success"}, h.states(c1, webSync))
}

func TestDistinctPathsGetDistinctContexts(t *testing.T) {
	h := start(t, githubserver.Options{})
	long := strings.Repeat("deep/", 80)
	names := []string{".", "(root)", "apps/web", "apps/Web", "apps/WEB", "🚀", "🛸", long + "a", long + "b"}
	var paths []status.Path
	for _, name := range names {
		paths = append(paths, applied(name, c1))
	}
	h.report(c1, paths...)
	contexts := map[string]bool{}
	for _, posted := range h.Statuses(c1) {
		contexts[strings.ToLower(posted.Context)] = true
	}
	assert.Len(t, contexts, len(names)+1)
	assert.Contains(t, contexts, "holdfast/prod/(root)/sync")
}
