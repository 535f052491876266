package engine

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

// discoveryLifetime spans the renders of one commit.
const discoveryLifetime = 10 * time.Second

// chartPatience bounds one of a chart's questions to the cluster.
const chartPatience = 20 * time.Second

// discovery caches the cluster's capabilities.
type discovery struct {
	mu         sync.Mutex
	found      helm.Capabilities
	at         time.Time
	apiChanges int
}

func (d *discovery) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = time.Time{}
}

// chartCluster is the cluster as the charts of one path see it.
type chartCluster struct {
	e        *Engine
	settings config.Path
	// generation is that of the values which are known to have been stored, or nil.
	generation *string
	// standIns replace the stored values for a change that is not merged, which could print those.
	concealed bool
	standIns  []helm.Value
	// foreseeing counts the CRDs that are declared, and not only those that are applied.
	foreseeing bool
}

func (e *Engine) surroundings(c chartCluster) build.Surroundings {
	c.e, c.concealed = e, c.concealed || e.concealed
	return build.Surroundings{Cluster: c, Substitute: e.identity().Substitute, Concealed: c.concealed, Comparing: e.ReadOnly || c.settings.Observes()}
}

// predatesAPIs reports whether a chart was rendered before we last changed the cluster's APIs.
func (ps *pass) predatesAPIs() bool {
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	if ps.charted && ps.apiChanges != ps.e.apiChanges && ps.apis != nil && ps.e.ownAPIs(false).areIn(ps.apis) {
		ps.apiChanges = ps.e.apiChanges
	}
	return ps.charted && ps.apiChanges != ps.e.apiChanges
}

// noteAPIChange has charts rendered again. It needs mu.
func (e *Engine) noteAPIChange() {
	e.apiChanges++
	for _, p := range e.paths {
		if p.busy || p.renderErr != nil || p.declaration != nil && p.declaration.charted {
			p.wakeUp()
		}
	}
}

// Capabilities counts our own CRDs from when they are applied, which discovery tells of a moment later.
func (c chartCluster) Capabilities(ctx context.Context) (helm.Capabilities, error) {
	c.e.mu.Lock()
	own, changes, unreachable := c.e.ownAPIs(c.foreseeing), c.e.apiChanges, c.e.cluster.Unreachable
	c.e.mu.Unlock()
	// The render holds a worker meanwhile, which other clusters need.
	if unreachable != "" {
		return helm.Capabilities{}, errors.New(unreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, chartPatience)
	defer cancel()
	d := c.e.discovery
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.at) > discoveryLifetime || d.apiChanges != changes {
		version, served, err := c.e.Client.APIs(ctx)
		if err != nil {
			return helm.Capabilities{}, err
		}
		d.found, d.at, d.apiChanges = helm.Capabilities{Version: version, APIs: served}, time.Now(), changes
	}
	return helm.Capabilities{Version: d.found.Version, APIs: own.addTo(d.found.APIs)}, nil
}

// Lookup reads with the path's own rights.
func (c chartCluster) Lookup(ctx context.Context, wanted build.Reference) ([]byte, error) {
	client, err := c.e.clientFor(c.settings)
	if err != nil || c.concealed {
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
	if !kind.Namespaced {
		wanted.Namespace = ""
	}
	if wanted.Name != "" {
		found, err := client.Get(ctx, kind, resource.ID{Namespace: wanted.Namespace, Name: wanted.Name})
		// A role that only compares has list, and not get.
		if apierrors.IsForbidden(err) {
			if items, listErr := client.List(ctx, kube.Scope{Kind: kind, Namespace: wanted.Namespace, Name: wanted.Name}); listErr == nil && len(items) > 0 {
				return items[0].JSON, nil
			} else if listErr == nil {
				return nil, nil
			}
		}
		return found, err
	}
	items, err := client.List(ctx, kube.Scope{Kind: kind, Namespace: wanted.Namespace})
	if err != nil {
		return nil, err
	}
	list := make([]json.RawMessage, len(items))
	for i, item := range items {
		list[i] = item.JSON
	}
	return json.Marshal(map[string]any{"apiVersion": wanted.APIVersion, "kind": wanted.Kind + "List", "items": list})
}

// Generated refuses to go on without values that were lost, since new ones would replace passwords in use.
func (c chartCluster) Generated(ctx context.Context) ([]helm.Value, error) {
	observing, generation := c.e.ReadOnly || c.settings.Observes(), c.settings.Helm.Generation
	if c.concealed || c.generation == nil && (observing || c.e.scanning) {
		return c.standIns, nil
	}
	stored, err := c.e.Store.ReadGenerated(ctx, c.settings.Path)
	switch {
	case err != nil:
		return nil, err
	case stored != nil:
		return stored.Values, nil
	case observing:
		return nil, nil
	case c.generation != nil && *c.generation == generation:
		return nil, fmt.Errorf("the Secret %s/%s, with the values that the chart generated, is lost or damaged; restore it, or change helm.generation to make new ones",
			c.e.instance.Namespace, c.e.Store.GeneratedName(c.settings.Path))
	}
	return c.inherited(ctx)
}

// inherited returns the values of paths that are gone, for a release whose path was renamed. Each value names its namespace and chart.
func (c chartCluster) inherited(ctx context.Context) (values []helm.Value, err error) {
	all, err := c.e.Store.AllGenerated(ctx)
	c.e.mu.Lock()
	defer c.e.mu.Unlock()
	for _, stored := range all {
		other := c.e.paths[stored.Path]
		isGone := other == nil || other.target != nil && other.target.unlisted
		if isGone && stored.Account == userOf(c.settings) {
			values = append(values, stored.Values...)
		}
	}
	return values, err
}
