// Package gitcache keeps the Git objects of one remote on disk, and unpacks downloads into it within a size limit.
package gitcache

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	// recentCommits is how many commits survive a clean-up without Keep.
	recentCommits = 8
	// abandonedAfter tells the leftovers of a killed process from the download
	// of one that shares the folder.
	abandonedAfter = time.Hour

	recentFile = "recent"
	keptFile   = "kept"
)

// Cache is a folder of segments, one for each download until they are merged. It is safe for concurrent use.
//
// Nothing on disk is taken on trust: a commit counts as cached only when every
// object of it has been found. Deleting, tearing or sharing the folder can
// therefore cost a download, but cannot give a wrong or partial snapshot.
type Cache struct {
	dir   string
	limit int64

	mu       sync.Mutex
	loaded   bool
	segments Objects
	complete treeSizes
	recent   []plumbing.Hash // newest last
	kept     []plumbing.Hash
	// compactedBytes is the size of the segments after the last clean-up.
	compactedBytes int64
}

// New returns the cache in a folder, which Repair first reads. The limit is in bytes, for one commit and for one download.
func New(dir string, limit int64) *Cache { return &Cache{dir: dir, limit: limit} }

// Objects returns those that are cached now.
func (c *Cache) Objects() Objects {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.segments
}

// Open returns a commit and objects that hold all of it, and notes it as recent.
// If the commit is not all there, NeedsDownload is true for the error.
func (c *Cache) Open(hash plumbing.Hash) (*object.Commit, Objects, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	commit, err := c.completeCommit(hash)
	if err != nil {
		return nil, nil, err
	}
	if len(c.recent) == 0 || c.recent[len(c.recent)-1] != hash {
		others := slices.DeleteFunc(c.recent, func(h plumbing.Hash) bool { return h == hash })
		c.recent = append(others[max(0, len(others)+1-recentCommits):], hash)
		c.saveList(recentFile, c.recent)
	}
	return commit, c.segments, nil
}

func (c *Cache) completeCommit(hash plumbing.Hash) (*object.Commit, error) {
	commit, err := c.segments.Commit(hash)
	if err != nil {
		return nil, err
	}
	_, err = c.complete.measure(c.segments, commit.TreeHash, c.limit, 0)
	return commit, err
}

// Haves returns the commits whose objects a server may leave out, and the
// segments that hold them.
func (c *Cache) Haves() ([]plumbing.Hash, Objects) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.completeAmong(c.recent), c.segments
}

func (c *Cache) completeAmong(commits []plumbing.Hash) []plumbing.Hash {
	return slices.DeleteFunc(slices.Clone(commits), func(hash plumbing.Hash) bool {
		_, err := c.completeCommit(hash)
		return err != nil
	})
}

// Add stores the objects that fill writes, or none of them if it fails.
func (c *Cache) Add(fill func(*Writer) error) error {
	out, err := newWriter(c.dir, c.limit)
	if err != nil {
		return err
	}
	if err := fill(out); err != nil || len(out.records) == 0 {
		out.discard()
		return err
	}
	added, err := out.finish()
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.segments = c.segments.with(added)
	return nil
}

// Keep replaces the list of the commits that Compact leaves, besides the recent ones.
func (c *Cache) Keep(revisions []string) {
	commits := parseHashes(slices.Compact(slices.Sorted(slices.Values(revisions))))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	if !slices.Equal(c.kept, commits) {
		c.kept = commits
		c.saveList(keptFile, commits)
	}
}

// Repair drops the segments that were damaged, and writes those that were
// deleted back from their open descriptors, which needs no network.
func (c *Cache) Repair() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	var usable Objects
	for _, s := range c.segments {
		if !s.intact() {
			_ = os.Remove(s.path)
			clear(c.complete)
			continue
		}
		if !s.onDisk() {
			if restored, err := c.rewrite(Objects{s}, nil); err == nil {
				s = restored
				c.saveList(recentFile, c.recent)
				c.saveList(keptFile, c.kept)
			}
		}
		usable = append(usable, s)
	}
	c.segments = usable
}

// load reads what an earlier process left, once.
func (c *Cache) load() {
	if c.loaded {
		return
	}
	c.loaded, c.complete = true, treeSizes{}
	c.recent, c.kept = c.loadList(recentFile), c.loadList(keptFile)
	found, _ := os.ReadDir(c.dir) // an unreadable folder is an empty cache
	for _, f := range found {
		path := filepath.Join(c.dir, f.Name())
		switch filepath.Ext(path) {
		case segmentSuffix:
			if s, err := openSegment(path); err == nil {
				c.segments = append(c.segments, s)
			} else {
				_ = os.Remove(path)
			}
		case unfinishedSuffix:
			if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.Remove(path)
			}
		}
	}
}

func (c *Cache) loadList(name string) []plumbing.Hash {
	data, _ := os.ReadFile(filepath.Join(c.dir, name))
	return parseHashes(strings.Fields(string(data)))
}

// saveList ignores errors, because the lists only ever save a download.
func (c *Cache) saveList(name string, commits []plumbing.Hash) {
	var text strings.Builder
	for _, hash := range commits {
		text.WriteString(hash.String() + "\n")
	}
	_ = os.MkdirAll(c.dir, 0o700)
	_ = os.WriteFile(filepath.Join(c.dir, name), []byte(text.String()), 0o600)
}

// parseHashes skips whatever is not a full hash.
func parseHashes(revisions []string) []plumbing.Hash {
	var hashes []plumbing.Hash
	for _, revision := range revisions {
		if plumbing.IsHash(revision) {
			hashes = append(hashes, plumbing.NewHash(revision))
		}
	}
	return hashes
}
