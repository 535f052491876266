package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/digest"
)

const (
	ociScheme = "oci://"
	// indexLifetime spans the renders of one commit.
	indexLifetime = 10 * time.Second
)

var chartLayerTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// index returns the index of an HTTP chart repository.
func (r *remotes) index(ctx context.Context, rawURL string) ([]byte, error) {
	data, _, err := r.cached(ctx, "index", rawURL, indexLifetime, r.getWithLogin)
	return data, err
}

// chart returns a packaged chart. A version is taken never to change, so it is
// fetched once. It is nil for one that first has to be found in an index.
func (r *remotes) chart(ctx context.Context, wanted build.Archive) (data []byte, err error) {
	isOCI := strings.HasPrefix(wanted.Repo, ociScheme)
	if !r.allowed.allows(wanted.Repo+"/"+wanted.Name) || !isOCI && !r.allowed.allows(wanted.Repo) {
		return nil, errNotAllowed
	}
	entry, release, err := r.cache.acquire(ctx, r.now(), strings.Join([]string{"chart", wanted.Repo, wanted.Name, wanted.Version}, " "))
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

var ociTag = regexp.MustCompile(`^(oci://[^/]+/[^:@]+)[:@].*`)

// withoutTag returns the repository of an OCI reference, and any other URL as it is.
func withoutTag(rawURL string) string { return ociTag.ReplaceAllString(rawURL, "$1") }

// dockerHub lists its hosts. The first is the one that docker login stores, and requests go to the second.
var dockerHub = []string{"index.docker.io", "registry-1.docker.io", "docker.io", "registry.hub.docker.com"}

func (r *remotes) login(ctx context.Context, host string) (auth.Credential, error) {
	if r.registryConfig == nil {
		return auth.EmptyCredential, nil
	}
	store, err := credentials.NewMemoryStoreFromDockerConfig(r.registryConfig)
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
	// A tag cannot hold a plus sign.
	asTag := strings.NewReplacer("+", "_").Replace
	repository, err := remote.NewRepository(asTag(strings.TrimPrefix(reference, ociScheme)))
	if err != nil {
		return nil, "", err
	}
	registry := &url.URL{Host: repository.Reference.Host()}
	repository.PlainHTTP = isLoopback(registry.Hostname())
	repository.Client = &auth.Client{
		Client: &http.Client{Transport: registryTransport{r, registry.Host}}, Credential: r.login, Cache: auth.NewCache(),
	}
	descriptor, body, err := repository.FetchReference(ctx, cmp.Or(repository.Reference.Reference, asTag(version)))
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = body.Close() }()
	var manifest ocispec.Manifest
	if descriptor.Size <= remoteFileBytes {
		data, err := content.ReadAll(body, descriptor)
		if err != nil {
			return nil, "", err
		}
		_ = json.Unmarshal(data, &manifest) // Then it has no layer.
	}
	for _, layer := range manifest.Layers {
		if slices.Contains(chartLayerTypes, layer.MediaType) && layer.Size <= remoteFileBytes {
			data, err := content.FetchAll(ctx, repository, layer)
			return data, descriptor.Digest.Encoded(), err
		}
	}
	return nil, "", fmt.Errorf("the tag is no Helm chart of up to %d MiB", remoteFileBytes>>20)
}

// registryTransport keeps a registry from sending the client anywhere but to itself or to a listed prefix.
type registryTransport struct {
	remotes *remotes
	host    string
}

func (t registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	own := request.URL.Host == t.host && (request.URL.Scheme == "https" || isLoopback(request.URL.Hostname()))
	if !own && !t.remotes.allowed.allows(request.URL.String()) {
		return nil, fmt.Errorf("the registry refers to %s://%s, which --allow-remote does not list", request.URL.Scheme, request.URL.Host)
	}
	return t.remotes.transport.RoundTrip(request)
}
