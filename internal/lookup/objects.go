package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// Owners returns the path of each object that the cluster's state knows. It reads that state once.
func (c *Cluster) Owners(ctx context.Context) (map[resource.ID]string, error) {
	if c.listings == nil && len(c.Status.Paths) > 0 {
		listings, err := c.Store.ReadListings(ctx)
		if err != nil {
			return nil, err
		}
		c.listings = listings
	}
	owners := map[resource.ID]string{}
	// The status also names what is unmanaged, lost or yet to be made.
	// A path that applies an object counts before one that compares it.
	for _, applies := range []bool{false, true} {
		for _, path := range c.Status.Paths {
			if applies == path.Observed {
				continue
			}
			for _, drift := range path.Drifted {
				owners[drift.ID] = path.Path
			}
			for _, pending := range path.Pending {
				owners[pending.ID] = cmp.Or(owners[pending.ID], path.Path)
			}
			for _, object := range c.listings[path.Path].Objects {
				owners[object.ID] = path.Path
			}
		}
	}
	return owners, nil
}

// findObject returns nothing if no path has the object. It never guesses among several.
func findObject(ctx context.Context, clusters []*Cluster, text string) ([]Match, error) {
	kind, name, _ := strings.Cut(text, "/")
	if kind == "" || kind == "." || name == "" {
		return nil, nil
	}
	for _, search := range []func(*Cluster, context.Context, map[resource.ID]string, string) []Match{
		(*Cluster).byName, (*Cluster).byDiscovery,
	} {
		var all []Match
		for _, c := range clusters {
			owners, err := c.Owners(ctx)
			if err != nil {
				return nil, err
			}
			found := search(c, ctx, owners, text)
			if len(found) > 1 {
				return nil, ambiguous(text, found)
			}
			all = append(all, found...)
		}
		if len(all) > 0 {
			return all, nil
		}
	}
	return nil, nil
}

func (c *Cluster) match(path string, id resource.ID) Match {
	found, _ := PathNamed(c.Status, path)
	return Match{Cluster: c, Path: found, Object: id}
}

func (c *Cluster) byName(_ context.Context, owners map[resource.ID]string, text string) (found []Match) {
	for id, path := range owners {
		if id.IsNamed(text) {
			found = append(found, c.match(path, id))
		}
	}
	// As for kubectl, a word without a group means the core kind, where there is one.
	core := slices.DeleteFunc(slices.Clone(found), func(m Match) bool { return m.Object.Group != "" })
	if len(core) > 0 {
		return core
	}
	return found
}

// byDiscovery asks the cluster what the kind is, as for a custom kind's short name, and who owns an object that no path has.
func (c *Cluster) byDiscovery(ctx context.Context, owners map[resource.ID]string, text string) (found []Match) {
	if len(owners) == 0 || c.IsAway(ctx) {
		return nil
	}
	word, name, _ := strings.Cut(text, "/")
	cluster := c.connect(ctx)
	kind, known := cluster.kindOf(ctx, word)
	if !known {
		return nil
	}
	for id, path := range owners {
		if id.GroupKind() == kind.GroupKind() && id.HasName(name) {
			found = append(found, c.match(path, id))
		}
	}
	if len(found) > 0 {
		return found
	}
	for child, owner := range cluster.ownersOf(ctx, kind, name, owners) {
		match := c.match(owners[owner], owner)
		match.Child = child
		found = append(found, match)
	}
	return found
}

func ambiguous(text string, found []Match) error {
	kind, _, _ := strings.Cut(text, "/")
	oneKind := !slices.ContainsFunc(found, func(m Match) bool { return m.Object.GroupKind() != found[0].Object.GroupKind() })
	var lines []string
	for _, m := range found {
		spelling := m.Object.Spelling()
		if oneKind && m.Child == (resource.ID{}) {
			spelling = spell(kind, m.Object, true)
		}
		lines = append(lines, fmt.Sprintf("\n  %s, in path %s", spelling, m.Path.Path))
	}
	slices.Sort(lines)
	choices := strings.Join(lines[:min(len(lines), 20)], "")
	return AmbiguousError{fmt.Errorf("%q fits %d objects; name one of them:%s", text, len(found), choices)}
}

// ObjectIn returns the exact spelling of the one object of the path that the text names, or else the text.
func (m Match) ObjectIn(ctx context.Context, text string) string {
	owners, _ := m.Cluster.Owners(ctx) // The daemon has the last word.
	maps.DeleteFunc(owners, func(_ resource.ID, path string) bool { return path != m.Path.Path })
	if len(m.Cluster.byName(ctx, owners, text)) == 0 {
		if found := m.Cluster.byDiscovery(ctx, owners, text); len(found) == 1 {
			return found[0].Object.Spelling()
		}
	}
	return text
}

// listed returns the path's objects as Git declares them, in order.
func (c *Cluster) listed(ctx context.Context, name string) (listing state.Listing, err error) {
	if c.listings, err = c.Store.ReadListings(ctx); err != nil {
		return listing, err
	}
	listing = c.listings[name]
	if path, _ := PathNamed(c.Status, name); !path.Observed {
		applied, err := c.Store.ReadApplied(ctx, name)
		if err != nil {
			return listing, err
		}
		for i, object := range listing.Objects {
			if record, found := applied[object.ID]; found {
				listing.Objects[i] = record
			}
		}
	}
	slices.SortFunc(listing.Objects, func(a, b state.Listed) int { return resource.Compare(a.ID, b.ID) })
	return listing, nil
}
