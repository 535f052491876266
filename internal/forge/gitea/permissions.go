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

// team is one that has the repository.
type team struct {
	ID         int64
	Permission gitea.AccessMode
	Units      map[string]gitea.AccessMode `json:"units_map"`
}

func (t team) pushes() bool { return writes(t.Units["repo.code"]) }

func writes(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

// MayWrite needs more than the one request for it, which Gitea answers only to an administrator,
// and without the rights that a team has for each part of the repository.
func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	level, _, levelErr := c.api(ctx).CollaboratorPermission(c.owner, c.name, user)
	if levelErr != nil && !forge.ReasonFor(levelErr).DeniesAccess() {
		return false, rest.Translate(levelErr)
	} else if levelErr == nil && level != nil && writes(level.Permission) {
		return true, nil
	}
	// An issue can be assigned to those who may write, and to the members of teams that only review.
	assignees, _, err := c.api(ctx).GetAssignees(c.owner, c.name)
	if err != nil || !slices.ContainsFunc(assignees, func(other *gitea.User) bool { return strings.EqualFold(login(other), user) }) {
		return false, rest.Translate(err)
	}
	pushing, allPush, err := c.teams(ctx)
	if err != nil || allPush {
		return allPush, err
	}
	for _, t := range pushing {
		if _, _, err := c.api(ctx).GetTeamMember(t.ID, user); err == nil || !forge.ReasonFor(err).DeniesAccess() {
			return err == nil, rest.Translate(err)
		}
	}
	if levelErr != nil {
		message := "the token cannot learn who may write; " + c.Host().Grant(forge.Members)
		return false, &forge.Error{Reason: forge.Forbidden, Message: message}
	}
	return false, nil
}

// teams returns those that may push, and whether there are no others.
func (c *client) teams(ctx context.Context) (pushing []team, allPush bool, err error) {
	var teams []team
	if err := c.send(ctx, http.MethodGet, "/teams", nil, &teams); rest.Code(err) == http.StatusMethodNotAllowed {
		return nil, true, nil // A person owns the repository.
	} else if err != nil {
		return nil, false, err
	}
	count := len(teams)
	pushing = slices.DeleteFunc(teams, func(t team) bool { return !t.pushes() })
	return pushing, len(pushing) == count, nil
}

// knowsWriters reports whether MayWrite finds all of them.
func (c *client) knowsWriters(ctx context.Context, isAdmin bool) (bool, error) {
	pushing, allPush, err := c.teams(ctx)
	if err != nil || allPush || !isAdmin {
		return allPush, err
	}
	for _, t := range pushing {
		if !writes(t.Permission) {
			if _, _, err := c.api(ctx).ListTeamMembers(t.ID, gitea.ListTeamMembersOptions{}); err != nil {
				return false, rest.Translate(err)
			}
		}
	}
	return true, nil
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
	known, teamsErr := c.knowsWriters(ctx, repo.Permissions != nil && repo.Permissions.Admin)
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
