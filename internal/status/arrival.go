package status

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Standing is how a path's objects stand, whatever has become of the newest commit.
type Standing struct {
	// LastHealthyRevision is the last commit at which the path was applied and healthy.
	LastHealthyRevision string `json:"lastHealthyRevision,omitempty"`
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

// History holds the parents of commits, all by their first digits.
type History map[string][]string

// HistoryLength is the most commits that a History holds, and historyDigits how much it keeps of each.
const HistoryLength, historyDigits = 200, 12

func firstDigits(revision string) string { return revision[:min(len(revision), historyDigits)] }

// NewHistory abbreviates the commits.
func NewHistory(parents map[string][]string) History {
	h := History{}
	for revision, own := range parents {
		for _, parent := range own {
			h[firstDigits(revision)] = append(h[firstDigits(revision)], firstDigits(parent))
		}
	}
	return h
}

// Includes reports whether the revision is the wanted commit, which may be abbreviated, or is known to descend from it.
func (h History) Includes(revision, wanted string) bool {
	seen := map[string]bool{}
	for queue := []string{firstDigits(revision)}; revision != "" && len(queue) > 0; queue = queue[1:] {
		if commit := queue[0]; strings.HasPrefix(commit, firstDigits(wanted)) {
			return true
		} else if !seen[commit] {
			seen[commit], queue = true, append(queue, h[commit]...)
		}
	}
	return false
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
	isElsewhere := func(p Path) bool { return !p.isLiveWith(c.History, wanted) }
	switch {
	case c.Refused != "":
		return Stopped
	case len(c.Paths) > 0 && !slices.ContainsFunc(c.Paths, isElsewhere):
		return Arrived // A freeze may keep a commit live that a force push has taken from the branch.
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

func (p Path) isLiveWith(h History, wanted string) bool {
	return p.Healthy && !p.CannotBeChecked() && h.Includes(p.LastHealthyRevision, wanted)
}

func (p Path) arrival(c Cluster, wanted string) Arrival {
	ready := p.Condition(Ready)
	// `apply: once` disowns later commits for good, so it stops only the one that changed the path.
	keptBack := p.KeptBack && (ready.Reason != Frozen || strings.HasPrefix(p.ChangedRevision, wanted))
	switch {
	case p.isLiveWith(c.History, wanted):
		return Arrived
	case ready.Status == metav1.ConditionTrue && !keptBack && !p.Observed && p.CannotBeChecked():
		return OnItsWay // What cannot be watched is not known to be healthy.
	case ready.Status == metav1.ConditionTrue && !keptBack && c.History.Includes(p.AttemptedRevision, wanted):
		return Arrived
	case p.IsSettled(c.Revision):
		return Stopped
	}
	return OnItsWay
}
