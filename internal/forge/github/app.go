package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v60/github"
	"golang.org/x/sync/semaphore"
)

// App gets the short-lived tokens of a GitHub App on one repository. It is safe for concurrent use.
type App struct {
	owner, name string
	signer      *ghinstallation.AppsTransport
	api         *github.Client

	lock         *semaphore.Weighted
	installation *ghinstallation.Transport
}

// NewApp checks the key. It makes no request. API is the base URL, and repo is "owner/name".
func NewApp(api, repo string, id int64, key []byte) (*App, error) {
	base, err := url.Parse(strings.TrimSuffix(api, "/") + "/")
	if err != nil {
		return nil, errors.New("the GitHub API's address is not a URL; correct --github-api")
	}
	a := &App{lock: semaphore.NewWeighted(1)}
	if a.signer, err = ghinstallation.NewAppsTransport(http.DefaultTransport, id, key); err != nil {
		return nil, errors.New("HOLDFAST_GITHUB_APP_KEY is not an RSA private key in PEM form; give the file that GitHub generated")
	}
	a.signer.BaseURL = strings.TrimSuffix(api, "/")
	// The signer would sign a redirect to any host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	a.api = github.NewClient(&http.Client{Transport: a.signer, CheckRedirect: stay})
	a.api.BaseURL, a.api.UserAgent = base, "holdfast"
	a.owner, a.name, _ = strings.Cut(repo, "/")
	return a, nil
}

// Token returns a token for the one repository, and renews it when it is about to expire.
// Where GitHub refuses, the error wraps what go-github makes of the reply.
func (a *App) Token(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer a.lock.Release(1)
	if a.installation == nil {
		found, _, err := a.api.Apps.FindRepositoryInstallation(ctx, a.owner, a.name)
		if err != nil {
			return "", fmt.Errorf("find the GitHub App's installation on %s/%s: %w; "+
				"check --github-app-id, its key, and that the App is installed", a.owner, a.name, err)
		}
		a.installation = ghinstallation.NewFromAppsTransport(a.signer, found.GetID())
		allocate(&a.installation.InstallationTokenOptions).Repositories = []string{a.name}
	}
	token, err := a.installation.Token(ctx)
	if refusal, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refusal.Response != nil {
		defer func() { _ = refusal.Response.Body.Close() }()
		if parsed := github.CheckResponse(refusal.Response); parsed != nil {
			err = parsed
		}
		if refusal.Response.StatusCode == http.StatusNotFound {
			a.installation = nil // To install the App again gives it another number.
		}
	}
	if err != nil {
		return "", fmt.Errorf("get a token for the GitHub App: %w", err)
	}
	return token, nil
}

// allocate fills a field without naming its type, which belongs to the version of go-github that ghinstallation uses.
func allocate[T any](field **T) *T {
	*field = new(T)
	return *field
}

// login returns the name under which the App writes.
func (a *App) login(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	app, _, err := a.api.Apps.Get(ctx, "")
	return app.GetSlug() + "[bot]", err
}
