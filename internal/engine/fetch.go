package engine

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/source"
)

// SyncTip fetches the remote's tip and hands it to the paths. The error says why
// Git could not be read; a commit that is refused shows in the status instead.
func (e *Engine) SyncTip(ctx context.Context) error { return e.SyncSince(ctx, time.Now()) }

// SyncSince makes do with a fetch that another engine began after that time.
func (e *Engine) SyncSince(ctx context.Context, since time.Time) error {
	// Commits must reach the paths in the order in which they were fetched.
	e.fetching.Lock()
	defer e.fetching.Unlock()
	snapshot, err := e.Shared.fetch(ctx, e.Remote, since)
	if unsigned, ok := errors.AsType[*source.UnsignedError](err); ok {
		e.noteBranch()
		e.reject(unsigned.Revision, err)
		return nil
	}
	if err == nil {
		err = e.catchUpOnOverrides(ctx)
	}
	switch {
	case err == nil:
		e.noteBranch()
		e.sync(ctx, snapshot)
	case ctx.Err() == nil:
		e.unreachable(err)
	}
	return err
}
