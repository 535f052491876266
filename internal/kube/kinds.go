package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// ErrUnknownKind says that the cluster does not serve a kind, at least not in that version.
var ErrUnknownKind = errors.New("the cluster does not serve this kind")

// Kind is a kind as the cluster serves it.
type Kind struct {
	schema.GroupVersionKind
	Resource   string
	Namespaced bool
}

// discoveryCache caches discovery one group version at a time, so that an aggregated
// API without a back end is a problem only for its own objects.
type discoveryCache struct {
	client  *discovery.DiscoveryClient
	loading singleflight.Group

	mu    sync.Mutex
	known map[schema.GroupVersionKind]Kind
	// withStatus says of each known kind whether it has that subresource.
	withStatus map[schema.GroupVersionKind]bool
}

func newDiscoveryCache(client *discovery.DiscoveryClient) *discoveryCache {
	return &discoveryCache{client: client, known: map[schema.GroupVersionKind]Kind{}, withStatus: map[schema.GroupVersionKind]bool{}}
}

// Resolve finds a kind. It asks the server only about one that it has not seen served.
func (c *Client) Resolve(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	if kind, found := c.kinds.lookup(gvk); found {
		return kind, nil
	}
	version := gvk.GroupVersion().String()
	_, err, _ := c.kinds.loading.Do(version, func() (any, error) {
		list, err := c.kinds.client.ServerResourcesForGroupVersionWithContext(ctx, version)
		if err == nil {
			c.kinds.learn(list, "get")
		}
		return nil, err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return Kind{}, fmt.Errorf("discover %s: %w", version, err)
	}
	if kind, found := c.kinds.lookup(gvk); found {
		return kind, nil
	}
	return Kind{}, fmt.Errorf("%w (%s in %s); check its spelling, or install its CRD", ErrUnknownKind, gvk.Kind, version)
}

// ResolveAny finds a kind in whichever version is served.
func (c *Client) ResolveAny(ctx context.Context, gk schema.GroupKind) (Kind, error) {
	kinds, failed, err := c.AllKinds(ctx)
	if err != nil {
		return Kind{}, err
	}
	if i := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.GroupKind() == gk }); i >= 0 {
		return kinds[i], nil
	}
	if slices.Contains(failed, gk.Group) {
		return Kind{}, fmt.Errorf("the API group %s does not answer", gk.Group)
	}
	return Kind{}, fmt.Errorf("%w (%s)", ErrUnknownKind, gk)
}

// AllKinds returns each kind of stored object in its preferred version, and the groups that did not answer.
func (c *Client) AllKinds(ctx context.Context) (kinds []Kind, failed []string, err error) {
	lists, err := c.kinds.client.ServerPreferredResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version := range partial.Groups {
			// The metrics APIs store nothing, and are often down.
			if !strings.HasSuffix(version.Group, "metrics.k8s.io") {
				failed = append(failed, version.Group)
			}
		}
	} else if err != nil {
		return nil, nil, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	for _, list := range lists {
		kinds = append(kinds, c.kinds.learn(list, "list", "delete")...)
	}
	slices.Sort(failed)
	return kinds, failed, nil
}

// APIs returns the server's version, and each group version and kind that it serves, as in "apps/v1" and "apps/v1/Deployment".
// A group that does not answer is listed without its kinds.
func (c *Client) APIs(ctx context.Context) (version string, apis []string, err error) {
	info, err := c.kinds.client.ServerVersionWithContext(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("read the cluster's version: %w", err)
	}
	groups, lists, err := c.kinds.client.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for failed := range partial.Groups {
			apis = append(apis, failed.String())
		}
	} else if err != nil {
		return "", nil, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	for _, group := range groups {
		for _, served := range group.Versions {
			apis = append(apis, served.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, served := range list.APIResources {
			apis = append(apis, list.GroupVersion+"/"+served.Kind)
		}
	}
	return info.GitVersion, apis, nil
}

func (c *discoveryCache) lookup(gvk schema.GroupVersionKind) (Kind, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind, found := c.known[gvk]
	return kind, found
}

// HasStatus reports whether a kind that was resolved has a status subresource, as those of nearly all operators do.
func (c *Client) HasStatus(gvk schema.GroupVersionKind) bool { return c.kinds.hasStatus(gvk) }

func (c *discoveryCache) hasStatus(gvk schema.GroupVersionKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.withStatus[gvk]
}

// learn remembers and returns the listed kinds that have all the verbs.
func (c *discoveryCache) learn(list *metav1.APIResourceList, verbs ...string) []Kind {
	version, err := schema.ParseGroupVersion(list.GroupVersion)
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var kinds []Kind
	for _, served := range list.APIResources {
		if strings.Contains(served.Name, "/") ||
			slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(served.Verbs, verb) }) {
			continue
		}
		kind := Kind{GroupVersionKind: version.WithKind(served.Kind), Resource: served.Name, Namespaced: served.Namespaced}
		c.known[kind.GroupVersionKind] = kind
		c.withStatus[kind.GroupVersionKind] = slices.ContainsFunc(list.APIResources, func(other metav1.APIResource) bool {
			return other.Name == served.Name+"/status"
		})
		kinds = append(kinds, kind)
	}
	return kinds
}

func (c *discoveryCache) forget(version schema.GroupVersion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.known, func(gvk schema.GroupVersionKind, _ Kind) bool { return gvk.GroupVersion() == version })
}
