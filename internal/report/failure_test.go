package report_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

func TestReportsCatchUpAfterAnOutage(t *testing.T) {
	for name, breakDown := range map[string]func(*harness){
		"no reply":     func(h *harness) { h.SetDown(true) },
		"server error": func(h *harness) { h.Refuse("", "", http.StatusInternalServerError) },
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			before := len(h.report(c1, applying(web())))
			h.run()
			breakDown(h)
			h.reporter.Update(at(c2, applying(applied("apps/web", c2))))
			h.reporter.Update(at(c3, drifted(applied("apps/web", c3), scaledTo(5))))
			h.eventually(func() bool { return len(h.Requests()) > before+5 })
			h.Recover()
			h.eventually(func() bool {
				return h.state(c1, summary) == "error" && h.state(c3, summary) == "success" &&
					h.state(c3, webDrift) == "failure" && len(h.Issues()) == 1
			})
			assert.Empty(t, h.Statuses(c2))
			assert.Equal(t, 1, h.logs.FilterLevelExact(zap.WarnLevel).Len())
		})
	}
}

func TestFlushGivesUpWithItsContext(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.Refuse("", "", http.StatusBadGateway)
	h.reporter.Update(at(c1, web()))
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- h.reporter.Flush(ctx) }()
	h.eventually(func() bool { return len(h.Requests()) > 2 })
	cancel()
	err := <-result
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorContains(t, err, "502")
}

// The stand-in counts a request before the announced time as a violation.
func TestRateLimitsAreWaitedOut(t *testing.T) {
	for name, limit := range map[string]func(*harness){
		"403 with Retry-After": func(h *harness) { h.RateLimit(http.StatusForbidden, time.Second) },
		"429 with Retry-After": func(h *harness) { h.RateLimit(http.StatusTooManyRequests, time.Second) },
		"403 with a reset":     func(h *harness) { h.ExhaustQuota(http.StatusForbidden, time.Second) },
		"429 with a reset":     func(h *harness) { h.ExhaustQuota(http.StatusTooManyRequests, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			limit(h)
			h.report(c1, web())
			assert.Equal(t, 1, h.logs.FilterMessageSnippet("rate limit").Len())
			assert.Equal(t, "success", h.state(c1, webSync))
		})
	}
}

func TestALostReplyRepeatsNothing(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.LoseReply("POST", "/issues")
	h.LoseReply("POST", "/statuses/")
	h.report(c1, drifted(web(), scaledTo(5)))
	assert.Len(t, h.Issues(), 1)
	assert.Equal(t, []string{"success"}, h.states(c1, webSync))
}

func TestARefusedItemBlocksNoOther(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusUnprocessableEntity} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			h := start(t, githubserver.Options{})
			h.Refuse("", c2, code)
			cluster := at(c2, applied("apps/db", c2), drifted(web(), scaledTo(5)))
			require.ErrorContains(t, h.flush(cluster), "set holdfast/prod/apps/db/sync on "+c2)
			assert.Equal(t, "success", h.state(c1, webSync))
			assert.Len(t, h.Issues(), 1)

			before := h.Requests()
			require.Error(t, h.flush(cluster))
			assert.Equal(t, before, h.Requests(), "it is not sent again")
		})
	}
}

func TestAnItemThatKeepsFailingBlocksNoOther(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.Refuse("POST", "/issues", http.StatusInternalServerError)
	h.run()
	h.reporter.Update(at(c1, drifted(web(), scaledTo(5))))
	h.eventually(func() bool { return h.state(c1, webDrift) == "failure" })
	assert.Empty(t, h.Issues())
}

func TestDisabledIssuesAreMentionedOnce(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.DisableIssues()
	h.report(c1, drifted(web(), scaledTo(5)))
	h.report(c2, drifted(applied("apps/db", c2), scaledTo(5)), drifted(web(), scaledTo(7)))
	assert.Equal(t, "failure", h.state(c2, webDrift))
	assert.Equal(t, 1, h.logs.FilterMessageSnippet("issues are disabled").Len())
}

func TestTheIssuePermissionIsNeededOnlyForIssues(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.Refuse("", "/issues", http.StatusForbidden)
	statusOnly := web()
	statusOnly.Notify = []config.Channel{config.ChannelStatus}
	h.report(c1, statusOnly)
	assert.Zero(t, h.logs.FilterLevelExact(zap.ErrorLevel).Len())

	require.ErrorContains(t, h.flush(at(c1, drifted(web(), scaledTo(5)))), `grant it "Issues"`)
	assert.Equal(t, "failure", h.state(c1, webDrift))
}

func TestAnUnusableTokenLogsOneError(t *testing.T) {
	for advice, spoil := range map[string]func(*harness){
		"put a valid one in GITHUB_TOKEN": func(h *harness) { h.github.Token = func() string { return "expired-t0k3n" } },
		"check --github-repo":             func(h *harness) { h.github.Repo = "acme/other" },
	} {
		t.Run(advice, func(t *testing.T) {
			h := start(t, githubserver.Options{})
			spoil(h)
			h.restart()
			require.ErrorContains(t, h.flush(at(c1, web())), advice)
			require.Error(t, h.flush(at(c2, web())))
			assert.Len(t, h.Requests(), 1)
			assert.Equal(t, 1, h.logs.FilterLevelExact(zap.ErrorLevel).FilterMessageSnippet(advice).Len())
		})
	}
}

func TestAPermissionGrantedLaterIsNoticed(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.options.Pacing.Recheck = time.Millisecond
	h.restart()
	h.Refuse("POST", "/statuses/", http.StatusForbidden)
	h.run()
	h.reporter.Update(at(c1, web()))
	h.eventually(func() bool { return len(writes(h.Requests())) > 2 })
	h.Recover()
	h.eventually(func() bool { return h.state(c1, summary) == "success" })
	assert.Equal(t, 1, h.logs.FilterLevelExact(zap.ErrorLevel).Len())
}

func TestTheTokenStaysWithTheNamedHost(t *testing.T) {
	h := start(t, githubserver.Options{})
	redirector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", h.URL()+r.URL.Path)
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = w.Write([]byte(`{"message": "moved, dear ` + token + `"}`))
	}))
	defer redirector.Close()
	h.github.API = redirector.URL
	h.restart()
	err := h.flush(at(c1, web()))
	require.ErrorContains(t, err, "moved, dear")
	assert.NotContains(t, err.Error(), token)
	assert.Empty(t, h.Requests())
}

func TestAnEnterpriseAddressIsUsedAsGiven(t *testing.T) {
	h := start(t, githubserver.Options{})
	h.github.API += "/api/v3"
	h.restart()
	failed := slices.DeleteFunc(h.report(c1, web()), func(r githubserver.Request) bool { return r.Code/100 == 2 })
	assert.Empty(t, failed)
	assert.Equal(t, "success", h.state(c1, webSync))
}
