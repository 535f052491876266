package source

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

type hashSet map[plumbing.Hash]bool

// history is the part of the commit graph that is cached.
type history struct {
	objects gitcache.Objects
	commits map[plumbing.Hash]*object.Commit // nil for one that is missing
}

func (r *Remote) history() *history {
	return &history{objects: r.cache.Objects(), commits: map[plumbing.Hash]*object.Commit{}}
}

func (h *history) commit(hash plumbing.Hash) *object.Commit {
	commit, known := h.commits[hash]
	if !known {
		if found, err := h.objects.Commit(hash); err == nil {
			commit = found
		}
		h.commits[hash] = commit
	}
	return commit
}

// ancestry returns start and its ancestors, without going into skip. Those in
// missing are among them, but are not cached, so their parents are unknown.
func (h *history) ancestry(start plumbing.Hash, skip hashSet) (all hashSet, missing []plumbing.Hash) {
	all = hashSet{}
	for queue := []plumbing.Hash{start}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if all[hash] || skip[hash] {
			continue
		}
		all[hash] = true
		if commit := h.commit(hash); commit != nil {
			queue = append(queue, commit.ParentHashes...)
		} else {
			missing = append(missing, hash)
		}
	}
	return all, missing
}

// isWhole reports whether a fetch of so many generations from the tip has brought all there is.
func (h *history) isWhole(tip plumbing.Hash, depth int) bool {
	all, missing := h.ancestry(tip, nil)
	return len(missing) == 0 && len(all) <= depth
}

// descendsFromAll reports whether each of ancestors is known to be one of hash.
func (h *history) descendsFromAll(hash plumbing.Hash, ancestors []plumbing.Hash) bool {
	all, _ := h.ancestry(hash, nil)
	return !slices.ContainsFunc(ancestors, func(ancestor plumbing.Hash) bool { return !all[ancestor] })
}

// descendants returns those of the commits that descend from start, nearest first.
func descendants(start plumbing.Hash, commits []*object.Commit) []string {
	children := map[plumbing.Hash][]plumbing.Hash{}
	for _, commit := range commits {
		for _, parent := range commit.ParentHashes {
			children[parent] = append(children[parent], commit.Hash)
		}
	}
	var found []string
	seen := hashSet{}
	for queue := children[start]; len(queue) > 0; queue = queue[1:] {
		if hash := queue[0]; !seen[hash] {
			seen[hash] = true
			found, queue = append(found, hash.String()), append(queue, children[hash]...)
		}
	}
	return found
}

// mergeBase returns the latest common ancestor, once every line of head's history is known to reach one.
func (h *history) mergeBase(base, head plumbing.Hash) (plumbing.Hash, bool) {
	shared, _ := h.ancestry(base, nil)
	if shared[head] {
		return head, true
	}
	own, missing := h.ancestry(head, shared)
	if len(missing) > 0 {
		return plumbing.ZeroHash, false
	}
	var best plumbing.Hash
	for hash := range own {
		for _, parent := range h.commit(hash).ParentHashes {
			if shared[parent] && (best.IsZero() || h.descendsFromAll(parent, []plumbing.Hash{best})) {
				best = parent
			}
		}
	}
	return best, !best.IsZero()
}
