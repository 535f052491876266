package forges

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/gitea"
	"github.com/holdfast-gitops/holdfast/internal/testbed/giteaserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// OnGitea is the People of a Gitea host.
type OnGitea struct {
	t    *testing.T
	tree *gitserver.Repo
	Repo *giteaserver.Repo
}

func startGitea(t *testing.T, tree *gitserver.Repo) Host {
	server, err := giteaserver.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	repo, err := server.NewRepo(t.Context(), "example", "clusters")
	require.NoError(t, err)
	_, err = tree.Git("remote", "set-url", "origin", repo.PushURL(Writer))
	require.NoError(t, err)
	access := forge.Access{Repo: repo.Name, API: repo.URL, Token: func() string { return repo.Token }}
	return Host{Target: forge.Target{Access: access, New: gitea.New}, People: &OnGitea{t, tree, repo}, CloneURL: repo.CloneURL()}
}

// Hook implements People.
func (g *OnGitea) Hook(url, secret string) {
	if url == "" {
		require.NoError(g.t, g.Repo.Do(g.t.Context(), giteaserver.Admin, "DELETE", "/hooks/1", nil, nil))
	} else {
		require.NoError(g.t, g.Repo.AddWebhook(g.t.Context(), url, secret))
	}
}

// Require implements People.
func (g *OnGitea) Require(check string) { require.NoError(g.t, g.Repo.Require(g.t.Context(), check)) }

// OpenPull has the reader push to refs/for/main for a fork, which unlike one leaves head and base in the same repository.
func (g *OnGitea) OpenPull(branch string, fork bool) int {
	if !fork {
		number, err := g.Repo.OpenPull(g.t.Context(), branch, branch)
		require.NoError(g.t, err)
		return number
	}
	_, err := g.tree.Git("push", g.Repo.PushURL(Reader), branch+":refs/for/main/"+branch)
	require.NoError(g.t, err)
	_, err = g.tree.Git("push", "origin", ":"+branch)
	require.NoError(g.t, err)
	var pulls []struct{ Number int }
	require.NoError(g.t, g.Repo.Do(g.t.Context(), Writer, "GET", "/pulls", nil, &pulls))
	number := 0
	for _, pull := range pulls {
		number = max(number, pull.Number)
	}
	return number
}

// Announce leaves it to Gitea.
func (g *OnGitea) Announce(forge.Pull) {}

// ClosePull implements People.
func (g *OnGitea) ClosePull(number int) {
	require.NoError(g.t, g.Repo.Do(g.t.Context(), Writer, "PATCH", fmt.Sprint("/pulls/", number), object{"state": "closed"}, nil))
}

// Merge implements People.
func (g *OnGitea) Merge(number int) error { return g.Repo.Merge(g.t.Context(), number) }

// OpenIssue implements People.
func (g *OnGitea) OpenIssue(body string) {
	require.NoError(g.t, g.Repo.Do(g.t.Context(), Reader, "POST", "/issues", object{"title": "An issue", "body": body}, nil))
}

// Comment implements People.
func (g *OnGitea) Comment(on forge.Thread, user, body string) {
	require.NoError(g.t, g.Repo.Comment(g.t.Context(), user, on.Number, body))
}

// Marks implements People.
func (g *OnGitea) Marks(number int) (labels, assignees []string) {
	var issue struct {
		Labels    []struct{ Name string }
		Assignees []struct{ Login string }
	}
	require.NoError(g.t, g.Repo.Do(g.t.Context(), Writer, "GET", fmt.Sprint("/issues/", number), nil, &issue))
	for _, label := range issue.Labels {
		labels = append(labels, label.Name)
	}
	for _, assignee := range issue.Assignees {
		assignees = append(assignees, assignee.Login)
	}
	return labels, assignees
}

// DisableIssues implements People.
func (g *OnGitea) DisableIssues() {
	require.NoError(g.t, g.Repo.Do(g.t.Context(), giteaserver.Admin, "PATCH", "", object{"has_issues": false}, nil))
}
