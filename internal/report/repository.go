package report

import (
	"context"
	"strings"
	"time"
)

func (w *worker) readRepository() task {
	return task{name: "read the repository", needs: metadataPermission, run: func(ctx context.Context) error {
		repo, err := w.client.Repository(ctx)
		if err == nil {
			w.known.repo = repository{repo, time.Now()}
		}
		return err
	}}
}

// IsPrivate reports whether GitHub has said lately that the repository is private.
func (r *Reporter) IsPrivate(ctx context.Context) bool {
	t := task{name: "read the visibility", needs: metadataPermission}
	private, _ := submitFor(ctx, r, t, func(ctx context.Context, w *worker) (bool, error) { return w.isPrivate(ctx) })
	return private
}

// IsPrivateNow asks GitHub, for what could not be taken back.
func (r *Reporter) IsPrivateNow(ctx context.Context) bool {
	t := task{name: "read the visibility anew", needs: metadataPermission}
	private, _ := submitFor(ctx, r, t, func(ctx context.Context, w *worker) (bool, error) {
		err := w.readRepository().run(ctx)
		return w.known.repo.Private, err
	})
	return private
}

// isPrivate reads again, since the repository may have been made public.
func (w *worker) isPrivate(ctx context.Context) (bool, error) {
	if w.known.repo.Private && time.Since(w.known.repo.readAt) > w.pacing.VisibilityTTL {
		if err := w.readRepository().run(ctx); err != nil {
			return false, err
		}
	}
	return w.known.repo.Private, nil
}

// DefaultBranch returns the branch that the repository's HEAD is.
func (r *Reporter) DefaultBranch(ctx context.Context) (string, error) {
	t := task{name: "find the default branch", needs: metadataPermission}
	return submitFor(ctx, r, t, func(_ context.Context, w *worker) (string, error) { return w.known.repo.DefaultBranch, nil })
}

// IsNamed reports whether the repository has that name now. For one that is new to it, it asks
// the forge, since a webhook's delivery may be the first sign that the repository was renamed.
func (r *Reporter) IsNamed(ctx context.Context, name string) bool {
	if name = strings.ToLower(name); name == strings.ToLower(r.worker.client.Name()) {
		return true
	}
	// An organisation's webhook delivers for all its repositories, which must not cost a request each time.
	if asked, ok := r.otherNames.Load(name); ok && time.Since(asked.(time.Time)) < r.worker.pacing.Recheck {
		return false
	}
	t := r.worker.readRepository()
	if t.name = "read the name"; r.submit(ctx, t) == nil {
		r.otherNames.Store(name, time.Now())
	}
	return strings.EqualFold(name, r.worker.client.Name())
}
