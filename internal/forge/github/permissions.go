package github

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// Lacks goes by what may be read.
func (c *client) Lacks(ctx context.Context) (lacking []forge.Permission, err error) {
	repo, err := c.Repository(ctx)
	if forge.ReasonFor(err).DeniesAccess() {
		return []forge.Permission{forge.Metadata}, nil
	} else if err != nil {
		return nil, err
	}
	_, statusesErr := c.Statuses(ctx, repo.DefaultBranch)
	_, issuesErr := c.OwnIssues(ctx)
	_, pullsErr := c.OpenPulls(ctx, repo.DefaultBranch)
	for i, err := range []error{statusesErr, issuesErr, pullsErr} {
		if forge.ReasonFor(err) == forge.Forbidden {
			lacking = append(lacking, []forge.Permission{forge.Statuses, forge.Issues, forge.Pulls}[i])
		} else if err != nil && !forge.ReasonFor(err).IsRefusal() {
			return nil, err
		}
	}
	return lacking, nil
}

func (c *client) Credentials() string { return c.token }
