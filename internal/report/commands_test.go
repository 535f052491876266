package report_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

const approve = "/holdfast approve"

// commenting starts with an open issue for the path. GitHub's clock moves on a second at each look.
func commenting(t *testing.T, path status.Path) *harness {
	var seconds atomic.Int64
	h := start(t, githubserver.Options{
		Private: true, InstallationToken: true, Permissions: map[string]string{"writer": "write"},
		Now: func() time.Time { return noon.Add(time.Duration(seconds.Add(1)) * time.Second) },
	})
	h.report(c1, path)
	h.run()
	return h
}

// comment returns the command as GitHub would deliver it.
func (h *harness) comment() report.Command {
	issue := h.onlyIssue()
	return report.Command{
		Issue: 1, ID: h.AddComment(1, "writer", approve+"\r\nPlease."), Author: "writer", Line: approve,
		IssueBody: issue.Body, IssueClosed: issue.State == "closed",
	}
}

func (h *harness) authorize(command report.Command) report.Authorization {
	h.t.Helper()
	auth, err := h.reporter.Authorize(h.t.Context(), command)
	require.NoError(h.t, err)
	return auth
}

func holding(path status.Path, names ...string) status.Path {
	for _, name := range names {
		path.Held = append(path.Held, status.Hold{ID: deployment(name), Reason: status.HoldsData, Message: "it holds data"})
	}
	return path
}

func TestACommandCoversWhatTheIssueShowedAtTheTime(t *testing.T) {
	first := holding(drifted(web(), scaledTo(5)), "a", "b")
	h := commenting(t, first)
	command := h.comment()
	seen := h.authorize(command).Seen(first)
	assert.Equal(t, first.Drifted, seen.Drifted)
	assert.Equal(t, first.Held, seen.Held)

	later := holding(drifted(web(), scaledTo(6)), "a", "b", "c")
	later.Held[1].Message += ", and more"
	h.report(c1, later)
	assert.Equal(t, status.Path{Held: first.Held[:1]}, h.authorize(command).Seen(later))
	command.IssueBody = h.onlyIssue().Body
	assert.Zero(t, h.authorize(command).Seen(later), "this text is newer than the comment")
}

func TestACommandDoesNotCoverWhatWasCutFromAList(t *testing.T) {
	wide := scaledTo(5)
	wide.ID = deployment("wide")
	for i := range 1000 {
		wide.Changes = append(wide.Changes, fields.Change{Path: fmt.Sprint("data.key", i), Op: fields.Added, Hidden: true})
	}
	path := drifted(web(), scaledTo(5), wide)
	for i := range 200 {
		path = holding(path, fmt.Sprint("held-", i))
	}
	h := commenting(t, path)
	seen := h.authorize(h.comment()).Seen(path)
	assert.Equal(t, path.Drifted[:1], seen.Drifted)
	assert.Contains(t, h.onlyIssue().Body, fmt.Sprintf("- and %d more\n", 200-len(seen.Held)))
}

func TestACommandOnAClosedIssueIsVoid(t *testing.T) {
	path := drifted(web(), scaledTo(5))
	h := commenting(t, path)
	before := h.comment()
	h.report(c1, web())
	meanwhile := h.comment()
	assert.True(t, h.authorize(before).Closed)
	h.report(c1, path)
	assert.True(t, h.authorize(meanwhile).Closed, "it was closed at the time")
	after := h.comment()
	assert.False(t, h.authorize(after).Closed)
	h.CloseIssue(1)
	assert.True(t, h.authorize(after).Closed)
}

func TestOnlyOurAnswerOrAnEditEndsACommand(t *testing.T) {
	h := commenting(t, drifted(web(), scaledTo(5)))
	command := h.comment()
	for _, forger := range []string{"stranger", "other[bot]"} {
		h.AddComment(1, forger, fmt.Sprintf("<!-- holdfast:reply comment=%d -->", command.ID))
	}
	assert.True(t, h.authorize(command).Ours)
	require.NoError(t, h.reporter.Reply(t.Context(), command, "Done.", "refused: "+fields.Quote("CANARY")))
	assert.False(t, h.authorize(command).Ours)
	assert.Contains(t, h.onlyIssue().Comments[3].Body, "refused: (hidden)")

	edited := h.comment()
	h.EditComment(edited.ID, "Never mind.")
	assert.False(t, h.authorize(edited).Ours)
}
