package webhook

import (
	"encoding/json"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/forge/quickaction"
)

// gitlabPayload is what is read of any delivery of GitLab's.
type gitlabPayload struct {
	Ref     string
	User    struct{ Username string }
	Project struct {
		Name string `json:"path_with_namespace"`
	}
	// Object is the merge request, the note or the pipeline.
	Object struct {
		ID                  int64
		IID                 int
		Action, Note        string
		SHA, Source, Status string
		System              bool
		On                  string              `json:"noteable_type"`
		Base                string              `json:"target_branch"`
		From                int64               `json:"source_project_id"`
		Into                int64               `json:"target_project_id"`
		Head                struct{ ID string } `json:"last_commit"`
	} `json:"object_attributes"`
	Issue struct {
		IID                int
		State, Description string
	}
	MergeRequest struct{ IID int } `json:"merge_request"`
}

// gitlabKind gives GitHub's name for the value of X-Gitlab-Event.
func gitlabKind(event string) string {
	switch event {
	case "Push Hook", "Tag Push Hook":
		return kindPush
	case "Merge Request Hook":
		return kindPull
	case "Note Hook", "Confidential Note Hook":
		return kindComment
	case "Pipeline Hook":
		return kindPipeline
	}
	return event
}

func readGitLab(kind string, body []byte) (reading, error) {
	var p gitlabPayload
	if json.Unmarshal(body, &p) != nil {
		return reading{}, errNotJSON
	}
	event, object := Event{Kind: kind, Repo: p.Project.Name}, p.Object
	switch kind {
	case kindPush:
		return reading{ref: p.Ref}, nil
	case kindPipeline:
		// An external one holds only statuses such as ours.
		event.Number, event.Head = p.MergeRequest.IID, object.SHA
		runs := object.Status == "pending" || object.Status == "running"
		return reading{event: event, matters: runs && object.Source != "external"}, nil
	case kindPull:
		event.Number, event.Base, event.Head = object.IID, object.Base, object.Head.ID
		event.Fork = object.From == 0 || object.From != object.Into
		return reading{event: event, matters: slices.Contains([]string{"open", "reopen", "update"}, object.Action)}, nil
	}
	event.Command, event.CommentID, event.Author = commandIn(object.Note), object.ID, p.User.Username
	if event.OnPull = object.On == "MergeRequest"; event.OnPull {
		event.Number = p.MergeRequest.IID
	} else if object.On == "Issue" {
		event.Number, event.IssueBody, event.IssueClosed = p.Issue.IID, quickaction.Unescape(p.Issue.Description), p.Issue.State == "closed"
	}
	// Older versions tell only of new notes, and name no action.
	isNew := object.Action == "create" || object.Action == ""
	return reading{event: event, matters: isNew && !object.System && event.Number != 0 && event.Command != ""}, nil
}
