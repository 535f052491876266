// Package gitlab is the forge.Client for gitlab.com and self-managed GitLab.
package gitlab

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

// APIPath follows the server's address.
const APIPath = "/api/v4"

const pageSize = 100

type client struct {
	forge.Access
	api     *gitlab.Client
	present rest.Name
	// url is the project's page, once it has been read.
	url string
	// self is the user whose token was selfToken.
	self      *gitlab.User
	selfToken string
	// heads holds the number of the merge request for each commit that was seen at the head of one.
	heads map[string]int64
}

// New checks the address and the name. It makes no request.
func New(access forge.Access) (forge.Client, error) {
	base, err := rest.Base(access.API, APIPath)
	if err != nil {
		return nil, err
	}
	if !rest.IsName(access.Repo) {
		return nil, errors.New("the GitLab project is not of the form group/name or group/subgroup/name; correct --forge-repo")
	}
	c := &client{Access: access, heads: map[string]int64{}}
	sender := rest.NewClient(c.Host(), base, access, func(header http.Header, token string) { header.Set("Private-Token", token) })
	// The reporter does the pacing and the retrying.
	c.api, err = gitlab.NewClient("", gitlab.WithURLWarningLogger(slog.New(slog.DiscardHandler)), gitlab.WithBaseURL(base.String()),
		gitlab.WithHTTPClient(sender), gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return c, err
}

func (c *client) Host() forge.Host    { return forge.GitLab.Host() }
func (c *client) Name() string        { return c.present.Or(c.Repo) }
func (c *client) Credentials() string { return c.Token() }

// Quota is zero, since GitLab's limits are by the minute.
func (c *client) Quota() forge.Quota { return forge.Quota{} }

// Repository does not call an internal project private: on a server that anyone can join, anyone can read it.
func (c *client) Repository(ctx context.Context) (forge.Repository, error) {
	project, err := c.project(ctx)
	if err != nil {
		return forge.Repository{}, err
	}
	private := project.Visibility == gitlab.PrivateVisibility
	return forge.Repository{Private: private, URL: project.WebURL, DefaultBranch: project.DefaultBranch}, nil
}

func (c *client) project(ctx context.Context) (*gitlab.Project, error) {
	project, _, err := c.api.Projects.GetProject(c.Name(), nil, gitlab.WithContext(ctx))
	if err != nil {
		return nil, rest.Translate(err)
	}
	c.present.Set(project.PathWithNamespace)
	c.url = project.WebURL
	return project, nil
}

// wrote translates the error of a write. GitLab refuses one to the old name of a project, and it is then worth another try.
func (c *client) wrote(ctx context.Context, err error) error {
	if old := c.Name(); rest.Code(err) == http.StatusMethodNotAllowed {
		if _, readErr := c.project(ctx); readErr != nil {
			return readErr
		} else if c.Name() != old {
			return &forge.Error{Reason: forge.Transient, Message: "the project has moved to " + c.Name()}
		}
	}
	return rest.Translate(err)
}

// user returns whose the token is.
func (c *client) user(ctx context.Context) (*gitlab.User, error) {
	if token := c.Token(); c.self == nil || token != c.selfToken {
		user, _, err := c.api.Users.CurrentUser(gitlab.WithContext(ctx))
		if err != nil {
			return nil, rest.Translate(err)
		}
		c.self, c.selfToken = user, token
	}
	return c.self, nil
}

// each visits the items of a list, for as long as visit returns true.
func each[T any](list func(gitlab.ListOptions) ([]T, *gitlab.Response, error), visit func(T) bool) error {
	for page := (gitlab.ListOptions{Page: 1, PerPage: pageSize}); ; {
		items, response, err := list(page)
		if err != nil {
			return rest.Translate(err)
		}
		for _, item := range items {
			if !visit(item) {
				return nil
			}
		}
		if response.NextPage <= page.Page {
			return nil
		}
		page.Page = response.NextPage
	}
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
