package forges

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/gitlab"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitlabserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

const gitlabProject = "example/platform/clusters"

// OnGitLab is the People of a GitLab host.
type OnGitLab struct {
	standIn
	Server *gitlabserver.Server
}

func startGitLab(t *testing.T, repo *gitserver.Repo) Host {
	server := gitlabserver.Start(gitlabProject, repo, gitlabserver.User{Name: Writer, Role: 30}, gitlabserver.User{Name: Reader, Role: 20})
	t.Cleanup(func() {
		server.Close()
		server.With(func(s *gitlabserver.State) { assert.Empty(t, s.Violations) })
	})
	access := forge.Access{Repo: gitlabProject, API: server.URL, Token: func() string { return gitlabserver.Token }}
	return Host{
		Target: forge.Target{Access: access, New: gitlab.New},
		People: &OnGitLab{standIn{t: t, repo: repo}, server}, CloneURL: server.URL + "/" + gitlabProject + ".git",
	}
}

func (g *OnGitLab) tell(event string, payload object) {
	payload["project"] = object{"path_with_namespace": gitlabProject}
	g.deliver(payload, func([]byte) http.Header { return http.Header{"X-Gitlab-Event": {event}, "X-Gitlab-Token": {g.secret}} })
}

// OpenPull implements People.
func (g *OnGitLab) OpenPull(branch string, fork bool) (number int) {
	g.Server.With(func(s *gitlabserver.State) {
		s.Requests = append(s.Requests, &gitlabserver.Thread{Title: branch, Author: Writer, Source: branch, Target: "main", Fork: fork})
		number = len(s.Requests)
	})
	g.Announce(forge.Pull{Number: number, Head: g.head(branch), Fork: fork})
	return number
}

// Announce implements People.
func (g *OnGitLab) Announce(pull forge.Pull) {
	g.tell("Merge Request Hook", object{"object_attributes": object{
		"action": "open", "iid": pull.Number, "target_branch": "main", "last_commit": object{"id": pull.Head},
		"target_project_id": 1, "source_project_id": map[bool]int{true: 2, false: 1}[pull.Fork],
	}})
}

// ClosePull implements People.
func (g *OnGitLab) ClosePull(number int) {
	g.Server.With(func(s *gitlabserver.State) { s.Requests[number-1].Closed = true })
}

// Merge goes by the merge request's pipeline, as the setting "Pipelines must succeed" does.
func (g *OnGitLab) Merge(number int) error {
	var branch string
	g.Server.With(func(s *gitlabserver.State) {
		passes := func(status *gitlabserver.Status) bool { return status.Name == g.checked && status.State == "success" }
		if p := s.HeadPipeline(number); p != nil && slices.ContainsFunc(p.Statuses, passes) {
			branch = s.Requests[number-1].Source
		}
	})
	if branch == "" {
		return errors.New("the required check has not passed")
	}
	g.merge(branch)
	g.ClosePull(number)
	g.tell("Push Hook", object{"ref": "refs/heads/main"})
	return nil
}

// RunCI gives the merge request a new pipeline, which has no status yet.
func (g *OnGitLab) RunCI(pull forge.Pull) {
	ref := forge.GitLab.Host().PullRef(pull.Number)
	g.Server.With(func(s *gitlabserver.State) {
		s.Pipelines = append(s.Pipelines, &gitlabserver.Pipeline{ID: s.NewID(), SHA: pull.Head, Ref: ref, Request: pull.Number})
	})
	g.tell("Pipeline Hook", object{
		"merge_request":     object{"iid": pull.Number},
		"object_attributes": object{"sha": pull.Head, "source": "merge_request_event", "status": "running"},
	})
}

// OpenIssue implements People.
func (g *OnGitLab) OpenIssue(body string) {
	g.Server.With(func(s *gitlabserver.State) {
		s.Issues = append(s.Issues, &gitlabserver.Thread{Author: Reader, Body: body})
	})
}

// Comment implements People.
func (g *OnGitLab) Comment(on forge.Thread, user, body string) {
	payload := object{"user": object{"username": user}}
	g.Server.With(func(s *gitlabserver.State) {
		threads, key, kind := s.Issues, "issue", "Issue"
		if on.Pull {
			threads, key, kind = s.Requests, "merge_request", "MergeRequest"
		}
		thread, note := threads[on.Number-1], &gitlabserver.Note{ID: s.NewID(), Author: user, Body: body, CreatedAt: time.Now()}
		thread.Notes = append(thread.Notes, note)
		payload[key] = object{"iid": on.Number, "description": thread.Body, "state": map[bool]string{true: "closed"}[thread.Closed]}
		payload["object_attributes"] = object{"id": note.ID, "note": body, "noteable_type": kind, "action": "create"}
	})
	g.tell("Note Hook", payload)
}

// Marks implements People.
func (g *OnGitLab) Marks(number int) (labels, assignees []string) {
	g.Server.With(func(s *gitlabserver.State) {
		labels, assignees = s.Issues[number-1].Labels, s.Issues[number-1].Assignees
	})
	return labels, assignees
}

// DisableIssues implements People.
func (g *OnGitLab) DisableIssues() {
	g.Server.With(func(s *gitlabserver.State) { s.IssuesDisabled = true })
}
