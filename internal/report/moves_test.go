package report_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestReportsFollowAMovedRepository(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.report(c1, web())
	h.Move("acme/renamed")
	h.report(c1, drifted(web(), scaledTo(5)))
	assert.Equal(t, "open", h.onlyIssue().State)
	assert.Equal(t, "failure", h.state(c1, webDrift))

	h.Move("others/transferred")
	for _, request := range h.report(c1, web()) {
		assert.Equal(t, 2, request.Code/100, "the address by number needs no further redirect: %v", request)
	}
	assert.Equal(t, "closed", h.onlyIssue().State)

	h.run()
	assert.True(t, h.reporter.IsNamed(t.Context(), "Others/transferred"))
	assert.False(t, h.reporter.IsNamed(t.Context(), "others/sibling"))
	before := len(h.Requests())
	assert.False(t, h.reporter.IsNamed(t.Context(), "others/sibling"))
	assert.Len(t, h.Requests(), before)
}

func TestATransferredIssueIsNotFollowed(t *testing.T) {
	h := start(t, githubserver.Options{Private: true})
	h.report(c1, drifted(web(), scaledTo(5)))
	h.TransferIssue(1)
	h.report(c1, drifted(web(), scaledTo(6)))
	assert.Equal(t, 2, h.onlyIssue().Number)
}

func TestAReplacedTokenIsTriedAtOnce(t *testing.T) {
	h := start(t, githubserver.Options{})
	var current atomic.Value
	current.Store("expired-t0k3n")
	h.github.Token = func() string { return current.Load().(string) }
	h.restart()
	require.ErrorContains(t, h.flush(at(c1, web())), "rejects the token")
	h.run()
	h.eventually(func() bool { return !h.reporter.IsPrivate(t.Context()) }) // Run has now met the block too.
	current.Store(token)
	h.eventually(func() bool { return h.state(c1, summary) == "success" })
}
