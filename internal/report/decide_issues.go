package report

import (
	"maps"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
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
		if len(v.drifted) == 0 || len(all.paths) > 0 && !d.known.issueFor(m).Open {
			continue
		}
		path.Drifted = v.drifted
		body := d.texts.of(d.cluster.Cluster, path, path.ShowValues.Exposure(d.known.repo.Private))
		changes = append(changes, d.open(m, issueTitle(d.cluster.Cluster, path.Path), body, v.partial)...)
	}

	maps.DeleteFunc(d.texts, func(path string, _ body) bool {
		reason, exists := ended[shortDigest(path)]
		return reason != "" || !exists
	})
	for _, known := range d.known.issues {
		reason, exists := ended[known.marker.path]
		switch {
		case !known.Open:
		case d.known.issueFor(known.marker).Number != known.Number:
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
	want := issue{forge.Issue{Number: known.Number, Body: m.String() + "\n" + body, Open: true}, m}
	if known.Number == 0 {
		want.Title = title
	}
	if known.Open && (partial || known.Body == want.Body) {
		return nil
	}
	return []issueChange{{issue: want, minor: known.Open}}
}

// closed puts the reason above the last report. That takes one request, which
// can be repeated safely; a comment would take two and could not.
func closed(known issue, reason string) issueChange {
	_, report, _ := strings.Cut(known.Body, "\n")
	if strings.HasPrefix(report, closedPrefix) {
		// Someone reopened it by hand.
		_, report, _ = strings.Cut(report, "\n\n")
	}
	body := known.marker.String() + "\n" + closedPrefix + reason + ". The last report follows.\n\n" + report
	want := forge.Issue{Number: known.Number, Body: cut(body, maxBody), Completed: reason == endedClean}
	return issueChange{issue: issue{want, known.marker}}
}

const closedPrefix = "> **Closed.** "
