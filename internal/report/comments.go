package report

import (
	"context"

	"github.com/google/go-github/v60/github"
)

// comment is one of ours on an issue or pull request. Its id is 0 until it is created.
type comment struct {
	id        int64
	body, url string
}

// findComment returns the first comment that the token's user wrote and that matches, or the zero one.
func (c *client) findComment(ctx context.Context, number int, matches func(body string) bool) (found comment, err error) {
	login, err := c.self(ctx)
	if err != nil {
		return comment{}, err
	}
	err = c.eachComment(ctx, number, func(item *github.IssueComment) bool {
		if isSelf(login, item.GetUser()) && matches(item.GetBody()) {
			found = comment{id: item.GetID(), body: item.GetBody(), url: item.GetHTMLURL()}
		}
		return found.id == 0
	})
	return found, err
}

// eachComment visits them, oldest first, for as long as visit returns true.
func (c *client) eachComment(ctx context.Context, number int, visit func(*github.IssueComment) bool) error {
	for page := 1; page != 0; {
		query := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: pageSize}}
		items, response, err := c.api.Issues.ListComments(ctx, c.owner, c.name, number, query)
		if err != nil {
			return err
		}
		for _, item := range items {
			if !visit(item) {
				return nil
			}
		}
		page = response.NextPage
	}
	return nil
}

// writeComment creates, edits or leaves the comment, so that it has the body.
func (c *client) writeComment(ctx context.Context, number int, known comment, body string) (comment, error) {
	var written *github.IssueComment
	var err error
	switch {
	case known.body == body:
		return known, nil
	case known.id == 0:
		written, _, err = c.api.Issues.CreateComment(ctx, c.owner, c.name, number, &github.IssueComment{Body: &body})
	default:
		written, _, err = c.api.Issues.EditComment(ctx, c.owner, c.name, known.id, &github.IssueComment{Body: &body})
	}
	return comment{id: written.GetID(), body: body, url: written.GetHTMLURL()}, err
}
