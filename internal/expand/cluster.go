package expand

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// clusterPatience bounds one request.
const clusterPatience = 20 * time.Second

// cluster asks each question of one expansion once, so that all rounds see the same answers.
type cluster struct {
	ctx     context.Context
	client  *kube.Client
	objects map[query]answer[[]unit.Object]
	rights  map[right]answer[bool]
	// outage is the answer to all questions once the cluster has failed to answer one.
	outage error
}

// query asks for an object or, without a name, for those that a selector matches.
type query struct {
	user     string
	id       resource.ID
	selector string
}

type right struct {
	user, verb string
	id         resource.ID
}

type answer[T any] struct {
	value T
	err   error
}

func (c *cluster) wasRead() bool { return len(c.objects)+len(c.rights) > 0 }

func ask[K comparable, T any](
	c *cluster, answers *map[K]answer[T], key K, user string, request func(context.Context, *kube.Client) (T, error),
) (T, error) {
	if *answers == nil {
		*answers = map[K]answer[T]{}
	}
	a, isKnown := (*answers)[key]
	if isKnown {
		return a.value, a.err
	}
	ctx, cancel := context.WithTimeout(c.ctx, clusterPatience)
	defer cancel()
	client, err := c.client.As(user)
	if a.err = cmp.Or(err, c.outage); a.err == nil {
		a.value, a.err = request(ctx, client)
	}
	if (*answers)[key] = a; ctx.Err() != nil {
		c.outage = a.err
	}
	return a.value, a.err
}

// may needs no CRD, since rights go by the name of a resource alone.
func (c *cluster) may(user, verb string, id resource.ID) (bool, error) {
	return ask(c, &c.rights, right{user, verb, id}, user, func(ctx context.Context, client *kube.Client) (bool, error) {
		kind := kube.Kind{GroupVersionKind: id.GroupKind().WithVersion(""), Resource: "*"}
		if id.Kind != "*" {
			plural, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind)
			kind.Resource = plural.Resource
		}
		return client.May(ctx, verb, kind, id)
	})
}

// mayApply takes both rights, since the cluster may have the object already.
func (c *cluster) mayApply(user string, id resource.ID) (bool, error) {
	if allowed, err := c.may(user, "create", newID(id.GroupKind(), id.Namespace, "")); !allowed {
		return false, err
	}
	return c.may(user, "patch", id)
}

// read returns nothing for a kind that the cluster lacks.
func (c *cluster) read(q query) ([]unit.Object, error) {
	return ask(c, &c.objects, q, q.user, func(ctx context.Context, client *kube.Client) (objects []unit.Object, _ error) {
		kind, err := client.ResolveAny(ctx, q.id.GroupKind())
		if errors.Is(err, kube.ErrUnknownKind) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		found := func(name string, data []byte) unit.Object {
			return unit.Object{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: q.id.Namespace, Name: name, JSON: data}
		}
		if q.id.Name != "" {
			var data []byte
			// A role that only compares has list, and not get.
			if data, err = client.Get(ctx, kind, q.id); data != nil {
				return []unit.Object{found(q.id.Name, data)}, nil
			} else if !apierrors.IsForbidden(err) {
				return nil, err
			}
		}
		items, listErr := client.List(ctx, kube.Scope{Kind: kind, Namespace: q.id.Namespace, Name: q.id.Name, Selector: q.selector})
		if listErr != nil {
			return nil, cmp.Or(err, listErr)
		}
		for _, item := range items {
			objects = append(objects, found(item.Name, item.JSON()))
		}
		return objects, nil
	})
}
