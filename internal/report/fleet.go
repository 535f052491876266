package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Fleet keeps two commit statuses for all clusters of a hub, one for syncs and one for drift.
// A status for each cluster and path would use up GitHub's limits with one commit.
type Fleet struct {
	reporter *Reporter
	context  string
	latest   atomic.Pointer[[]commitStatus]
	changed  chan struct{}
}

// NewFleet reports through the reporter of the hub's own cluster.
func NewFleet(r *Reporter, hub string) *Fleet {
	name := distinctName(hub, oddInCluster, maxClusterName)
	return &Fleet{reporter: r, context: "holdfast/fleet:" + name, changed: make(chan struct{}, 1)}
}

// Update sets what to report on the commit, and never blocks.
func (f *Fleet) Update(revision string, clusters []status.Cluster) {
	if revision == "" {
		return
	}
	synced, drifted := summariseFleet(revision, clusters), summariseFleetDrift(clusters)
	synced.sha, synced.context, drifted.sha, drifted.context = revision, f.context, revision, f.context+"/drift"
	f.latest.Store(&[]commitStatus{synced, drifted})
	wake(f.changed)
}

// summariseFleet does not fail for a cluster that cannot be reached, and does not pass without it.
func summariseFleet(revision string, clusters []status.Cluster) commitStatus {
	var failed, unchecked, keptBack, unreachable []string
	pending := false
	for _, cluster := range clusters {
		current := cluster.Revision == revision
		failure := slices.IndexFunc(cluster.Paths, func(p status.Path) bool {
			return p.AttemptedRevision == revision && readiness(p) == forge.Failure &&
				p.Condition(status.Ready).Reason != status.WaitingForWave
		})
		kept := slices.IndexFunc(cluster.Paths, status.Path.IsKeptBack)
		switch {
		case cluster.Unreachable != "":
			unreachable = append(unreachable, cluster.Cluster)
		case cluster.Refused != "":
			failed = append(failed, cluster.Cluster+" (not served)")
		case current && cluster.ConfigError != "":
			failed = append(failed, fmt.Sprintf("%s (%s)", cluster.Cluster, status.ConfigInvalid))
		case current && failure >= 0:
			failed = append(failed, fmt.Sprintf("%s (%s)", cluster.Cluster, cluster.Paths[failure].Condition(status.Ready).Reason))
		case slices.ContainsFunc(cluster.Paths, status.Path.CannotBeChecked):
			unchecked = append(unchecked, cluster.Cluster)
		case current && kept >= 0:
			keptBack = append(keptBack, cluster.Cluster+": "+describeSync(cluster.Paths[kept], maxWhole))
		case !current || slices.ContainsFunc(cluster.Paths, func(p status.Path) bool { return !isLive(p, revision) }):
			pending = true
		}
	}
	summary := commitStatus{state: forge.Success, description: count(len(clusters)-len(unreachable), "cluster") + " ready"}
	switch {
	case len(failed) > 0:
		text := fmt.Sprintf("%d of %d failed: %s", len(failed), len(clusters), strings.Join(failed, ", "))
		summary = commitStatus{state: forge.Failure, description: text}
	case len(unchecked) > 0:
		text := fmt.Sprintf("%d of %d cannot be checked: %s", len(unchecked), len(clusters), strings.Join(unchecked, ", "))
		summary = commitStatus{state: forge.Errored, description: text}
	case len(keptBack) > 0:
		summary = commitStatus{state: forge.Pending, description: "Kept back from " + strings.Join(keptBack, "; ")}
	case pending:
		summary = commitStatus{state: forge.Pending, description: syncing}
	case len(unreachable) > 0:
		summary.state = forge.Pending
	case slices.ContainsFunc(clusters, isInDoubt):
		summary = commitStatus{state: forge.Pending, description: checking}
	}
	if summary = summary.saying(summary.description); len(unreachable) > 0 {
		names := fmt.Sprintf("; %d unreachable: %s", len(unreachable), strings.Join(unreachable, ", "))
		summary.description, summary.whole = describe(cut(summary.whole, maxDescription*2/3)+names), summary.whole+names
	}
	return summary
}

// checking describes a fleet that is ready, but for a doubt that may be a blip. It replaces no result.
const checking = "Checking"

func isLive(path status.Path, revision string) bool {
	return path.AttemptedRevision == revision && path.Condition(status.Ready).Status == metav1.ConditionTrue
}

func isInDoubt(cluster status.Cluster) bool {
	return slices.ContainsFunc(cluster.Paths, status.Path.IsInDoubt)
}

func summariseFleetDrift(clusters []status.Cluster) commitStatus {
	var drifted, unchecked []string
	for _, cluster := range clusters {
		if slices.ContainsFunc(cluster.Paths, func(p status.Path) bool { return len(judge(p, config.ChannelStatus).drifted) > 0 }) {
			drifted = append(drifted, cluster.Cluster)
		} else if cluster.Unreachable != "" || slices.ContainsFunc(cluster.Paths, status.Path.CannotBeChecked) {
			unchecked = append(unchecked, cluster.Cluster)
		}
	}
	switch {
	case len(drifted) > 0:
		text := "Drift in " + count(len(drifted), "cluster") + ": " + strings.Join(drifted, ", ")
		return commitStatus{state: forge.Failure}.saying(text)
	case len(unchecked) > 0:
		return commitStatus{state: forge.Errored}.saying("Drift cannot be checked in " + strings.Join(unchecked, ", "))
	case slices.ContainsFunc(clusters, isInDoubt):
		return commitStatus{state: forge.Pending, description: checking}
	}
	return commitStatus{state: forge.Success, description: "No drift is known"}
}

// Run reports until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	// shown holds each context as it is on the last commit that was reported on.
	shown := map[string]commitStatus{}
	for {
		select {
		case <-f.changed:
		case <-ctx.Done():
			return
		}
		for _, want := range *f.latest.Load() {
			// The worker logs a refusal, and the next change tries again.
			if now, err := f.reconcile(ctx, shown[want.context], want); err == nil {
				shown[want.context] = now
			}
		}
	}
}

func (f *Fleet) reconcile(ctx context.Context, shown, want commitStatus) (commitStatus, error) {
	isDrift := want.context != f.context
	if shown.sha != want.sha && (shown.state == forge.Pending || isDrift && shown.state == forge.Failure) {
		text := "Superseded by " + shortHash(want.sha)
		left := commitStatus{sha: shown.sha, context: want.context, state: forge.Errored, description: text}
		if err := f.post(ctx, left); err != nil && ctx.Err() != nil {
			return shown, err
		}
	}
	if shown.sha == "" {
		// An earlier process may have said the same.
		var err error
		t := task{name: "read " + want.context + " of " + want.sha}
		if shown, err = f.reporter.readStatus(ctx, t, want.sha, want.context); err != nil {
			return shown, err
		}
		shown.sha = want.sha
	}
	if shown.sha != want.sha {
		shown = commitStatus{sha: want.sha}
	}
	// Where no drift was reported, there is nothing to clear.
	if shown.state == want.state && shown.description == want.description || isDrift && want.state != forge.Failure && shown.state == "" ||
		want.description == checking && shown.state != "" {
		return shown, nil
	}
	return want, f.post(ctx, want)
}

func (f *Fleet) post(ctx context.Context, want commitStatus) error {
	t := task{name: fmt.Sprintf("set %s on %s", want.context, want.sha), content: string(want.state) + want.description}
	return f.reporter.setStatus(ctx, t, want)
}
