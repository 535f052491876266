package github

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) EachComment(ctx context.Context, on forge.Thread, visit func(forge.Comment) bool) error {
	login, err := c.self(ctx)
	if err != nil {
		return err
	}
	return eachPage(ctx, c, issuePath(on.Number)+"/comments?", func(page []commentReply) bool {
		for _, item := range page {
			if !visit(commentFrom(item, login)) {
				return false
			}
		}
		return true
	})
}

func (c *client) WriteComment(ctx context.Context, on forge.Thread, id int64, body string) (forge.Comment, error) {
	method, path := http.MethodPost, issuePath(on.Number)+"/comments"
	if id != 0 {
		method, path = http.MethodPatch, fmt.Sprintf("/issues/comments/%d", id)
	}
	var written commentReply
	err := c.write(ctx, method, path, github.IssueComment{Body: &body}, &written)
	return forge.Comment{ID: written.ID, Body: body, URL: written.URL}, err
}

func commentFrom(item commentReply, login string) forge.Comment {
	return forge.Comment{
		ID: item.ID, Author: item.User.Login, Body: item.Body, URL: item.URL, CreatedAt: item.CreatedAt, Own: isSelf(login, item.User),
	}
}
