package installation

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/source"
)

// Shared is what the clusters of a fleet, which follow one remote, have in common. The zero value is ready.
type Shared struct {
	// Peers lists the clusters of the fleet, for waves. It must not block, and may be nil.
	Peers func() []pathplan.Peer

	lastFetch lastFetch
	kept      keptRevisions
	renders   recentRenders
}

type lastFetch struct {
	mu      sync.Mutex
	started time.Time
	tip     *source.Snapshot
	err     error
}

func (f *lastFetch) since(ctx context.Context, remote *source.Remote, since time.Time) (*source.Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.started.After(since) {
		return f.tip, f.err
	}
	started := time.Now()
	tip, err := remote.Fetch(ctx)
	if ctx.Err() == nil {
		f.started, f.tip, f.err = started, tip, err
	}
	return tip, err
}

type keptRevisions struct {
	mu        sync.Mutex
	byCluster map[string][]string
}

// set returns those of all clusters.
func (k *keptRevisions) set(cluster string, revisions []string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byCluster == nil {
		k.byCluster = map[string][]string{}
	}
	k.byCluster[cluster] = revisions
	return slices.Concat(slices.Collect(maps.Values(k.byCluster))...)
}

// Keep has the remote keep the commits that this cluster needs, beside those that others of the fleet do.
func (o Options) Keep(revisions []string) {
	if o.Shared != nil {
		revisions = o.Shared.kept.set(o.Store.Instance.Cluster, revisions)
	}
	o.Remote.Keep(revisions)
}

// Leave says that this cluster needs no commit any more.
func (o Options) Leave() {
	if o.Shared != nil {
		o.Shared.kept.set(o.Store.Instance.Cluster, nil)
	}
}
