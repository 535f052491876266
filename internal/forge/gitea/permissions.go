package gitea

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	level, _, err := c.api(ctx).CollaboratorPermission(c.owner, c.name, user)
	switch {
	case forge.ReasonFor(err) == forge.Forbidden: // Gitea answers only an administrator.
		return c.isWritingAssignee(ctx, user)
	case forge.ReasonFor(err) == forge.NotFound:
		return false, nil
	case err != nil:
		return false, rest.Translate(err)
	}
	return level != nil && writes(level.Permission), nil
}

func writes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

// isWritingAssignee goes by who can be assigned an issue, where those are the writers.
func (c *client) isWritingAssignee(ctx context.Context, user string) (bool, error) {
	assignees, _, err := c.api(ctx).GetAssignees(c.owner, c.name)
	if err != nil || !slices.ContainsFunc(assignees, func(other *gitea.User) bool { return strings.EqualFold(login(other), user) }) {
		return false, rest.Translate(err)
	}
	writers, err := c.assigneesAreWriters(ctx)
	if err == nil && !writers {
		err = &forge.Error{Reason: forge.Forbidden, Message: "the token cannot learn who may write; " + c.Host().Grant(forge.Members)}
	}
	return writers, err
}

// assigneesAreWriters is false where a team has the repository without the right to push, since its members can be assigned too.
func (c *client) assigneesAreWriters(ctx context.Context) (bool, error) {
	var teams []struct {
		Units map[string]gitea.AccessMode `json:"units_map"`
	}
	err := c.send(ctx, http.MethodGet, "/teams", nil, &teams)
	if rest.Code(err) == http.StatusMethodNotAllowed { // A person owns the repository.
		return true, nil
	}
	for _, team := range teams {
		if !writes(team.Units["repo.code"]) {
			return false, nil
		}
	}
	return err == nil, err
}

func (c *client) Lacks(ctx context.Context) (lacking []forge.Permission, err error) {
	repo, err := c.repository(ctx)
	if forge.ReasonFor(err).DeniesAccess() {
		return []forge.Permission{forge.Metadata}, nil
	} else if err != nil {
		return nil, err
	}
	// No token can read its own scopes. Gitea checks them before it finds that a request is empty.
	codeErr := c.send(ctx, http.MethodPost, "/branches", struct{}{}, nil)
	issueErr := c.send(ctx, http.MethodPost, "/issues", struct{}{}, nil)
	_, userErr := c.user(ctx)
	known, teamsErr := repo.Permissions != nil && repo.Permissions.Admin, error(nil)
	if !known {
		known, teamsErr = c.assigneesAreWriters(ctx)
	}
	for _, err := range []error{codeErr, issueErr, userErr, teamsErr} {
		if err != nil && !forge.ReasonFor(err).DeniesAccess() {
			return nil, err
		}
	}
	noCode := forge.ReasonFor(codeErr) == forge.Forbidden
	noComments := userErr != nil || forge.ReasonFor(issueErr) == forge.Forbidden
	for permission, lacks := range map[forge.Permission]bool{
		forge.Statuses: noCode, forge.Contents: noCode, forge.Issues: noComments, forge.Pulls: noCode || noComments, forge.Members: !known,
	} {
		if lacks {
			lacking = append(lacking, permission)
		}
	}
	slices.Sort(lacking)
	return lacking, nil
}
