package source

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"
)

// lineageDepth is how many generations a lineage holds at least, where there are as many.
const lineageDepth = 32

// Lineage returns the parents of a commit and of its nearest ancestors, for up to limit commits in all. It downloads
// commits only if the cache lacks some of the nearest 32 generations. With an error, it returns what the cache has.
func (r *Remote) Lineage(ctx context.Context, revision string, limit int) (lineage map[string][]string, err error) {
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
func (h *history) lineage(tip plumbing.Hash, limit int) (parents map[string][]string, isDeep bool) {
	parents, isDeep = map[string][]string{}, true
	generations := map[plumbing.Hash]int{tip: 1}
	for queue := []plumbing.Hash{tip}; len(queue) > 0 && len(parents) < limit; queue = queue[1:] {
		commit, generation := h.commit(queue[0]), generations[queue[0]]
		if commit == nil {
			isDeep = isDeep && generation > lineageDepth
			continue
		}
		var own []string
		for _, parent := range commit.ParentHashes {
			if own = append(own, parent.String()); generations[parent] == 0 {
				generations[parent], queue = generation+1, append(queue, parent)
			}
		}
		parents[queue[0].String()] = own
	}
	return parents, isDeep
}
