package report

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Beyond these numbers, one summary takes the place of a report for each path.
const (
	maxPathsPerCommit = 20
	maxDriftedPaths   = 10
	// maxListedFailures is how many failed paths of a summarised commit still get a status.
	maxListedFailures = 5
)

// changes are the writes that would bring GitHub in line with a status value,
// each list with its most urgent entry first.
type changes struct {
	sync   []statusChange
	issues []issueChange
	drift  []statusChange
}

type statusChange struct {
	commitStatus
	// minor marks a change of wording or of history, which yields to others.
	minor bool
	// reverts are the entries of cache.reportedReverts that this status makes old news.
	reverts map[string]string
}

type issueChange struct {
	issue
	minor bool
}

// decide compares a status value with what GitHub is known to show. It does
// no I/O, reads no clock and changes nothing but the cache of texts.
func decide(cluster status.Cluster, known *cache, texts bodyCache) changes {
	d := decision{cluster: cluster, known: known, texts: texts, names: contextsOf(cluster.Cluster), unsettled: known.unsettled()}
	return changes{sync: d.syncChanges(), issues: d.issueChanges(), drift: d.driftChanges()}
}

type decision struct {
	cluster   status.Cluster
	known     *cache
	texts     bodyCache
	names     contexts
	unsettled map[string][]commitStatus
}

// listsAllPaths reports whether a path that the value lacks is really gone.
func (d decision) listsAllPaths() bool {
	return d.known.pathsKnown && d.cluster.ConfigError == ""
}

// verdict is what a channel should say about a path's drift. The zero verdict
// leaves the channel as it is.
type verdict struct {
	drifted []status.Drift
	// partial says that drifted may be incomplete. It is reason to raise a
	// report, but not to rewrite one.
	partial bool
	// ended says why nothing is to be reported any more.
	ended string
}

// The reasons for which a report of drift ends.
const (
	endedClean     = "No drift: the cluster matches Git"
	endedOff       = "Drift detection was switched off for this path"
	endedNoChannel = "This path no longer reports drift here: its notify setting changed"
	endedGone      = "Holdfast no longer manages this path"
	endedOverview  = "Few enough paths have drifted to report each by itself"
)

func judge(path status.Path, channel config.Channel) verdict {
	switch {
	case path.Drift == config.DriftOff:
		return verdict{ended: endedOff}
	case !path.HasSettings():
		return verdict{}
	case !slices.Contains(path.Notify, channel):
		return verdict{ended: endedNoChannel}
	case path.Clean():
		return verdict{ended: endedClean}
	}
	drifted := slices.Clone(path.Drifted)
	if channel == config.ChannelIssue && path.Drift.Reverts() && !path.Observed {
		drifted = slices.DeleteFunc(drifted, func(d status.Drift) bool {
			return d.Reason == "" || d.Reason == status.GracePeriod
		})
	}
	slices.SortFunc(drifted, compareDrift)
	return verdict{drifted: drifted, partial: path.IsInDoubt()}
}

// overview is the verdict on a channel's summary of very many drifted paths.
type overview struct {
	// paths is empty unless there are too many to report one by one.
	paths   []status.Path
	partial bool
	ended   string
}

func (d decision) overview(channel config.Channel) overview {
	var drifted []status.Path
	undecided := 0
	for _, path := range d.cluster.Paths {
		switch v := judge(path, channel); {
		case len(v.drifted) > 0:
			path.Drifted = v.drifted
			drifted = append(drifted, path)
		case v.ended == "":
			undecided++
		}
	}
	switch {
	case len(drifted) > maxDriftedPaths:
		unchecked := slices.ContainsFunc(d.cluster.Paths, func(p status.Path) bool { return !p.Checked && p.Drift != config.DriftOff })
		return overview{paths: drifted, partial: unchecked}
	case !d.listsAllPaths() || len(drifted)+undecided > maxDriftedPaths:
		return overview{}
	case len(drifted)+undecided > 0:
		return overview{ended: endedOverview}
	}
	return overview{ended: endedClean}
}
