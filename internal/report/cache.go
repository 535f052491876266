package report

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// issue is a drift issue that the forge has, or should.
type issue struct {
	forge.Issue
	marker marker
}

type commit struct {
	// read is false while statuses may differ from what GitHub has.
	read bool
	// linked says that the commit is known only from another's status.
	linked bool
	// statuses holds this cluster's latest status for each context.
	statuses map[string]commitStatus
}

type repository struct {
	forge.Repository
	readAt time.Time
}

// ledger is what the reporter knows besides the latest status value. It is
// only a cache: after a restart it is filled again by reading GitHub.
type ledger struct {
	clusterID string
	repo      repository
	commits   map[string]*commit
	// issues holds this cluster's issues, oldest first.
	issues     []issue
	issuesRead bool
	// pathsKnown tells a list of paths that became empty from one that was never filled.
	pathsKnown bool
	// toldReverts holds, by context, the description of the last revert that is no news.
	toldReverts map[string]string
}

func newLedger(clusterID string) *ledger {
	return &ledger{clusterID: clusterID, commits: map[string]*commit{}, toldReverts: map[string]string{}}
}

// begin takes from the first value what an earlier process may have left behind.
func (l *ledger) begin(first status.Cluster) {
	l.follow(first)
	names := contextsOf(first.Cluster)
	for _, path := range first.Paths {
		l.track(path.Revision)
		l.track(path.AttemptedRevision)
		if path.LastRevert != nil {
			l.toldReverts[names.drift(path.Path)] = describeRevert(*path.LastRevert)
		}
	}
}

// follow tracks the commits that the value reports on, and forgets those on
// which nothing remains to be done.
func (l *ledger) follow(cluster status.Cluster) {
	l.pathsKnown = l.pathsKnown || len(cluster.Paths) > 0
	current := map[string]bool{cluster.Revision: true}
	for _, path := range cluster.Paths {
		current[path.ChangedRevision] = true
	}
	for sha := range current {
		l.track(sha)
	}
	maps.DeleteFunc(l.commits, func(sha string, c *commit) bool {
		return !current[sha] && c.read && !slices.ContainsFunc(slices.Collect(maps.Values(c.statuses)), commitStatus.unsettled)
	})
}

func (l *ledger) track(sha string) {
	if sha != "" && l.commits[sha] == nil {
		l.commits[sha] = &commit{statuses: map[string]commitStatus{}}
	}
}

// storeStatuses records what was read and tracks the earlier commits to which
// it leads. Failures are cleared oldest first, so the trail can end at the
// first linked commit that has none.
func (l *ledger) storeStatuses(sha string, statuses map[string]commitStatus) {
	c := l.commits[sha]
	c.read, c.statuses = true, statuses
	for _, shown := range statuses {
		if shown.previous != "" && l.commits[shown.previous] == nil && (shown.unsettled() || !c.linked) {
			l.track(shown.previous)
			l.commits[shown.previous].linked = true
		}
	}
}

// shown returns the zero status where the commit has none for that context.
func (l *ledger) shown(sha, context string) commitStatus {
	if c := l.commits[sha]; c != nil {
		return c.statuses[context]
	}
	return commitStatus{}
}

// unsettled returns the statuses that are to be revisited, by context and then by commit.
func (l *ledger) unsettled() map[string][]commitStatus {
	byContext := map[string][]commitStatus{}
	for _, sha := range slices.Sorted(maps.Keys(l.commits)) {
		for context, shown := range l.commits[sha].statuses {
			if shown.unsettled() {
				byContext[context] = append(byContext[context], shown)
			}
		}
	}
	return byContext
}

// issueFor returns the oldest issue for a marker's path, or the zero issue.
func (l *ledger) issueFor(m marker) issue {
	for _, known := range l.issues {
		if known.marker.path == m.path {
			return known
		}
	}
	return issue{}
}

func (l *ledger) storeIssue(stored issue) {
	if i := slices.IndexFunc(l.issues, func(known issue) bool { return known.Number == stored.Number }); i >= 0 {
		l.issues[i] = stored
		return
	}
	l.issues = append(l.issues, stored)
}
