package status

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Standing is how a path's objects stand, whatever has become of the newest commit.
type Standing struct {
	// Healthy says that the objects are those of LastHealthyRevision, and are healthy now.
	Healthy bool `json:"healthy,omitempty"`
	// KeptBack says that Git has changes which an override, a window or `apply: once` keeps from the cluster.
	KeptBack bool `json:"keptBack,omitempty"`
	// HealthyVersions lists the last few that differ, the newest first.
	HealthyVersions []Version `json:"healthyVersions,omitempty"`
}

// Version is one state of a path's objects.
type Version struct {
	// Revision is the last commit that gave it.
	Revision string `json:"revision"`
	// Content is a checksum of what was applied. It is empty where that is not known.
	Content string `json:"content,omitempty"`
}

// History holds the first digits of commits. Each commit that the branch stood at is followed by its ancestors only.
type History []string

// HistoryLength is the most commits that a History holds, and historyDigits how much it keeps of each.
const HistoryLength, historyDigits = 200, 12

// NewHistory abbreviates the commits.
func NewHistory(revisions []string) (h History) {
	for _, revision := range revisions {
		h = append(h, revision[:min(len(revision), historyDigits)])
	}
	return h
}

// Includes reports whether the revision is the wanted commit, which may be abbreviated, or a descendant of it.
func (h History) Includes(revision, wanted string) bool {
	index := func(commit string) int {
		return slices.IndexFunc(h, func(known string) bool { return strings.HasPrefix(known, commit) || strings.HasPrefix(commit, known) })
	}
	return revision != "" && (strings.HasPrefix(revision, wanted) || index(revision) >= 0 && index(revision) <= index(wanted))
}

// Arrival is how far a commit has got.
type Arrival int

// The arrivals. Of several, the greatest counts.
const (
	// Arrived says that the commit, or a descendant, is live and healthy.
	Arrived Arrival = iota
	// Stopped says that it is not, and will not be without a new commit, someone's help or the end of a freeze.
	Stopped
	// OnItsWay is all else.
	OnItsWay
)

// Arrival says how far a commit has got in all the cluster's paths. An empty one stands for the newest that the daemon has seen.
func (c Cluster) Arrival(wanted string) Arrival {
	if wanted == "" {
		wanted = c.Revision
	}
	switch {
	case c.Refused != "":
		return Stopped
	case !c.History.Includes(c.Revision, wanted):
		return OnItsWay
	case c.ConfigError != "" && len(c.Paths) == 0:
		return Stopped
	}
	arrival := Arrived
	for _, path := range c.Paths {
		arrival = max(arrival, path.arrival(c, wanted))
	}
	return arrival
}

func (p Path) arrival(c Cluster, wanted string) Arrival {
	ready := p.Condition(Ready)
	// `apply: once` disowns later commits for good, so it stops only the one that changed the path.
	keptBack := p.KeptBack && (ready.Reason != Frozen || strings.HasPrefix(p.ChangedRevision, wanted))
	switch {
	case p.Healthy && c.History.Includes(p.LastHealthyRevision, wanted):
		return Arrived
	case ready.Status == metav1.ConditionTrue && !keptBack && c.History.Includes(p.AttemptedRevision, wanted):
		return Arrived
	case p.IsSettled(c.Revision):
		return Stopped
	}
	return OnItsWay
}
