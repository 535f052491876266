package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
	"github.com/holdfast-gitops/holdfast/internal/linemerge"
)

// maxMergedBytes is the largest file that is merged line by line.
const maxMergedBytes = 4 << 20

// ErrNoMergeBase is wrapped by the error of [Remote.Merge] for commits without a recent common ancestor.
var ErrNoMergeBase = errors.New("the commits have no common ancestor within 1,024 generations; rebase the branch")

// Merge returns the files that merging the commit head into the commit base would
// give, with head as their Revision. It follows renamed files, as Git does. The files that both
// changed in the same place are listed as conflicts, and have head's version there.
func (r *Remote) Merge(ctx context.Context, base, head string) (merged *Snapshot, conflicts []string, err error) {
	ours, err := r.At(ctx, base)
	if err != nil {
		return nil, nil, err
	}
	var theirs *Snapshot
	var ancestorHash plumbing.Hash
	err = r.call(ctx, fmt.Sprintf("fetch commit %s of %s", head, r.URL()), func(ctx context.Context) error {
		hash, err := parseRevision(head)
		if err != nil {
			return err
		}
		return r.withFetcher(ctx, func(f *fetcher) error {
			r.cache.Compact()
			theirs, err = f.withFallback(ctx, func(incremental bool) (*Snapshot, error) {
				if snapshot, err := r.cached(hash); !gitcache.NeedsDownload(err) {
					return snapshot, err
				}
				if _, err := f.fetchHistory(ctx, request{want: hash, depth: 1}, incremental); err != nil {
					return nil, err
				}
				return r.cached(hash)
			})
			if err == nil {
				ancestorHash, err = f.mergeBase(ctx, plumbing.NewHash(base), hash)
			}
			return err
		})
	})
	if err != nil {
		return nil, nil, err
	}
	ancestor, err := r.At(ctx, ancestorHash.String())
	if err != nil {
		return nil, nil, err
	}
	return merge(ancestor, ours, theirs)
}

func (f *fetcher) mergeBase(ctx context.Context, base, head plumbing.Hash) (plumbing.Hash, error) {
	for _, depth := range historyDepths {
		if ancestorHash, found := f.history().mergeBase(base, head); found {
			return ancestorHash, nil
		}
		for _, start := range []plumbing.Hash{base, head} {
			if _, err := f.fetchCommits(ctx, start, depth); err != nil {
				return plumbing.ZeroHash, err
			}
		}
	}
	if ancestorHash, found := f.history().mergeBase(base, head); found {
		return ancestorHash, nil
	}
	return plumbing.ZeroHash, ErrNoMergeBase
}

// versions are those of one file of the merge. A zero entry is none.
type versions struct{ was, our, their entry }

func merge(ancestor, ours, theirs *Snapshot) (*Snapshot, []string, error) {
	change, err := sideOf(ancestor, theirs)
	if err != nil {
		return nil, nil, err
	}
	changed := map[string]versions{}
	for _, names := range []map[string]entry{change.before, change.after} {
		for name := range names {
			our, _ := ours.resolve(name, false)
			changed[name] = versions{change.before[name], our, change.after[name]}
		}
	}
	conflicts, err := followRenames(changed, ours, change)
	if err != nil {
		return nil, nil, err
	}
	// Removals go first, since a folder may take the place of a file.
	var removed, others []string
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if changed[name].their.hash.IsZero() {
			removed = append(removed, name)
		} else {
			others = append(others, name)
		}
	}
	o := newOverlay(ours.files)
	for _, name := range append(removed, others...) {
		v := changed[name]
		if present, _ := ours.resolve(name, false); present.hash == v.their.hash && v.our.hash == v.their.hash {
			continue
		}
		file, conflicted, err := v.merge(name, ancestor, ours, theirs)
		if err != nil {
			return nil, nil, err
		}
		if o.put(name, file) != nil || conflicted {
			conflicts = append(conflicts, name)
		}
	}
	merged := *ours
	merged.revision, merged.files = theirs.revision, o
	return &merged, conflicts, nil
}

// merge returns the file with both sides' changes, or nil for none.
func (v versions) merge(name string, ancestor, ours, theirs *Snapshot) (file *placed, conflicted bool, _ error) {
	if !v.their.hash.IsZero() {
		renamed := v.their
		renamed.name, renamed.path = path.Base(name), name
		file = &placed{renamed, func() ([]byte, error) { return theirs.files.read(v.their) }}
	}
	conflicted = v.our.hash != v.was.hash && v.our.hash != v.their.hash
	if !conflicted || !isMergeable(v.was) || !isMergeable(v.our) || !isMergeable(v.their) {
		return file, conflicted, nil
	}
	a, errA := ancestor.files.read(v.was)
	b, errB := ours.files.read(v.our)
	c, errC := theirs.files.read(v.their)
	if err := cmp.Or(errA, errB, errC); err != nil || bytes.Contains(c, []byte{0}) {
		return file, true, err
	}
	text, conflicted := linemerge.Merge(string(a), string(b), string(c))
	return fileWith(name, []byte(text)), conflicted, nil
}

func isMergeable(e entry) bool {
	return !e.hash.IsZero() && e.mode.IsRegular() && e.size <= maxMergedBytes
}

// differences notes, by path, all but folders that differ at or below two entries. A zero entry is none.
func differences(from, to files, a, b entry, before, after map[string]entry) error {
	if a.hash == b.hash && a.mode == b.mode {
		return nil
	}
	pairs := map[string][2]entry{}
	for side, e := range []entry{a, b} {
		if !e.IsDir() {
			if !e.hash.IsZero() {
				[]map[string]entry{before, after}[side][e.path] = e
			}
			continue
		}
		listed, err := []files{from, to}[side].list(e)
		if err != nil {
			return err
		}
		for _, child := range listed {
			pair := pairs[child.name]
			pair[side] = child
			pairs[child.name] = pair
		}
	}
	for _, pair := range pairs {
		if err := differences(from, to, pair[0], pair[1], before, after); err != nil {
			return err
		}
	}
	return nil
}
