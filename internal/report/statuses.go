package report

import (
	"cmp"
	"context"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/shorten"
)

// previousFragment precedes commitStatus.previous in a status's link.
const previousFragment = "#holdfast-previous-"

// commitStatus is a status that GitHub shows, or should.
type commitStatus struct {
	sha, context string
	state        forge.State
	description  string
	// whole is what description was cut from. Where there is no link, one is made that shows it.
	whole, link string
	// previous is an earlier commit that failed for the same drift. It is
	// stored in the status's link, so that a restart can find them all.
	previous string
	// keptBack marks a pending status that is no step on the way to a result, and so takes the place of one.
	keptBack bool
}

// saying gives the status a text, of which the description is the start.
func (s commitStatus) saying(text string) commitStatus {
	s.description, s.whole = describe(text), text
	return s
}

// isCut reports whether the description lacks something.
func (s commitStatus) isCut() bool { return strings.Contains(s.description, shorten.Ellipsis) }

// unsettled reports whether the status has to be revisited even after its
// commit has ceased to be of interest.
func (s commitStatus) unsettled() bool {
	return s.state == forge.Pending || s.state == forge.Failure && isDriftContext(s.context)
}

// readStatuses returns the commit's latest status for each wanted context.
func (w *worker) readStatuses(ctx context.Context, sha string, wanted func(context string) bool) (map[string]commitStatus, error) {
	all, err := w.client.Statuses(ctx, sha)
	statuses := map[string]commitStatus{}
	for _, s := range all {
		link, previous, _ := strings.Cut(s.Link, previousFragment)
		if strings.Trim(previous, "0123456789abcdef") != "" {
			previous = ""
		}
		if wanted(s.Context) {
			statuses[s.Context] = commitStatus{
				sha: sha, context: s.Context, state: s.State, description: s.Description, link: link, previous: previous,
			}
		}
	}
	return statuses, err
}

// postStatus lets no status be lost for the sake of a long link, whose limit the hosts do not publish.
func (w *worker) postStatus(ctx context.Context, s commitStatus) error {
	if s.link == "" && s.whole != "" && s.isCut() {
		linked := s
		linked.link = w.client.Host().Draft(w.known.repo.URL, s.context+" on "+shortHash(s.sha), shorten.Line(s.whole, maxWhole))
		if err := w.sendStatus(ctx, linked); forge.ReasonFor(err) != forge.Invalid || linked.link == "" {
			return err
		}
	}
	return w.sendStatus(ctx, s)
}

func (w *worker) sendStatus(ctx context.Context, s commitStatus) error {
	if repoURL := w.known.repo.URL; s.previous != "" && repoURL != "" {
		s.link = cmp.Or(s.link, repoURL+w.client.Host().CommitPath+s.previous) + previousFragment + s.previous
	}
	return w.client.SetStatus(ctx, forge.Status{SHA: s.sha, Context: s.context, State: s.state, Description: s.description, Link: s.link})
}

// readStatus submits a task that reads one status, which has no state if the commit has none for that context.
func (r *Reporter) readStatus(ctx context.Context, t task, sha, name string) (commitStatus, error) {
	t.needs = statusPermission
	statuses, err := submitFor(ctx, r, t, func(ctx context.Context, w *worker) (map[string]commitStatus, error) {
		return w.readStatuses(ctx, sha, func(context string) bool { return context == name })
	})
	return statuses[name], err
}

// setStatus submits a task that posts one.
func (r *Reporter) setStatus(ctx context.Context, t task, want commitStatus) error {
	t.needs, t.run = statusPermission, func(ctx context.Context) error { return r.worker.postStatus(ctx, want) }
	return r.submit(ctx, t)
}
