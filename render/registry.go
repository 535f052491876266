package render

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/net/publicsuffix"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

const maxTags = 100_000

// byDigest matches the requests to a registry whose answer is checked against the digest that they name.
var byDigest = lazy.MustCompile(`/(blobs|manifests)/sha(256|512):[0-9a-f]+$`)

// asTag spells a version as a tag, which cannot hold a plus sign.
func asTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

func (r *remotes) repository(reference string) (*remote.Repository, error) {
	repository, err := remote.NewRepository(asTag(strings.TrimPrefix(reference, ociScheme)))
	if err != nil {
		return nil, err
	}
	registry := &url.URL{Host: repository.Reference.Host()}
	client := &auth.Client{
		Client: &http.Client{Transport: registryTransport{r, registry.Host}}, Credential: r.login, Cache: auth.NewCache(),
	}
	repository.Client, repository.PlainHTTP = client, isLoopback(registry.Hostname())
	if r.source != nil && r.source.PlainHTTP && !repository.PlainHTTP {
		repository.PlainHTTP, client.Credential = true, nil // Anyone on the way could read a password.
	}
	return repository, nil
}

func fetchManifest(ctx context.Context, repository *remote.Repository, reference string) ([]byte, error) {
	descriptor, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	if descriptor.Size > remoteFileBytes {
		return nil, fmt.Errorf("the manifest is larger than %d MiB", remoteFileBytes>>20)
	}
	return content.ReadAll(body, descriptor)
}

func layersOf(manifest []byte) []ocispec.Descriptor {
	var parsed ocispec.Manifest
	_ = json.Unmarshal(manifest, &parsed) // Then it has no layer.
	return parsed.Layers
}

// fromRegistry is cached for a request to an OCI repository.
func (r *remotes) fromRegistry(
	ctx context.Context, kind, reference string, lifetime time.Duration, get func(context.Context, *remote.Repository) ([]byte, error),
) ([]byte, time.Time, error) {
	return r.cached(ctx, kind, reference, lifetime, func(ctx context.Context, reference string) ([]byte, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errFetchTimeout)
		defer cancel()
		repository, err := r.repository(reference)
		if err != nil {
			return nil, err
		}
		return get(ctx, repository)
	})
}

// tags returns those of an OCI repository, in JSON.
func (r *remotes) tags(ctx context.Context, reference string, lifetime time.Duration) ([]byte, time.Time, error) {
	return r.fromRegistry(ctx, "tags", reference, lifetime, func(ctx context.Context, repository *remote.Repository) ([]byte, error) {
		var all []string
		return encoded(&all, repository.Tags(ctx, "", func(page []string) error {
			if all = append(all, page...); len(all) > maxTags {
				return fmt.Errorf("it has more than %d tags", maxTags)
			}
			return nil
		}))
	})
}

// registryTransport keeps a registry from sending the client anywhere but to itself or to a listed prefix.
// For a recipe, its storage and its token service count as itself.
type registryTransport struct {
	remotes *remotes
	host    string
}

func (t registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	switch to, forRecipe := request.URL, t.remotes.source != nil; {
	case to.Host == t.host && (to.Scheme == "https" || isLoopback(to.Hostname())), t.remotes.allowed.allows(to.String()):
	case forRecipe && first == request && isTokenService(t.host, to):
	case forRecipe && first != request && byDigest.MatchString(first.URL.Path) && mayBeStorage(first.URL, to):
		return t.fromStorage(request)
	default:
		return nil, fmt.Errorf("the registry refers to %s://%s, which --allow-remote does not list", to.Scheme, to.Host)
	}
	return t.remotes.transport.RoundTrip(request)
}

// fromStorage sends no credentials, and lets through no answer but the content or another redirect.
func (t registryTransport) fromStorage(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	response, err := t.remotes.transport.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the registry's storage at %s answered %d", request.URL.Host, response.StatusCode)
	}
	return response, err
}

// checkedByDigest returns remotes for a download whose digest is known. In a recipe, that may be redirected to the host's storage.
func (r *remotes) checkedByDigest() *remotes {
	if r.source == nil {
		return r
	}
	checked := r.of(r.source)
	checked.client = &http.Client{Transport: r.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		err := r.checkRedirect(next, via)
		if err == nil || len(via) > maxRedirects || !mayBeStorage(via[0].URL, next.URL) {
			return err
		}
		next.Header.Del("Authorization")
		next.Header.Del("Referer")
		return nil
	}}
	return checked
}

// mayBeStorage reports whether a listed host can send a download there. It takes HTTPS, and an address that is not this
// machine's or its link's. Only a host on loopback may redirect to loopback.
func mayBeStorage(listed, to *url.URL) bool {
	if isLoopback(to.Hostname()) {
		return isLoopback(listed.Hostname())
	}
	address, err := netip.ParseAddr(to.Hostname())
	return to.Scheme == "https" && (err != nil || address.Unmap().IsGlobalUnicast())
}

// isTokenService reports whether a URL is that of Docker Hub's, or is at the domain just above the registry, as gitlab.com is for
// registry.gitlab.com. Whoever has that domain has the registry too. Any other host in it may be a stranger's, and would get the login.
func isTokenService(registry string, to *url.URL) bool {
	name := (&url.URL{Host: registry}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil || to.Scheme != "https" {
		return false
	} else if slices.Contains(dockerHub, name) {
		return to.Host == "auth.docker.io"
	}
	_, above, _ := strings.Cut(name, ".")
	_, notOwned := publicsuffix.EffectiveTLDPlusOne(above)
	return notOwned == nil && strings.TrimSuffix(to.Host, ":443") == above
}
