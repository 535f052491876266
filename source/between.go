package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// Between returns the commits that lie between two full hashes, without those two: the ancestors of
// until that are not those of since. The nearest to until come first. There are none where since is
// not an ancestor within 1,024 generations, as after a force push. For a parent and its child, it uses no network.
func (r *Remote) Between(ctx context.Context, since, until string) (between []string, err error) {
	err = r.readRange(ctx, since, until, func(h *history, from, to plumbing.Hash, _ int) (settled bool) {
		between, settled = h.between(from, to)
		return settled
	})
	return between, err
}

// readRange shows the cached history to read, and fetches ever more of it until read is settled or
// no more can be had. Depth is how many generations were just fetched, and zero at first.
func (r *Remote) readRange(ctx context.Context, since, until string, read func(h *history, from, to plumbing.Hash, depth int) bool) error {
	return r.call(ctx, "read the history of "+r.URL(), func(ctx context.Context) error {
		from, sinceErr := parseRevision(since)
		to, untilErr := parseRevision(until)
		if err := cmp.Or(sinceErr, untilErr); err != nil || read(r.history(), from, to, 0) {
			return err
		}
		return r.withFetcher(ctx, func(f *fetcher) error {
			for _, depth := range historyDepths {
				err := f.deepen(ctx, from, to, depth)
				if errors.Is(err, gitcache.ErrTooLarge) {
					return nil // what is proven so far stands
				}
				if err != nil || read(r.history(), from, to, depth) {
					return err
				}
			}
			return nil
		})
	})
}

// deepen fetches the ancestors of until, and those of since if it is not one.
func (f *fetcher) deepen(ctx context.Context, since, until plumbing.Hash, depth int) error {
	_, err := f.fetchHistory(ctx, request{want: until, depth: depth, commitsOnly: true}, true)
	if mayFallBack(ctx, err) {
		_, err = f.fetchHistory(ctx, request{depth: depth, commitsOnly: true}, true)
	}
	if mayFallBack(ctx, err) {
		_, err = f.fetchHistory(ctx, request{depth: depth}, false)
	}
	if err != nil {
		return fmt.Errorf("fetch %d generations: %w", depth, err)
	}
	if all, _ := f.history().ancestry(until, nil); !all[since] {
		// After a force push the server may well refuse. That leaves doubt, and
		// so fewer trailers, but is no failure.
		_, _ = f.fetchHistory(ctx, request{want: since, depth: depth, commitsOnly: true}, true)
	}
	return ctx.Err()
}

// between is settled if no more history could change the answer.
func (h *history) between(since, until plumbing.Hash) (between []string, settled bool) {
	old, _ := h.ancestry(since, nil)
	seen, descends := hashSet{until: true}, since == until
	settled = true
	for queue := []plumbing.Hash{until}; len(queue) > 0 && !old[until]; queue = queue[1:] {
		commit := h.commit(queue[0])
		if commit == nil {
			settled = false
			continue
		} else if commit.Hash != until {
			between = append(between, commit.Hash.String())
		}
		for _, parent := range commit.ParentHashes {
			if descends = descends || parent == since; !seen[parent] && !old[parent] {
				seen[parent], queue = true, append(queue, parent)
			}
		}
	}
	if !descends {
		return nil, settled
	}
	return between, settled
}
