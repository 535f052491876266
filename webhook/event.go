package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The kinds of deliveries that are used, by GitHub's names.
const (
	kindPush    = "push"
	kindPull    = "pull_request"
	kindGroup   = "merge_group"
	kindComment = "issue_comment"
	// GitHub has none of this kind.
	kindPipeline = "pipeline"
)

var errNotJSON = errors.New("the payload is not the JSON of such an event")

// reading is what a payload says: the ref of a push, or else an event.
type reading struct {
	ref     string
	event   Event
	matters bool
}

// Event is a delivery about a pull request, a merge queue or a command. It may be late or repeated.
type Event struct {
	// Kind is "pull_request", "merge_group" or "issue_comment", whatever the host calls it. From GitLab, it can
	// also be "pipeline": CI runs for Head, or for the merge request Number, in a pipeline that has none of the earlier statuses.
	Kind string `json:"kind"`
	// Repo is "owner/name", on GitLab with all its groups. An organisation's webhook delivers for all its repositories.
	Repo string `json:"repo"`
	// Number is that of the pull request or issue.
	Number int `json:"number,omitempty"`

	// Base is the branch to merge into, and Head the commit to merge.
	Base string `json:"base,omitempty"`
	Head string `json:"head,omitempty"`
	// Fork says that the commit is not known to be from Repo itself.
	Fork bool `json:"fork,omitempty"`

	// Command is the first line of a new comment, which starts with /holdfast. OnPull says that Number is then a pull request's.
	Command   string `json:"command,omitempty"`
	OnPull    bool   `json:"onPull,omitempty"`
	CommentID int64  `json:"commentID,omitempty"`
	Author    string `json:"author,omitempty"`
	// IssueBody and IssueClosed say how the issue stood when the comment was made.
	IssueBody   string `json:"issueBody,omitempty"`
	IssueClosed bool   `json:"issueClosed,omitempty"`
}

// payload is what is read of any delivery of GitHub's, or of Gitea's, which has the same form.
type payload struct {
	Ref, Action string
	Repository  repository
	IsPull      bool `json:"is_pull"`
	PullRequest struct {
		Number     int
		Base, Head struct {
			Ref, SHA string
			Repo     repository
		}
	} `json:"pull_request"`
	MergeGroup struct {
		Head string `json:"head_sha"`
		Base string `json:"base_ref"`
	} `json:"merge_group"`
	Issue struct {
		Number      int
		State, Body string
		PullRequest *struct{} `json:"pull_request"`
	}
	Comment struct {
		ID   int64
		Body string
		User struct{ Login string }
	}
}

type repository struct {
	Name string `json:"full_name"`
}

// deliver acts on a body that is genuine.
func (h *handler) deliver(header http.Header, body []byte) (status int, message string) {
	fromGitLab := gitlabKind(header.Get("X-Gitlab-Event"))
	kind := cmp.Or(fromGitLab, header.Get("X-GitHub-Event"), header.Get("X-Gitea-Event"), header.Get("X-Forgejo-Event"))
	switch {
	case kind == "":
		return http.StatusBadRequest, "X-GitHub-Event is missing"
	case kind == "ping":
		return http.StatusOK, "pong"
	case kind != kindPush && (h.OnEvent == nil || !slices.Contains([]string{kindPull, kindGroup, kindComment, kindPipeline}, kind)):
		return http.StatusOK, "ignored: this event is not used"
	}
	var d reading
	var err error
	if fromGitLab != "" {
		d, err = readGitLab(kind, body)
	} else {
		d, err = readGitHub(kind, header.Get("Content-Type"), body)
	}
	switch {
	case err != nil:
		return http.StatusBadRequest, err.Error()
	case kind != kindPush && !d.matters:
		return http.StatusOK, "ignored: there is nothing to do for it"
	case kind != kindPush:
		h.OnEvent(d.event)
		return http.StatusAccepted, "queued"
	case d.ref == "":
		return http.StatusBadRequest, "the payload is not the JSON of a push, with a ref"
	case !h.follows(d.ref):
		return http.StatusOK, "ignored: the push is to a ref that is not followed"
	}
	if h.Trigger != nil {
		h.Trigger()
	}
	return http.StatusAccepted, "fetching"
}

func readGitHub(kind, contentType string, body []byte) (reading, error) {
	p, err := decode(contentType, body)
	if err != nil || kind == kindPush {
		return reading{ref: p.Ref}, err
	}
	event := Event{Kind: kind, Repo: p.Repository.Name}
	switch kind {
	case kindPull:
		pull := p.PullRequest
		event.Number, event.Base, event.Head = pull.Number, pull.Base.Ref, pull.Head.SHA
		// On Gitea, anyone who may read can open a pull request that has no branch.
		event.Fork = pull.Head.Repo.Name == "" || !strings.EqualFold(pull.Head.Repo.Name, event.Repo) ||
			strings.HasPrefix(pull.Head.Ref, "refs/pull/")
		actions := []string{"opened", "reopened", "synchronize", "synchronized", "edited", "ready_for_review"}
		return reading{event: event, matters: slices.Contains(actions, p.Action)}, nil
	case kindGroup:
		event.Base, event.Head = strings.TrimPrefix(p.MergeGroup.Base, "refs/heads/"), p.MergeGroup.Head
		return reading{event: event, matters: p.Action == "checks_requested"}, nil
	}
	event.Command, event.CommentID, event.Author = commandIn(p.Comment.Body), p.Comment.ID, p.Comment.User.Login
	event.Number, event.IssueBody, event.IssueClosed = p.Issue.Number, p.Issue.Body, p.Issue.State == "closed"
	event.OnPull = p.IsPull || p.Issue.PullRequest != nil
	return reading{event: event, matters: p.Action == "created" && event.Command != ""}, nil
}

// commandIn returns a comment's first line with single spaces, or "" if that is no command.
func commandIn(comment string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(comment), "\n")
	if words := strings.Fields(line); len(words) > 0 && strings.EqualFold(words[0], "/holdfast") {
		return strings.Join(words, " ")
	}
	return ""
}

func (h *handler) follows(ref string) bool {
	if h.Ref == "" || h.Ref == "HEAD" {
		return strings.HasPrefix(ref, "refs/heads/")
	}
	return ref == h.Ref
}

func decode(contentType string, body []byte) (p payload, err error) {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	// curl calls everything a form unless told otherwise, JSON included.
	if mediaType == "application/x-www-form-urlencoded" && !bytes.HasPrefix(body, []byte("{")) {
		form, err := url.ParseQuery(string(body))
		if err != nil || !form.Has("payload") {
			return p, errors.New("the form has no valid field named payload")
		}
		body = []byte(form.Get("payload"))
	}
	if json.Unmarshal(body, &p) != nil {
		return p, errNotJSON
	}
	return p, nil
}
