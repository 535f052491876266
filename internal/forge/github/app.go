package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v60/github"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

const (
	// renewal is how long before its end a token is replaced.
	renewal = time.Minute
	// doubtPause keeps a run of refusals from costing a new token each.
	doubtPause = 5 * time.Second
)

// App gets the short-lived tokens of a GitHub App on one repository. It is safe for concurrent use.
type App struct {
	key *secretfile.Value[appKey]
	api *github.Client

	doubts  *rate.Limiter
	doubted atomic.Bool

	lock *semaphore.Weighted
	// address is the repository's in the API.
	address string
	// installation is 0 until it has been looked up.
	installation int64
	granted      grant
}

type appKey struct {
	signer http.RoundTripper
	digest string
}

// grant is an installation token. Permissions maps a name such as "issues" to "read" or "write".
type grant struct {
	Token       string
	ExpiresAt   time.Time `json:"expires_at"`
	Permissions map[string]string
}

// NewApp checks the key. It makes no request. API is the base URL, repo is "owner/name", and transport may be nil.
func NewApp(api, repo string, id int64, key secretfile.Source, transport http.RoundTripper) (_ *App, err error) {
	a := &App{address: "repos/" + repo, lock: semaphore.NewWeighted(1), doubts: rate.NewLimiter(rate.Every(doubtPause), 1)}
	a.key, err = secretfile.Load(key, func(pem []byte) (appKey, error) {
		signer, err := ghinstallation.NewAppsTransport(cmp.Or(transport, http.DefaultTransport), id, pem)
		if err != nil {
			return appKey{}, fmt.Errorf("%s is not an RSA private key in PEM form; give the file that GitHub generated", key.Setting)
		}
		return appKey{signer, digest.Of(pem)}, nil
	})
	if err == nil {
		a.api, err = newAPI(api, signing{a.key})
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// signing sends each request as the App, with its present key.
type signing struct{ key *secretfile.Value[appKey] }

func (s signing) RoundTrip(request *http.Request) (*http.Response, error) {
	return s.key.Get().signer.RoundTrip(request.Clone(request.Context()))
}

// Token returns a token for the one repository, and renews it when it is about to expire.
// Where GitHub refuses, the error wraps what go-github makes of the reply.
func (a *App) Token(ctx context.Context) (string, error) {
	granted, err := a.grant(ctx)
	return granted.Token, err
}

// Doubt says that the token was turned away, as happens when the repository is transferred or the App is installed anew.
// It reports whether the next token will be a new one.
func (a *App) Doubt() bool {
	if !a.doubts.Allow() {
		return a.doubted.Load()
	}
	a.doubted.Store(true)
	return true
}

func (a *App) grant(ctx context.Context) (grant, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return grant{}, err
	}
	defer a.lock.Release(1)
	usable := time.Until(a.granted.ExpiresAt) > renewal
	if a.doubted.Swap(false) {
		a.installation = 0
	} else if usable {
		return a.granted, nil
	}
	switch granted, err := a.renew(ctx); {
	case err == nil:
		a.granted = granted
	case !usable: // A token that is only in doubt stays, so that an outage of the API keeps nobody from fetching with it.
		return grant{}, err
	}
	return a.granted, nil
}

func (a *App) renew(ctx context.Context) (grant, error) {
	if a.installation != 0 {
		// After a rename or a transfer, GitHub refuses the installation or the name that were found earlier.
		if granted, err := a.mint(ctx); !isOutdated(err) {
			return granted, err
		}
	}
	if err := a.findInstallation(ctx); err != nil {
		return grant{}, err
	}
	return a.mint(ctx)
}

func isOutdated(err error) bool {
	reply, ok := errors.AsType[*github.ErrorResponse](err)
	return ok && (reply.Response.StatusCode == http.StatusNotFound || reply.Response.StatusCode == http.StatusUnprocessableEntity)
}

func (a *App) findInstallation(ctx context.Context) error {
	var found struct{ ID int64 }
	response, err := getAt(ctx, a.api, a.address+"/installation", &found)
	if a.installation = found.ID; err != nil {
		return fmt.Errorf("find the GitHub App's installation: %w; check --github-app-id, its key, and that the App is installed", err)
	}
	a.address = path.Dir(reached(a.api, response))
	return nil
}

func (a *App) mint(ctx context.Context) (granted grant, _ error) {
	// The redirect for a repository that has moved gives its number, and not its new name.
	scope := &github.InstallationTokenOptions{Repositories: []string{path.Base(a.address)}}
	if id, err := strconv.ParseInt(path.Base(a.address), 10, 64); err == nil && path.Dir(a.address) == "repositories" {
		scope = &github.InstallationTokenOptions{RepositoryIDs: []int64{id}}
	}
	prepared, err := a.api.NewRequest(http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", a.installation), scope)
	if err == nil {
		_, err = a.api.Do(ctx, prepared, &granted)
	}
	if err != nil {
		return grant{}, fmt.Errorf("get a token for the GitHub App: %w", err)
	}
	return granted, nil
}

// login returns the name under which the App writes.
func (a *App) login(ctx context.Context) (string, error) {
	var app struct{ Slug string }
	_, err := getAt(ctx, a.api, "app", &app)
	return app.Slug + "[bot]", err
}
