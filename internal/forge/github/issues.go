package github

import (
	"context"
	"errors"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) OwnIssues(ctx context.Context) (issues []forge.Issue, err error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	query := &github.IssueListByRepoOptions{State: "all", Creator: login, Direction: "asc"}
	for query.PerPage = pageSize; ; {
		page, response, err := c.api.Issues.ListByRepo(ctx, c.owner, c.name, query)
		if err != nil {
			return nil, c.translate(err)
		}
		for _, item := range page {
			if isSelf(login, item.GetUser()) && !item.IsPullRequest() {
				issues = append(issues, issueFrom(item))
			}
		}
		if query.Page = response.NextPage; query.Page == 0 {
			return issues, nil
		}
	}
}

func (c *client) Issue(ctx context.Context, number int) (forge.Issue, error) {
	item, _, err := c.api.Issues.Get(ctx, c.owner, c.name, number)
	return issueFrom(item), c.translate(err)
}

func (c *client) WriteIssue(ctx context.Context, want forge.Issue) (_ forge.Issue, err error) {
	request := &github.IssueRequest{Title: optional(want.Title), Body: &want.Body}
	var written *github.Issue
	if want.Number == 0 {
		written, _, err = c.api.Issues.Create(ctx, c.owner, c.name, request)
	} else {
		switch {
		case want.Open:
			request.State = new("open")
		case want.Completed:
			request.State, request.StateReason = new("closed"), new("completed")
		default:
			request.State, request.StateReason = new("closed"), new("not_planned")
		}
		written, _, err = c.api.Issues.Edit(ctx, c.owner, c.name, want.Number, request)
	}
	if err == nil && written.GetNumber() == 0 {
		err = errors.New("the reply names no issue")
	}
	want.Number, want.URL, want.WrittenAt = written.GetNumber(), written.GetHTMLURL(), written.GetUpdatedAt().Time
	return want, c.translate(err)
}

func issueFrom(item *github.Issue) forge.Issue {
	return forge.Issue{
		Number: item.GetNumber(), Title: item.GetTitle(), Body: item.GetBody(), Author: item.GetUser().GetLogin(), URL: item.GetHTMLURL(),
		Open: item.GetState() == "open", Completed: item.GetStateReason() == "completed",
	}
}
