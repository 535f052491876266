package report

import (
	"context"
	"slices"
	"time"
)

// do has the worker run one task, with its pacing and retries, and returns what
// came of it. A reply may be lost, so a task that writes must be safe to run again.
func (r *Reporter) do(ctx context.Context, t task) error {
	outcome := make(chan error, 1)
	remove := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.errands = slices.DeleteFunc(r.errands, func(other *task) bool { return other == &t })
	}
	t.finish = func(err error) {
		remove()
		outcome <- err
	}
	r.mu.Lock()
	r.errands = append(r.errands, &t)
	r.mu.Unlock()
	r.signal()
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		remove()
		return ctx.Err()
	}
}

// ask is do for a task with a result.
func ask[T any](ctx context.Context, r *Reporter, t task, run func(context.Context, *worker) (T, error)) (result T, err error) {
	var got T
	t.run = func(ctx context.Context) (err error) {
		got, err = run(ctx, r.worker)
		return err
	}
	if err = r.do(ctx, t); err == nil {
		result = got
	}
	return result, err
}

func (r *Reporter) waitingErrands() (tasks []task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.errands {
		tasks = append(tasks, *t)
	}
	return tasks
}

// IsPrivate reports whether GitHub has said lately that the repository is private.
func (r *Reporter) IsPrivate(ctx context.Context) bool {
	private, _ := ask(ctx, r, task{name: "read the visibility", needs: metadataPermission}, func(ctx context.Context, w *worker) (bool, error) {
		return w.isPrivate(ctx)
	})
	return private
}

// IsPrivateNow asks GitHub, for what could not be taken back.
func (r *Reporter) IsPrivateNow(ctx context.Context) bool {
	t := task{name: "read the visibility anew", needs: metadataPermission}
	private, _ := ask(ctx, r, t, func(ctx context.Context, w *worker) (bool, error) {
		err := w.readRepository().run(ctx)
		return w.known.repo.private, err
	})
	return private
}

// isPrivate reads again, since the repository may have been made public.
func (w *worker) isPrivate(ctx context.Context) (bool, error) {
	if w.known.repo.private && time.Since(w.known.repo.readAt) > w.pacing.VisibilityTTL {
		if err := w.readRepository().run(ctx); err != nil {
			return false, err
		}
	}
	return w.known.repo.private, nil
}

// DefaultBranch returns the branch that the repository's HEAD is.
func (r *Reporter) DefaultBranch(ctx context.Context) (string, error) {
	return ask(ctx, r, task{name: "find the default branch", needs: metadataPermission}, func(_ context.Context, w *worker) (string, error) {
		return w.known.repo.branch, nil
	})
}
