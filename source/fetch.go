package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
)

// historyDepths are the generations fetched, in turn, when history is needed.
var historyDepths = []int{4, 32, 256, 1024}

// downloadError is a failure after the refs were listed. The origin can be
// reached, so asking in another way may work.
type downloadError struct{ error }

func (e downloadError) Unwrap() error { return e.error }

func worthAnotherWay(ctx context.Context, err error) bool {
	_, failed := errors.AsType[downloadError](err)
	return (failed || needsDownload(err)) && ctx.Err() == nil && !errors.Is(err, errRepositoryTooLarge)
}

// orAfresh makes an attempt that builds on the cache, and on any trouble with
// that, one that does not.
func (r *Remote) orAfresh(ctx context.Context, attempt func(incremental bool) (*Snapshot, error)) (*Snapshot, error) {
	snapshot, err := attempt(true)
	if !worthAnotherWay(ctx, err) {
		return snapshot, err
	}
	r.cache.repair()
	return attempt(false)
}

// fetchTip, like all that talks to the origin, runs while holding Remote.turn.
func (r *Remote) fetchTip(ctx context.Context, incremental bool) (*Snapshot, error) {
	session, err := r.origin.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.close()
	tip, err := r.advance(ctx, session)
	if err != nil {
		return nil, err
	}
	if tip.commit == r.tooLarge {
		return nil, repositoryTooLarge(r.cache.limits.RepositoryBytes)
	}
	snapshot, err := r.cached(tip.commit)
	if needsDownload(err) {
		if err = r.download(ctx, session, request{want: tip.object, depth: 1}, incremental); err == nil {
			snapshot, err = r.cached(tip.commit)
		}
	}
	if errors.Is(err, errRepositoryTooLarge) {
		r.tooLarge = tip.commit
	}
	return snapshot, err
}

// fetchCommit asks for the commit by its hash. Not every server allows that, so
// it then looks ever further back from the tip.
func (r *Remote) fetchCommit(ctx context.Context, hash plumbing.Hash, incremental bool) (*Snapshot, error) {
	_, err := r.fetchHistory(ctx, request{want: hash, depth: 1}, incremental)
	if err == nil {
		return r.cached(hash)
	}
	if !worthAnotherWay(ctx, err) {
		return nil, err
	}
	for _, depth := range historyDepths {
		tip, err := r.fetchHistory(ctx, request{depth: depth}, incremental)
		if err != nil {
			return nil, err
		}
		if snapshot, err := r.cached(hash); !needsDownload(err) {
			return snapshot, err
		}
		if all, missing := newHistory(r.cache.objects()).ancestry(tip, nil); len(missing) == 0 && len(all) <= depth {
			break // that was the whole history
		}
	}
	return nil, fmt.Errorf("it is not in the recent history of %s, and the server does not send it by its hash: check the hash, which a force push may have removed", r.ref.Short())
}

// fetchHistory makes one request, for the tip if it wants no commit in
// particular, and returns the commit that it asked for.
func (r *Remote) fetchHistory(ctx context.Context, request request, incremental bool) (plumbing.Hash, error) {
	session, err := r.origin.connect(ctx)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer session.close()
	start := target{object: request.want, commit: request.want}
	if request.want.IsZero() {
		if start, _, err = r.resolve(session); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	request.want = start.object
	return start.commit, r.download(ctx, session, request, incremental)
}

// fetchCommits is fetchHistory without the files, where the origin can leave those out.
func (r *Remote) fetchCommits(ctx context.Context, want plumbing.Hash, depth int) (plumbing.Hash, error) {
	start, err := r.fetchHistory(ctx, request{want: want, depth: depth, commitsOnly: true}, true)
	if worthAnotherWay(ctx, err) {
		return r.fetchHistory(ctx, request{want: want, depth: depth}, false)
	}
	return start, err
}

func (r *Remote) download(ctx context.Context, session session, request request, incremental bool) error {
	if incremental {
		request.haves, request.cached = r.cache.haves()
	}
	out, err := newSegmentWriter(r.cache.dir, r.cache.limits.RepositoryBytes)
	if err != nil {
		return err
	}
	if err := session.download(ctx, request, out); err != nil {
		out.discard()
		return downloadError{err}
	}
	if len(out.records) == 0 {
		out.discard()
		return nil
	}
	segment, err := out.finish()
	if err != nil {
		return err
	}
	r.cache.add(segment)
	return nil
}
