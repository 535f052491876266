package state

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lastingLock sees the lease through the deletion of its namespace.
//
// Nobody can take the lease while the namespace goes, so its holder stays the writer, and with that keeps the state that it has
// in memory. Once the namespace is gone, the holder makes it again, and its repairs fill it. Others leave it time for that.
type lastingLock struct {
	*resourcelock.LeaseLock
	store *Store
	// missingSince is when the namespace was first found missing. It is zero while it is not.
	missingSince time.Time
}

func (l *lastingLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	// In all other cases, a write follows and tells more.
	if err == nil && record.HolderIdentity != "" && record.HolderIdentity != l.Identity() || apierrors.IsForbidden(err) {
		l.note(err)
	}
	return record, raw, err
}

func (l *lastingLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.LeaseLock.Update(ctx, record)
	l.note(err)
	return err
}

func (l *lastingLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err, leads := l.LeaseLock.Create(ctx, record), l.store.fence.isLeading()
	if l.note(err); apierrors.IsNotFound(err) && (leads || time.Since(l.missingSince) > leaseDuration) {
		if err = l.store.EnsureNamespace(ctx); err == nil {
			err = l.LeaseLock.Create(ctx, record)
		}
		l.note(err)
	}
	if leads && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

// note tells the store's listener whether the lease can be had. An outage or a race for it says nothing of that.
func (l *lastingLock) note(err error) {
	switch {
	case err == nil:
		l.missingSince = time.Time{}
	case apierrors.IsNotFound(err):
		l.missingSince = cmp.Or(l.missingSince, time.Now())
	case !apierrors.IsForbidden(err):
		return
	}
	if l.store.OnLease != nil {
		l.store.OnLease(err)
	}
}
