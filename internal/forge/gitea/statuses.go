package gitea

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"code.gitea.io/sdk/gitea"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

// Statuses reads until a page brings nothing new, since the counts and links of this reply differ between versions.
func (c *client) Statuses(ctx context.Context, sha string) (statuses []forge.Status, err error) {
	seen := map[string]bool{}
	for page := 1; ; page++ {
		var combined struct{ Statuses []gitea.Status }
		path := fmt.Sprintf("/commits/%s/status?page=%d&limit=%d", url.PathEscape(sha), page, pageSize)
		if err := c.send(ctx, http.MethodGet, path, nil, &combined); err != nil {
			return nil, err
		}
		before := len(statuses)
		for _, s := range combined.Statuses {
			if !seen[s.Context] {
				seen[s.Context] = true
				statuses = append(statuses, forge.Status{
					SHA: sha, Context: s.Context, State: forge.State(s.State), Description: s.Description, Link: s.TargetURL,
				})
			}
		}
		if len(statuses) == before {
			return statuses, nil
		}
	}
}

func (c *client) SetStatus(ctx context.Context, s forge.Status) error {
	_, _, err := c.api(ctx).CreateStatus(c.owner, c.name, s.SHA, gitea.CreateStatusOption{
		State: gitea.StatusState(s.State), Context: s.Context, Description: s.Description, TargetURL: s.Link,
	})
	return rest.Translate(err)
}
