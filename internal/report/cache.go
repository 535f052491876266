package report

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// issue is one of ours that the forge has, or should.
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

// cache is what the forge is known to show. After a restart it is filled again by reading the forge.
type cache struct {
	clusterID string
	repo      repository
	commits   map[string]*commit
	// issues holds this cluster's issues, oldest first.
	issues     []issue
	issuesRead bool
	// pathsKnown tells a list of paths that became empty from one that was never filled.
	pathsKnown bool
	// reportedReverts holds, by context, the description of the last revert that is no news.
	reportedReverts map[string]string
}

func newCache(clusterID string) *cache {
	return &cache{clusterID: clusterID, commits: map[string]*commit{}, reportedReverts: map[string]string{}}
}

// begin takes from the first value what an earlier process may have left behind.
func (c *cache) begin(first status.Cluster) {
	c.follow(first)
	names := contextsOf(first.Cluster)
	for _, path := range first.Paths {
		c.track(path.Revision)
		c.track(path.AttemptedRevision)
		if path.LastRevert != nil {
			c.reportedReverts[names.drift(path.Path)] = describe(describeRevert(*path.LastRevert))
		}
	}
}

// follow tracks the commits that the value reports on, and forgets those on
// which nothing remains to be done.
func (c *cache) follow(cluster status.Cluster) {
	c.pathsKnown = c.pathsKnown || len(cluster.Paths) > 0
	current := map[string]bool{cluster.Revision: true}
	for _, path := range cluster.Paths {
		current[path.ChangedRevision] = true
	}
	for sha := range current {
		c.track(sha)
	}
	maps.DeleteFunc(c.commits, func(sha string, known *commit) bool {
		return !current[sha] && known.read && !slices.ContainsFunc(slices.Collect(maps.Values(known.statuses)), commitStatus.unsettled)
	})
}

func (c *cache) track(sha string) {
	if sha != "" && c.commits[sha] == nil {
		c.commits[sha] = &commit{statuses: map[string]commitStatus{}}
	}
}

// storeStatuses records what was read and tracks the earlier commits to which
// it leads. Failures are cleared oldest first, so the trail can end at the
// first linked commit that has none.
func (c *cache) storeStatuses(sha string, statuses map[string]commitStatus) {
	known := c.commits[sha]
	known.read, known.statuses = true, statuses
	for _, shown := range statuses {
		if shown.previous != "" && c.commits[shown.previous] == nil && (shown.unsettled() || !known.linked) {
			c.track(shown.previous)
			c.commits[shown.previous].linked = true
		}
	}
}

// shown returns the zero status where the commit has none for that context.
func (c *cache) shown(sha, context string) commitStatus {
	if known := c.commits[sha]; known != nil {
		return known.statuses[context]
	}
	return commitStatus{}
}

// unsettled returns the statuses that are to be revisited, by context and then by commit.
func (c *cache) unsettled() map[string][]commitStatus {
	byContext := map[string][]commitStatus{}
	for _, sha := range slices.Sorted(maps.Keys(c.commits)) {
		for context, shown := range c.commits[sha].statuses {
			if shown.unsettled() {
				byContext[context] = append(byContext[context], shown)
			}
		}
	}
	return byContext
}

// issueFor returns the oldest issue for a marker's topic and path, or the zero issue.
func (c *cache) issueFor(m marker) issue {
	for _, known := range c.issues {
		if known.marker.issueKey == m.issueKey {
			return known
		}
	}
	return issue{}
}

func (c *cache) storeIssue(stored issue) {
	if i := slices.IndexFunc(c.issues, func(known issue) bool { return known.Number == stored.Number }); i >= 0 {
		c.issues[i] = stored
		return
	}
	c.issues = append(c.issues, stored)
}
