package report

import (
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// driftChanges names objects and fields but never a value, whatever showValues says.
func (d decision) driftChanges() []statusChange {
	var changes []statusChange
	all, allContext := d.overview(config.ChannelStatus), d.names.driftOverview()
	switch {
	case len(all.paths) > 0:
		text := "Drift in " + count(len(all.paths), "path") + ": " + join(all.paths, func(p status.Path) string { return p.Path })
		changes = d.raise(allContext, text, overviewPath, all.partial)
	case slices.ContainsFunc(d.cluster.Paths, status.Path.CannotBeChecked) && d.known.shown(d.cluster.Revision, allContext).state != "":
		changes = d.raise(allContext, "Some paths cannot be checked for drift", overviewPath, false)
	case all.ended != "":
		changes = d.clear(allContext, all.ended)
	}

	current := map[string]bool{allContext: true}
	for _, path := range d.cluster.Paths {
		context := d.names.drift(path.Path)
		current[context] = true
		switch v := judge(path, config.ChannelStatus); {
		case len(v.drifted) > 0:
			if len(all.paths) == 0 || d.known.shown(d.cluster.Revision, context).state != "" {
				changes = append(changes, d.raise(context, describeDrift(v.drifted), path.Path, v.partial)...)
			}
		case v.ended == endedClean && path.LastRevert != nil:
			changes = append(changes, d.clearAfterRevert(context, *path.LastRevert)...)
		case v.ended != "":
			changes = append(changes, d.clear(context, v.ended)...)
		case path.CannotBeChecked() && d.known.shown(d.cluster.Revision, context).state == forge.Success:
			changes = append(changes, d.raiseUnchecked(context, path)...)
		}
	}
	for _, context := range slices.Sorted(maps.Keys(d.unsettled)) {
		if isDriftContext(context) && !current[context] && d.listsAllPaths() {
			changes = append(changes, d.clear(context, endedGone)...)
		}
	}
	return d.summariseReverts(changes)
}

// raise fails the head, unless it already says the same.
func (d decision) raise(context, text, path string, partial bool) []statusChange {
	want := d.onHead(context, forge.Failure, text)
	if issue := d.known.issueFor(d.marker(driftTopic, path)); issue.Open {
		want.link = issue.URL
	}
	shown := d.known.shown(want.sha, context)
	failing := shown.state == forge.Failure
	if failing && (partial || shown.description == want.description && (want.link == "" || want.link == shown.link)) {
		return nil
	}
	return []statusChange{{commitStatus: want, minor: failing}}
}

// raiseUnchecked links to no issue, since none tells why.
func (d decision) raiseUnchecked(context string, path status.Path) []statusChange {
	want := d.onHead(context, forge.Failure, describeUnchecked(path, maxDescription))
	want.whole = describeUnchecked(path, maxWhole)
	return []statusChange{{commitStatus: want}}
}

// clear passes the head and every commit that was failed for this context.
// Where none was, there is nothing to say.
func (d decision) clear(context, text string) []statusChange {
	failed := d.unsettled[context]
	if len(failed) == 0 {
		return nil
	}
	var changes []statusChange
	if d.known.shown(d.cluster.Revision, context).state != forge.Success {
		changes = append(changes, statusChange{commitStatus: d.onHead(context, forge.Success, text)})
	}
	// The oldest goes first, so that a restart midway can still reach the rest.
	var later []statusChange
	for _, shown := range failed {
		cleared := commitStatus{sha: shown.sha, context: context, state: forge.Success, description: text}
		change := statusChange{commitStatus: cleared, minor: true}
		switch {
		case shown.sha == d.cluster.Revision:
		case d.known.shown(shown.previous, context).state == forge.Failure:
			later = append(later, change)
		default:
			changes = append(changes, change)
		}
	}
	return append(changes, later...)
}

func (d decision) clearAfterRevert(context string, revert status.Drift) []statusChange {
	want := d.onHead(context, forge.Success, describeRevert(revert))
	text := want.description
	shown := d.known.shown(d.cluster.Revision, context)
	changes := d.clear(context, endedClean)
	if text == d.known.reportedReverts[context] || text == shown.description {
		return changes
	}
	news := statusChange{commitStatus: want, minor: shown.state != forge.Failure}
	news.reverts = map[string]string{context: text}
	return append([]statusChange{news}, slices.DeleteFunc(changes, func(c statusChange) bool { return c.sha == news.sha })...)
}

// summariseReverts replaces the news of reverts in very many paths by one
// status, which waits while its context is needed for standing drift.
func (d decision) summariseReverts(changes []statusChange) []statusChange {
	var others []statusChange
	reverts := map[string]string{}
	for _, change := range changes {
		if change.minor && len(change.reverts) > 0 {
			maps.Copy(reverts, change.reverts)
		} else {
			others = append(others, change)
		}
	}
	context := d.names.driftOverview()
	switch {
	case len(reverts) <= maxDriftedPaths:
		return changes
	case len(d.unsettled[context]) > 0 || len(d.overview(config.ChannelStatus).paths) > 0:
		return others
	}
	summary := d.onHead(context, forge.Success, "Reverted drift in "+count(len(reverts), "path"))
	return append(others, statusChange{commitStatus: summary, minor: true, reverts: reverts})
}

// onHead returns a status for the head that leads back to the newest earlier
// failure, which is the one that no other leads to.
func (d decision) onHead(context string, result forge.State, text string) commitStatus {
	want := commitStatus{sha: d.cluster.Revision, context: context, state: result}.saying(text)
	reached := map[string]bool{want.sha: true}
	for _, failed := range d.unsettled[context] {
		if failed.sha != want.sha {
			reached[failed.previous] = true
		}
	}
	for _, failed := range d.unsettled[context] {
		if !reached[failed.sha] {
			want.previous = failed.sha
		}
	}
	return want
}

func describeDrift(drifted []status.Drift) string {
	if len(drifted) == 1 {
		return "Drift in " + drifted[0].String() + ": " + driftedFields(drifted[0])
	}
	return "Drift in " + count(len(drifted), "object") + ": " + join(drifted, status.Drift.String)
}

const revertPrefix = "Reverted drift of "

// describeRevert gives the time, which tells one revert of a field from the next.
func describeRevert(revert status.Drift) string {
	return revertPrefix + timestamp(revert.Time) + " in " + revert.String() + ": " + driftedFields(revert)
}

func driftedFields(drift status.Drift) string {
	if drift.Deleted {
		return "deleted"
	} else if drift.Cause == status.Unmanaged {
		return "unmanaged"
	}
	return join(drift.Changes, func(c fields.Change) string { return fields.NoValues.Change(c).Path })
}

func compareDrift(a, b status.Drift) int { return resource.Compare(a.ID, b.ID) }
