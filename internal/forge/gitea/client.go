// Package gitea is the forge.Client for Gitea and Forgejo.
package gitea

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

// APIPath follows the server's address.
const APIPath = "/api/v1"

// pageSize is the most that a server gives by default.
const pageSize = 50

type client struct {
	forge.Access
	sdk         *gitea.Client
	http        *http.Client
	base        string
	owner, name string
	present     rest.Name
	// self is the user whose token was selfToken.
	self      *gitea.User
	selfToken string
}

// New checks the address and the name. It makes no request.
func New(access forge.Access) (forge.Client, error) {
	base, err := rest.Base(access.API, APIPath)
	if err != nil {
		return nil, err
	}
	if !rest.IsName(access.Repo) || strings.Count(access.Repo, "/") != 1 {
		return nil, errors.New("the Gitea repository is not of the form owner/name; correct --forge-repo")
	}
	c := &client{Access: access, base: base.String()}
	c.owner, c.name, _ = strings.Cut(access.Repo, "/")
	c.http = rest.NewClient(c.Host(), base, access, func(header http.Header, token string) { header.Set("Authorization", "token "+token) })
	// Without a version, the library would ask for one now, and fail for good if the server is down.
	c.sdk, err = gitea.NewClient(c.base, gitea.SetHTTPClient(c.http), gitea.SetGiteaVersion(""))
	return c, err
}

func (c *client) Host() forge.Host    { return forge.Gitea.Host() }
func (c *client) Name() string        { return c.present.Or(c.Repo) }
func (c *client) Credentials() string { return c.Token() }
func (c *client) Quota() forge.Quota  { return forge.Quota{} }

func (c *client) api(ctx context.Context) *gitea.Client {
	c.sdk.SetContext(ctx)
	return c.sdk
}

// send makes a request below the repository, for the options that the library does not have. Body and reply may be nil.
func (c *client) send(ctx context.Context, method, path string, body, reply any) error {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return rest.Translate(err)
		}
	}
	address := c.base + APIPath + "/repos/" + url.PathEscape(c.owner) + "/" + url.PathEscape(c.name) + path
	request, err := http.NewRequestWithContext(ctx, method, address, &content)
	if err != nil {
		return rest.Translate(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return rest.Translate(err)
	}
	defer func() { _ = response.Body.Close() }()
	if reply == nil {
		return nil
	}
	return rest.Translate(json.NewDecoder(response.Body).Decode(reply))
}

func (c *client) Repository(ctx context.Context) (forge.Repository, error) {
	repo, err := c.repository(ctx)
	if err != nil {
		return forge.Repository{}, err
	}
	return forge.Repository{Private: repo.Private, URL: repo.HTMLURL, DefaultBranch: repo.DefaultBranch}, nil
}

func (c *client) repository(ctx context.Context) (*gitea.Repository, error) {
	repo, _, err := c.api(ctx).GetRepo(c.owner, c.name)
	if err != nil {
		return nil, rest.Translate(err)
	}
	c.present.Set(repo.FullName)
	c.owner, c.name, _ = strings.Cut(c.Name(), "/")
	return repo, nil
}

// user returns whose the token is.
func (c *client) user(ctx context.Context) (*gitea.User, error) {
	if token := c.Token(); c.self == nil || token != c.selfToken {
		user, _, err := c.api(ctx).GetMyUserInfo()
		if err != nil {
			return nil, rest.Translate(err)
		}
		c.self, c.selfToken = user, token
	}
	return c.self, nil
}

// all reads every page of a list.
func all[T any](list func(gitea.ListOptions) ([]T, *gitea.Response, error)) (items []T, err error) {
	for page := (gitea.ListOptions{Page: 1, PageSize: pageSize}); ; {
		more, response, err := list(page)
		if err != nil {
			return nil, rest.Translate(err)
		}
		if items = append(items, more...); response.NextPage <= page.Page {
			return items, nil
		}
		page.Page = response.NextPage
	}
}

func login(user *gitea.User) string { return cmp.Or(user, &gitea.User{}).UserName }
