package source

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// Between returns the commits that lie between two full hashes, without those two: the ancestors of
// until that are not those of since. The nearest to until come first. There are none where since is
// not an ancestor within 1,024 generations, as after a force push. For a parent and its child, it uses no network.
func (r *Remote) Between(ctx context.Context, since, until string) (between []string, err error) {
	err = r.call(ctx, "read the history of "+r.URL(), func(ctx context.Context) error {
		from, sinceErr := parseRevision(since)
		to, untilErr := parseRevision(until)
		if err := cmp.Or(sinceErr, untilErr); err != nil {
			return err
		}
		var settled bool
		if between, settled = newHistory(r.cache.objects()).between(from, to); settled {
			return nil
		}
		return r.inTurn(ctx, func() error {
			for _, depth := range historyDepths {
				if err := r.deepen(ctx, from, to, depth); errors.Is(err, errRepositoryTooLarge) {
					return nil
				} else if err != nil {
					return err
				}
				if between, settled = newHistory(r.cache.objects()).between(from, to); settled {
					return nil
				}
			}
			return nil
		})
	})
	return between, err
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
