// Package forges puts a repository on each sort of Git host, and acts there as people do, so that one test can run against all.
// Gitea is the real server. GitHub and GitLab are stand-ins.
package forges

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/testbed/giteaserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// The people on each host.
const (
	Writer = giteaserver.Writer
	Reader = giteaserver.Reader
)

// People is what they do on a host. Each method fails the test if it cannot be done.
type People interface {
	// Hook has the host deliver what follows, until it is called with no URL.
	Hook(url, secret string)
	// OpenPull proposes a branch that was pushed for main. With fork, it comes from someone who may not write.
	OpenPull(branch string, fork bool) (number int)
	// Announce has a stand-in deliver the opening of a pull request that was made through its API.
	Announce(pull forge.Pull)
	ClosePull(number int)
	// Merge returns an error unless the head has passed the required check.
	Merge(number int) error
	Require(check string)
	// OpenIssue acts as the reader.
	OpenIssue(body string)
	Comment(on forge.Thread, user, body string)
	// Marks returns an issue's labels and assignees.
	Marks(number int) (labels, assignees []string)
	DisableIssues()
}

// Host is a private repository on a running host. The work tree of the gitserver.Repo pushes to it.
type Host struct {
	forge.Target
	People
	CloneURL string
}

// Kinds lists what Start takes.
func Kinds() []forge.Kind { return []forge.Kind{forge.GitHub, forge.GitLab, forge.Gitea} }

// Start runs a host until the test ends. The repository must have no commit yet.
func Start(t *testing.T, kind forge.Kind, repo *gitserver.Repo) Host {
	host := map[forge.Kind]func(*testing.T, *gitserver.Repo) Host{
		forge.GitHub: startGitHub, forge.GitLab: startGitLab, forge.Gitea: startGitea,
	}[kind](t, repo)
	host.Kind = kind
	return host
}

// AwaitFirstCommit waits until the host takes a status for it. Gitea calls a repository empty for a moment after the push.
func (h Host) AwaitFirstCommit(t *testing.T, sha string) {
	client, err := h.Open(nil)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		return client.SetStatus(t.Context(), forge.Status{SHA: sha, Context: "start", State: forge.Success}) == nil
	}, 4*time.Minute, 50*time.Millisecond)
}

type object = map[string]any

// standIn is what a stand-in leaves to the test: webhooks, and merges.
type standIn struct {
	t                     *testing.T
	repo                  *gitserver.Repo
	hook, secret, checked string
}

func (s *standIn) Hook(url, secret string) { s.hook, s.secret = url, secret }
func (s *standIn) Require(check string)    { s.checked = check }

func (s *standIn) git(args ...string) string {
	output, err := s.repo.Git(args...)
	require.NoError(s.t, err)
	return output
}

func (s *standIn) head(branch string) string {
	return s.git("--git-dir", s.repo.BareDir(), "rev-parse", "refs/heads/"+branch)
}

func (s *standIn) merge(branch string) {
	s.git("fetch", "origin")
	s.git("checkout", "-B", "main", "origin/main")
	s.git("merge", "--no-ff", "--no-edit", "origin/"+branch)
	s.git("push", "origin", "main")
}

// deliver does nothing before Hook.
func (s *standIn) deliver(payload object, headers func(body []byte) http.Header) {
	if s.hook == "" {
		return
	}
	body, err := json.Marshal(payload)
	require.NoError(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.hook, bytes.NewReader(body))
	require.NoError(s.t, err)
	maps.Copy(request.Header, headers(body))
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	require.Equal(s.t, http.StatusAccepted, response.StatusCode)
}
