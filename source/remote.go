package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

var errClosed = errors.New("the remote is closed")

// Remote follows one ref of a Git repository through a cache on disk. It is safe
// for concurrent use. Downloads take turns, and what is cached waits for none.
type Remote struct {
	origin    origin
	ref       plumbing.ReferenceName
	timeout   time.Duration
	cache     *cache
	signers   *signers // nil unless commits must be signed
	temporary bool
	// following is empty unless ref is HEAD.
	following *following

	// lifetime ends at Close, and ends the calls in progress.
	lifetime context.Context
	end      context.CancelFunc

	// turn is held while talking to the origin, and guards tooLarge.
	turn chan struct{}
	// tooLarge is the last tip that exceeded the limit. Downloading it again at
	// each poll would only exceed it again.
	tooLarge plumbing.Hash

	tip atomic.Pointer[Snapshot] // the last that Fetch returned
}

// Open checks the options, and uses no network.
func Open(options Options) (*Remote, error) {
	limits, err := options.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	if options.Timeout < 0 {
		return nil, errors.New("--git-timeout must not be negative")
	}
	r := &Remote{timeout: cmp.Or(options.Timeout, defaultTimeout), temporary: options.CacheDir == "", turn: make(chan struct{}, 1)}
	if r.ref, err = options.ref(); err != nil {
		return nil, err
	}
	if r.origin, err = options.origin(); err != nil {
		return nil, err
	}
	if options.VerifyKeys != nil {
		if r.signers, err = parseSigners(options.VerifyKeys); err != nil {
			return nil, fmt.Errorf("--verify-keys: %w", err)
		}
	}

	r.cache, r.following = &cache{limits: limits}, &following{}
	if r.temporary {
		r.cache.dir, err = os.MkdirTemp("", "holdfast-git-")
	} else {
		id := sha256.Sum256([]byte(r.URL() + "\n" + r.Ref()))
		r.cache.dir = filepath.Join(options.CacheDir, fmt.Sprintf("git-%x", id[:8]))
		err = os.MkdirAll(r.cache.dir, 0o700)
	}
	if err != nil {
		return nil, cacheNotWritable(err)
	}
	r.lifetime, r.end = context.WithCancel(context.Background())
	return r, nil
}

// URL returns the repository's URL without credentials, or its absolute path.
func (r *Remote) URL() string { return r.origin.url() }

// Ref returns the ref as configured: refs/heads/NAME, refs/tags/NAME or HEAD.
func (r *Remote) Ref() string { return r.ref.String() }

// Fetch returns the commit that the ref points to now. If that has not changed,
// it costs one listing of refs and returns the same *Snapshot as before.
// Otherwise it downloads the objects that the cache lacks. HEAD stands for one
// branch from the first call on; see [Position].
func (r *Remote) Fetch(ctx context.Context) (*Snapshot, error) {
	var snapshot *Snapshot
	err := r.call(ctx, "fetch "+r.URL(), func(ctx context.Context) error {
		return r.inTurn(ctx, func() (err error) {
			defer r.cache.compact()
			snapshot, err = r.orAfresh(ctx, func(incremental bool) (*Snapshot, error) { return r.fetchTip(ctx, incremental) })
			if err == nil {
				r.tip.Store(snapshot)
			}
			return err
		})
	})
	return snapshot, err
}

// At returns the commit with a full hash. It uses no network if the commit is
// cached, also after a restart. Where a server refuses requests by hash, the
// commit must be within 1,024 generations of the tip.
func (r *Remote) At(ctx context.Context, revision string) (*Snapshot, error) {
	var snapshot *Snapshot
	err := r.call(ctx, fmt.Sprintf("open commit %s of %s", revision, r.URL()), func(ctx context.Context) error {
		hash, err := parseRevision(revision)
		if err != nil {
			return err
		}
		if snapshot, err = r.cached(hash); !needsDownload(err) {
			return err
		}
		return r.inTurn(ctx, func() error {
			snapshot, err = r.orAfresh(ctx, func(incremental bool) (*Snapshot, error) { return r.fetchCommit(ctx, hash, incremental) })
			return err
		})
	})
	return snapshot, err
}

// Keep names the commits that a clean-up of the cache must leave, replacing the
// list of the previous call. The eight most recently opened stay in any case.
func (r *Remote) Keep(revisions []string) {
	if r.lifetime.Err() == nil {
		r.cache.keep(parseHashes(slices.Compact(slices.Sorted(slices.Values(revisions)))))
	}
}

// Close ends the calls in progress and removes a temporary cache. Snapshots stay
// readable.
func (r *Remote) Close() error {
	r.end()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.origin.close()
	if r.temporary {
		return os.RemoveAll(r.cache.dir)
	}
	return nil
}

// cached opens a commit without the network. Every Snapshot comes from here, so
// none escapes the signature check.
func (r *Remote) cached(hash plumbing.Hash) (*Snapshot, error) {
	snapshot, commit, err := r.cache.snapshot(hash)
	if err != nil {
		return nil, err
	}
	if err := r.signers.verify(commit); err != nil {
		return nil, err
	}
	if tip := r.tip.Load(); tip != nil && tip.revision == snapshot.revision {
		return tip, nil
	}
	return snapshot, nil
}

// call runs one public operation, on a repaired cache and under the timeout.
func (r *Remote) call(parent context.Context, what string, do func(context.Context) error) error {
	if r.lifetime.Err() != nil {
		return fmt.Errorf("%s: %w", what, errClosed)
	}
	r.cache.repair()
	ctx, cancel := context.WithTimeout(parent, r.timeout)
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()

	err := do(ctx)
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		err = parent.Err()
	case r.lifetime.Err() != nil:
		err = errClosed
	case ctx.Err() != nil:
		err = fmt.Errorf("not done after %s: %w; check the server, or raise --git-timeout", r.timeout, ctx.Err())
	}
	// A server can echo what it was sent into any message of the protocol.
	if server, ok := r.origin.(*httpOrigin); ok {
		err = &redactedError{message: server.redact(err.Error()), cause: err}
	}
	return fmt.Errorf("%s: %w", what, err)
}

func (r *Remote) inTurn(ctx context.Context, do func() error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
		if r.lifetime.Err() != nil {
			return errClosed
		}
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func parseRevision(revision string) (plumbing.Hash, error) {
	if !plumbing.IsHash(revision) {
		return plumbing.ZeroHash, fmt.Errorf("%q is not a full commit hash: give all 40 digits", revision)
	}
	return plumbing.NewHash(revision), nil
}

type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string { return e.message }
func (e *redactedError) Unwrap() error { return e.cause }
