package report

import (
	"maps"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// issueVerdict is what should become of the issue with a marker. With neither a body nor an end, it stays as it is.
type issueVerdict struct {
	title, body string
	// partial and ended are as in verdict.
	partial bool
	ended   string
	marker  marker
	// about holds the paths whose labels and assignees it takes.
	about []status.Path
}

func (d decision) issueChanges() []issueChange {
	var changes []issueChange
	// ended holds the reason to close each issue, if any.
	ended := map[issueKey]string{}
	for _, v := range append(d.failureIssues(), d.driftIssues()...) {
		if ended[v.marker.issueKey] = v.ended; v.body != "" {
			changes = append(changes, d.open(v)...)
		}
	}
	maps.DeleteFunc(d.texts, func(path string, _ body) bool {
		reason, exists := ended[d.marker(driftTopic, path).issueKey]
		return reason != "" || !exists
	})
	for _, known := range d.known.issues {
		reason, exists := ended[known.marker.issueKey]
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

func (d decision) driftIssues() []issueVerdict {
	name, all := d.cluster.Cluster, d.overview(config.ChannelIssue)
	verdicts := []issueVerdict{{marker: d.marker(driftTopic, overviewPath), partial: all.partial, ended: all.ended, about: all.paths}}
	if len(all.paths) > 0 {
		verdicts[0].title, verdicts[0].body = issueTitle("Drift", name, "many paths"), overviewBody(name, all.paths)
	}
	for _, path := range d.cluster.Paths {
		judged := judge(path, config.ChannelIssue)
		v := issueVerdict{marker: d.marker(driftTopic, path.Path), partial: judged.partial, ended: judged.ended, about: []status.Path{path}}
		if path.Drifted = judged.drifted; len(path.Drifted) > 0 && (len(all.paths) == 0 || d.known.issueFor(v.marker).Open) {
			v.title, v.body = issueTitle("Drift", name, path.Path), d.texts.of(name, path, path.ShowValues.Exposure(d.known.repo.Private))
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (d decision) marker(about topic, path string) marker {
	return newMarker(about, d.cluster.Cluster, path, d.known.clusterID)
}

// open creates, reopens or edits an issue. A title that someone changed is kept.
func (d decision) open(v issueVerdict) []issueChange {
	known := d.known.issueFor(v.marker)
	want := issue{forge.Issue{Number: known.Number, Open: true}, v.marker}
	want.marker.given = known.marker.given
	want.name(v.about)
	if want.Body = want.marker.String() + "\n" + v.body; known.Number == 0 {
		want.Title = v.title
	}
	if known.Open && (v.partial || known.Body == want.Body) {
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
	completed := reason == endedClean || reason == endedReady || reason == endedClusterFailure
	return issueChange{issue: issue{forge.Issue{Number: known.Number, Body: cut(body, maxBody), Completed: completed}, known.marker}}
}

const closedPrefix = "> **Closed.** "
