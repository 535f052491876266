package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/table"
)

// History prints the entries that the filter takes, of a path, a folder or an object. With a limit, it prints only the newest.
func (in Inspector) History(ctx context.Context, target string, filter audit.Filter, limit int) error {
	clusters, err := in.Query.Clusters(ctx)
	if err != nil {
		return err
	}
	entries, err := in.entries(ctx, clusters...)
	if err != nil {
		return err
	}
	concerns, err := about(ctx, clusters, entries, target)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry audit.Entry) bool { return !filter.Matches(entry) || !concerns(entry) })
	switch entries = newest(entries, cmp.Or(max(limit, 0), len(entries))); {
	case in.JSON:
		return table.JSON(in.Out, map[string][]audit.Entry{"entries": entries})
	case len(entries) == 0:
		in.Remarks.Linef("No entry matches.")
		in.noteNamespace(clusters)
	default:
		in.tables().History(entries, len(clusters) > 1)
	}
	return nil
}

// about returns what tells the target's entries. The history also has paths and objects that are gone.
func about(ctx context.Context, clusters []*lookup.Cluster, entries []audit.Entry, target string) (func(audit.Entry) bool, error) {
	inFolder := audit.Filter{Path: config.CleanPath(target)}.Matches
	if target == "" || slices.ContainsFunc(entries, inFolder) {
		return inFolder, nil
	}
	selection, err := lookup.Select(ctx, clusters, target)
	switch {
	case errors.As(err, new(lookup.UnknownError)):
		return func(entry audit.Entry) bool { return entry.Object.IsNamed(target) }, nil
	case len(selection.Matches) == 0:
		return inFolder, err
	}
	return func(entry audit.Entry) bool {
		return slices.ContainsFunc(selection.Matches, func(m lookup.Match) bool {
			return m.Cluster.Name() == entry.Cluster && m.Concerns(entry)
		})
	}, nil
}

// entries returns the clusters' history, oldest first.
func (in Inspector) entries(ctx context.Context, clusters ...*lookup.Cluster) (entries []audit.Entry, err error) {
	for _, c := range clusters {
		own, damage, err := c.Store.ReadHistory(ctx)
		if err != nil {
			return nil, err
		}
		for _, problem := range damage {
			in.Remarks.Linef("note: some entries are missing: %s", problem)
		}
		entries = append(entries, own...)
	}
	slices.SortStableFunc(entries, func(a, b audit.Entry) int { return a.Time.Compare(b.Time) })
	return entries, nil
}

// newest is never nil.
func newest(entries []audit.Entry, limit int) []audit.Entry {
	return append([]audit.Entry{}, entries[max(len(entries)-limit, 0):]...)
}

// noteNamespace explains an empty answer where -n may be a slip.
func (in Inspector) noteNamespace(clusters []*lookup.Cluster) {
	if in.Query.Namespaced && clusters[0].Status.Cluster == "" {
		in.Remarks.Linef("note: %s", lookup.NamespaceHint)
	}
}
