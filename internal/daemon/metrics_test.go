package daemon

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// valuesOf returns those that are not zero, by the name and the labels after the cluster's. That of a histogram is its count.
func valuesOf(t *testing.T, collect func(chan<- prometheus.Metric)) map[string]float64 {
	registry := prometheus.NewRegistry()
	require.NoError(t, registry.Register(prometheus.CollectorFunc(collect)))
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel()[1:] {
				name += " " + label.GetValue()
			}
			if value := m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount()); value != 0 {
				values[name] = value
			}
		}
	}
	return values
}

func TestCommitIsTimedOnceAndOnlyIfNobodyHeldItBack(t *testing.T) {
	counts, start := newTally("prod"), time.Now()
	result := func(commit time.Duration, reason status.Reason, failed bool) {
		counts.observe(audit.Entry{Type: audit.Sync, Path: "app", Fetched: start.Add(commit), Reason: reason, Failed: failed})
	}
	result(1, status.WaitingForHealth, false)
	result(1, status.Unhealthy, true)
	result(1, status.Applied, false)
	result(1, status.Applied, false)
	result(2, status.Suspended, false)
	result(2, status.Applied, false)
	result(3, status.PruneHeld, true)
	result(4, status.RolledBack, true)
	result(5, status.OutsideWindow, false)
	result(5, status.Applied, false)
	counts.observe(audit.Entry{Type: audit.Sync, Path: "app", Object: resource.ID{Kind: "Job"}, Failed: true})
	counts.observe(audit.Entry{Type: audit.Revert, Count: 4})
	counts.observe(audit.Entry{Type: audit.Revert})
	assert.Equal(t, map[string]float64{
		"holdfast_syncs_total applied": 4, "holdfast_syncs_total failed": 2, "holdfast_syncs_total held": 1,
		"holdfast_commit_to_live_seconds": 1, "holdfast_reverts_total": 5,
	}, valuesOf(t, counts.collect))
}

func TestGaugesOfACluster(t *testing.T) {
	ready := []status.Condition{status.Succeeding(status.Applied, "")}
	cluster := status.Cluster{FetchError: "no answer", Paths: []status.Path{
		{Path: "app", Conditions: ready, Checked: true, Drifted: make([]status.Drift, 2)},
		{Path: "db", Conditions: []status.Condition{status.Failing(status.PruneHeld, "")}, Held: make([]status.Hold, 1)},
		{Path: "late", Conditions: []status.Condition{status.Progressing(status.Paused, "until noon")}, Checked: true},
		{Path: "not UTF-8 \xff", Conditions: ready, Checked: true},
	}}
	assert.Equal(t, map[string]float64{
		"holdfast_fetch_failing": 1, "holdfast_path_ready app": 1, "holdfast_path_drifted_objects app": 2,
		"holdfast_path_held_objects db": 1, "holdfast_paths drifted": 1, "holdfast_paths held": 1, "holdfast_paths synced": 1,
		"holdfast_path_unchecked db": 1, "holdfast_path_kept_back late": 1, "holdfast_paths paused": 1,
	}, valuesOf(t, func(out chan<- prometheus.Metric) { samples(out).addCluster("prod", cluster) }))
}
