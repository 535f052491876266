package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const (
	ociScheme = "oci://"
	// indexLifetime spans the renders of one commit.
	indexLifetime = 10 * time.Second
)

var chartLayerTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// index returns the index of an HTTP chart repository.
func (r *remotes) index(ctx context.Context, rawURL string, lifetime time.Duration) ([]byte, time.Time, error) {
	return r.cached(ctx, "index", rawURL, lifetime, r.getWithLogin)
}

// chart returns a packaged chart. A version is taken never to change, so it is
// fetched once. It is nil for one that first has to be found in an index.
func (r *remotes) chart(ctx context.Context, wanted build.Archive) (data []byte, err error) {
	isOCI := strings.HasPrefix(wanted.Repo, ociScheme)
	if !r.allowed.allows(wanted.Repo+"/"+wanted.Name) || !isOCI && !r.allowed.allows(wanted.Repo) {
		return nil, errNotAllowed
	}
	entry, release, err := r.acquire(ctx, strings.Join([]string{"chart", wanted.Repo, wanted.Name, wanted.Version}, " "))
	if err != nil {
		return nil, err
	}
	defer release()
	// The file starts with the digest of the rest, so that it can be trusted after a restart.
	if kept, _ := os.ReadFile(entry.path); len(kept) > sha256.Size && sha256.Sum256(kept[sha256.Size:]) == [sha256.Size]byte(kept) {
		return kept[sha256.Size:], nil
	}
	// An index that points to a registry may give the digest of the manifest there.
	var manifestDigest string
	switch {
	case isOCI:
		data, _, err = r.pull(ctx, wanted.Repo+"/"+wanted.Name, wanted.Version)
	case wanted.URL == "":
		return nil, nil
	case !r.allowed.allows(withoutTag(wanted.URL)):
		return nil, fmt.Errorf("the index points to %s: %w", build.Redact(wanted.URL), errNotAllowed)
	case strings.HasPrefix(wanted.URL, ociScheme):
		data, manifestDigest, err = r.pull(ctx, wanted.URL, wanted.Version)
	case wanted.Digest != "":
		data, err = r.checkedByDigest().getWithLogin(ctx, wanted.URL)
	default:
		data, err = r.getWithLogin(ctx, wanted.URL)
	}
	if err != nil {
		return nil, fetchFailed(err)
	}
	if wanted.Digest != "" && !strings.EqualFold(wanted.Digest, digest.Of(data)) && !strings.EqualFold(wanted.Digest, manifestDigest) {
		return nil, errors.New("the archive does not have the digest that the index gives; tell whoever publishes it")
	}
	sum := sha256.Sum256(data)
	if err := os.WriteFile(entry.path, append(sum[:], data...), 0o600); err != nil {
		return nil, fmt.Errorf("caching the chart: %w", err)
	}
	return data, nil
}

var ociTag = lazy.MustCompile(`^(oci://[^/]+/[^:@]+)[:@].*`)

// withoutTag returns the repository of an OCI reference, and any other URL as it is.
func withoutTag(rawURL string) string { return ociTag.ReplaceAllString(rawURL, "$1") }

// dockerHub lists its hosts. The first is the one that docker login stores, and requests go to the second.
var dockerHub = []string{"index.docker.io", "registry-1.docker.io", "docker.io", "registry.hub.docker.com"}

func (r *remotes) login(ctx context.Context, host string) (auth.Credential, error) {
	if own := r.source; own != nil && own.Login != (recipe.Login{}) {
		if u, err := url.Parse(own.URL); err == nil && (u.Host == host || slices.Contains(dockerHub, u.Host) && host == dockerHub[1]) {
			return auth.Credential{Username: own.Login.Username, Password: own.Login.Password}, nil
		}
	}
	config := r.registryConfig()
	if config == nil {
		return auth.EmptyCredential, nil
	}
	store, err := credentials.NewMemoryStoreFromDockerConfig(config)
	if err != nil {
		return auth.EmptyCredential, errors.New("--registry-config is not a Docker config.json with auths")
	}
	names := []string{host}
	if slices.Contains(dockerHub, host) {
		names = dockerHub
	}
	for _, name := range names {
		if login, err := store.Get(ctx, name); err != nil || login != auth.EmptyCredential {
			return login, err
		}
	}
	return auth.EmptyCredential, nil
}

// getWithLogin sends a password only where nobody can listen in.
func (r *remotes) getWithLogin(ctx context.Context, rawURL string) ([]byte, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	login, err := r.login(ctx, u.Host)
	if err != nil {
		return nil, err
	}
	if login.Password != "" && (u.Scheme == "https" || isLoopback(u.Hostname())) {
		u.User = url.UserPassword(login.Username, login.Password)
	}
	return r.get(ctx, u.String())
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// pull returns a chart and the digest of its manifest. The version is the tag, unless the reference has its own.
func (r *remotes) pull(ctx context.Context, reference, version string) (_ []byte, manifestDigest string, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errFetchTimeout)
	defer cancel()
	repository, err := r.repository(reference)
	if err != nil {
		return nil, "", err
	}
	data, err := fetchManifest(ctx, repository, cmp.Or(repository.Reference.Reference, asTag(version)))
	if err != nil {
		return nil, "", err
	}
	for _, layer := range layersOf(data) {
		if slices.Contains(chartLayerTypes, layer.MediaType) && layer.Size <= remoteFileBytes {
			chart, err := content.FetchAll(ctx, repository, layer)
			return chart, digest.Of(data), err
		}
	}
	return nil, "", fmt.Errorf("the tag is no Helm chart of up to %d MiB", remoteFileBytes>>20)
}
