package source

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// commitFiles is the tree of a commit that is complete in objects.
type commitFiles struct {
	tree    plumbing.Hash
	objects gitcache.Objects
	// cache stands in where a segment has been overwritten since, and a later
	// fetch has brought its objects back.
	cache *gitcache.Cache

	mu sync.Mutex
	// folders holds those that were read, and inherited those that an earlier commit had read.
	folders, inherited map[plumbing.Hash]listing
}

// listing is a folder's entries without their paths, sorted by name. It never changes.
type listing []entry

// inherit spares the reading of the folders that have not changed since another commit, which may be nil.
func (c *commitFiles) inherit(from *Snapshot) {
	if from == nil {
		return
	}
	if earlier, isCommit := from.files.(*commitFiles); isCommit {
		earlier.mu.Lock()
		defer earlier.mu.Unlock()
		c.inherited = maps.Clone(earlier.folders)
	}
}

func (c *commitFiles) root() entry {
	return entry{name: ".", path: ".", mode: modeFolder, hash: c.tree}
}

func (c *commitFiles) child(folder entry, name string) (entry, error) {
	listed, err := c.folder(folder)
	if err != nil {
		return entry{}, err
	}
	i, found := slices.BinarySearchFunc(listed, entry{name: name}, byName)
	if !found {
		return entry{}, fs.ErrNotExist
	}
	return listed[i].in(folder), nil
}

func (c *commitFiles) list(folder entry) ([]entry, error) {
	listed, err := c.folder(folder)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(listed))
	for i, e := range listed {
		entries[i] = e.in(folder)
	}
	return entries, nil
}

func (c *commitFiles) read(e entry) ([]byte, error) {
	data, err := c.objects.Blob(e.hash)
	if err != nil {
		if data, retryErr := c.cache.Objects().Blob(e.hash); retryErr == nil {
			return data, nil
		}
	}
	return data, err
}

func (c *commitFiles) folder(folder entry) (listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, ok := c.folders[folder.hash]; ok {
		return listed, nil
	} else if listed, ok := c.inherited[folder.hash]; ok {
		c.folders[folder.hash] = listed
		return listed, nil
	}
	tree, err := c.objects.Tree(folder.hash)
	if err != nil {
		var retryErr error
		if tree, retryErr = c.cache.Objects().Tree(folder.hash); retryErr != nil {
			return nil, err
		}
	}
	listed := make(listing, 0, len(tree.Entries))
	for _, e := range tree.Entries {
		if !isDotGit(e.Name) {
			listed = append(listed, c.entry(e))
		}
	}
	slices.SortFunc(listed, byName)
	for i, e := range listed {
		// No checkout could show these, so no reviewer has seen what they hide.
		if e.name == "." || e.name == ".." || strings.Contains(e.name, "/") || (i > 0 && listed[i-1].name == e.name) {
			return nil, fmt.Errorf("the folder %s has an invalid or repeated name %q: run git fsck on the repository", folder.path, e.name)
		}
	}
	c.folders[folder.hash] = listed
	return listed, nil
}

func (c *commitFiles) entry(listed object.TreeEntry) entry {
	e := entry{name: listed.Name, hash: listed.Hash}
	switch listed.Mode {
	case filemode.Dir:
		e.mode = modeFolder
		return e
	case filemode.Submodule:
		e.mode = modeSubmodule
		return e
	case filemode.Symlink:
		e.mode = modeLink
	case filemode.Executable:
		e.mode = modeExecutable
	default:
		e.mode = modeFile
	}
	e.size, _ = c.objects.Size(e.hash)
	return e
}

// in returns the entry of a listing with its path.
func (e entry) in(folder entry) entry {
	if e.path = e.name; folder.path != "." {
		e.path = folder.path + "/" + e.name
	}
	return e
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }
