package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// collection shows the live objects of one scope.
type collection interface {
	Get(resource.ID) *kube.Item
	Items() []*kube.Item
}

type list map[resource.ID]*kube.Item

func (l list) Get(id resource.ID) *kube.Item { return l[id] }
func (l list) Items() []*kube.Item           { return slices.Collect(maps.Values(l)) }

type collectionKey struct {
	client *kube.Client
	scope  kube.Scope
}

// round is one comparison of a path. It reads objects that carry no label of ours: from watches, or else from lists.
type round struct {
	*installation.Pass
	*Comparer
	watching bool
	acquired []*kube.Watch
	opened   map[collectionKey]func() (collection, error)
}

func (c *Comparer) newRound(ps *installation.Pass, watching bool) *round {
	return &round{Pass: ps, Comparer: c, watching: watching, opened: map[collectionKey]func() (collection, error){}}
}

// open starts to read a scope, and returns what waits for the result.
func (r *round) open(ctx context.Context, client *kube.Client, scope kube.Scope) func() (collection, error) {
	key := collectionKey{client, scope}
	switch {
	case r.opened[key] != nil:
	case r.watching:
		// Within the change, so that none of its events comes before the path is known to want them.
		r.Update(func(c *managed.Change) {
			w := r.Watches.Acquire(client, scope)
			if r.acquired = append(r.acquired, w); !slices.Contains(r.watches, w) {
				o := &c.Edit(r.Name).Observation
				o.Watches = append(slices.Clip(o.Watches), w)
			}
			r.opened[key] = func() (collection, error) { return w, w.Wait(ctx) }
		})
	default:
		r.opened[key] = sync.OnceValues(func() (collection, error) {
			items, err := client.List(ctx, scope)
			found := list{}
			for _, item := range items {
				found[item.ID(scope.Kind)] = item
			}
			return found, err
		})
	}
	return r.opened[key]
}

// keepWatches makes these the path's own, and releases those of the round before.
func (c *Comparer) keepWatches(ps *installation.Pass, watches []*kube.Watch) {
	for _, w := range c.watches {
		ps.Watches.Release(w)
	}
	c.watches = watches
	ps.EditPath(ps.Name, func(p *managed.Path) { p.Observation.Watches = watches })
}

// reading is a live object that is on its way. The item is nil for one that does not exist.
type reading func() (*kube.Item, error)

func (r *round) read(ctx context.Context, gvk schema.GroupVersionKind, id resource.ID) reading {
	var kind kube.Kind
	err, unserved := r.unserved[gvk]
	if !unserved {
		// If another version is served, the object may well exist.
		if kind, err = r.Account.Resolve(ctx, gvk); errors.Is(err, kube.ErrUnknownKind) && r.Account.Lacks(ctx, id.GroupKind()) {
			err = nil
		}
	}
	if kind.Resource == "" {
		r.unserved[gvk] = err
		r.RunAgainIn(time.Until(r.lookAgain))
		return func() (*kube.Item, error) { return nil, err }
	}
	await := r.open(ctx, r.Account, managed.ScopeToCompare(kind, id))
	return func() (*kube.Item, error) {
		found, err := await()
		if err != nil {
			return nil, err
		}
		return found.Get(id), nil
	}
}

func (r *round) isAutoscaled(ctx context.Context, id resource.ID) (bool, error) {
	if id.Namespace == "" {
		return false, nil
	}
	found, err := r.open(ctx, r.Client, kube.Scope{Kind: kube.Autoscalers, Namespace: id.Namespace})()
	if err != nil {
		return false, fmt.Errorf("look for an autoscaler: %w", err)
	}
	return desired.IsScaledBy(found.Items(), id), nil
}
