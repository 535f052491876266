package lookup

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Tracker is Select for one who reads the clusters again and again. It searches for an object only when the paths have
// changed, and stays with the one that it has found, since a pod may not outlast the rollout.
type Tracker struct {
	Text string

	last     Selection
	unknown  error
	searched string
	// clusters are those of the last call, by name. Their clients are kept.
	clusters map[string]*Cluster
}

// Select returns what the text names now.
func (t *Tracker) Select(ctx context.Context, clusters []*Cluster) (s Selection, err error) {
	var digest strings.Builder
	earlier := t.clusters
	t.clusters = map[string]*Cluster{}
	for _, c := range clusters {
		if before := earlier[c.Name()]; before != nil && before.live != nil && before.live.err == nil {
			c.live = before.live
		}
		t.clusters[c.Name()] = c
		for _, path := range c.Status.Paths {
			fmt.Fprintln(&digest, c.Name(), path.Path, path.Objects, path.AttemptedRevision, len(path.Drifted))
		}
	}
	paths := digest.String()
	switch {
	case t.last.paths != nil:
		return t.renewed(), nil
	case t.unknown != nil && paths == t.searched:
		return Selection{}, t.unknown
	}
	s, err = Select(ctx, clusters, t.Text)
	if t.last, t.unknown, t.searched = s, nil, paths; errors.As(err, new(UnknownError)) {
		t.unknown = err
	}
	return s, err
}

// renewed gives the matches their paths' present status.
func (t *Tracker) renewed() Selection {
	s := t.last
	s.Matches = nil
	for _, match := range t.last.Matches {
		if match.Cluster = t.clusters[match.Cluster.Name()]; match.Cluster == nil {
			continue
		} else if path, found := PathNamed(match.Cluster.Status, match.Path.Path); found {
			match.Path = path
			s.Matches = append(s.Matches, match)
		}
	}
	return s
}
