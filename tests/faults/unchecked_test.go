package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// reported is a daemon with one path, app, which reports to a stand-in for GitHub.
type reported struct {
	*Env
	*proxy
	github   *githubserver.Server
	daemon   *Daemon
	revision string
}

func startReported(e *Env, settings string) reported {
	github, err := githubserver.Start(githubserver.Options{Repo: "example/clusters", Token: "a-token", GitDir: e.Repo.BareDir()})
	require.NoError(e.T, err)
	e.T.Cleanup(github.Close)
	e.Variables = append(e.Variables, "HOLDFAST_GITHUB_API="+github.URL(), "HOLDFAST_GITHUB_REPO=example/clusters", "GITHUB_TOKEN=a-token")
	r := reported{Env: e, proxy: interpose(e), github: github}
	r.revision = e.Commit(Files{"holdfast.yaml": Config("path: app" + settings), "app/a.yaml": ConfigMap("a", "1")})
	r.daemon = e.Start()
	r.awaitState("success")
	return r
}

// awaitState waits for the path's commit status and the summary.
func (r reported) awaitState(want string) {
	r.T.Helper()
	r.Eventually(func(c *assert.CollectT) {
		for _, context := range []string{"holdfast/default/app/sync", "holdfast/default"} {
			assert.Equal(c, want, r.github.LatestStatus(r.revision, context).State, r.github.Statuses(r.revision))
		}
	})
}

func (r reported) awaitIssue(want string) {
	r.T.Helper()
	r.Eventually(func(c *assert.CollectT) {
		require.Len(c, r.github.Issues(), 1)
		assert.Equal(c, want, r.github.Issues()[0].State)
	})
}

func (r reported) assertUnchecked(cause string) {
	r.T.Helper()
	r.awaitState("error")
	assert.Contains(r.T, r.Succeed("status"), cause)
	_, metrics := r.daemon.Get("/metrics")
	assert.Contains(r.T, metrics, `holdfast_path_unchecked{cluster="default",path="app"} 1`)
}

func (r reported) breakStreams() {
	r.set(func(request *http.Request) verdict {
		if request.URL.Path != "/api/v1/configmaps" || !isWatch(request) {
			return verdict{}
		}
		const failure = `{"kind": "Status", "status": "Failure", "code": 500, "message": "it is corrupt"}`
		return verdict{stream: `{"type": "ERROR", "object": ` + failure + `}`}
	})
	r.cutWatches()
}

func TestAWatchThatFailsInsideItsStreamIsNotClean(t *testing.T) {
	r := startReported(New(t), "")
	r.breakStreams()
	r.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.NotEmpty(c, path.Unknown) })
	r.set(nil)
	r.Patch("configmap/a", "kubectl-patch", `{"data":{"value":"hand"}}`)
	r.awaitIssue("open")
	for _, posted := range r.github.Statuses(r.revision) {
		assert.NotEqual(t, "error", posted.State, "a blip is not told")
	}

	r.breakStreams()
	r.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.NotEmpty(c, path.Unknown) })
	r.Patch("configmap/a", "kubectl-patch", `{"data":{"value":"1"}}`)
	r.assertUnchecked("it is corrupt")
	assert.Equal(t, "open", r.github.Issues()[0].State)
	assert.NotContains(t, r.daemon.Log()+r.github.LatestStatus(r.revision, "holdfast/default/app/sync").Description, "corrupt")

	r.set(nil)
	r.awaitState("success")
	r.awaitIssue("closed")
	assert.Equal(t, 1, strings.Count(r.daemon.Log(), "cannot be checked"))
}

func TestARevokedRightTakesTheGreenAwayUntilItIsBack(t *testing.T) {
	for name, settings := range map[string]string{"applied": "", "compared": ", apply: never"} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			e.Kubectl("create", "serviceaccount", "team")
			e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
			grant := func() { e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team") }
			grant()
			r := startReported(e, ", serviceAccount: $NS/team"+settings)

			e.Kubectl("delete", "rolebinding", "team")
			// The server ends each watch within ten minutes, and its authorizer may be a moment behind.
			e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
				if !assert.True(c, len(path.Unknown) > 0 && strings.Contains(path.Unknown[0].Message, "forbidden")) {
					r.cutWatchesOf("/namespaces/" + e.NS + "/")
				}
			})
			r.assertUnchecked("is forbidden")
			grant()
			r.awaitState("success")
		})
	}
}
