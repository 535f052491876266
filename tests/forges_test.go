package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/testbed/forges"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// loop is a daemon that reports to a host, through a proxy that can fail in the API's place.
type loop struct {
	*Env
	forges.Host
	// client is the test's own.
	client forge.Client
	args   []string
	// refusal is the status with which the API fails, noAnswer, or 0. Refused is what the last request got.
	refusal, refused atomic.Int32
	mu               sync.Mutex
	requests         []string
}

const noAnswer = 1

func newLoop(t *testing.T, kind forge.Kind) *loop {
	l := &loop{Env: New(t)}
	l.Host = forges.Start(t, kind, l.Repo)
	behind, err := url.Parse(l.API)
	require.NoError(t, err)
	proxy := httptest.NewServer(l.intercept(httputil.NewSingleHostReverseProxy(behind)))
	t.Cleanup(proxy.Close)
	l.client, err = l.Open(nil)
	require.NoError(t, err)
	l.Variables = append(l.Variables, kind.Host().TokenVariable+"="+l.Token())
	l.args = []string{"--repo", strings.Replace(l.CloneURL, l.API, proxy.URL, 1), "--forge", string(kind)}
	if kind == forge.GitHub { // The stand-in serves no Git. For the others, --repo tells the rest.
		l.args = append(l.args, "--forge-api", proxy.URL, "--forge-repo", l.Access.Repo)
	}
	return l
}

func (l *loop) intercept(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := 0
		if !strings.Contains(r.URL.Path, ".git/") {
			code = int(l.refusal.Load())
			l.refused.Store(int32(code))
			l.mu.Lock()
			l.requests = append(l.requests, r.Method+" "+path.Base(r.URL.Path))
			l.mu.Unlock()
		}
		switch code {
		case 0:
			next.ServeHTTP(w, r)
		case noAnswer:
			for l.refusal.Load() == noAnswer && l.T.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Retry-After", "3600")
			http.Error(w, "{}", code)
		}
	})
}

// drain returns the requests to the API since it was last called.
func (l *loop) drain() (requests []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests, l.requests = l.requests, nil
	return requests
}

func (l *loop) git(args ...string) string {
	output, err := l.Repo.Git(args...)
	require.NoError(l.T, err)
	return output
}

func (l *loop) awaitStatus(sha, context string, state forge.State) {
	l.T.Helper()
	l.Eventually(func(c *assert.CollectT) {
		statuses, err := l.client.Statuses(l.T.Context(), sha)
		require.NoError(c, err)
		shows := func(s forge.Status) bool { return s.Context == context && s.State == state }
		assert.True(c, slices.ContainsFunc(statuses, shows), statuses)
	})
}

func (l *loop) awaitIssue(open bool, text string) (issue forge.Issue) {
	l.T.Helper()
	l.Eventually(func(c *assert.CollectT) {
		issues, err := l.client.OwnIssues(l.T.Context())
		require.NoError(c, err)
		require.Len(c, issues, 1)
		issue = issues[0]
		assert.Equal(c, open, issue.Open)
		assert.Contains(c, issue.Body, text)
	})
	return issue
}

func (l *loop) awaitComment(on forge.Thread, text string) {
	l.T.Helper()
	l.Eventually(func(c *assert.CollectT) {
		var bodies []string
		_, err := forge.OwnComment(l.T.Context(), l.client, on, func(body string) bool { bodies = append(bodies, body); return false })
		require.NoError(c, err)
		assert.Contains(c, strings.Join(bodies, "\n"), text)
	})
}

func (l *loop) propose(branch string, files Files, fork bool) (pull forge.Pull) {
	l.git("fetch", "origin")
	l.git("checkout", "-B", branch, "origin/main")
	pull.Head = l.Commit(files)
	pull.Number = l.OpenPull(branch, fork)
	return pull
}

// mergeWhenPreviewed returns the commit that the merge gives, once that is live and reported.
func (l *loop) mergeWhenPreviewed(pull forge.Pull) (revision string) {
	l.T.Helper()
	_, err := l.client.Pull(l.T.Context(), pull.Number) // On GitLab, the client then reads the pipeline that decides.
	require.NoError(l.T, err)
	l.awaitStatus(pull.Head, previewContext, forge.Success)
	require.NoError(l.T, l.Merge(pull.Number))
	l.git("fetch", "origin")
	revision = l.git("rev-parse", "origin/main")
	l.AwaitReady(revision)
	l.awaitStatus(revision, "holdfast/default", forge.Success)
	return revision
}

// holdfastsPull is the one that is open, besides that of the fork.
func (l *loop) holdfastsPull() forge.Pull {
	pulls, err := l.client.OpenPulls(l.T.Context(), "main")
	require.NoError(l.T, err)
	pulls = slices.DeleteFunc(pulls, func(pull forge.Pull) bool { return pull.Fork })
	require.Len(l.T, pulls, 1)
	l.Announce(pulls[0])
	return pulls[0]
}

// Nothing but webhooks tells the first daemon of a change.
func TestThePullRequestLoopOnEveryHost(t *testing.T) {
	t.Parallel()
	for _, kind := range forges.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			l := newLoop(t, kind)
			settings := func(value string) Files { return Files{"app/settings.yaml": ConfigMap("settings", value)} }
			files := settings("first")
			files["holdfast.yaml"] = Config("path: app, drift: notify, showValues: always, labels: [drift], assignees: [writer]")
			first := l.Commit(files)
			l.AwaitFirstCommit(t, first)
			daemon := l.Start(append(l.args, "--poll", "1h")...)
			l.AwaitReady(first)
			l.awaitStatus(first, "holdfast/default/app/sync", forge.Success)
			installed := l.Succeed(append([]string{"install", "--image", "holdfast:1"}, l.args[:4]...)...)
			assert.Contains(t, installed, "HOLDFAST_FORGE: "+string(kind))
			l.Hook("http://"+daemon.Address()+"/webhook", WebhookSecret)
			l.Require(previewContext)

			broken := l.propose("broken", Files{"app/settings.yaml": "/close\n/merge: [\n"}, false)
			l.awaitStatus(broken.Head, previewContext, forge.Failure)
			assert.ErrorContains(t, l.Merge(broken.Number), "check")
			l.ClosePull(broken.Number)
			forked := l.propose("forked", Files{"app/forked.yaml": ConfigMap("forked", "1")}, true)
			l.awaitStatus(forked.Head, previewContext, forge.Errored)

			second := l.propose("second", settings("second"), false)
			l.awaitStatus(second.Head, previewContext, forge.Success)
			l.awaitComment(forge.Thread{Number: second.Number, Pull: true}, "second")
			if gitlab, ok := l.People.(*forges.OnGitLab); ok {
				gitlab.RunCI(second) // The preview must follow into the new pipeline.
			}
			l.Comment(forge.Thread{Number: second.Number, Pull: true}, forges.Reader, "/holdfast preview")
			l.awaitComment(forge.Thread{Number: second.Number, Pull: true}, "write access")
			merged := l.mergeWhenPreviewed(second)
			l.AwaitField("configmap/settings", ".data.value", "second")

			l.Edit("configmap/settings", "s/value: second/value: hotfix/")
			issue := forge.Thread{Number: l.awaitIssue(true, "hotfix").Number}
			l.awaitStatus(merged, "holdfast/default/app/drift", forge.Failure)
			l.Eventually(func(c *assert.CollectT) {
				labels, assignees := l.Marks(issue.Number)
				assert.Equal(c, [][]string{{"drift"}, {forges.Writer}}, [][]string{labels, assignees})
			})
			l.Comment(issue, forges.Reader, "/holdfast revert")
			l.awaitComment(issue, "commands need write access")
			l.Comment(issue, forges.Writer, "/holdfast accept")
			l.awaitComment(issue, kind.Host().PullPath)
			accepted := l.mergeWhenPreviewed(l.holdfastsPull())
			l.awaitIssue(false, "")
			assert.Contains(t, l.git("show", accepted+":app/settings.yaml"), "hotfix")

			l.rollBack()
			l.Hook("", "")
			daemon.Stop()
			l.idlesAndOutlastsOutages(l.previewsForksWhenTold(forked))
		})
	}
}

func (l *loop) rollBack() {
	l.mergeWhenPreviewed(l.propose("bad", Files{"app/settings.yaml": ConfigMap("settings", "bad")}, false))
	printed := l.Succeed("rollback", "app", "--pr")
	pull := l.holdfastsPull()
	assert.Contains(l.T, printed, l.Kind.Host().PullPath+strconv.Itoa(pull.Number))
	mended := l.mergeWhenPreviewed(pull)
	assert.Contains(l.T, l.git("show", mended+":app/settings.yaml"), "hotfix")
}

// previewsForksWhenTold returns a daemon that polls. On Gitea, only the pull request's ref has the commit.
func (l *loop) previewsForksWhenTold(forked forge.Pull) *Daemon {
	daemon := l.Start(append(l.args, "--preview-forks")...)
	l.awaitStatus(forked.Head, previewContext, forge.Success)
	l.ClosePull(forked.Number)
	return daemon
}

func (l *loop) idlesAndOutlastsOutages(daemon *Daemon) {
	l.drain()
	poll := "GET " + map[bool]string{true: "merge_requests", false: "pulls"}[l.Kind == forge.GitLab]
	var seen []string
	l.Eventually(func(c *assert.CollectT) {
		seen = append(seen, l.drain()...)
		require.Greater(c, len(seen), 5)
		assert.Equal(c, slices.Repeat([]string{poll}, 5), seen[len(seen)-5:], "an idle daemon only lists the pull requests")
	})

	l.git("checkout", "-B", "main", "origin/main")
	for _, refusal := range []int32{http.StatusBadGateway, noAnswer, http.StatusTooManyRequests} {
		l.refusal.Store(refusal)
		l.Eventually(func(c *assert.CollectT) { assert.Equal(c, refusal, l.refused.Load()) })
		revision := l.Deploy(Files{"app/settings.yaml": ConfigMap("settings", fmt.Sprint("v", refusal))})
		// The rate limit lasts an hour. The others end, and the reports catch up.
		if l.refusal.Store(0); refusal != http.StatusTooManyRequests {
			l.awaitStatus(revision, "holdfast/default", forge.Success)
		}
	}
	daemon.AwaitLog(l.Kind.Host().Name + "'s rate limit is reached")
	assert.NotContains(l.T, daemon.Log(), l.Token())
	daemon.Kill()
}
