// Package lanes shares out the requests that may be made to one cluster at once.
package lanes

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-gitops/holdfast/internal/retry"
)

const (
	// slowWork is the time from which one item's work marks its whole batch as slow.
	slowWork = time.Second
	// headStart is how long batches pause for a revert, which would otherwise queue behind them in the server.
	headStart = 30 * time.Millisecond
)

// Lanes bounds how many requests all batches make at once. So that a path behind
// a slow admission webhook holds up no other, one batch gets three quarters of
// them at most, and the batches that have proved slow get half between them.
type Lanes struct {
	all, slow *semaphore.Weighted
	perBatch  int
	// pausedUntil is in Unix nanoseconds.
	pausedUntil atomic.Int64
}

// New returns so many lanes.
func New(count int) *Lanes {
	return &Lanes{all: semaphore.NewWeighted(int64(count)), slow: semaphore.NewWeighted(int64(count - count/2)), perBatch: count - count/4}
}

// GiveWay has all batches send nothing new for a moment.
func (l *Lanes) GiveWay() { l.pausedUntil.Store(time.Now().Add(headStart).UnixNano()) }

// Each calls work for all items, several at once. It skips the rest once ctx has ended.
func Each[T any](ctx context.Context, l *Lanes, items []T, work func(i int, item T)) {
	var (
		group sync.WaitGroup
		next  atomic.Int64
		slow  atomic.Bool
	)
	one := func(i int) {
		if slow.Load() {
			if l.slow.Acquire(ctx, 1) != nil {
				return
			}
			defer l.slow.Release(1)
		}
		if l.all.Acquire(ctx, 1) != nil {
			return
		}
		defer l.all.Release(1)
		if pause := time.Until(time.Unix(0, l.pausedUntil.Load())); pause > 0 {
			retry.Sleep(ctx, min(pause, headStart))
		}
		started := time.Now()
		work(i, items[i])
		slow.Store(time.Since(started) > slowWork)
	}
	for range min(l.perBatch, len(items)) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
				one(i)
			}
		})
	}
	group.Wait()
}
