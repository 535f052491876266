// Package scaffold drafts a holdfast.yaml from a repository's folders, and from the
// Flux Kustomizations and Argo CD Applications in them.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/render"
)

// Options say what to look at.
type Options struct {
	Files fs.FS
	// Folder limits the draft to what lies there, and to what Flux's and Argo CD's objects there lead to.
	Folder string
	// Remotes are the repository's own URLs, as far as they are known.
	Remotes []string
	// Check renders and validates one path of a configuration. It is called concurrently.
	Check func(context.Context, *config.Config, config.Path) ([]render.Object, error)
}

// Draft is a configuration in which every path that is not left out has passed the check.
type Draft struct {
	Entries []*Entry
	// Notes are about the repository as a whole.
	Notes []string
}

// Entry is one item of paths.
type Entry struct {
	Settings
	// Origin says what the folder is, or which object it was translated from.
	Origin string
	// Notes list what was not carried over, and what to look at.
	Notes []string
	// LeftOut is the reason for which the item is written as a comment, if it is.
	LeftOut string

	// forcedNamespace is one that the other tool puts on every object.
	forcedNamespace string
	objects         []render.Object
}

func (e *Entry) notef(format string, args ...any) {
	e.Notes = appendNew(e.Notes, fmt.Sprintf(format, args...))
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// leaveOutf keeps the first reason.
func (e *Entry) leaveOutf(format string, args ...any) {
	e.LeftOut = cmp.Or(e.LeftOut, fmt.Sprintf(format, args...))
}

// New returns the draft for a repository. It may have no active entry.
func New(ctx context.Context, options Options) (*Draft, error) {
	repo, err := survey(ctx, options.Files)
	if err != nil {
		return nil, err
	}
	draft := &Draft{Notes: repo.notes}
	migrating := draft.translate(repo, options.Folder, options.Remotes)
	draft.discover(repo, options.Folder, migrating)
	slices.SortStableFunc(draft.Entries, func(a, b *Entry) int { return cmp.Compare(a.Path, b.Path) })
	if err := draft.check(ctx, options); err != nil {
		return nil, err
	}
	draft.review()
	return draft, nil
}

// Active returns the entries that are not left out.
func (d *Draft) Active() []*Entry {
	return slices.DeleteFunc(slices.Clone(d.Entries), func(e *Entry) bool { return e.LeftOut != "" })
}

// at returns the active entry for a path, or nil.
func (d *Draft) at(name string) *Entry {
	for _, e := range d.Entries {
		if e.Path == name && e.LeftOut == "" {
			return e
		}
	}
	return nil
}

func (d *Draft) notef(format string, args ...any) {
	d.Notes = appendNew(d.Notes, fmt.Sprintf(format, args...))
}

// within reports whether name is the folder or lies in it.
func within(folder, name string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// below is within, without the folder itself.
func below(folder, name string) bool { return name != folder && within(folder, name) }

// fromRoot cleans a name that starts from the repository's root, as Flux and Argo CD write it.
func fromRoot(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

// relative names a file from a folder. Both start from the repository's root.
func relative(folder, name string) string {
	up := ""
	for ; !within(folder, name); folder = path.Dir(folder) {
		up += "../"
	}
	if folder != "." {
		name = strings.TrimPrefix(name, folder)
	}
	return path.Join(".", up, name)
}

// firstFew joins the first few names.
func firstFew(names []string) string {
	const enough = 3
	if len(names) <= enough {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:enough], ", "), len(names)-enough)
}
