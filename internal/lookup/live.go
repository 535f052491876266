package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// patience bounds a look at the live objects, which only adds to what is stored.
const patience = 10 * time.Second

// live reads a cluster's objects with the user's own rights. A hub's member is reached as a scan reaches it.
type live struct {
	client *kube.Client
	// err says why there is no client.
	err error
}

func (c *Cluster) connect(ctx context.Context) *live {
	if c.live == nil {
		options, err := c.query.connect()
		if err == nil && c.Status.Member {
			options, err = c.connectMember(ctx, options)
		}
		c.live = &live{options.Client, err}
	}
	return c.live
}

func (c *Cluster) connectMember(ctx context.Context, hub installation.Options) (installation.Options, error) {
	if c.IsAway(ctx) {
		return hub, errors.New("the hub does not reach the cluster")
	}
	members, err := fleet.List(ctx, hub.Client, resource.Instance{Namespace: c.Store.Instance.Namespace})
	i := slices.IndexFunc(members, func(m fleet.Member) bool { return m.Name == c.Name() })
	if i < 0 {
		return hub, cmp.Or(err, errors.New("the hub has no Secret for the cluster"))
	}
	member, err := members[i].Connect(hub, c.query.Config)
	if err == nil {
		err = fleet.Probe(ctx, member.Client)
	}
	return member, err
}

// read returns nil for an object that does not exist.
func (l *live) read(ctx context.Context, apiVersion string, id resource.ID) (fields.Object, error) {
	if l.err != nil {
		return nil, l.err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if apiVersion != "" {
		_, object, err := l.client.Find(ctx, apiVersion, id)
		return object, err
	}
	kind, err := l.client.ResolveAny(ctx, id.GroupKind())
	if err != nil {
		return nil, err
	}
	return l.client.Read(ctx, kind, id)
}

// kindOf looks a word up as kubectl does.
func (l *live) kindOf(ctx context.Context, word string) (kind kube.Kind, known bool) {
	if l.err != nil {
		return kind, false
	}
	config := *l.client.Config()
	config.Timeout = patience
	client, err := discovery.NewDiscoveryClientForConfig(&config)
	if err != nil {
		return kind, false
	}
	cached := memory.NewMemCacheClient(client)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	gvk, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(word)).WithVersion(""))
	if err == nil {
		kind, err = l.client.Resolve(ctx, gvk)
	}
	return kind, err == nil
}

// ownersOf finds the objects of that NAME or NAMESPACE/NAME, and for each the managed object that it descends from, if any.
func (l *live) ownersOf(ctx context.Context, kind kube.Kind, name string, managed map[resource.ID]string) map[resource.ID]resource.ID {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	scope := kube.Scope{Kind: kind, Name: name}
	if namespace, own, qualified := strings.Cut(name, "/"); qualified {
		scope.Namespace, scope.Name = namespace, own
	}
	items, _ := l.client.ListMetadata(ctx, scope) // What may not be listed is not found.
	found := map[resource.ID]resource.ID{}
	for _, item := range items {
		object := item.Object()
		child := resource.ID{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: scope.Name}
		const generations = 5
		for range generations {
			ref := metav1.GetControllerOf(&unstructured.Unstructured{Object: object})
			if ref == nil {
				break
			}
			owner := resource.ID{Group: resource.GroupOf(ref.APIVersion), Kind: ref.Kind, Namespace: child.Namespace, Name: ref.Name}
			if managed[owner] != "" {
				found[child] = owner
				break
			}
			object, _ = l.read(ctx, ref.APIVersion, owner)
		}
	}
	return found
}
