// Package scaffold drafts a holdfast.yaml from a repository's folders. For those of Flux and Argo CD, it finds the roots to expand.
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
	// Folder limits the draft to what lies there. File is the name that the draft will have.
	Folder, File string
	// Expand returns the tree of a configuration's only path.
	Expand func(context.Context, *config.Config) ([]Node, error)
	// Check renders and validates one path of a configuration. It is called concurrently.
	Check func(context.Context, *config.Config, config.Path) ([]render.Object, error)
}

// Draft is a configuration in which every path that is not left out has passed the check.
type Draft struct {
	Entries []*Entry
	// Notes are about the repository as a whole.
	Notes []string
	// Needs lists the URLs that the daemon must be allowed to fetch.
	Needs []string
}

// Entry is one item of paths.
type Entry struct {
	Settings
	// Origin says what the folder is.
	Origin string
	// Notes list what to look at.
	Notes []string
	// LeftOut is the reason for which the item is written as a comment, if it is.
	LeftOut string

	// Children counts all below a path with expand.
	Children int
	objects  []render.Object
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
	reads, err := draft.findRoots(ctx, repo, options)
	if err != nil {
		return nil, err
	}
	expands := len(draft.Entries) > 0
	if expands {
		draft.noteRest(repo, options.Folder, reads)
	}
	draft.discover(repo, options.Folder, expands)
	slices.SortStableFunc(draft.Entries, func(a, b *Entry) int { return cmp.Compare(a.Path, b.Path) })
	if err := draft.check(ctx, options); err != nil {
		return nil, err
	}
	draft.review()
	draft.standAside(repo, options.Folder)
	return draft, nil
}

// Active returns the entries that are not left out.
func (d *Draft) Active() []*Entry {
	return slices.DeleteFunc(slices.Clone(d.Entries), func(e *Entry) bool { return e.LeftOut != "" })
}

func (d *Draft) notef(format string, args ...any) {
	d.Notes = appendNew(d.Notes, fmt.Sprintf(format, args...))
}

// below is within, without the folder itself.
func below(folder, name string) bool { return name != folder && config.Contains(folder, name) }

// fromRoot cleans a name that starts from the repository's root, as Flux and Argo CD write it.
func fromRoot(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

// firstFew joins the first few names.
func firstFew(names []string) string {
	const enough = 3
	if len(names) <= enough {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:enough], ", "), len(names)-enough)
}
