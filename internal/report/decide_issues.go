package report

import (
	"maps"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

func (d decision) issueChanges() []issueChange {
	var changes []issueChange
	// ended holds, by the path in a marker, the reason to close its issue, if any.
	ended := map[string]string{}

	all, allMarker := d.overview(config.ChannelIssue), d.marker(overviewPath)
	ended[allMarker.path] = all.ended
	if len(all.paths) > 0 {
		changes = d.open(allMarker, issueTitle(d.cluster.Cluster, "many paths"), overviewBody(d.cluster.Cluster, all.paths), all.partial)
	}
	for _, path := range d.cluster.Paths {
		v, m := judge(path, config.ChannelIssue), d.marker(path.Path)
		ended[m.path] = v.ended
		if len(v.drifted) == 0 || len(all.paths) > 0 && !d.known.issueFor(m).open {
			continue
		}
		path.Drifted = v.drifted
		body := d.texts.of(d.cluster.Cluster, path, path.ShowValues.Exposure(d.known.repo.private))
		changes = append(changes, d.open(m, issueTitle(d.cluster.Cluster, path.Path), body, v.partial)...)
	}

	maps.DeleteFunc(d.texts, func(path string, _ body) bool {
		reason, exists := ended[digest(path)]
		return reason != "" || !exists
	})
	for _, known := range d.known.issues {
		reason, exists := ended[known.marker.path]
		switch {
		case !known.open:
		case d.known.issueFor(known.marker).number != known.number:
			changes = append(changes, closed(known, "An older issue covers this path"))
		case reason != "":
			changes = append(changes, closed(known, reason))
		case !exists && d.listsAllPaths():
			changes = append(changes, closed(known, endedGone))
		}
	}
	return changes
}

func (d decision) marker(path string) marker {
	return newMarker(d.cluster.Cluster, path, d.known.clusterID)
}

// open creates, reopens or edits an issue. A title that someone changed is kept.
func (d decision) open(m marker, title, body string, partial bool) []issueChange {
	known := d.known.issueFor(m)
	want := issue{number: known.number, marker: m, body: m.String() + "\n" + body, open: true}
	if known.number == 0 {
		want.title = title
	}
	if known.open && (partial || known.body == want.body) {
		return nil
	}
	return []issueChange{{issue: want, minor: known.open}}
}

// closed puts the reason above the last report. That takes one request, which
// can be repeated safely; a comment would take two and could not.
func closed(known issue, reason string) issueChange {
	_, report, _ := strings.Cut(known.body, "\n")
	if strings.HasPrefix(report, closedPrefix) {
		// Someone reopened it by hand.
		_, report, _ = strings.Cut(report, "\n\n")
	}
	body := known.marker.String() + "\n" + closedPrefix + reason + ". The last report follows.\n\n" + report
	want := issue{number: known.number, marker: known.marker, body: cut(body, maxBody), stateReason: "not_planned"}
	if reason == endedClean {
		want.stateReason = "completed"
	}
	return issueChange{issue: want}
}

const closedPrefix = "> **Closed.** "
