package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/gitcache"
	"github.com/holdfast-gitops/holdfast/internal/signers"
)

var errClosed = errors.New("the remote is closed")

// Remote follows one ref of a Git repository through a cache on disk. It is safe
// for concurrent use. Downloads take turns, and what is cached waits for none.
type Remote struct {
	origin  origin
	ref     plumbing.ReferenceName
	timeout time.Duration
	limits  Limits
	cache   *gitcache.Cache
	// signers gives nil unless commits must be signed.
	signers func() (*signers.List, error)
	// temporaryDir holds the cache where Options gave no folder.
	temporaryDir string
	// following is empty unless ref is HEAD.
	following *followedBranch

	// lifetime ends at Close, and ends the calls in progress.
	lifetime context.Context
	end      context.CancelFunc

	// idle holds the one fetcher between its turns.
	idle chan *fetcher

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
	r := &Remote{
		timeout: cmp.Or(options.Timeout, defaultTimeout), limits: limits, following: &followedBranch{}, idle: make(chan *fetcher, 1),
	}
	if r.ref, err = options.ref(); err != nil {
		return nil, err
	}
	if r.origin, err = options.origin(); err != nil {
		return nil, err
	}
	if r.signers, err = loadSigners(options); err != nil {
		return nil, err
	}
	dir := filepath.Join(options.CacheDir, "git-"+digest.Of(r.URL() + "\n" + r.Ref())[:16])
	if options.CacheDir == "" {
		dir, err = os.MkdirTemp("", "holdfast-git-")
		r.temporaryDir = dir
	} else {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, gitcache.NotWritable(err)
	}
	r.cache = gitcache.New(dir, limits.RepositoryBytes)
	r.idle <- &fetcher{Remote: r}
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
		return r.withFetcher(ctx, func(f *fetcher) (err error) {
			defer r.cache.Compact()
			snapshot, err = f.withFallback(ctx, func(incremental bool) (*Snapshot, error) { return f.fetchTip(ctx, incremental) })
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
		if snapshot, err = r.cached(hash); !gitcache.NeedsDownload(err) {
			return err
		}
		return r.withFetcher(ctx, func(f *fetcher) error {
			snapshot, err = f.withFallback(ctx, func(incremental bool) (*Snapshot, error) { return f.fetchCommit(ctx, hash, incremental) })
			return err
		})
	})
	return snapshot, err
}

// Keep names the commits that a clean-up of the cache must leave, replacing the
// list of the previous call. The eight most recently opened stay in any case.
func (r *Remote) Keep(revisions []string) {
	if r.lifetime.Err() == nil {
		r.cache.Keep(revisions)
	}
}

// Close ends the calls in progress and removes a temporary cache. Snapshots stay
// readable.
func (r *Remote) Close() error {
	r.end()
	f := <-r.idle
	defer func() { r.idle <- f }()
	r.origin.close()
	if r.temporaryDir != "" {
		return os.RemoveAll(r.temporaryDir)
	}
	return nil
}

// cached opens a commit without the network. Every Snapshot comes from here, so
// none escapes the signature check.
func (r *Remote) cached(hash plumbing.Hash) (*Snapshot, error) {
	commit, objects, err := r.cache.Open(hash)
	if err != nil {
		return nil, err
	}
	list, err := r.signers()
	if err != nil {
		return nil, err
	}
	if err := verify(list, commit); err != nil {
		return nil, err
	}
	if tip := r.tip.Load(); tip != nil && tip.revision == hash.String() {
		return tip, nil
	}
	files := &commitFiles{tree: commit.TreeHash, objects: objects, cache: r.cache, folders: map[plumbing.Hash]listing{}}
	files.inherit(r.tip.Load())
	local, _ := r.origin.(localOrigin)
	return &Snapshot{revision: hash.String(), files: files, fileBytes: r.limits.FileBytes, upstream: r.upstream, local: string(local)}, nil
}

// upstream is the remote's URL or, for a local clone, that of its own remote.
func (r *Remote) upstream() string {
	if top, isLocal := r.origin.(localOrigin); isLocal {
		return upstreamOf(string(top))
	}
	return r.URL()
}

// call runs one public operation, on a repaired cache and under the timeout.
func (r *Remote) call(parent context.Context, what string, do func(context.Context) error) error {
	if r.lifetime.Err() != nil {
		return fmt.Errorf("%s: %w", what, errClosed)
	}
	r.cache.Repair()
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

// withFetcher waits for its turn to talk to the origin.
func (r *Remote) withFetcher(ctx context.Context, do func(*fetcher) error) error {
	select {
	case f := <-r.idle:
		defer func() { r.idle <- f }()
		if r.lifetime.Err() != nil {
			return errClosed
		}
		return do(f)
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
