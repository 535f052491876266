package gitcache

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	// MaxSegments bounds open descriptors and the cost of finding an object.
	MaxSegments = 32
	// largeSegmentBytes is the size from which a segment is worth not copying.
	largeSegmentBytes = 4 << 20
)

type hashSet map[plumbing.Hash]bool

// Compact drops the objects that no recent or kept commit needs, once there are
// many segments or the cache has doubled. Large segments that are mostly in use
// stay as they are, so the cost follows the changes and not the repository.
// If it fails, the cache stays as it was, and the next call tries again.
func (c *Cache) Compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.segments) <= MaxSegments && c.segments.bytes() <= 2*c.compactedBytes+largeSegmentBytes {
		return
	}
	needed, err := c.neededObjects()
	if err != nil {
		return
	}
	var staying, merging Objects
	for _, s := range c.segments {
		if len(staying) < MaxSegments/2 && s.worthKeeping(needed) {
			staying = append(staying, s)
			for hash := range s.records {
				delete(needed, hash)
			}
		} else {
			merging = append(merging, s)
		}
	}
	if len(needed) > 0 {
		merged, err := c.rewrite(merging, needed)
		if err != nil {
			return
		}
		staying = append(staying, merged)
	}
	for _, s := range merging {
		_ = os.Remove(s.path)
	}
	c.segments, c.compactedBytes, c.complete = staying, staying.bytes(), treeSizes{}
}

func (c *Cache) neededObjects() (hashSet, error) {
	needed := hashSet{}
	for _, hash := range c.completeAmong(slices.Concat(c.recent, c.kept)) {
		commit, err := c.segments.Commit(hash)
		if err != nil {
			return nil, err
		}
		needed[hash] = true
		if err := c.segments.collect(commit.TreeHash, needed); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

// rewrite copies objects into one new segment: those in only, or all if it is nil.
func (c *Cache) rewrite(from Objects, only hashSet) (*segment, error) {
	out, err := newWriter(c.dir, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	for _, s := range from {
		for hash, rec := range s.records {
			if _, done := out.records[hash]; done || (only != nil && !only[hash]) {
				continue
			}
			copied, err := out.Copy(rec.kind, rec.size, s.content(rec))
			if errors.Is(err, io.EOF) || (err == nil && copied != hash) {
				err = s.markDamaged()
			}
			if err != nil {
				out.discard()
				return nil, err
			}
		}
	}
	return out.finish()
}

// collect adds a tree and everything below it to found.
func (o Objects) collect(hash plumbing.Hash, found hashSet) error {
	if found[hash] {
		return nil
	}
	found[hash] = true
	tree, err := o.Tree(hash)
	if err != nil {
		return err
	}
	for _, e := range tree.Entries {
		switch e.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			if err := o.collect(e.Hash, found); err != nil {
				return err
			}
		default:
			found[e.Hash] = true
		}
	}
	return nil
}

func (o Objects) bytes() (total int64) {
	for _, s := range o {
		total += s.info.Size()
	}
	return total
}

func (s *segment) worthKeeping(needed hashSet) bool {
	var used int64
	for hash, rec := range s.records {
		if needed[hash] {
			used += rec.bytesOnDisk()
		}
	}
	return s.info.Size() >= largeSegmentBytes && 2*used > s.info.Size()
}
