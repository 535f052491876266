package github

import (
	"context"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

func (c *client) Statuses(ctx context.Context, sha string) (statuses []forge.Status, err error) {
	for page := (github.ListOptions{Page: 1, PerPage: pageSize}); page.Page != 0; {
		combined, response, err := c.api.Repositories.GetCombinedStatus(ctx, c.owner, c.name, sha, &page)
		if err != nil {
			return nil, c.translate(err)
		}
		for _, s := range combined.Statuses {
			statuses = append(statuses, forge.Status{
				SHA: sha, Context: s.GetContext(), State: forge.State(s.GetState()),
				Description: s.GetDescription(), Link: s.GetTargetURL(),
			})
		}
		page.Page = response.NextPage
	}
	return statuses, nil
}

func (c *client) SetStatus(ctx context.Context, s forge.Status) error {
	_, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.name, s.SHA, &github.RepoStatus{
		Context: &s.Context, State: new(string(s.State)), Description: &s.Description, TargetURL: optional(s.Link),
	})
	return c.translate(err)
}
