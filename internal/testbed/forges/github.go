package forges

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/github"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

const githubRepo = "example/clusters"

type onGitHub struct {
	standIn
	server *githubserver.Server
}

func startGitHub(t *testing.T, repo *gitserver.Repo) Host {
	const token = "github-t0k3n"
	server, err := githubserver.Start(githubserver.Options{
		Repo: githubRepo, Token: token, Private: true, GitDir: repo.BareDir(),
		Permissions: map[string]string{Writer: "write", Reader: "read"},
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Empty(t, server.Violations())
		server.Close()
	})
	return Host{
		Target: forge.Target{
			Access: forge.Access{Repo: githubRepo, API: server.URL(), Token: func() string { return token }},
			New:    func(access forge.Access) (forge.Client, error) { return github.New(github.Options{Access: access}) },
		},
		People: &onGitHub{standIn{t: t, repo: repo}, server}, CloneURL: repo.URL(),
	}
}

func (g *onGitHub) tell(event string, payload object) {
	payload["repository"] = object{"full_name": githubRepo}
	g.deliver(payload, func(body []byte) http.Header {
		mac := hmac.New(sha256.New, []byte(g.secret))
		mac.Write(body)
		return http.Header{"X-Github-Event": {event}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))}}
	})
}

func (g *onGitHub) OpenPull(branch string, fork bool) int {
	number := g.server.AddIssue(githubserver.Issue{
		Title: branch, Author: Writer, PullRequest: true, Head: branch, Base: "main", Fork: fork,
	})
	g.Announce(forge.Pull{Number: number, Head: g.head(branch), Fork: fork})
	return number
}

func (g *onGitHub) Announce(pull forge.Pull) {
	from := map[bool]string{true: Reader + "/clusters", false: githubRepo}[pull.Fork]
	g.tell("pull_request", object{"action": "opened", "pull_request": object{
		"number": pull.Number, "base": object{"ref": "main"}, "head": object{"sha": pull.Head, "repo": object{"full_name": from}},
	}})
}

func (g *onGitHub) ClosePull(number int) { g.server.CloseIssue(number) }

func (g *onGitHub) Merge(number int) error {
	branch := g.server.Issues()[number-1].Head
	if g.server.LatestStatus(g.head(branch), g.checked).State != "success" {
		return errors.New("the required check has not passed")
	}
	g.merge(branch)
	g.ClosePull(number)
	g.tell("push", object{"ref": "refs/heads/main"})
	return nil
}

func (g *onGitHub) OpenIssue(body string) {
	g.server.AddIssue(githubserver.Issue{Title: "An issue", Author: Reader, Body: body})
}

func (g *onGitHub) Comment(on forge.Thread, user, body string) {
	id := g.server.AddComment(on.Number, user, body)
	shown := g.server.Issues()[on.Number-1]
	issue := object{"number": on.Number, "state": shown.State, "body": shown.Body}
	if on.Pull {
		issue["pull_request"] = object{}
	}
	comment := object{"id": id, "body": body, "user": object{"login": user}}
	g.tell("issue_comment", object{"action": "created", "issue": issue, "comment": comment})
}

func (g *onGitHub) Marks(number int) (labels, assignees []string) {
	issue := g.server.Issues()[number-1]
	return issue.Labels, issue.Assignees
}

func (g *onGitHub) DisableIssues() { g.server.DisableIssues() }
