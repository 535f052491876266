// Package github is the forge.Client for github.com and GitHub Enterprise Server.
package github

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

const (
	requestTimeout = 20 * time.Second
	pageSize       = 100
)

// Options says where the repository is, and who Holdfast is there.
type Options struct {
	// An empty API means github.com.
	forge.Access
	// App, if set, takes the place of Token.
	App *App
}

type client struct {
	api       *github.Client
	place     atomic.Pointer[place]
	app       *App
	token     func() string
	transport http.RoundTripper
	// sent is the token that was last sent.
	sent string
	// login is whose the credentials loginOf are, once that was asked, or "" for an unknown bot.
	login   *string
	loginOf string
	// pages holds the last answer for each page of the open pull requests.
	pages map[string]pullsPage
	// refused holds when GitHub last refused a label or an assignee.
	refused map[name]time.Time
	quota   atomic.Pointer[forge.Quota]
}

var errBadToken = errors.New("the GitHub token is empty or holds a character that no token has; " +
	"correct GITHUB_TOKEN or GITHUB_TOKEN_FILE")

// New checks the options. It makes no request.
func New(options Options) (_ forge.Client, err error) {
	if !repoPattern.MatchString(options.Repo) {
		return nil, errors.New("the GitHub repository is not of the form owner/name; correct --github-repo")
	}
	if options.App == nil && (options.Token == nil || !isToken(options.Token())) {
		return nil, errBadToken
	}
	c := &client{
		app: options.App, token: options.Token, transport: cmp.Or(options.Transport, http.DefaultTransport),
		pages: map[string]pullsPage{}, refused: map[name]time.Time{},
	}
	c.place.Store(&place{name: options.Repo, address: "repos/" + options.Repo})
	if c.api, err = newAPI(cmp.Or(options.API, PublicAPI), c); err != nil {
		return nil, err
	}
	return c, nil
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// RoundTrip adds the token, and notes the quota.
func (c *client) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	if c.app == nil {
		c.sent = c.token()
	} else if c.sent, err = c.app.Token(request.Context()); err != nil {
		return nil, err
	}
	if !isToken(c.sent) {
		return nil, errBadToken
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.sent)
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		if quota, stated := quotaIn(response.Header); stated {
			c.quota.Store(&quota)
		}
	}
	return response, err
}

func quotaIn(header http.Header) (quota forge.Quota, stated bool) {
	remaining, remainingErr := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	limit, _ := strconv.Atoi(header.Get("X-RateLimit-Limit")) // It is optional.
	quota = forge.Quota{Limit: limit, Remaining: remaining, Reset: time.Unix(reset, 0), Seen: time.Now()}
	return quota, remainingErr == nil && resetErr == nil
}

func (c *client) Quota() forge.Quota { return *cmp.Or(c.quota.Load(), &forge.Quota{}) }

func (c *client) Name() string { return c.place.Load().name }

func (c *client) Credentials() string {
	if c.app != nil {
		return c.app.key.Get().digest
	}
	return c.token()
}

// Repository also notes where the repository is now, so that later requests need no redirect.
func (c *client) Repository(ctx context.Context) (forge.Repository, error) {
	var repo repositoryReply
	response, err := c.do(ctx, request{method: http.MethodGet, into: &repo})
	if err != nil {
		return forge.Repository{}, err
	}
	c.place.Store(&place{name: cmp.Or(repo.FullName, c.Name()), address: reached(c.api, response)})
	return forge.Repository{Private: repo.Private, URL: repo.URL, DefaultBranch: repo.DefaultBranch}, nil
}

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	var level struct{ Permission string }
	err := c.get(ctx, "/collaborators/"+url.PathEscape(user)+"/permission", &level)
	return slices.Contains([]string{"admin", "maintain", "write"}, level.Permission), err
}

// self returns the token's user. A bare installation token has none to ask for, and gives "".
func (c *client) self(ctx context.Context) (login string, err error) {
	credentials := c.Credentials()
	switch {
	case c.login != nil && c.loginOf == credentials:
		return *c.login, nil
	case c.app != nil:
		login, err = c.app.login(ctx)
	default:
		var user userReply
		if _, err = getAt(ctx, c.api, "user", &user); forge.ReasonFor(c.translate(err)).DeniesAccess() {
			err = nil
		}
		login = user.Login
	}
	if err == nil {
		c.login, c.loginOf = &login, credentials
	}
	return login, c.translate(err)
}

// isSelf takes any bot for an unknown one, which still shuts out every person.
func isSelf(login string, author userReply) bool {
	return login == "" && author.Type == "Bot" || login != "" && strings.EqualFold(author.Login, login)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
