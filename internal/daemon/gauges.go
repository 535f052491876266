package daemon

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/dashboard"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("holdfast_"+name, help, labels, nil)
}

var (
	leaderGauge      = gauge("leader", "Whether this process holds the lease of any cluster.")
	watchesGauge     = gauge("watches", "Open watches on all clusters, besides those on Holdfast's own state.")
	writerGauge      = gauge("cluster_leader", "Whether this process is the cluster's writer.", "cluster")
	unreachableGauge = gauge("cluster_unreachable", "Whether a hub cannot reach the member, or refuses its kubeconfig.", "cluster")
	fetchGauge       = gauge("fetch_failing", "Whether the repository cannot be read.", "cluster")
	configGauge      = gauge("config_invalid", "Whether the newest commit is refused as a whole.", "cluster")
	pathsGauge       = gauge("paths", "Paths in each state of the dashboard. A path can be in several.", "cluster", "state")
	readyGauge       = gauge("path_ready", "Whether the path's Ready condition is true.", "cluster", "path")
	uncheckedGauge   = gauge("path_unchecked", "Whether some of the path is not compared with Git now.", "cluster", "path")
	keptBackGauge    = gauge("path_kept_back", "Whether a pause, a window or an override keeps a commit from the path.", "cluster", "path")
	driftedGauge     = gauge("path_drifted_objects", "Objects of the path that have drifted.", "cluster", "path")
	heldGauge        = gauge("path_held_objects", "Deletions of the path that are held.", "cluster", "path")
	remainingGauge   = gauge("github_quota_remaining", "Requests that GitHub last said the token has left.")
	limitGauge       = gauge("github_quota_limit", "Requests that GitHub allows the token in an hour.")
	resetGauge       = gauge("github_quota_reset_timestamp_seconds", "When GitHub renews the token's quota.")
)

// gauges shows the present state, which it reads from memory at each scrape.
type gauges struct{ *daemon }

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	out, writes, watches := samples(metrics), map[string]bool{}, 0
	for _, e := range g.engines() {
		name := e.Store.Instance.Cluster
		writes[name], watches = true, watches+e.WatchCount()
		out.addCluster(name, e.Status())
	}
	if out.add(leaderGauge, one(len(writes) > 0)); len(writes) > 0 {
		out.add(watchesGauge, watches)
	}
	known := maps.Clone(writes)
	for _, store := range g.stores() {
		known[store.Instance.Cluster] = true
	}
	if t := g.term.Load(); t != nil && t.hub != nil {
		for _, cluster := range t.hub.statuses() {
			if cluster.Member && !writes[cluster.Cluster] {
				out.add(unreachableGauge, one(cluster.Unreachable != ""), cluster.Cluster)
			}
		}
		// The series of a hub that is down vanish, so the others must name its clusters.
		for _, peer := range t.hub.roster.Peers() {
			if peer.Name != g.Hub.Own.Name || peer.Status.Cluster != "" {
				known[peer.Name] = true
			}
		}
	}
	for name := range known {
		out.add(writerGauge, one(writes[name]), name)
	}
	out.addQuota(g.reporters())
}

type samples chan<- prometheus.Metric

func (out samples) add(desc *prometheus.Desc, value int, labels ...string) {
	// A folder's name may be no valid label.
	if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...); err == nil {
		out <- metric
	}
}

func (out samples) addCluster(name string, cluster status.Cluster) {
	out.add(unreachableGauge, one(cluster.Unreachable != ""), name)
	out.add(fetchGauge, one(cluster.FetchError != ""), name)
	out.add(configGauge, one(cluster.ConfigError != ""), name)
	counts := map[dashboard.State]int{}
	for _, path := range cluster.Paths {
		out.add(readyGauge, one(path.Condition(status.Ready).Status == metav1.ConditionTrue), name, path.Path)
		out.add(uncheckedGauge, one(path.IsInDoubt()), name, path.Path)
		out.add(keptBackGauge, one(path.IsKeptBack()), name, path.Path)
		out.add(driftedGauge, len(path.Drifted), name, path.Path)
		out.add(heldGauge, len(path.Held), name, path.Path)
		for _, state := range dashboard.StatesOf(cluster, path) {
			counts[state]++
		}
	}
	for _, state := range dashboard.States {
		out.add(pathsGauge, counts[state], name, string(state))
	}
}

// addQuota takes the latest word, since all reporters use one token.
func (out samples) addQuota(reporters []*report.Reporter) {
	var latest forge.Quota
	for _, reporter := range reporters {
		if quota := reporter.Quota(); quota.Seen.After(latest.Seen) {
			latest = quota
		}
	}
	if !latest.Seen.IsZero() {
		out.add(remainingGauge, latest.Remaining)
		out.add(resetGauge, int(latest.Reset.Unix()))
	}
	if latest.Limit > 0 {
		out.add(limitGauge, latest.Limit)
	}
}

func one(truth bool) int {
	if truth {
		return 1
	}
	return 0
}
