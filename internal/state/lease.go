package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewPeriod   = 2 * time.Second
)

// ErrLeaseLost is the cause with which Lead's context ends when another process may have become the writer.
var ErrLeaseLost = errors.New("the lease could not be renewed")

func newIdentity() string {
	host, _ := os.Hostname() // It only helps people to find the holder.
	return host + "_" + rand.Text()[:8]
}

// Holder returns who holds the lease, or "" if nobody has renewed it lately.
func (s *Store) Holder(ctx context.Context) (string, error) {
	writer, err := s.Writer(ctx)
	return writer.Holder, err
}

// Holders returns who holds each of the namespace's leases that were renewed lately, by the lease's name.
func (s *Store) Holders(ctx context.Context) (map[string]string, error) {
	list, err := s.leases.Leases(s.Instance.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the leases in namespace %s: %w", s.Instance.Namespace, err)
	}
	holders := map[string]string{}
	for i, lease := range list.Items {
		if holder := s.holderOf(&list.Items[i]); holder != "" {
			holders[lease.Name] = holder
		}
	}
	return holders, nil
}

// holderOf goes by the server's clock alone.
func (s *Store) holderOf(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil || lease.Spec.RenewTime == nil || s.Since(renewedAt(lease)) > leaseDuration {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// renewedAt is the server's note of the last renewal, whose own time is from the holder's clock.
func renewedAt(lease *coordinationv1.Lease) time.Time {
	renewed := lease.Spec.RenewTime.Time
	for _, write := range lease.ManagedFields {
		if write.Time != nil && write.FieldsV1 != nil && strings.Contains(write.FieldsV1.GetRawString(), `"f:renewTime"`) {
			renewed = write.Time.Time
		}
	}
	return renewed
}

// WritersTime is now by the clock of the lease's last holder, which has dated the state, to within a few seconds.
// It is the server's or this machine's time where the lease does not tell.
func (s *Store) WritersTime(ctx context.Context) time.Time {
	writer, _ := s.Writer(ctx)
	return writer.Now
}

// Since is time.Since for a time that the API server has stamped. It is good to a second, once a lease has been read.
func (s *Store) Since(stamped time.Time) time.Duration { return s.clock.Now().Sub(stamped) }

// Lead waits for the lease, calls work, and releases the lease when work has
// returned. Held, which work gets, ends only when the lease is lost, so work can
// use it to store its state after ctx has ended.
func (s *Store) Lead(ctx context.Context, work func(held context.Context) error) error {
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: s.Instance.Namespace, Name: s.Instance.Name("writer")},
		Client:     pulsingLeases{s.leases.Leases(s.Instance.Namespace), &s.pulse},
		LockConfig: resourcelock.ResourceLockConfig{Identity: s.identity},
		Labels:     map[string]string{resource.StateLabel: s.Instance.Label()},
	}
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          fencedLock{&lastingLock{LeaseLock: lock, store: s}, s.fence},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { leading <- held },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("set up the lease: %w", err)
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	// The elector's own release would come before it ends work's context, and so
	// keep work running without the lease for as long as the server is slow.
	defer func() {
		resign()
		<-ended
		release(context.WithoutCancel(ctx), lock)
	}()

	select {
	case <-ctx.Done():
		return ctx.Err()
	case elected := <-leading:
		held, end := s.fence.startTerm(elected)
		defer end()
		err := work(held)
		if held.Err() != nil {
			return ErrLeaseLost
		}
		return err
	}
}

// release gives up the lease if it is still ours. If that fails, it expires.
func release(ctx context.Context, lock *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(ctx, renewPeriod)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		_ = lock.Update(ctx, *record)
	}
}
