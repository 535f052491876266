package report

import (
	"cmp"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Pages is where people find things on the forge, as far as the reporter has read it.
type Pages struct {
	Host forge.Host
	// Repository is its web address, or empty until that is known.
	Repository string
	open       []openIssue
}

// IssueLink leads to an open issue of ours.
type IssueLink struct {
	// Topic is "drift" or "failure".
	Topic  string
	Number int
	URL    string
}

type openIssue struct {
	IssueLink
	key issueKey
}

// Pages answers from memory.
func (r *Reporter) Pages() Pages {
	return *cmp.Or(r.worker.pages.Load(), &Pages{Host: r.worker.client.Host()})
}

// IssuesOf returns the path's open issues. Where it has trouble and no issue of its own for that, it is the one that covers many paths.
func (p Pages) IssuesOf(path status.Path) (links []IssueLink) {
	has := map[topic]bool{failureTopic: path.Failure != nil, driftTopic: len(path.Drifted) > 0}
	for _, about := range []topic{failureTopic, driftTopic} {
		index := func(name string) int {
			return slices.IndexFunc(p.open, func(known openIssue) bool { return known.key == issueKey{about, shortDigest(name)} })
		}
		if i := index(path.Path); i >= 0 {
			links = append(links, p.open[i].IssueLink)
		} else if i := index(overviewPath); i >= 0 && has[about] {
			links = append(links, p.open[i].IssueLink)
		}
	}
	return links
}

// publishPages lets other goroutines see what the cache has now.
func (w *worker) publishPages() {
	pages := &Pages{Host: w.client.Host(), Repository: w.known.repo.URL}
	for _, known := range w.known.issues {
		if known.Open {
			link := IssueLink{Topic: string(known.marker.topic), Number: known.Number, URL: known.URL}
			pages.open = append(pages.open, openIssue{link, known.marker.issueKey})
		}
	}
	w.pages.Store(pages)
}
