package giteaserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/retry"
)

// The users of a Repo. The bot and the writer may write, and the reader may only read.
const (
	Bot    = "holdfast"
	Writer = "writer"
	Reader = "reader"
)

// Repo is a private repository of an organisation, set up as the docs tell users to.
type Repo struct {
	*Server
	// Name is "owner/name", and Token the bot's.
	Name, Token string
}

// NewRepo creates the users, the organisation and an empty repository. It can be called once.
func (s *Server) NewRepo(ctx context.Context, owner, name string) (repo *Repo, err error) {
	repo = &Repo{Server: s, Name: owner + "/" + name}
	problems := []error{
		s.Call(ctx, Admin, "POST", "/orgs", Object{"username": owner}, nil),
		s.Call(ctx, Admin, "POST", "/orgs/"+owner+"/repos", Object{"name": name, "private": true, "default_branch": "main"}, nil),
	}
	for _, user := range [][2]string{{Bot, "write"}, {Writer, "write"}, {Reader, "read"}} {
		problems = append(problems, s.AddUser(ctx, user[0]), repo.Allow(ctx, user[0], user[1]))
	}
	repo.Token, err = s.NewToken(ctx, Bot, "write:repository", "write:issue", "read:user")
	return repo, errors.Join(append(problems, err)...)
}

// Do is Call for a path below the repository's.
func (r *Repo) Do(ctx context.Context, user, method, path string, body Object, reply any) error {
	return r.Call(ctx, user, method, "/repos/"+r.Name+path, body, reply)
}

// Allow makes the user a collaborator who may read, write or admin.
func (r *Repo) Allow(ctx context.Context, user, permission string) error {
	return r.Do(ctx, Admin, "PUT", "/collaborators/"+user, Object{"permission": permission}, nil)
}

// CloneURL has no credentials.
func (r *Repo) CloneURL() string { return r.URL + "/" + r.Name + ".git" }

// PushURL has the user's credentials.
func (r *Repo) PushURL(user string) string {
	return strings.Replace(r.CloneURL(), "://", "://"+user+":"+r.Password+"@", 1)
}

// AddWebhook subscribes to pushes, pull requests and comments.
func (r *Repo) AddWebhook(ctx context.Context, url, secret string) error {
	return r.Do(ctx, Admin, "POST", "/hooks", Object{
		"type": "gitea", "active": true, "config": Object{"url": url, "content_type": "json", "secret": secret},
		"events": []string{"push", "pull_request_only", "pull_request_sync", "pull_request_comment", "issue_comment"},
	}, nil)
}

// Require adds a branch rule: a pull request for main must pass the check. Writers may still push.
func (r *Repo) Require(ctx context.Context, check string) error {
	rule := Object{"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": []string{check}}
	return r.Do(ctx, Admin, "POST", "/branch_protections", rule, nil)
}

// OpenPull proposes a branch for main, as the writer, and returns the number.
func (r *Repo) OpenPull(ctx context.Context, branch, title string) (int, error) {
	var pull struct{ Number int }
	err := r.Do(ctx, Writer, "POST", "/pulls", Object{"base": "main", "head": branch, "title": title}, &pull)
	return pull.Number, err
}

// Merge acts as the writer. It waits while Gitea is still looking for conflicts, and returns any other refusal.
func (r *Repo) Merge(ctx context.Context, number int) error {
	for {
		err := r.Do(ctx, Writer, "POST", fmt.Sprintf("/pulls/%d/merge", number), Object{"Do": "merge"}, nil)
		refusal, refused := errors.AsType[*Refusal](err)
		if !refused || refusal.Code != http.StatusMethodNotAllowed || !strings.Contains(refusal.Message, "try again later") {
			return err
		}
		retry.Sleep(ctx, 100*time.Millisecond)
	}
}

// Comment writes on an issue or a pull request.
func (r *Repo) Comment(ctx context.Context, user string, number int, body string) error {
	return r.Do(ctx, user, "POST", fmt.Sprintf("/issues/%d/comments", number), Object{"body": body}, nil)
}
