package github

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) Statuses(ctx context.Context, sha string) (statuses []forge.Status, err error) {
	err = eachPage(ctx, c, "/commits/"+url.PathEscape(sha)+"/status?", func(combined struct{ Statuses []statusReply }) bool {
		for _, s := range combined.Statuses {
			statuses = append(statuses, forge.Status{
				SHA: sha, Context: s.Context, State: forge.State(s.State), Description: s.Description, Link: s.Link,
			})
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return statuses, nil
}

func (c *client) SetStatus(ctx context.Context, s forge.Status) error {
	return c.write(ctx, http.MethodPost, "/statuses/"+url.PathEscape(s.SHA), github.RepoStatus{
		Context: &s.Context, State: new(string(s.State)), Description: &s.Description, TargetURL: optional(s.Link),
	}, nil)
}
