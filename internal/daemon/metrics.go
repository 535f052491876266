package daemon

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// counted holds the types of entry that have a counter. Counters have no label
// for a path, an object or a user: the history tells those.
var counted = map[audit.Type]prometheus.CounterOpts{
	audit.Drift:  {Name: "holdfast_drifts_total", Help: "Times that drift was found and not undone at once."},
	audit.Revert: {Name: "holdfast_reverts_total", Help: "Times that an object's drift was undone."},
	audit.Fight:  {Name: "holdfast_fights_total", Help: "Times that drift was found to keep coming back."},
	audit.Denial: {Name: "holdfast_denials_total", Help: "Writes that were denied at admission."},
	audit.Hold:   {Name: "holdfast_holds_total", Help: "Deletions that were held."},
	audit.Unlock: {Name: "holdfast_unlocks_total", Help: "Times that a path or an object was unlocked."},
}

// syncResult is the value of the label "result".
type syncResult string

const (
	syncApplied syncResult = "applied"
	syncHeld    syncResult = "held"
	syncFailed  syncResult = "failed"
)

// metrics counts what happens, by cluster.
type metrics struct {
	daemon   *daemon
	registry *prometheus.Registry
	tallies  tallies
}

// tally is what has happened in one cluster.
type tally struct {
	entries map[audit.Type]prometheus.Counter
	syncs   map[syncResult]prometheus.Counter
	toLive  prometheus.Histogram
	// commits holds the last commit that touched each path.
	commits   map[string]timedCommit
	lastEntry time.Time
}

type timedCommit struct {
	fetched time.Time
	// awaited says that it is not live yet.
	awaited bool
}

func newMetrics(d *daemon) *metrics {
	m := &metrics{daemon: d, registry: prometheus.NewRegistry(), tallies: tallies{byCluster: map[string]*tally{}}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{d}, m)
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// newTally starts every counter at zero, since Prometheus sees no increase in a series' first sample.
func newTally(cluster string) *tally {
	labels := prometheus.Labels{"cluster": cluster}
	t := &tally{entries: map[audit.Type]prometheus.Counter{}, syncs: map[syncResult]prometheus.Counter{}, commits: map[string]timedCommit{}}
	for kind, options := range counted {
		options.ConstLabels = labels
		t.entries[kind] = prometheus.NewCounter(options)
	}
	for _, result := range []syncResult{syncApplied, syncHeld, syncFailed} {
		t.syncs[result] = prometheus.NewCounter(prometheus.CounterOpts{
			Name: "holdfast_syncs_total", Help: "Results of syncing a path.",
			ConstLabels: prometheus.Labels{"cluster": cluster, "result": string(result)},
		})
	}
	t.toLive = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "holdfast_commit_to_live_seconds", Help: "Time from fetching a commit until a path that it touched is applied and ready.",
		ConstLabels: labels, Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
	})
	return t
}

// tallies holds one for each cluster.
type tallies struct {
	mu        sync.Mutex
	byCluster map[string]*tally
}

// use calls do with the cluster's tally, which is new if it had none.
func (ts *tallies) use(cluster string, do func(*tally)) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byCluster[cluster] == nil {
		ts.byCluster[cluster] = newTally(cluster)
	}
	do(ts.byCluster[cluster])
}

func (ts *tallies) keepOnly(clusters []string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.byCluster, func(cluster string, _ *tally) bool { return !slices.Contains(clusters, cluster) })
}

// observe hears of all that happens, and must not block.
func (m *metrics) observe(entry audit.Entry) {
	m.tallies.use(entry.Cluster, func(t *tally) { t.observe(entry) })
}

func (t *tally) observe(entry audit.Entry) {
	t.lastEntry = time.Now()
	if counter := t.entries[entry.Type]; counter != nil {
		counter.Add(float64(max(entry.Count, 1)))
	}
	if entry.Type == audit.Sync && entry.Object.Kind == "" {
		t.observeSync(entry)
	}
}

// observeSync takes a path's result. One commit may have several, such as a wait, a failure and then success.
func (t *tally) observeSync(entry audit.Entry) {
	commit := t.commits[entry.Path]
	if entry.Fetched.After(commit.fetched) {
		commit = timedCommit{fetched: entry.Fetched, awaited: true}
	}
	switch entry.Reason {
	case status.Applied, status.Frozen:
		if t.syncs[syncApplied].Inc(); commit.awaited {
			t.toLive.Observe(time.Since(commit.fetched).Seconds())
		}
		commit.awaited = false
	case status.Observed, status.Unlocked, status.Suspended, status.Pinned, status.Paused, status.OutsideWindow:
		commit.awaited = false // Someone chose not to deploy it.
	case status.RolledBack:
		t.syncs[syncFailed].Inc()
		commit.awaited = false // It will not go live.
	case status.RollingBack: // It is no result, although the path is not ready.
	case status.PruneHeld:
		t.syncs[syncHeld].Inc()
	default:
		if entry.Failed {
			t.syncs[syncFailed].Inc()
		}
	}
	t.commits[entry.Path] = commit
}

// lastEntry is when this process last recorded something in the cluster's history.
func (m *metrics) lastEntry(cluster string) (last time.Time) {
	m.tallies.use(cluster, func(t *tally) { last = t.lastEntry })
	return last
}

// Describe sends nothing, which tells the registry that the set of metrics varies.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect also forgets the clusters that have left.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	var served []string
	for _, store := range m.daemon.stores() {
		served = append(served, store.Instance.Cluster)
	}
	m.tallies.keepOnly(served)
	for _, cluster := range served {
		var t *tally
		m.tallies.use(cluster, func(found *tally) { t = found })
		t.collect(out)
	}
}

func (t *tally) collect(out chan<- prometheus.Metric) {
	for _, counter := range t.entries {
		out <- counter
	}
	for _, counter := range t.syncs {
		out <- counter
	}
	out <- t.toLive
}
