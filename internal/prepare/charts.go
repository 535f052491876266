package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// discoveryLifetime spans the renders of one commit.
	discoveryLifetime = 10 * time.Second
	// chartPatience bounds one of a chart's questions to the cluster.
	chartPatience = 20 * time.Second
)

// discovery caches the cluster's capabilities.
type discovery struct {
	mu         sync.Mutex
	found      helm.Capabilities
	at         time.Time
	apiChanges int
}

func (d *discovery) get(ctx context.Context, client *kube.Client, apiChanges int) (helm.Capabilities, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.at) > discoveryLifetime || d.apiChanges != apiChanges {
		version, served, err := client.APIs(ctx)
		if err != nil {
			return helm.Capabilities{}, err
		}
		d.found, d.at, d.apiChanges = helm.Capabilities{Version: version, APIs: served}, time.Now(), apiChanges
	}
	return d.found, nil
}

func (d *discovery) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = time.Time{}
}

// chartCluster is the cluster as the charts of one path see it now.
type chartCluster struct {
	*Renderer
	settings config.Path
	// foreign says that something else has deployed the path, if anything has.
	foreign bool
	outlook
}

// Capabilities counts our own CRDs from when they are applied, which discovery tells of a moment later.
func (c chartCluster) Capabilities(ctx context.Context) (helm.Capabilities, error) {
	v := c.cluster.View()
	// The render holds a worker meanwhile, which other clusters need.
	if v.Cluster.Unreachable != "" {
		return helm.Capabilities{}, errors.New(v.Cluster.Unreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, chartPatience)
	defer cancel()
	found, err := c.discovery.get(ctx, c.cluster.Client, v.APIChanges)
	if err == nil {
		found.APIs = v.CRDs(c.pendingCRDs).AddTo(found.APIs)
	}
	return found, err
}

// Lookup reads with the path's own rights.
func (c chartCluster) Lookup(ctx context.Context, wanted build.Reference) ([]byte, error) {
	client, err := c.cluster.Client.As(c.settings.User())
	if err != nil || !c.access.Secrets {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, chartPatience)
	defer cancel()
	kind, err := client.Resolve(ctx, schema.FromAPIVersionAndKind(wanted.APIVersion, wanted.Kind))
	if errors.Is(err, kube.ErrUnknownKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	scope := kube.Scope{Kind: kind, Name: wanted.Name}
	if kind.Namespaced {
		scope.Namespace = wanted.Namespace
	}
	if scope.Name != "" {
		return lookUpOne(ctx, client, scope)
	}
	items, err := client.List(ctx, scope)
	if err != nil {
		return nil, err
	}
	list := make([]json.RawMessage, len(items))
	for i, item := range items {
		list[i] = item.JSON()
	}
	return json.Marshal(map[string]any{"apiVersion": wanted.APIVersion, "kind": wanted.Kind + "List", "items": list})
}

// lookUpOne also works for a role that only compares, which has list and not get.
func lookUpOne(ctx context.Context, client *kube.Client, scope kube.Scope) ([]byte, error) {
	found, err := client.Get(ctx, scope.Kind, resource.ID{Namespace: scope.Namespace, Name: scope.Name})
	if apierrors.IsForbidden(err) {
		if items, listErr := client.List(ctx, scope); listErr == nil && len(items) > 0 {
			return items[0].JSON(), nil
		} else if listErr == nil {
			return nil, nil
		}
	}
	return found, err
}

// Generated refuses to go on without values that were lost, since new ones would replace passwords in use.
func (c chartCluster) Generated(ctx context.Context) ([]helm.Value, error) {
	store, observed := c.cluster.Store, c.cluster.ReadOnly || c.settings.Observes()
	if !c.access.Secrets || c.generation == nil && (observed || !c.access.Generates) {
		last, _ := c.standIns.Load(c.settings.Path)
		standIns, _ := last.([]helm.Value)
		return standIns, nil
	}
	stored, err := store.ReadGenerated(ctx, c.settings.Path)
	switch {
	case err != nil:
		return nil, err
	case stored != nil:
		return stored.Values, nil
	case observed:
		return nil, nil
	case c.generation != nil && *c.generation == c.settings.Helm.Generation:
		return nil, fmt.Errorf("the Secret %s/%s, with the values that the chart generated, is lost or damaged; "+
			"restore it, or change helm.generation to make new ones", store.Instance.Namespace, store.GeneratedName(c.settings.Path))
	}
	return c.inherited(ctx)
}

// inherited returns the values of paths that are gone, for a release whose path was renamed. Each value names its namespace and chart.
func (c chartCluster) inherited(ctx context.Context) (values []helm.Value, err error) {
	all, err := c.cluster.Store.AllGenerated(ctx)
	for _, stored := range all {
		if other := c.cluster.View().Path(stored.Path); (other == nil || other.IsUnlisted()) && stored.Account == c.settings.User() {
			values = append(values, stored.Values...)
		}
	}
	return values, err
}
