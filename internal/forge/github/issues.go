package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) OwnIssues(ctx context.Context) (issues []forge.Issue, err error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	query := url.Values{"state": {"all"}, "direction": {"asc"}}
	if login != "" {
		query.Set("creator", login)
	}
	err = eachPage(ctx, c, "/issues?"+query.Encode()+"&", func(page []issueReply) bool {
		for _, item := range page {
			if isSelf(login, item.User) && item.Pull == nil {
				issues = append(issues, issueFrom(item))
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return issues, nil
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	var item issueReply
	err := c.get(ctx, issuePath(number), &item)
	return issueFrom(item), err
}

func (c *client) WriteIssue(ctx context.Context, want forge.Issue) (forge.Issue, error) {
	body := github.IssueRequest{Title: optional(want.Title), Body: &want.Body}
	switch {
	case want.Number == 0:
	case want.Open:
		body.State = new("open")
	case want.Completed:
		body.State, body.StateReason = new("closed"), new("completed")
	default:
		body.State, body.StateReason = new("closed"), new("not_planned")
	}
	written, err := c.writeNamed(ctx, want.Number, body, names{want.Labels, want.Assignees})
	if err == nil && written.Number == 0 {
		err = &forge.Error{Reason: forge.Transient, Message: "the reply names no issue"}
	}
	want.Number, want.URL, want.WrittenAt = written.Number, written.URL, written.UpdatedAt
	want.Labels, want.Assignees = among(want.Labels, written.names().labels), among(want.Assignees, written.names().assignees)
	return want, err
}

// putIssue creates the issue if its number is 0.
func (c *client) putIssue(ctx context.Context, number int, body github.IssueRequest) (written namedIssue, err error) {
	if number == 0 {
		err = c.write(ctx, http.MethodPost, "/issues", body, &written)
	} else {
		err = c.write(ctx, http.MethodPatch, issuePath(number), body, &written)
	}
	return written, err
}

func issuePath(number int) string { return fmt.Sprintf("/issues/%d", number) }

func issueFrom(item issueReply) forge.Issue {
	return forge.Issue{
		Number: item.Number, Title: item.Title, Body: item.Body, Author: item.User.Login, URL: item.URL,
		Open: item.State == "open", Completed: item.StateReason == "completed",
	}
}
