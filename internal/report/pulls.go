package report

import (
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// OpenPulls lists the open pull requests for a branch.
func (r *Reporter) OpenPulls(ctx context.Context, base string) ([]forge.Pull, error) {
	t := task{name: "list the pull requests", needs: pullPermission, lists: true, minor: true}
	return submitFor(ctx, r, t, func(ctx context.Context, w *worker) ([]forge.Pull, error) {
		return w.client.OpenPulls(ctx, base)
	})
}

// CurrentPull returns what has become of a pull request that a delivery told of, and nil if it is closed.
func (r *Reporter) CurrentPull(ctx context.Context, delivered forge.Pull) (*forge.Pull, error) {
	t := task{name: fmt.Sprintf("read pull request %d", delivered.Number), needs: pullPermission}
	return submitFor(ctx, r, t, func(ctx context.Context, w *worker) (*forge.Pull, error) {
		pull, err := w.client.Pull(ctx, delivered.Number)
		if forge.ReasonFor(err).DeniesAccess() {
			return &delivered, nil // A new one may not be served yet.
		}
		return pull, err
	})
}
