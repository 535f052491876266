package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Match is a path that an argument names in one cluster.
type Match struct {
	Cluster *Cluster
	Path    status.Path
	// Object is set where the argument names one of the path's objects, and Child too where it names what that object made.
	Object, Child resource.ID
}

// IsObject reports whether the path was named by an object.
func (m Match) IsObject() bool { return m.Object != resource.ID{} }

// String says how the object leads to the path.
func (m Match) String() string {
	if m.Child != (resource.ID{}) {
		return fmt.Sprintf("%s belongs to %s, which is in path %s", m.Child, m.Object, m.Path.Path)
	}
	return fmt.Sprintf("%s is in path %s", m.Object, m.Path.Path)
}

// Narrow leaves the path the drift and the holds of the object that named it, if one did.
func (m Match) Narrow(path status.Path) status.Path {
	isOther := func(id resource.ID) bool { return m.IsObject() && id != m.Object }
	path.Drifted = slices.DeleteFunc(slices.Clone(path.Drifted), func(d status.Drift) bool { return isOther(d.ID) })
	path.Held = slices.DeleteFunc(slices.Clone(path.Held), func(h status.Hold) bool { return isOther(h.ID) })
	path.Unknown = slices.DeleteFunc(slices.Clone(path.Unknown), func(u status.Unknown) bool { return isOther(u.ID) })
	path.Pending = slices.DeleteFunc(slices.Clone(path.Pending), func(p status.Pending) bool { return isOther(p.ID) })
	return path
}

// Concerns reports whether an entry of the history is about the path, and about no other object than the one that was named.
func (m Match) Concerns(entry audit.Entry) bool {
	return m.IsObject() && entry.Object == m.Object || entry.Path == m.Path.Path && (!m.IsObject() || entry.Object == resource.ID{})
}

// UnknownError says that an argument names nothing.
type UnknownError struct{ error }

// AmbiguousError says that it names several objects of one cluster.
type AmbiguousError struct{ error }

// Find returns the path of that name in each cluster that has one. Where none has, it takes the text for an object, as kubectl
// spells it or as KIND/NAMESPACE/NAME. It returns at least one match, or an error.
func Find(ctx context.Context, clusters []*Cluster, text string) (matches []Match, err error) {
	for _, c := range clusters {
		if path, found := PathNamed(c.Status, text); found {
			matches = append(matches, Match{Cluster: c, Path: path})
		}
	}
	if len(matches) == 0 {
		matches, err = findObject(ctx, clusters, text)
	}
	if len(matches) == 0 && err == nil {
		err = UnknownError{unknown(ctx, clusters, text)}
	}
	return matches, err
}

// PathNamed returns the cluster's path of that name.
func PathNamed(cluster status.Cluster, name string) (status.Path, bool) {
	// A folder's own name may hold what cleaning would change.
	for _, spelling := range []string{strings.TrimPrefix(name, "./"), config.CleanPath(name)} {
		if i := slices.IndexFunc(cluster.Paths, func(path status.Path) bool { return path.Path == spelling }); i >= 0 {
			return cluster.Paths[i], true
		}
	}
	return status.Path{}, false
}

func unknown(ctx context.Context, clusters []*Cluster, text string) error {
	var paths, objects, namesakes []string
	kind, name, _ := strings.Cut(text, "/")
	for _, c := range clusters {
		for _, path := range c.Status.Paths {
			paths = append(paths, path.Path)
		}
		owners, _ := c.Owners(ctx) // It is only a hint.
		for id := range owners {
			if id.HasKind(kind) && name != "" {
				objects = append(objects, spell(kind, id, strings.Contains(name, "/")))
			} else if id.Name == text {
				namesakes = append(namesakes, id.Spelling())
			}
		}
	}
	slices.Sort(objects)
	slices.Sort(namesakes)
	switch q := clusters[0].query; {
	case q.Namespaced && clusters[0].Status.Cluster == "":
		return errors.Join(fmt.Errorf("there is no path %q", text), q.slip("leave it out"))
	case len(objects) > 0:
		return fmt.Errorf("there is no path %q, and no path has such an object; the nearest is %q", text, config.Nearest(text, objects))
	case len(namesakes) > 0:
		return fmt.Errorf("there is no path %q; name an object with its kind, as in %s", text, namesakes[0])
	case len(paths) > 0:
		return fmt.Errorf("there is no path %q, and no path has such an object; the nearest path is %q, and `holdfast status` lists all",
			text, config.Nearest(text, paths))
	}
	return fmt.Errorf("there is no path %q; `holdfast status` lists those that there are", text)
}

// spell names an object with the user's own word for its kind.
func spell(kind string, id resource.ID, withNamespace bool) string {
	if withNamespace && id.Namespace != "" {
		return kind + "/" + id.Namespace + "/" + id.Name
	}
	return kind + "/" + id.Name
}

// Selection is the part of a fleet that an argument names. The zero value is all of it.
type Selection struct {
	folder string
	// paths holds, by cluster, the one path that is meant there.
	paths map[string]string
	// Matches is empty for a folder.
	Matches []Match
}

// Select takes the text for a path, else for a folder with paths in it, and else for an object. Before the first sync, there is
// nothing that it could fail to name.
func Select(ctx context.Context, clusters []*Cluster, text string) (s Selection, err error) {
	s = Selection{folder: text}
	isKnown := false
	for _, c := range clusters {
		if path, found := PathNamed(c.Status, text); found {
			s.Matches = append(s.Matches, Match{Cluster: c, Path: path})
		}
		isKnown = isKnown || len(s.Of(c.Status).Paths) > 0
	}
	if isKnown || !slices.ContainsFunc(clusters, func(c *Cluster) bool { return len(c.Status.Paths) > 0 }) {
		return s, nil
	}
	if s.Matches, err = Find(ctx, clusters, text); err != nil {
		return Selection{}, err
	}
	s.paths = map[string]string{}
	for _, match := range s.Matches {
		s.paths[match.Cluster.Name()] = match.Path.Path
	}
	return s, nil
}

// Of leaves the cluster its selected paths, and their children.
func (s Selection) Of(cluster status.Cluster) status.Cluster {
	if s.folder == "" {
		return cluster
	}
	named, isPath := PathNamed(cluster, s.folder)
	parents := map[string]string{}
	for _, path := range cluster.Paths {
		parents[path.Path] = path.Parent
	}
	cluster.Paths = slices.DeleteFunc(slices.Clone(cluster.Paths), func(path status.Path) bool {
		if s.paths != nil {
			return path.Path != s.paths[cluster.Cluster]
		}
		for name, depth := path.Path, 0; name != "" && depth < len(parents); name, depth = parents[name], depth+1 {
			if isPath && name == named.Path || !isPath && config.Contains(config.CleanPath(s.folder), name) {
				return false
			}
		}
		return true
	})
	return cluster
}
