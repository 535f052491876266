package gitlab

import (
	"context"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	id, err := c.userID(ctx, user)
	if err != nil || id == 0 {
		return false, err
	}
	role, err := c.role(ctx, id)
	return role >= gitlab.DeveloperPermissions, err
}

// userID returns 0 for a name that nobody has.
func (c *client) userID(ctx context.Context, name string) (int64, error) {
	users, _, err := c.api.Users.ListUsers(&gitlab.ListUsersOptions{Username: &name}, gitlab.WithContext(ctx))
	if i := slices.IndexFunc(users, func(user *gitlab.User) bool { return strings.EqualFold(user.Username, name) }); i >= 0 {
		return users[i].ID, nil
	}
	return 0, rest.Translate(err)
}

// role counts what a user has through the groups above the project, and those that it is shared with.
func (c *client) role(ctx context.Context, user int64) (gitlab.AccessLevelValue, error) {
	member, _, err := c.api.ProjectMembers.GetInheritedProjectMember(c.Name(), user, gitlab.WithContext(ctx))
	switch {
	case forge.ReasonFor(err) == forge.NotFound || err == nil && member.State != "" && member.State != "active":
		return gitlab.NoPermissions, nil
	case err != nil:
		return gitlab.NoPermissions, rest.Translate(err)
	}
	return member.AccessLevel, nil
}

func (c *client) Lacks(ctx context.Context) ([]forge.Permission, error) {
	project, err := c.project(ctx)
	if forge.ReasonFor(err).DeniesAccess() {
		return []forge.Permission{forge.Metadata}, nil
	} else if err != nil {
		return nil, err
	}
	role, err := c.ownRole(ctx)
	switch {
	case err != nil:
		return nil, err
	case role < gitlab.GuestPermissions:
		return []forge.Permission{forge.Statuses, forge.Contents, forge.Issues, forge.Pulls}, nil
	case role < gitlab.DeveloperPermissions:
		return []forge.Permission{forge.Statuses, forge.Contents, forge.Pulls}, nil
	case role >= gitlab.MaintainerPermissions || project.DefaultBranch == "":
		return nil, nil
	}
	// A status is a job in the branch's pipeline, which on a protected branch only those who may change it can add to.
	branch, _, err := c.api.Branches.GetBranch(c.Name(), project.DefaultBranch, gitlab.WithContext(ctx))
	if err == nil && branch.Protected && !branch.CanPush && !branch.DevelopersCanMerge {
		return []forge.Permission{forge.Statuses}, nil
	}
	return nil, rest.Translate(err)
}

// ownRole is the role that the token's scopes let it write with.
func (c *client) ownRole(ctx context.Context) (gitlab.AccessLevelValue, error) {
	token, _, err := c.api.PersonalAccessTokens.GetSinglePersonalAccessToken(gitlab.WithContext(ctx))
	if err != nil || !slices.Contains(token.Scopes, "api") {
		return gitlab.NoPermissions, rest.Translate(err)
	}
	self, err := c.user(ctx)
	if err != nil {
		return gitlab.NoPermissions, err
	} else if self.IsAdmin {
		return gitlab.OwnerPermissions, nil
	}
	return c.role(ctx, self.ID)
}
