package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

// failing is a path whose failure the daemon has told of.
func failing(path status.Path, reason status.Reason, message string) status.Path {
	path.Failure = &status.Trouble{Reason: reason, Message: message, Since: noon, Revision: path.ChangedRevision}
	return ready(path, metav1.ConditionFalse, reason, message)
}

func TestAFailureHasOneIssueUntilThePathIsReady(t *testing.T) {
	h := start(t, githubserver.Options{})
	path := failing(web(), status.ApplyFailed, "denied")
	path.Drift = config.DriftOff
	h.report(c1, path)
	assert.Equal(t, "Failure in apps/web on cluster prod", h.onlyIssue().Title)
	assert.Contains(t, h.onlyIssue().Body, "- `denied`")

	stored := path
	stored.Notify, stored.ShowValues = nil, ""
	h.restart()
	assert.Empty(t, writes(h.report(c1, stored)))
	assert.Empty(t, writes(h.report(c1, path)))
	before := h.onlyIssue()
	path.ChangedRevision = c2
	h.report(c2, applying(path))
	assert.Equal(t, before, h.onlyIssue(), "the next commit is only on its way")

	h.report(c2, failing(path, status.Unhealthy, "0 of 2"))
	assert.Contains(t, h.onlyIssue().Body, "0 of 2")
	h.report(c3, applied("apps/web", c3))
	assert.Equal(t, "completed", h.onlyIssue().StateReason)
	h.report(c4, failing(applied("apps/web", c4), status.RenderFailed, "bad"))
	assert.Equal(t, "open", h.onlyIssue().State)
}

func TestAFailureIssueEndsWithTheReason(t *testing.T) {
	silenced := failing(web(), status.ApplyFailed, "denied")
	silenced.Notify = []config.Channel{config.ChannelChat}
	for reason, path := range map[string]status.Path{"notify setting changed": silenced, "no longer manages": applied("apps/db", c2)} {
		t.Run(reason, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.report(c1, failing(web(), status.ApplyFailed, "denied"))
			h.report(c2, path)
			assert.Equal(t, "closed", h.onlyIssue().State)
			assert.Contains(t, h.onlyIssue().Body, reason)
		})
	}
}

func TestAFailureLeavesTheDriftIssueOfAnEarlierReleaseAlone(t *testing.T) {
	h := start(t, githubserver.Options{})
	marker := "<!-- holdfast:drift cluster=" + digest.Of("prod")[:16] + " path=" + digest.Of("apps/web")[:16] + " owner= -->"
	h.AddIssue(githubserver.Issue{Title: "Drift", Body: marker + "\nold", Author: h.Login()})
	h.report(c1, failing(drifted(web(), scaledTo(5)), status.ApplyFailed, "denied"))
	require.Len(t, h.Issues(), 2)
	assert.True(t, strings.HasPrefix(h.Issues()[0].Body, marker+"\nIn cluster"))
	h.report(c1, drifted(web(), scaledTo(5)))
	assert.Equal(t, []string{"open", "closed"}, []string{h.Issues()[0].State, h.Issues()[1].State})
}

func TestAFailureIssueKeepsTheClustersWordsInAndOtherTextInert(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	path := failing(web(), status.ApplyFailed, "a `b` @all\n\n### Held deletions\nrefused: "+fields.Quote("CANARY\nCANARY"))
	h.report(c1, path)
	assert.Contains(t, h.onlyIssue().Body, "- `a 'b' @all`\n")
	assert.Contains(t, h.onlyIssue().Body, "- `### Held deletions`\n- `refused: (hidden)`")
	assert.NotContains(t, h.onlyIssue().Body, "CANARY")
	path.ShowValues = config.ShowAlways
	h.report(c1, path)
	assert.Contains(t, h.onlyIssue().Body, "CANARY")
}

func TestAFailureIssueOffersARollbackWhereThatCanHelp(t *testing.T) {
	for name, test := range map[string]struct {
		healthy    string
		reason     status.Reason
		wasHealthy bool
		offered    bool
	}{
		"an earlier commit worked": {c1, status.Unhealthy, false, true},
		"none did":                 {"", status.Unhealthy, false, false},
		"this one did":             {c2, status.Unhealthy, false, false},
		"a later one did":          {c3, status.Unhealthy, true, false},
		"it is rolled back":        {c1, status.RolledBack, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			path := failing(applied("apps/a b", c2), test.reason, "")
			path.Cluster, path.LastHealthyRevision, path.Failure.WasHealthy = "prod", test.healthy, test.wasHealthy
			h.report(c3, path)
			assert.Equal(t, test.offered, strings.Contains(h.onlyIssue().Body, "`holdfast rollback 'apps/a b' --cluster prod`"))
		})
	}
}

func TestAFailureIssueTakesNoCommand(t *testing.T) {
	h := commenting(t, failing(holding(web(), "a"), status.ApplyFailed, "denied"))
	assert.Zero(t, h.authorize(h.comment()))
}

func TestFailuresOfManyPathsShareAnIssue(t *testing.T) {
	h := start(t, githubserver.Options{})
	all := manyPaths(func(p status.Path) status.Path { return failing(p, status.ApplyFailed, "denied") })
	h.report(c1, all...)
	assert.Contains(t, h.onlyIssue().Body, "`apps/199`: `ApplyFailed`")

	paths := manyPaths(unchanged)
	paths[3] = all[3]
	h.report(c1, paths...)
	require.Len(t, h.Issues(), 2)
	assert.Equal(t, "closed", h.Issues()[0].State)
	assert.Equal(t, "Failure in apps/003 on cluster prod", h.Issues()[1].Title)
}

func TestWhatStopsAllPathsHasOneIssue(t *testing.T) {
	broken := &status.Trouble{Reason: status.ConfigInvalid, Message: "line 3", Revision: c2, Since: noon}
	away := &status.Trouble{Reason: status.Unreachable, Message: fields.Quote("dial CANARY"), Since: noon}
	for name, test := range map[string]struct {
		cause  *status.Trouble
		member bool
		notify []config.Channel
		want   string
	}{
		"a broken configuration":   {broken, false, web().Notify, "commit 2222222 deploys nothing"},
		"the same, for a member":   {broken, true, web().Notify, ""},
		"no path wants issues":     {broken, false, []config.Channel{}, ""},
		"a member does not answer": {away, true, web().Notify, "cannot be reached.\n\n### Cause\n\n- `(hidden)`"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			cluster := at(c2, manyPaths(func(p status.Path) status.Path { p.Notify = test.notify; return p })...)
			cluster.Failure, cluster.Member = test.cause, test.member
			require.NoError(t, h.flush(cluster))
			if test.want == "" {
				assert.Empty(t, h.Issues())
				return
			}
			assert.Contains(t, h.onlyIssue().Body, test.want)
			h.report(c3, web())
			assert.Equal(t, "closed", h.onlyIssue().State)
		})
	}
}
