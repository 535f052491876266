package report

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// The reasons for which the report of a failure ends, besides endedGone.
const (
	endedReady            = "The path is ready again"
	endedNoFailureChannel = "This path no longer reports failures here: its notify setting changed"
	endedClusterFailure   = "Nothing fails that concerns the whole cluster. A path that still fails gets an issue of its own"
)

// failureIssues goes by the failures that stand in the status, and not by the Ready condition, which changes with every attempt.
func (d decision) failureIssues() []issueVerdict {
	var failed []status.Path
	for _, path := range d.cluster.Paths {
		if path.Failure != nil && failureEnd(path) == "" && path.Failure.Reason != status.Missing {
			failed = append(failed, path)
		}
	}
	if len(failed) <= maxDriftedPaths {
		failed = nil
	}
	verdicts := []issueVerdict{d.clusterFailureIssue(failed)}
	for _, path := range d.cluster.Paths {
		v := issueVerdict{marker: d.marker(failureTopic, path.Path), ended: failureEnd(path), about: []status.Path{path}}
		// A missing object is drift, and has that issue.
		mayOpen := failed == nil && path.Failure != nil && path.Failure.Reason != status.Missing
		if path.Failure != nil && v.ended == "" && path.HasSettings() && (mayOpen || d.known.issueFor(v.marker).Open) {
			v.title = issueTitle("Failure", d.cluster.Cluster, path.Path)
			v.body = failureBody(d.cluster.Cluster, path, path.ShowValues.Exposure(d.known.repo.Private))
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// failureEnd says why the path is to have no open issue about a failure, if that is known.
func failureEnd(path status.Path) string {
	switch {
	case path.Condition(status.Ready).Status == metav1.ConditionTrue:
		return endedReady
	case path.HasSettings() && !slices.Contains(path.Notify, config.ChannelIssue):
		return endedNoFailureChannel
	}
	return ""
}

// clusterFailureIssue covers what stops all paths, and the failed paths where those are too many for an issue each.
func (d decision) clusterFailureIssue(many []status.Path) issueVerdict {
	v, cause := issueVerdict{marker: d.marker(failureTopic, overviewPath), about: many}, clusterFailure(d.cluster)
	if cause == nil && len(many) == 0 {
		v.ended = endedClusterFailure
	} else if cause != nil || slices.ContainsFunc(many, status.Path.HasSettings) {
		v.title, v.body = issueTitle("Failure", d.cluster.Cluster, "many paths"), clusterFailureBody(d.cluster.Cluster, cause, many)
	}
	return v
}

// clusterFailure returns the one that is to have an issue. A broken configuration has only the hub's, and not one for each member.
func clusterFailure(cluster status.Cluster) *status.Trouble {
	cause := cluster.Failure
	if cause == nil || cluster.Member && cause.Reason == status.ConfigInvalid || !slices.Contains(cluster.Notify(), config.ChannelIssue) {
		return nil
	}
	return cause
}

// linkToWhole gives a description that was cut the first open issue about a failure of these paths, which has the whole text.
func (d decision) linkToWhole(s commitStatus, paths ...string) string {
	if !s.isCut() {
		return ""
	}
	for _, path := range paths {
		if known := d.known.issueFor(d.marker(failureTopic, path)); known.Open {
			return known.URL
		}
	}
	return ""
}
