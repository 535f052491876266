package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// The permissions that tasks need.
const (
	metadataPermission = forge.Metadata
	statusPermission   = forge.Statuses
	issuePermission    = forge.Issues
	pullPermission     = forge.Pulls
	contentsPermission = forge.Contents
)

// task is one exchange with GitHub. Running it records the outcome in the cache.
type task struct {
	// name says what the task does, and identifies its history from one round to the next.
	name  string
	needs forge.Permission
	// content is what a write would send, and empty for a read.
	content string
	minor   bool
	// createsIssue tells issues that are disabled from one that was deleted, which both are forge.Gone.
	createsIssue bool
	// lists marks a read that can be refused only for want of the permission.
	lists bool
	run   func(context.Context) error
	// finish is set for a submitted task, and is told once how it ended.
	finish func(error)
}

func (t task) end(err error) {
	if t.finish != nil {
		t.finish(err)
	}
}

func (t task) writes() bool { return t.content != "" }

// tasks lists what can be done now, most urgent first. A write appears only
// once its target has been read, which is what keeps a restart from repeating it.
func (w *worker) tasks(cluster status.Cluster) []task {
	if w.known.repo.readAt.IsZero() {
		return []task{w.readRepository()}
	}
	wanted := decide(cluster, w.known, w.texts)
	var tasks []task
	if !w.issuesOnly && !w.known.commits[cluster.Revision].read {
		tasks = append(tasks, w.readCommit(cluster, cluster.Revision))
	}
	tasks = append(tasks, w.postStatuses(wanted.sync)...)
	if w.known.issuesRead {
		tasks = append(tasks, w.writeIssues(wanted.issues)...)
	} else if wantsIssues(cluster) || !w.issuesDenied {
		tasks = append(tasks, w.readIssues(cluster))
	}
	if w.issuesOnly {
		return tasks
	}
	for _, sha := range slices.Sorted(maps.Keys(w.known.commits)) {
		if sha != cluster.Revision && !w.known.commits[sha].read {
			tasks = append(tasks, w.readCommit(cluster, sha))
		}
	}
	// Last, since they link to the issues and to the earlier commits.
	return append(tasks, w.postStatuses(wanted.drift)...)
}

func (w *worker) readCommit(cluster status.Cluster, sha string) task {
	return task{name: "read the statuses of " + sha, needs: statusPermission, run: func(ctx context.Context) error {
		statuses, err := w.readStatuses(ctx, sha, contextsOf(cluster.Cluster).owns)
		if err != nil {
			// A commit that GitHub does not know has no statuses.
			w.known.commits[sha].read = forge.ReasonFor(err).IsRefusal()
			return err
		}
		w.known.storeStatuses(sha, statuses)
		for context, shown := range statuses {
			if sha == cluster.Revision && strings.HasPrefix(shown.description, revertPrefix) {
				w.known.reportedReverts[context] = shown.description
			}
		}
		return nil
	}}
}

func (w *worker) postStatuses(changes []statusChange) []task {
	var tasks []task
	for _, change := range changes {
		target := w.known.commits[change.sha]
		if !target.read {
			continue
		}
		tasks = append(tasks, task{
			name:    fmt.Sprintf("set %s on %s", change.context, change.sha),
			needs:   statusPermission,
			content: string(change.state) + change.description + change.link,
			minor:   change.minor,
			run: func(ctx context.Context) error {
				if err := w.postStatus(ctx, change.commitStatus); err != nil {
					target.read = forge.ReasonFor(err) != forge.Transient
					return err
				}
				target.statuses[change.context] = change.commitStatus
				maps.Copy(w.known.reportedReverts, change.reverts)
				return nil
			},
		})
	}
	return tasks
}

func wantsIssues(cluster status.Cluster) bool {
	return clusterFailure(cluster) != nil || slices.ContainsFunc(cluster.Paths, func(p status.Path) bool {
		return (p.Drift != config.DriftOff || p.Failure != nil) && slices.Contains(p.Notify, config.ChannelIssue)
	})
}

func (w *worker) readIssues(cluster status.Cluster) task {
	return task{name: "list the issues", needs: issuePermission, lists: true, run: func(ctx context.Context) error {
		issues, err := w.client.OwnIssues(ctx)
		if forge.ReasonFor(err).DeniesAccess() && !wantsIssues(cluster) {
			// The list was needed only to close leftovers, so the token is as narrow as it should be.
			w.issuesDenied = true
			return nil
		}
		if err != nil {
			return err
		}
		own := newMarker(driftTopic, cluster.Cluster, overviewPath, w.known.clusterID)
		w.known.issues, w.known.issuesRead = nil, true
		for _, found := range issues {
			found.Body = tidyBody(found.Body)
			switch m, marked := parseMarker(found.Body); {
			case !marked || m.cluster != own.cluster:
			case sameOwner(m.owner, own.owner):
				w.known.issues = append(w.known.issues, issue{found, m})
			case found.Open:
				w.logOnce(zap.WarnLevel, fmt.Sprintf("issue %d belongs to another cluster named %q and is left alone; "+
					"give each cluster its own --cluster, or close the issue if that cluster is gone", found.Number, cluster.Cluster))
			}
		}
		return nil
	}}
}

func (w *worker) writeIssues(changes []issueChange) []task {
	var tasks []task
	for _, change := range changes {
		t := task{
			name:         fmt.Sprintf("update issue %d", change.Number),
			needs:        issuePermission,
			content:      change.Body,
			minor:        change.minor,
			createsIssue: change.Number == 0,
			run:          func(ctx context.Context) error { return w.writeIssue(ctx, change.issue) },
		}
		if t.createsIssue {
			t.name = fmt.Sprintf("open the issue %q (%s)", change.Title, change.marker.path)
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (w *worker) writeIssue(ctx context.Context, want issue) error {
	// The text may hold live values, and the repository may have been made public since it was read.
	if want.Open && w.known.repo.Private {
		if private, err := w.isPrivate(ctx); !private {
			return err
		}
	}
	written, err := w.client.WriteIssue(ctx, want.Issue)
	if err == nil {
		w.warnOfUntaken(want.Issue, written)
		w.known.storeIssue(issue{written, want.marker})
		return nil
	}
	// The write may have taken effect, or the issue may have been deleted, moved or disabled.
	if reason := forge.ReasonFor(err); reason == forge.Transient || reason.IsRefusal() && reason != forge.Invalid {
		w.known.issuesRead = false
	}
	return err
}
