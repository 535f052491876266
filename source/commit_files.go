package source

import (
	"fmt"
	"io/fs"
	"path"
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

	mu      sync.Mutex
	folders map[plumbing.Hash][]object.TreeEntry // sorted by name
}

func (c *commitFiles) root() entry {
	return entry{name: ".", path: ".", mode: modeFolder, hash: c.tree}
}

func (c *commitFiles) child(folder entry, name string) (entry, error) {
	listed, err := c.folder(folder)
	if err != nil {
		return entry{}, err
	}
	i, found := slices.BinarySearchFunc(listed, object.TreeEntry{Name: name}, byName)
	if !found {
		return entry{}, fs.ErrNotExist
	}
	return c.entry(folder, listed[i]), nil
}

func (c *commitFiles) list(folder entry) ([]entry, error) {
	listed, err := c.folder(folder)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(listed))
	for i, e := range listed {
		entries[i] = c.entry(folder, e)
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

func (c *commitFiles) folder(folder entry) ([]object.TreeEntry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed, ok := c.folders[folder.hash]; ok {
		return listed, nil
	}
	tree, err := c.objects.Tree(folder.hash)
	if err != nil {
		var retryErr error
		if tree, retryErr = c.cache.Objects().Tree(folder.hash); retryErr != nil {
			return nil, err
		}
	}
	listed := slices.DeleteFunc(tree.Entries, func(e object.TreeEntry) bool { return isDotGit(e.Name) })
	slices.SortFunc(listed, byName)
	for i, e := range listed {
		// No checkout could show these, so no reviewer has seen what they hide.
		if e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/") || (i > 0 && listed[i-1].Name == e.Name) {
			return nil, fmt.Errorf("the folder %s has an invalid or repeated name %q: run git fsck on the repository", folder.path, e.Name)
		}
	}
	c.folders[folder.hash] = listed
	return listed, nil
}

func (c *commitFiles) entry(folder entry, listed object.TreeEntry) entry {
	e := entry{name: listed.Name, path: path.Join(folder.path, listed.Name), hash: listed.Hash}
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

func byName(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) }
