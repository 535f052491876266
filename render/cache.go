package render

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/source"
)

// unusedLifetime is how long the cache keeps what no render asks for.
const unusedLifetime = 24 * time.Hour

// downloadCache is a folder with a file or folder for each download. It is safe for concurrent use.
type downloadCache struct {
	mu        sync.Mutex
	dir       string
	temporary bool
	// entries and lastUsed are keyed by file name.
	entries  map[string]*cacheEntry
	lastUsed map[string]time.Time
}

// cacheEntry is the place of one download. One render has it at a time, so that renders share a fetch.
type cacheEntry struct {
	inUse chan struct{}
	path  string

	fetched  time.Time
	digest   string           // of a file, since a torn copy would look like deleted objects
	snapshot *source.Snapshot // of a Git base or source
	ref      string           // the branch or tag that had the snapshot, for a source
}

// newDownloadCache uses a temporary folder where it is given none.
func newDownloadCache(parent string) *downloadCache {
	c := &downloadCache{entries: map[string]*cacheEntry{}, lastUsed: map[string]time.Time{}}
	if parent != "" {
		c.dir = filepath.Join(parent, "remote")
	}
	return c
}

// acquire waits for the entry of a key, and lends it until release is called.
func (c *downloadCache) acquire(ctx context.Context, now time.Time, key string) (entry *cacheEntry, release func(), err error) {
	if entry, err = c.entry(now, digest.Of(key)); err == nil {
		err = enter(ctx, entry.inUse)
	}
	return entry, func() { <-entry.inUse }, err
}

func (c *downloadCache) entry(now time.Time, name string) (_ *cacheEntry, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir == "" {
		c.dir, err = os.MkdirTemp("", "holdfast-remote-")
		c.temporary = err == nil
	} else {
		err = os.MkdirAll(c.dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("making the cache folder: %w", err)
	}
	if c.entries[name] == nil {
		c.evict(now.Add(-unusedLifetime))
		c.entries[name] = &cacheEntry{inUse: make(chan struct{}, 1), path: filepath.Join(c.dir, name)}
	}
	c.lastUsed[name] = now
	return c.entries[name], nil
}

// evict removes what was last used before the cutoff, by this process or an earlier one.
func (c *downloadCache) evict(cutoff time.Time) {
	for name, used := range c.lastUsed {
		if used.Before(cutoff) {
			delete(c.entries, name)
			delete(c.lastUsed, name)
		}
	}
	files, _ := os.ReadDir(c.dir) // what is missed now goes next time
	for _, file := range files {
		info, err := file.Info()
		if err == nil && len(file.Name()) == digest.Length && c.entries[file.Name()] == nil && info.ModTime().Before(cutoff) {
			_ = os.RemoveAll(filepath.Join(c.dir, file.Name()))
		}
	}
}

func (c *downloadCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.temporary {
		_ = os.RemoveAll(c.dir) // only a cache
	}
}
