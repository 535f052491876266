// Package lanes shares out the requests that may be made to one cluster at once.
package lanes

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/retry"
)

const (
	// slowWork is the time after which an item gives up its lane, and marks its batch as slow.
	slowWork = time.Second
	// headStart is how long batches pause for a revert, which would otherwise queue behind them in the server.
	headStart = 30 * time.Millisecond
)

// Lanes bounds how many items all batches work on at once. Batches take turns, and one gets three quarters of the lanes at most.
// So that a path behind a hanging admission webhook holds up no other, a slow batch leaves them. It goes on
// in one lane of its own, and in half as many again, which all slow batches share.
type Lanes struct {
	fast, slow slots
	perBatch   int
	// pausedUntil is in Unix nanoseconds.
	pausedUntil atomic.Int64
}

// slots holds a value for each one that is taken. Those who wait are served in order.
type slots chan struct{}

// New returns so many lanes.
func New(count int) *Lanes {
	return &Lanes{fast: make(slots, count), slow: make(slots, count-count/2), perBatch: count - count/4}
}

// GiveWay has all batches send nothing new for a moment.
func (l *Lanes) GiveWay() { l.pausedUntil.Store(time.Now().Add(headStart).UnixNano()) }

// Each calls work for all items, several at once. It skips the rest once ctx has ended.
func Each[T any](ctx context.Context, l *Lanes, items []T, work func(i int, item T)) {
	b := l.newBatch()
	for i, item := range items {
		b.start(ctx, func() { work(i, item) })
	}
	b.working.Wait()
}

// batch is the items of one caller.
type batch struct {
	*Lanes
	share, own slots
	working    sync.WaitGroup
	// overdue counts the items that have passed slowWork and go on. wasSlow says that the last to end had passed it.
	overdue atomic.Int32
	wasSlow atomic.Bool
}

func (l *Lanes) newBatch() *batch {
	return &batch{Lanes: l, share: make(slots, l.perBatch), own: make(slots, 1)}
}

// start waits for a lane and has the work done there, unless ctx has ended.
func (b *batch) start(ctx context.Context, work func()) (started bool) {
	lane := b.take(ctx)
	if lane == nil {
		return false
	}
	b.working.Go(func() {
		defer func() { <-b.share }()
		if pause := time.Until(time.Unix(0, b.pausedUntil.Load())); pause > 0 {
			retry.Sleep(ctx, min(pause, headStart))
		}
		overdue := time.AfterFunc(slowWork, func() {
			if b.overdue.Add(1); lane == b.fast {
				<-lane
			}
		})
		work()
		inTime := overdue.Stop()
		if b.wasSlow.Store(!inTime); !inTime {
			b.overdue.Add(-1)
		}
		if inTime || lane != b.fast {
			<-lane
		}
	})
	return true
}

func (b *batch) isSlow() bool { return b.overdue.Load() > 0 || b.wasSlow.Load() }

// take takes one of the batch's share, and returns the slots of which it has taken a lane. That is nil if ctx has ended.
func (b *batch) take(ctx context.Context) slots {
	if takeEither(ctx, b.share, nil) == nil {
		return nil
	}
	if b.isSlow() {
		return takeEither(ctx, b.own, b.slow)
	}
	return takeEither(ctx, b.fast, nil)
}

func takeEither(ctx context.Context, one, other slots) slots {
	if ctx.Err() != nil {
		return nil
	}
	select {
	case one <- struct{}{}:
		return one
	case other <- struct{}{}:
		return other
	case <-ctx.Done():
		return nil
	}
}
