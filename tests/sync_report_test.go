package tests

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/holdfast-gitops/holdfast/internal/testbed/giteaserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitlabserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestSyncReportsAsTheDaemonDoes(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	const summary, synced, drifted = "holdfast/default", "holdfast/default/app/sync", "holdfast/default/app/drift"
	sync := func(code int, args ...string) Result {
		t.Helper()
		result := e.Sync(args...)
		require.Equal(t, code, result.Code, result.Stderr)
		return result
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, labels: [drift], assignees: ['@writer', stranger]"), "app/a.yaml": ConfigMap("a", "git"),
	})
	sync(0, "--report=false")
	assert.Empty(t, github.Requests())
	sync(0)
	assert.Equal(t, "success", github.LatestStatus(revision, summary).State)
	assert.Equal(t, "success", github.LatestStatus(revision, synced).State)

	setValue(e, "a", "hand")
	assert.Contains(t, sync(0).Stderr, "stranger")
	require.Len(t, github.Issues(), 1)
	assert.Equal(t, []string{"drift"}, github.Issues()[0].Labels)
	assert.Equal(t, []string{"writer"}, github.Issues()[0].Assignees)
	assert.Equal(t, "failure", github.LatestStatus(revision, drifted).State)
	before := len(github.Requests())
	sync(0)
	for _, request := range github.Requests()[before:] {
		assert.Equal(t, http.MethodGet, request.Method, request.Path)
	}

	setValue(e, "a", "git")
	name := "checkout-frontend-of-the-shop-in-western-europe"
	broken := e.Commit(Files{"app/web.yaml": strings.Replace(Deployment(name, "web:1"), "selector:", "replikas: 3\n  selector:", 1)})
	sync(1)
	require.Len(t, github.Issues(), 2)
	failure := github.LatestStatus(broken, synced)
	assert.Equal(t, "failure", failure.State)
	assertContainsAll(t, failure.Description, "…", "replikas")
	assert.True(t, strings.HasSuffix(failure.TargetURL, "/issues/2"), failure)
	assertContainsAll(t, github.Issues()[1].Body, name, "replikas")

	// A host that never answers changes neither the sync nor the exit code, and the next sync catches up.
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	revision = e.Commit(Files{"app/b.yaml": ConfigMap("b", "git")}, "app/web.yaml")
	assert.Contains(t, sync(0, "--github-api", silent.URL).Stderr, "not reported in full")
	assert.Equal(t, "git", e.Field("configmap/b", ".data.value"))
	sync(0)
	assert.Equal(t, "success", github.LatestStatus(revision, summary).State)
	for _, issue := range github.Issues() {
		assert.Equal(t, "closed", issue.State, issue.Title)
	}
}

// syncWithDrift syncs a path, edits it by hand, and syncs again. One of its assignees is no user.
func syncWithDrift(e *Env, args ...string) (revision string) {
	revision = e.Commit(Files{
		"holdfast.yaml": Config("path: app, labels: [drift], assignees: [writer, stranger]"), "app/a.yaml": ConfigMap("a", "git"),
	})
	git(e, "push", "reported", "main")
	for range 2 {
		result := e.Sync(args...)
		require.Zero(e.T, result.Code, result.Stderr)
		require.NotContains(e.T, result.Stderr, "not reported in full")
		setValue(e, "a", "hand")
	}
	return revision
}

func TestSyncReportsToGitLab(t *testing.T) {
	e := New(t)
	gitlab := gitlabserver.Start("example/clusters", e.Repo, gitlabserver.User{Name: "writer", Role: 30})
	t.Cleanup(gitlab.Close)
	git(e, "remote", "add", "reported", e.Repo.BareDir())
	e.Variables = append(e.Variables, "GITLAB_TOKEN="+gitlabserver.Token)
	syncWithDrift(e, "--forge", "gitlab", "--repo", gitlab.URL+"/example/clusters.git")
	gitlab.With(func(state *gitlabserver.State) {
		assert.Empty(t, state.Violations)
		assert.NotEmpty(t, state.Pipelines)
		require.Len(t, state.Issues, 1)
		assert.Equal(t, []string{"drift"}, state.Issues[0].Labels)
		assert.Equal(t, []string{"writer"}, state.Issues[0].Assignees)
	})
}

func TestSyncReportsToGitea(t *testing.T) {
	e := New(t)
	gitea, err := giteaserver.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(gitea.Close)
	repo, err := gitea.NewRepo(t.Context(), "example", "clusters")
	require.NoError(t, err)
	git(e, "remote", "add", "reported", repo.PushURL(giteaserver.Writer))
	e.Variables = append(e.Variables, "GITEA_TOKEN="+repo.Token)
	revision := syncWithDrift(e, "--forge", "gitea", "--repo", repo.CloneURL())

	var combined struct {
		Statuses []struct{ Context, Status string }
	}
	require.NoError(t, repo.Do(t.Context(), giteaserver.Writer, "GET", "/commits/"+revision+"/status", nil, &combined))
	assert.Contains(t, fmt.Sprint(combined), "{holdfast/default success}")
	assert.Contains(t, fmt.Sprint(combined), "{holdfast/default/app/drift failure}")
	var issues []struct {
		Labels, Assignees []struct{ Name, Login string }
	}
	require.NoError(t, repo.Do(t.Context(), giteaserver.Writer, "GET", "/issues", nil, &issues))
	assert.Equal(t, "[{[{drift }] [{ writer}]}]", fmt.Sprint(issues))
}

func TestSyncTakesItsKeyFromSSHAgent(t *testing.T) {
	e := New(t)
	key, err := ssh.ParseRawPrivateKey(e.Git.SSHKey())
	require.NoError(t, err)
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	dir, err := os.MkdirTemp("", "agent") // A socket's name has to be short.
	require.NoError(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = agent.ServeAgent(keyring, conn), conn.Close() }()
		}
	}()
	e.Variables = append(e.Variables, "SSH_AUTH_SOCK="+listener.Addr().String())
	fileIn(e, "HOLDFAST_KNOWN_HOSTS_FILE", e.Git.KnownHosts()[0])
	e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "git")})
	result := e.Sync("--repo", e.Repo.SSHURL())
	require.Zero(t, result.Code, result.Stderr)
	assert.Equal(t, "git", e.Field("configmap/a", ".data.value"))
}
