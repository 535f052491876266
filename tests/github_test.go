package tests

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	githubRepo     = "example/clusters"
	previewContext = "holdfast/default/preview"
)

// startGitHub gives the environment a stand-in for GitHub, on which the account "writer" may write.
func startGitHub(e *Env, changes ...func(*githubserver.Options)) *githubserver.Server {
	options := githubserver.Options{
		Repo:        githubRepo,
		Token:       "github-token-of-the-tests",
		Private:     true,
		GitDir:      e.Repo.BareDir(),
		Permissions: map[string]string{"writer": "write"},
	}
	for _, change := range changes {
		change(&options)
	}
	github, err := githubserver.Start(options)
	require.NoError(e.T, err)
	e.T.Cleanup(func() {
		assert.Empty(e.T, github.Violations())
		github.Close()
	})
	e.Variables = append(e.Variables, "HOLDFAST_GITHUB_API="+github.URL()+"/api/v3", "HOLDFAST_GITHUB_REPO="+githubRepo)
	if options.AppKey == nil {
		e.Variables = append(e.Variables, "GITHUB_TOKEN="+options.Token)
	}
	return github
}

func awaitCommitStatus(e *Env, github *githubserver.Server, revision, context, state string) (found githubserver.Status) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		found = github.LatestStatus(revision, context)
		assert.Equal(c, state, found.State, "%s: %+v", context, github.Statuses(revision))
	})
	return found
}

// awaitIssue expects one issue, besides pull requests.
func awaitIssue(e *Env, github *githubserver.Server, state, text string) (issue githubserver.Issue) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		issues := slices.DeleteFunc(github.Issues(), func(issue githubserver.Issue) bool { return issue.PullRequest })
		require.Len(c, issues, 1)
		issue = issues[0]
		assert.Equal(c, state, issue.State)
		assert.Contains(c, issue.Body, text)
	})
	return issue
}

func git(e *Env, args ...string) string {
	e.T.Helper()
	output, err := e.Repo.Git(args...)
	require.NoError(e.T, err)
	return output
}

// pull is a pull request from a branch of the test's repository.
type pull struct {
	*Env
	github       *githubserver.Server
	number       int
	branch, head string
}

// openPull branches off main and commits.
func openPull(e *Env, github *githubserver.Server, issue githubserver.Issue, files Files, remove ...string) *pull {
	issue.Title, issue.Author, issue.PullRequest, issue.Base = "Change", "writer", true, cmp.Or(issue.Base, "main")
	issue.Head = fmt.Sprint("change-", len(github.Issues()))
	git(e, "branch", issue.Head)
	p := &pull{Env: e, github: github, branch: issue.Head}
	p.push("Change", files, remove...)
	p.number = github.AddIssue(issue)
	return p
}

func (p *pull) push(message string, files Files, remove ...string) {
	git(p.Env, "checkout", p.branch)
	p.head = p.CommitAs(message, files, remove...)
	git(p.Env, "checkout", "main")
}

func (p *pull) deliver(daemon *Daemon, action string) {
	daemon.DeliverEvent("pull_request", fmt.Sprintf(`{"action": %q, "repository": {"full_name": %[2]q},
		"pull_request": {"number": %d, "base": {"ref": "main"}, "head": {"sha": %q, "repo": {"full_name": %[2]q}}}}`,
		action, githubRepo, p.number, p.head))
}

// awaitPreview returns the status's description, and the only comment of Holdfast's, if there is one.
func (p *pull) awaitPreview(state string) (description, comment string) {
	p.T.Helper()
	description = awaitCommitStatus(p.Env, p.github, p.head, previewContext, state).Description
	for _, found := range p.github.Issues()[p.number-1].Comments {
		if found.Author == p.github.Login() {
			require.Empty(p.T, comment, "there is a second comment")
			comment = found.Body
		}
	}
	return description, comment
}

// merge returns main's new head.
func (p *pull) merge() string {
	git(p.Env, "fetch", "origin")
	git(p.Env, "merge", "--no-ff", "-m", "Merge", "origin/"+p.branch)
	git(p.Env, "push", "origin", "main")
	p.github.CloseIssue(p.number)
	return git(p.Env, "rev-parse", "HEAD")
}

func assertContainsAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.Contains(t, text, part)
	}
}
