package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// settleTime gathers the changes that one commit makes to many clusters.
const settleTime = 100 * time.Millisecond

// Roster follows the members and the stored status of all clusters in a namespace, whoever serves them.
type Roster struct {
	hub resource.Instance
	// own is the hub's own cluster.
	own      config.Cluster
	changes  chan struct{}
	peers    atomic.Pointer[[]pathplan.Peer]
	departed atomic.Pointer[[]string]
}

// NewRoster returns one that knows nothing until it runs.
func NewRoster(hub resource.Instance, own config.Cluster) *Roster {
	return &Roster{hub: hub, own: own, changes: make(chan struct{}, 1)}
}

// Peers lists the hub's own cluster and all members. It is empty until the first call of tell.
func (r *Roster) Peers() []pathplan.Peer {
	if peers := r.peers.Load(); peers != nil {
		return *peers
	}
	return nil
}

// Departed lists the clusters without a Secret whose status does not say so yet.
func (r *Roster) Departed() []string {
	if names := r.departed.Load(); names != nil {
		return *names
	}
	return nil
}

func (r *Roster) signal() {
	select {
	case r.changes <- struct{}{}:
	default:
	}
}

// Run calls tell after each change, until ctx ends. While the Secrets cannot be read, nobody is taken to have left.
func (r *Roster) Run(ctx context.Context, home *kube.Client, log *zap.Logger, tell func([]Member)) {
	watches := kube.NewWatches(ctx, kube.Observer{
		Changed: func(*kube.Watch, *kube.Item, kube.Change) { r.signal() }, Interrupted: func(*kube.Watch) { r.signal() },
	})
	defer watches.Wait()
	secrets := watches.Acquire(home, secretsOf(r.hub.Namespace))
	statuses := watches.Acquire(home, kube.Scope{
		Kind:      kube.Kind{GroupVersionKind: resource.ConfigMap.WithVersion("v1"), Resource: "configmaps", Namespaced: true},
		Namespace: r.hub.Namespace, Selector: state.StatusSelector,
	})
	decoded := map[*kube.Item]status.Cluster{}
	for {
		select {
		case <-r.changes:
		case <-ctx.Done():
			return
		}
		if err := cmp.Or(secrets.Wait(ctx), statuses.Wait(ctx)); err != nil {
			if ctx.Err() == nil {
				log.Warn("cannot follow the fleet; its clusters stay as they were", zap.Error(err))
			}
			continue
		}
		decoded = decode(statuses.Items(), decoded)
		stored := map[string]status.Cluster{}
		for _, cluster := range decoded {
			stored[cluster.Cluster] = cluster
		}
		members := membersIn(secrets.Items(), r.hub)
		peers := []pathplan.Peer{{Cluster: r.own, Status: stored[r.own.Name]}}
		for _, m := range members {
			peers = append(peers, pathplan.Peer{Cluster: m.Cluster, Status: stored[m.Name]})
			delete(stored, m.Name)
		}
		maps.DeleteFunc(stored, func(_ string, cluster status.Cluster) bool { return !cluster.Member || cluster.Left })
		r.departed.Store(new(slices.Collect(maps.Keys(stored))))
		r.peers.Store(&peers)
		tell(members)
		select {
		case <-time.After(settleTime):
		case <-ctx.Done():
		}
	}
}

// decode reads only what has changed.
func decode(items []*kube.Item, before map[*kube.Item]status.Cluster) map[*kube.Item]status.Cluster {
	decoded := make(map[*kube.Item]status.Cluster, len(items))
	for _, item := range items {
		var configMap corev1.ConfigMap
		cluster, known := before[item]
		if !known && json.Unmarshal(item.JSON(), &configMap) == nil {
			cluster, _ = state.StatusIn(&configMap) // Its writer repairs it.
		}
		decoded[item] = cluster
	}
	return decoded
}
