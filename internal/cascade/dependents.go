package cascade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// listsAtOnce bounds the lists of one search for dependents.
const listsAtOnce = 8

// dataKinds are those that every cluster has, and that hold what Git cannot bring back.
var dataKinds = []kube.Kind{kube.PersistentVolumeClaims, kube.Secrets, kube.PersistentVolumes, kube.Namespaces}

// owned is a live object, as far as the garbage collector is concerned.
type owned struct {
	id        resource.ID
	owners    []metav1.OwnerReference
	protected bool
}

func ownedOf(id resource.ID, live fields.Object) *owned {
	return &owned{id: id, owners: (&unstructured.Unstructured{Object: live}).GetOwnerReferences(), protected: isProtected(live)}
}

// ownerSearch follows owner references upwards in one namespace, or in all.
type ownerSearch struct {
	client *kube.Client
	going  map[types.UID]resource.ID
	// byOperator says that a custom resource is going, which may own anything by way of anything.
	byOperator bool
	// known holds nil for an object that no longer exists.
	known map[types.UID]*owned
}

// Dependents returns what the garbage collector would delete with each of the live objects, if all were deleted.
// It reads metadata with the daemon's own rights, since the garbage collector does not ask for the path's.
func Dependents(ctx context.Context, c *installation.Cluster, going map[resource.ID]fields.Object) map[resource.ID]plan.Contents {
	searches, uids := map[string]*ownerSearch{}, make(map[types.UID]resource.ID, len(going))
	for id, live := range going {
		if uids[types.UID(resource.UID(live))] = id; searches[id.Namespace] == nil {
			searches[id.Namespace] = &ownerSearch{client: c.Client, going: uids, known: map[types.UID]*owned{}}
		}
		searches[id.Namespace].byOperator = searches[id.Namespace].byOperator || plan.IsCustom(id)
	}
	found, errs := map[resource.ID]plan.Contents{}, map[string]error{}
	allKinds := sync.OnceValues(func() ([]kube.Kind, error) { kinds, _, err := c.Client.AllKinds(ctx); return kinds, err })
	for namespace, s := range searches {
		kinds, err := dataKinds, error(nil)
		if s.byOperator {
			kinds, err = allKinds()
		}
		listed, listErr := s.list(ctx, kinds, namespace)
		errs[namespace] = cmp.Or(err, listErr)
		for _, dependent := range listed {
			obj := c.View().Object(dependent.id)
			declared := obj.IsApplied() && !obj.Leaving
			if !declared && !dependent.protected && !plan.IsOwnedData(dependent.id, dependent.owners) {
				continue
			}
			takers, err := s.takersOf(ctx, dependent, map[types.UID]bool{})
			errs[namespace] = cmp.Or(errs[namespace], err)
			for _, taker := range takers {
				contents := found[taker]
				if slices.Contains(contents.Objects, dependent.id) {
					continue
				}
				if contents.Objects = append(contents.Objects, dependent.id); declared {
					contents.Declared = append(contents.Declared, dependent.id)
				} else if dependent.protected {
					contents.Protected = append(contents.Protected, dependent.id)
				}
				found[taker] = contents
			}
		}
	}
	for id := range going {
		// A daemon with few rights can still prune what nothing in Kubernetes makes an owner of data.
		mayOwnData := plan.IsCustom(id) || id.GroupKind() == resource.StatefulSet
		if err := errs[id.Namespace]; err != nil && (mayOwnData || !apierrors.IsForbidden(err)) {
			contents := found[id]
			contents.Err = fields.MaskError(err)
			found[id] = contents
		}
	}
	return found
}

// list returns the objects that have owners. Only a kind that holds data is
// missed if it cannot be listed, and only those are listed in all namespaces.
func (s *ownerSearch) list(ctx context.Context, kinds []kube.Kind, namespace string) (listed []*owned, err error) {
	results := make([][]*kube.Item, len(kinds))
	var lists errgroup.Group
	lists.SetLimit(listsAtOnce)
	for i, kind := range kinds {
		probe := resource.ID{Group: kind.Group, Kind: kind.Kind}
		isData := plan.IsOwnedData(probe, nil)
		if namespace == "" && !isData || namespace != "" && !kind.Namespaced || isEvent(probe) {
			continue
		}
		lists.Go(func() (err error) {
			if results[i], err = s.client.ListMetadata(ctx, kube.Scope{Kind: kind, Namespace: namespace}); isData {
				return err
			}
			return nil
		})
	}
	err = lists.Wait()
	for i, items := range results {
		for _, item := range items {
			live := item.Object()
			s.known[item.UID] = ownedOf(item.ID(kinds[i]), live)
			if len(s.known[item.UID].owners) > 0 && !resource.IsTerminating(live) {
				listed = append(listed, s.known[item.UID])
			}
		}
	}
	return listed, err
}

// takersOf returns the going objects that the dependent goes with. There are none if one of its owners stays.
func (s *ownerSearch) takersOf(ctx context.Context, dependent *owned, trail map[types.UID]bool) (takers []resource.ID, err error) {
	for _, reference := range dependent.owners {
		if id, going := s.going[reference.UID]; going {
			takers = append(takers, id)
			continue
		}
		owner, err := s.find(ctx, reference, dependent.id.Namespace)
		if err != nil || trail[reference.UID] {
			return nil, err
		} else if owner == nil {
			continue
		}
		trail[reference.UID] = true
		above, err := s.takersOf(ctx, owner, trail)
		if delete(trail, reference.UID); len(above) == 0 {
			return nil, err
		}
		takers = append(takers, above...)
	}
	return takers, nil
}

// find returns nil for an owner that is gone.
func (s *ownerSearch) find(ctx context.Context, reference metav1.OwnerReference, namespace string) (*owned, error) {
	if owner, known := s.known[reference.UID]; known {
		return owner, nil
	} else if !s.byOperator {
		return &owned{}, nil
	}
	kind, err := s.client.Resolve(ctx, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind))
	if errors.Is(err, kube.ErrUnknownKind) {
		return &owned{}, nil // The garbage collector cannot follow it either.
	} else if err != nil {
		return nil, err
	}
	id := resource.ID{Group: kind.Group, Kind: kind.Kind, Name: reference.Name}
	if kind.Namespaced {
		id.Namespace = namespace
	}
	live, err := s.client.Read(ctx, kind, id)
	if err != nil {
		return nil, err
	}
	if s.known[reference.UID] = nil; resource.UID(live) == string(reference.UID) {
		s.known[reference.UID] = ownedOf(id, live)
	}
	return s.known[reference.UID], nil
}
