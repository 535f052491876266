package github

import (
	"context"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) EachComment(ctx context.Context, number int, visit func(forge.Comment) bool) error {
	return c.eachComment(ctx, number, func(item *github.IssueComment) bool { return visit(commentFrom(item)) })
}

func (c *client) OwnComment(ctx context.Context, number int, matches func(body string) bool) (found forge.Comment, err error) {
	login, err := c.self(ctx)
	if err != nil {
		return found, err
	}
	err = c.eachComment(ctx, number, func(item *github.IssueComment) bool {
		if isSelf(login, item.GetUser()) && matches(item.GetBody()) {
			found = commentFrom(item)
		}
		return found.ID == 0
	})
	return found, err
}

func (c *client) eachComment(ctx context.Context, number int, visit func(*github.IssueComment) bool) error {
	for page := (github.ListOptions{Page: 1, PerPage: pageSize}); page.Page != 0; {
		items, response, err := c.api.Issues.ListComments(ctx, c.owner, c.name, number, &github.IssueListCommentsOptions{ListOptions: page})
		if err != nil {
			return c.translate(err)
		}
		for _, item := range items {
			if !visit(item) {
				return nil
			}
		}
		page.Page = response.NextPage
	}
	return nil
}

func (c *client) WriteComment(ctx context.Context, number int, id int64, body string) (_ forge.Comment, err error) {
	var written *github.IssueComment
	if id == 0 {
		written, _, err = c.api.Issues.CreateComment(ctx, c.owner, c.name, number, &github.IssueComment{Body: &body})
	} else {
		written, _, err = c.api.Issues.EditComment(ctx, c.owner, c.name, id, &github.IssueComment{Body: &body})
	}
	return forge.Comment{ID: written.GetID(), Body: body, URL: written.GetHTMLURL()}, c.translate(err)
}

func commentFrom(item *github.IssueComment) forge.Comment {
	return forge.Comment{
		ID: item.GetID(), Author: item.GetUser().GetLogin(), Body: item.GetBody(),
		URL: item.GetHTMLURL(), CreatedAt: item.GetCreatedAt().Time,
	}
}
