package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const (
	// remoteLifetime is how long a file, branch or tag is taken to be unchanged.
	remoteLifetime  = 5 * time.Minute
	fetchTimeout    = 2 * time.Minute
	remoteFileBytes = 64 << 20
	maxRedirects    = 10
)

var errFetchTimeout = fmt.Errorf("fetching took longer than %s", fetchTimeout)

// remotes fetches and caches what kustomizations and charts name by URL. It sends
// no credentials but those of registryConfig, for charts and artifacts, and those of a recipe's source.
type remotes struct {
	allowed        allowlist
	transport      *http.Transport
	client         *http.Client
	now            func() time.Time
	registryConfig func() []byte
	cache          *downloadCache
	// source is set in the copy that serves one of a recipe's.
	source *recipe.Source
}

func newRemotes(prefixes []string, cacheDir string) *remotes {
	r := &remotes{
		allowed:   newAllowlist(prefixes),
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleLifetime},
		now:       time.Now,
		cache:     newDownloadCache(cacheDir),

		registryConfig: func() []byte { return nil },
	}
	r.client = &http.Client{Transport: r.transport, CheckRedirect: r.checkRedirect}
	return r
}

// of returns the remotes for a recipe's source, which is nil where there is no recipe.
func (r *remotes) of(source *recipe.Source) *remotes {
	r = new(*r)
	r.source = source
	return r
}

// acquire keeps what a source's login fetched from those who do not have it.
func (r *remotes) acquire(ctx context.Context, key string) (*cacheEntry, func(), error) {
	if r.source != nil && r.source.Login != (recipe.Login{}) {
		key += fmt.Sprintf(" %q", r.source.Login)
	}
	return r.cache.acquire(ctx, r.now(), key)
}

func (r *remotes) close() {
	r.transport.CloseIdleConnections()
	r.cache.close()
}

func (r *remotes) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if !r.allowed.allows(next.URL.String()) {
		return fmt.Errorf("it redirects to %s, which --allow-remote does not list", build.Redact(next.URL.String()))
	}
	return nil
}

// download returns a remote file and the time until which it will be served from the cache.
func (r *remotes) download(ctx context.Context, rawURL string) ([]byte, time.Time, error) {
	return r.cached(ctx, "file", rawURL, remoteLifetime, r.get)
}

type getter func(ctx context.Context, rawURL string) ([]byte, error)

func (r *remotes) cached(ctx context.Context, kind, rawURL string, lifetime time.Duration, get getter) ([]byte, time.Time, error) {
	if !r.allowed.allows(rawURL) {
		return nil, time.Time{}, errNotAllowed
	}
	entry, release, err := r.acquire(ctx, kind+" "+rawURL)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer release()
	if expires := entry.fetched.Add(lifetime); r.now().Before(expires) {
		if data, err := os.ReadFile(entry.path); err == nil && digest.Of(data) == entry.digest {
			return data, expires, nil
		}
	}

	data, err := get(ctx, rawURL)
	if err != nil {
		return nil, time.Time{}, fetchFailed(err)
	}
	if err := os.WriteFile(entry.path, data, 0o600); err != nil {
		return nil, time.Time{}, fmt.Errorf("caching the file: %w", err)
	}
	entry.fetched, entry.digest = r.now(), digest.Of(data)
	return data, entry.fetched.Add(lifetime), nil
}

func (r *remotes) get(ctx context.Context, rawURL string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errFetchTimeout)
	defer cancel()
	response, err := r.request(ctx, rawURL)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, remoteFileBytes+1))
	if len(data) > remoteFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", remoteFileBytes>>20)
	}
	return data, err
}

// request returns a response only if it is a success.
func (r *remotes) request(ctx context.Context, rawURL string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
	if err != nil {
		return nil, err
	}
	// Some hosts serve Git's protocol only to agents named git/.
	request.Header.Set("User-Agent", "git/holdfast")
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response, nil
}

func fetchFailed(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may hold a token
	}
	return fmt.Errorf("cannot fetch it: %w; check the URL, or commit a copy", err)
}
