package github

import (
	"context"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) EachComment(ctx context.Context, on forge.Thread, visit func(forge.Comment) bool) error {
	login, err := c.self(ctx)
	if err != nil {
		return err
	}
	for page := (github.ListOptions{Page: 1, PerPage: pageSize}); page.Page != 0; {
		items, response, err := c.api.Issues.ListComments(ctx, c.owner, c.name, on.Number, &github.IssueListCommentsOptions{ListOptions: page})
		if err != nil {
			return c.translate(err)
		}
		for _, item := range items {
			if !visit(commentFrom(item, login)) {
				return nil
			}
		}
		page.Page = response.NextPage
	}
	return nil
}

func (c *client) WriteComment(ctx context.Context, on forge.Thread, id int64, body string) (_ forge.Comment, err error) {
	var written *github.IssueComment
	if id == 0 {
		written, _, err = c.api.Issues.CreateComment(ctx, c.owner, c.name, on.Number, &github.IssueComment{Body: &body})
	} else {
		written, _, err = c.api.Issues.EditComment(ctx, c.owner, c.name, id, &github.IssueComment{Body: &body})
	}
	return forge.Comment{ID: written.GetID(), Body: body, URL: written.GetHTMLURL()}, c.translate(err)
}

func commentFrom(item *github.IssueComment, login string) forge.Comment {
	return forge.Comment{
		ID: item.GetID(), Author: item.GetUser().GetLogin(), Body: item.GetBody(),
		URL: item.GetHTMLURL(), CreatedAt: item.GetCreatedAt().Time, Own: isSelf(login, item.GetUser()),
	}
}
