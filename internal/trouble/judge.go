package trouble

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// judge follows one status after another. It does no I/O and reads no clock, and its zero value is ready.
type judge struct {
	// waiting holds since when each cause has shown that does not count yet.
	waiting map[subject]time.Time
	// troubled holds the paths that had a trouble in the last status.
	troubled map[string]status.Path
	// unreachable is from the last status. Until calmAt, a path's failure may be left over from that.
	unreachable bool
	calmAt      time.Time
}

// subject names one of a path's two troubles, or without a path, the cluster's.
type subject struct {
	path      string
	unchecked bool
}

// pathFacts is what the status does not say of a path.
type pathFacts struct {
	// mayPass says that its failure looks like an outage.
	mayPass bool
	timeout time.Duration
}

// ruling is what follows from one status.
type ruling struct {
	cluster *status.Trouble
	// changed holds the troubles of the paths whose status has others.
	changed map[string]status.Troubles
	news    []audit.Entry
	// due is when to rule again although the status is the same, if ever.
	due time.Time
}

// round is the making of one ruling.
type round struct {
	ruling
	now             time.Time
	waited, waiting map[subject]time.Time
}

func (j *judge) rule(cluster status.Cluster, factsOf func(path string) pathFacts, now time.Time) ruling {
	r := round{ruling: ruling{changed: map[string]status.Troubles{}}, now: now, waited: j.waiting, waiting: map[subject]time.Time{}}
	r.cluster = r.next(subject{}, cluster.Failure, clusterSign(cluster))
	r.news = clusterNews(cluster, r.cluster)
	if j.unreachable {
		j.calmAt = now.Add(blip)
	}
	j.unreachable = cluster.Unreachable != ""

	gone, troubled := j.troubled, map[string]status.Path{}
	for _, path := range cluster.Paths {
		delete(gone, path.Path)
		// The cluster's failure stands for all that follows from it, and nothing is told before it is known where to.
		if !j.unreachable && path.HasSettings() {
			facts := factsOf(path.Path)
			facts.mayPass = facts.mayPass || now.Before(j.calmAt)
			path.Troubles = r.rulePath(path, facts)
		}
		if path.Troubles != (status.Troubles{}) {
			troubled[path.Path] = path
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		r.news = append(r.news, removalNews(gone[name]))
	}
	j.waiting, j.troubled = r.waiting, troubled
	return r.ruling
}

func (r *round) rulePath(path status.Path, facts pathFacts) status.Troubles {
	troubles := status.Troubles{
		Failure:   r.next(subject{path: path.Path}, path.Failure, failureSign(path, facts.mayPass)),
		Unchecked: r.next(subject{path: path.Path, unchecked: true}, path.Unchecked, uncheckedSign(path, facts.timeout)),
	}
	if troubles != path.Troubles {
		r.changed[path.Path], r.news = troubles, append(r.news, pathNews(path, troubles)...)
	}
	return troubles
}

// next returns the trouble that stands after the sign, which is the known one itself if nothing has changed.
func (r *round) next(about subject, known *status.Trouble, s sign) *status.Trouble {
	switch {
	case s.over:
		return nil
	case s.cause == nil:
		return known
	case known != nil:
		if s.cause.Since = known.Since; *s.cause == *known {
			return known
		}
		return s.cause
	}
	since, found := r.waited[about]
	if !found {
		since = r.now
	}
	if due := since.Add(s.patience); r.now.Before(due) {
		if r.waiting[about] = since; r.due.IsZero() || due.Before(r.due) {
			r.due = due
		}
		return nil
	}
	s.cause.Since = since.UTC().Truncate(time.Second)
	return s.cause
}
