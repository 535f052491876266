package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Event is a delivery about a pull request, a merge queue or a command. It may be late or repeated.
type Event struct {
	// Kind is "pull_request", "merge_group" or "issue_comment".
	Kind string `json:"kind"`
	// Repo is "owner/name". An organisation's webhook delivers for all its repositories.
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

// payload is what is read of any delivery.
type payload struct {
	Ref, Action string
	Repository  repository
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

// deliver acts on a body whose signature is valid.
func (h *handler) deliver(kind, contentType string, body []byte) (status int, message string) {
	switch {
	case kind == "":
		return http.StatusBadRequest, "X-GitHub-Event is missing"
	case kind == "ping":
		return http.StatusOK, "pong"
	case kind != "push" && (h.OnEvent == nil || !slices.Contains([]string{"pull_request", "merge_group", "issue_comment"}, kind)):
		return http.StatusOK, "ignored: this event is not used"
	}
	p, err := decode(contentType, body)
	switch {
	case err != nil:
		return http.StatusBadRequest, err.Error()
	case kind != "push":
		event, matters := p.event(kind)
		if !matters {
			return http.StatusOK, "ignored: there is nothing to do for it"
		}
		h.OnEvent(event)
		return http.StatusAccepted, "queued"
	case p.Ref == "":
		return http.StatusBadRequest, "the payload is not the JSON of a push, with a ref"
	case !h.follows(p.Ref):
		return http.StatusOK, "ignored: the push is to a ref that is not followed"
	}
	if h.Trigger != nil {
		h.Trigger()
	}
	return http.StatusAccepted, "fetching"
}

func (p payload) event(kind string) (event Event, matters bool) {
	event = Event{Kind: kind, Repo: p.Repository.Name}
	switch kind {
	case "pull_request":
		pull := p.PullRequest
		event.Number, event.Base, event.Head = pull.Number, pull.Base.Ref, pull.Head.SHA
		event.Fork = pull.Head.Repo.Name == "" || !strings.EqualFold(pull.Head.Repo.Name, event.Repo)
		return event, slices.Contains([]string{"opened", "reopened", "synchronize", "edited", "ready_for_review"}, p.Action)
	case "merge_group":
		event.Base, event.Head = strings.TrimPrefix(p.MergeGroup.Base, "refs/heads/"), p.MergeGroup.Head
		return event, p.Action == "checks_requested"
	}
	line, _, _ := strings.Cut(strings.TrimSpace(p.Comment.Body), "\n")
	words := strings.Fields(line)
	event.Command, event.CommentID, event.Author = strings.Join(words, " "), p.Comment.ID, p.Comment.User.Login
	event.Number, event.IssueBody, event.IssueClosed = p.Issue.Number, p.Issue.Body, p.Issue.State == "closed"
	event.OnPull = p.Issue.PullRequest != nil
	return event, p.Action == "created" && len(words) > 0 && strings.EqualFold(words[0], "/holdfast")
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
		return p, errors.New("the payload is not the JSON of such an event")
	}
	return p, nil
}
