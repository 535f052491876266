package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// clusterStatus is a cluster's status under the name that the fleet has for it.
type clusterStatus struct {
	status.Cluster
	Name string
	// Stored says that it is not from the writer's memory, and Unread that it has not arrived yet.
	Stored, Unread bool
	// KnownAt is when a stale status was last current. It is zero where that is not known.
	KnownAt time.Time
	from    member
}

// IsStale reports whether it holds the last known state of a cluster that does not answer.
func (c clusterStatus) IsStale() bool { return c.Unreachable != "" && len(c.Paths) > 0 }

func (c clusterStatus) asOf() string {
	if c.KnownAt.IsZero() {
		return ""
	}
	return fmt.Sprintf(", from %s ago (%s)", span(time.Since(c.KnownAt).Truncate(time.Second)), c.KnownAt.UTC().Format(timeLayout))
}

func (c clusterStatus) find(name string) *status.Path {
	if i := slices.IndexFunc(c.Paths, func(path status.Path) bool { return path.Path == name }); i >= 0 {
		return &c.Paths[i]
	}
	return nil
}

func (f *fleet) statuses(ctx context.Context, members []member) []clusterStatus {
	for _, m := range members {
		if !m.isWriting() {
			m.cache.status.refresh(&f.running, time.Now(), func() (status.Cluster, error) {
				ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
				defer cancel()
				return m.Store.ReadStatus(ctx)
			})
		}
	}
	statuses := make([]clusterStatus, len(members))
	for i, m := range members {
		statuses[i] = m.status(ctx)
		statuses[i].Name, statuses[i].from = m.Name, m
		// A hub's member may have been silent for longer than the hub.
		if failure := statuses[i].Failure; failure != nil && failure.Reason == status.Unreachable {
			statuses[i].KnownAt = failure.Since
		}
	}
	return statuses
}

// status returns the newest that can be had: the writer's, the stored one, or what a writer knew when it stopped.
func (m member) status(ctx context.Context) clusterStatus {
	if m.isWriting() {
		return clusterStatus{Cluster: m.Writer.Status()}
	}
	stored, err := m.cache.status.get(ctx, patience)
	readAt, overdue := m.cache.status.age()
	known := clusterStatus{Cluster: stored, Stored: true}
	if m.Writer != nil && readAt.Before(m.LostAt) {
		known, readAt, overdue = clusterStatus{Cluster: m.Writer.Status()}, m.LostAt, true
	} else if errors.Is(err, errNotRead) {
		return clusterStatus{Stored: true, Unread: true}
	}
	if err != nil || overdue {
		known.Unreachable, known.KnownAt = cmp.Or(err, errNotRead).Error(), readAt
	}
	return known
}
