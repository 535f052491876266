package preview

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/accept"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/unmanaged"
)

// acceptUnmanaged declares an object that Git never had.
func (a *acceptance) acceptUnmanaged(ctx context.Context, found status.Drift) (accept.Files, error) {
	v := a.cluster.View()
	account, err := a.cluster.Client.As(a.path.Settings.User())
	if err != nil {
		return nil, err
	}
	kind, err := account.ResolveAny(ctx, found.GroupKind())
	if err != nil {
		return nil, err
	}
	in := v.InputFor(managed.Object{}, a.path.Settings, &plan.Declared{ID: found.ID})
	if in.Live, err = account.Read(ctx, kind, found.ID); err != nil {
		return nil, err
	} else if in.Live == nil || !unmanaged.OriginOf(found.ID, in.Live).Created.Equal(found.Time) {
		return nil, errNotSeen
	}
	subject := accept.Subject{ID: found.ID, Folder: a.path.Target.Settings.Folders()[0]}
	if subject.Wanted, err = plan.AcceptNew(in, a.exposure, v.Secrets); err != nil {
		return nil, err
	}
	return a.tryEach(ctx, subject, in)
}
