package source

import (
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// lineageDepth is how many generations a lineage holds at least, where there are as many.
const lineageDepth = 32

// Lineage lists a commit and up to limit-1 of its ancestors. Each commit on the line of first parents is followed by its
// own ancestors only. It downloads commits only if the cache lacks some of the nearest 32 generations. With an error, it
// returns what the cache has.
func (r *Remote) Lineage(ctx context.Context, revision string, limit int) (lineage []string, err error) {
	err = r.call(ctx, "read the history of "+r.URL(), func(ctx context.Context) error {
		tip, err := parseRevision(revision)
		if err != nil {
			return err
		}
		var isDeep bool
		if lineage, isDeep = r.history().lineage(tip, limit); isDeep {
			return nil
		}
		return r.withFetcher(ctx, func(f *fetcher) error {
			_, err := f.fetchCommits(ctx, plumbing.ZeroHash, lineageDepth)
			lineage, _ = r.history().lineage(tip, limit)
			return err
		})
	})
	return lineage, err
}

// lineage also reports whether the cache had all that it should hold.
func (h *history) lineage(tip plumbing.Hash, limit int) (revisions []string, isDeep bool) {
	generations := map[plumbing.Hash]int{tip: 1}
	isDeep = true
	for queue := []plumbing.Hash{tip}; len(queue) > 0 && len(generations) < limit; queue = queue[1:] {
		commit, generation := h.commit(queue[0]), generations[queue[0]]
		if commit == nil {
			isDeep = isDeep && generation > lineageDepth
			continue
		}
		for _, parent := range commit.ParentHashes {
			if generations[parent] == 0 && len(generations) < limit {
				generations[parent], queue = generation+1, append(queue, parent)
			}
		}
	}
	var visit func(plumbing.Hash)
	visit = func(hash plumbing.Hash) {
		if generations[hash] == 0 {
			return
		}
		delete(generations, hash)
		if commit := h.commit(hash); commit != nil {
			for _, parent := range commit.ParentHashes {
				visit(parent)
			}
		}
		revisions = append(revisions, hash.String())
	}
	visit(tip)
	slices.Reverse(revisions)
	return revisions, isDeep
}
