package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// historyDepths are the generations fetched, in turn, when history is needed.
var historyDepths = []int{4, 32, 256, 1024}

// fetcher talks to the origin. A Remote has one, and lends it to one call at a time.
type fetcher struct {
	*Remote
	// tooLarge is the last tip that exceeded the limit. Downloading it again at
	// each poll would only exceed it again.
	tooLarge plumbing.Hash
}

// downloadError is a failure after the refs were listed. The origin can be
// reached, so asking in another way may work.
type downloadError struct{ error }

func (e downloadError) Unwrap() error { return e.error }

func mayFallBack(ctx context.Context, err error) bool {
	_, failed := errors.AsType[downloadError](err)
	return (failed || gitcache.NeedsDownload(err)) && ctx.Err() == nil && !errors.Is(err, gitcache.ErrTooLarge)
}

// withFallback makes an attempt that builds on the cache, and on any trouble with
// that, one that does not.
func (f *fetcher) withFallback(ctx context.Context, attempt func(incremental bool) (*Snapshot, error)) (*Snapshot, error) {
	snapshot, err := attempt(true)
	if !mayFallBack(ctx, err) {
		return snapshot, err
	}
	f.cache.Repair()
	return attempt(false)
}

func (f *fetcher) fetchTip(ctx context.Context, incremental bool) (*Snapshot, error) {
	session, err := f.origin.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.close()
	tip, err := f.advance(ctx, session)
	if err != nil {
		return nil, err
	}
	if tip.commit == f.tooLarge {
		return nil, gitcache.TooLarge(f.limits.RepositoryBytes)
	}
	snapshot, err := f.cached(tip.commit)
	if gitcache.NeedsDownload(err) {
		if err = f.download(ctx, session, request{want: tip.object, depth: 1}, incremental); err == nil {
			snapshot, err = f.cached(tip.commit)
		}
	}
	if errors.Is(err, gitcache.ErrTooLarge) {
		f.tooLarge = tip.commit
	}
	return snapshot, err
}

// fetchCommit asks for the commit by its hash. Not every server allows that, so
// it then looks ever further back from the tip.
func (f *fetcher) fetchCommit(ctx context.Context, hash plumbing.Hash, incremental bool) (*Snapshot, error) {
	_, err := f.fetchHistory(ctx, request{want: hash, depth: 1}, incremental)
	if err == nil {
		return f.cached(hash)
	}
	if !mayFallBack(ctx, err) {
		return nil, err
	}
	for _, depth := range historyDepths {
		tip, err := f.fetchHistory(ctx, request{depth: depth}, incremental)
		if err != nil {
			return nil, err
		}
		if snapshot, err := f.cached(hash); !gitcache.NeedsDownload(err) {
			return snapshot, err
		}
		if f.history().isWhole(tip, depth) {
			break
		}
	}
	return nil, fmt.Errorf("it is not in the recent history of %s, "+
		"and the server does not send it by its hash: check the hash, which a force push may have removed", f.ref.Short())
}

// fetchHistory makes one request, for the tip if it wants no commit in
// particular, and returns the commit that it asked for.
func (f *fetcher) fetchHistory(ctx context.Context, request request, incremental bool) (plumbing.Hash, error) {
	session, err := f.origin.connect(ctx)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer session.close()
	start := target{object: request.want, commit: request.want}
	if request.want.IsZero() {
		if start, _, err = f.resolve(session); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	request.want = start.object
	return start.commit, f.download(ctx, session, request, incremental)
}

// fetchCommits is fetchHistory without the files, where the origin can leave those out.
func (f *fetcher) fetchCommits(ctx context.Context, want plumbing.Hash, depth int) (plumbing.Hash, error) {
	start, err := f.fetchHistory(ctx, request{want: want, depth: depth, commitsOnly: true}, true)
	if mayFallBack(ctx, err) {
		return f.fetchHistory(ctx, request{want: want, depth: depth}, false)
	}
	return start, err
}

func (f *fetcher) download(ctx context.Context, session session, request request, incremental bool) error {
	if incremental {
		request.haves, request.cached = f.cache.Haves()
	}
	return f.cache.Add(func(out *gitcache.Writer) error {
		if err := session.download(ctx, request, out); err != nil {
			return downloadError{err}
		}
		return nil
	})
}
