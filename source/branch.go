package source

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// Position is where a Remote stands that was given no branch or tag. It takes the default branch
// once, and then keeps to it: to change a repository's default is no decision to deploy another branch.
type Position struct {
	// Branch is the one that is followed. It is empty before the first fetch, and if the origin names none.
	Branch string
	// Revision is its tip at the last fetch.
	Revision string
	// Default is the default branch where that is another one by now.
	Default string
}

// followedBranch is what a Remote remembers of its branch.
type followedBranch struct {
	mu       sync.Mutex
	position Position
	// others holds the branches that stood beside it, at other commits. None of them is that branch under a new name.
	others map[string]bool
}

// Position returns what [Remote.Resume] needs after a restart. It is zero where a branch or tag was named.
func (r *Remote) Position() Position { return r.following.get() }

// Resume goes on from the Position of an earlier Remote for the same repository.
func (r *Remote) Resume(position Position) {
	if r.ref == plumbing.HEAD {
		r.following.set(position, map[string]bool{position.Default: true})
	}
}

// Sibling returns a Remote with its own options and cache, which has this one's Position. It must not Fetch.
func (r *Remote) Sibling(options Options) (*Remote, error) {
	sibling, err := Open(options)
	if err == nil {
		sibling.following = r.following
	}
	return sibling, err
}

func (f *followedBranch) get() Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.position
}

func (f *followedBranch) set(position Position, others map[string]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.position, f.others = position, others
}

func (f *followedBranch) isOther(branch string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.others[branch]
}

// resolve returns the tip of the ref that is followed, and for HEAD the branch that it stands for.
func (r *Remote) resolve(session session) (tip target, branch string, err error) {
	if r.ref == plumbing.HEAD {
		branch = session.defaultBranch()
		if kept := r.Position().Branch; kept != "" && branch != "" {
			if tip, err := session.resolve(plumbing.NewBranchReferenceName(kept)); err == nil {
				return tip, kept, nil
			}
		}
	}
	tip, err = session.resolve(r.ref)
	return tip, branch, err
}

// advance is resolve for a fetch, which moves the Position, or refuses a branch that has taken the place of ours.
func (f *fetcher) advance(ctx context.Context, session session) (target, error) {
	tip, branch, err := f.resolve(session)
	if err != nil || branch == "" {
		return tip, err
	}
	if last := f.Position(); last.Branch != "" && last.Branch != branch {
		if renamed, err := f.isRenamed(ctx, last, branch, tip); err != nil {
			return tip, err
		} else if !renamed {
			return tip, fmt.Errorf("the branch %q is gone, and the new default branch %q is not that one renamed; "+
				"push %[1]q again, or switch with %[3]s",
				last.Branch, branch, shell.Join("--branch", branch, "--change-source"))
		}
	}
	branches, err := session.branches()
	if err != nil {
		return tip, err
	}
	others := map[string]bool{}
	for name, commit := range branches {
		others[name] = commit != tip.commit
	}
	position := Position{Branch: branch, Revision: tip.commit.String()}
	if current := session.defaultBranch(); current != branch {
		position.Default = current
	}
	f.following.set(position, others)
	return tip, nil
}

// isRenamed reports whether a branch carries on where the vanished one ended.
func (f *fetcher) isRenamed(ctx context.Context, last Position, branch string, tip target) (bool, error) {
	ended := plumbing.NewHash(last.Revision)
	if ended == tip.commit || f.following.isOther(branch) {
		return ended == tip.commit, nil
	}
	for _, depth := range historyDepths {
		if all, missing := f.history().ancestry(tip.commit, nil); all[ended] || len(missing) == 0 {
			return all[ended], nil
		}
		if _, err := f.fetchCommits(ctx, tip.commit, depth); err != nil {
			return false, err
		}
	}
	return f.history().descendsFromAll(tip.commit, []plumbing.Hash{ended}), nil
}
