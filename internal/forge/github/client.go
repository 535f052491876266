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
	// Repo is "owner/name".
	Repo string
	// API is the base URL, used as given. Empty means github.com.
	API   string
	Token string
	// App, if set, takes the place of Token.
	App *App
	// Transport is http.DefaultTransport if it is nil.
	Transport http.RoundTripper
}

type client struct {
	api         *github.Client
	owner, name string
	app         *App
	transport   http.RoundTripper
	// token is the one that was last sent.
	token string
	// login is whose the token is, once that was asked, or "" for an unknown bot.
	login *string
	// pages holds the last answer for each page of the open pull requests.
	pages map[string]pullsPage
	quota atomic.Pointer[forge.Quota]
}

// New checks the options. It makes no request.
func New(options Options) (forge.Client, error) {
	if !repoPattern.MatchString(options.Repo) {
		return nil, errors.New("the GitHub repository is not of the form owner/name; correct --github-repo")
	}
	token := strings.TrimSpace(options.Token)
	if options.App == nil && token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the GitHub token is empty or holds a character that no token has; " +
			"correct GITHUB_TOKEN or GITHUB_TOKEN_FILE")
	}
	base, err := url.Parse(strings.TrimSuffix(cmp.Or(options.API, PublicAPI), "/") + "/")
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("the GitHub API's address is not an HTTP or HTTPS URL without credentials; correct --github-api")
	}
	c := &client{app: options.App, transport: cmp.Or(options.Transport, http.DefaultTransport), token: token, pages: map[string]pullsPage{}}
	c.api = github.NewClient(&http.Client{Transport: c, Timeout: requestTimeout, CheckRedirect: checkRedirect})
	c.api.BaseURL, c.api.UserAgent = base, "holdfast"
	c.owner, c.name, _ = strings.Cut(options.Repo, "/")
	return c, nil
}

// RoundTrip adds the token, and notes the quota.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.app != nil {
		token, err := c.app.Token(request.Context())
		if err != nil {
			return nil, err
		}
		c.token = token
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		if quota, stated := quotaIn(response.Header); stated {
			c.quota.Store(&quota)
		}
	}
	return response, err
}

// checkRedirect follows a renamed repository. It does not go to another host,
// which would be sent the token, nor let a write turn into a read that succeeds.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func quotaIn(header http.Header) (quota forge.Quota, stated bool) {
	remaining, remainingErr := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	limit, _ := strconv.Atoi(header.Get("X-RateLimit-Limit")) // It is optional.
	quota = forge.Quota{Limit: limit, Remaining: remaining, Reset: time.Unix(reset, 0), Seen: time.Now()}
	return quota, remainingErr == nil && resetErr == nil
}

func (c *client) Quota() forge.Quota { return *cmp.Or(c.quota.Load(), &forge.Quota{}) }

func (c *client) Name() string { return c.owner + "/" + c.name }

func (c *client) Repository(ctx context.Context) (forge.Repository, error) {
	repo, _, err := c.api.Repositories.Get(ctx, c.owner, c.name)
	return forge.Repository{Private: repo.GetPrivate(), URL: repo.GetHTMLURL(), DefaultBranch: repo.GetDefaultBranch()}, c.translate(err)
}

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	level, _, err := c.api.Repositories.GetPermissionLevel(ctx, c.owner, c.name, user)
	return slices.Contains([]string{"admin", "maintain", "write"}, level.GetPermission()), c.translate(err)
}

// self returns the token's user. A bare installation token has none to ask for, and gives "".
func (c *client) self(ctx context.Context) (login string, err error) {
	switch {
	case c.login != nil:
		return *c.login, nil
	case c.app != nil:
		login, err = c.app.login(ctx)
	default:
		var user *github.User
		if user, _, err = c.api.Users.Get(ctx, ""); forge.ReasonFor(c.translate(err)).DeniesAccess() {
			err = nil
		}
		login = user.GetLogin()
	}
	if err == nil {
		c.login = &login
	}
	return login, c.translate(err)
}

// isSelf takes any bot for an unknown one, which still shuts out every person.
func isSelf(login string, author *github.User) bool {
	return login == "" && author.GetType() == "Bot" || login != "" && strings.EqualFold(author.GetLogin(), login)
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
