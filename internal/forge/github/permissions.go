package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// Lacks goes by what GitHub has granted an App. Of a token, GitHub tells only what it may read, the scopes
// of a classic one, and whether its user may push. So a fine-grained token that may only read lacks nothing here.
func (c *client) Lacks(ctx context.Context) (lacking []forge.Permission, err error) {
	var repo struct {
		repositoryReply
		Permissions struct{ Pull, Push bool }
	}
	response, err := c.do(ctx, request{method: http.MethodGet, into: &repo})
	if forge.ReasonFor(err).DeniesAccess() {
		return []forge.Permission{forge.Metadata}, nil
	} else if err != nil {
		return nil, err
	}
	for _, p := range []struct {
		permission forge.Permission
		// granted is an App's name for it, and probe a path that needs it.
		granted, probe string
		needsPush      bool
	}{
		{forge.Statuses, "statuses", "/commits/" + url.PathEscape(repo.DefaultBranch) + "/status?per_page=1", true},
		{forge.Issues, "issues", "/issues?per_page=1", false},
		{forge.Pulls, "pull_requests", "/pulls?per_page=1", false},
		{forge.Contents, "contents", "", true},
	} {
		// An installation token has no user, and so not even the permission to pull.
		lacks := p.needsPush && repo.Permissions.Pull && !repo.Permissions.Push || !scopesAllow(response.Header, p.permission, repo.Private)
		if c.app != nil {
			token, err := c.app.grant(ctx)
			if err != nil {
				return nil, c.translate(err)
			}
			lacks = token.Permissions != nil && token.Permissions[p.granted] != "write"
		}
		if !lacks && p.probe != "" {
			err := c.get(ctx, p.probe, nil)
			if lacks = forge.ReasonFor(err) == forge.Forbidden; err != nil && !forge.ReasonFor(err).DeniesAccess() {
				return nil, err
			}
		}
		if lacks {
			lacking = append(lacking, p.permission)
		}
	}
	return lacking, nil
}

// scopesAllow is true for all but classic tokens, which alone have the header.
func scopesAllow(header http.Header, permission forge.Permission, private bool) bool {
	listed := header.Values("X-OAuth-Scopes")
	scopes := strings.Fields(strings.ReplaceAll(strings.Join(listed, " "), ",", " "))
	return listed == nil || slices.Contains(scopes, "repo") || !private && slices.Contains(scopes, "public_repo") ||
		permission == forge.Statuses && slices.Contains(scopes, "repo:status")
}
