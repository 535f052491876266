package lanes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

const hang = 30 * time.Second

// gauge keeps the most items that were worked on at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) work(d time.Duration) {
	g.add(1)
	time.Sleep(d)
	g.add(-1)
}

func (g *gauge) add(n int) (now int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
	return g.now
}

func TestQuickWorkStaysWithinTheLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, all, each := New(16), &gauge{}, make([]gauge, 3)
		var batches sync.WaitGroup
		for b := range each {
			batches.Go(func() {
				Each(t.Context(), l, make([]int, 100), func(int, int) {
					each[b].add(1)
					all.work(100 * time.Millisecond)
					each[b].add(-1)
				})
			})
		}
		batches.Wait()
		assert.Equal(t, 16, all.most)
		assert.LessOrEqual(t, max(each[0].most, each[1].most, each[2].most), 12)
	})
}

func TestBatchesThatHangHoldUpNoOther(t *testing.T) {
	for _, hanging := range []int{1, 2, 20} {
		for own, limit := range map[time.Duration]time.Duration{time.Millisecond: 5 * slowWork, 2 * slowWork: hang / 2} {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				l, all := New(16), &gauge{}
				var batches sync.WaitGroup
				for range hanging {
					batches.Go(func() { Each(ctx, l, make([]int, 100), func(int, int) { all.work(hang) }) })
				}
				synctest.Wait()
				started := time.Now()
				Each(ctx, l, make([]int, 6), func(int, int) { time.Sleep(own) })
				assert.Less(t, time.Since(started), limit, "%d hang", hanging)

				time.Sleep(2 * hang)
				assert.LessOrEqual(t, all.add(0), 8+hanging, "what has proved slow has few lanes")
				cancel()
				batches.Wait()
			})
		}
	}
}

func TestAQueueServesAKeyWhileAnotherHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var quick atomic.Int32
		q := NewQueue(16, func(d time.Duration) {
			if time.Sleep(d); d == 0 {
				quick.Add(1)
			}
		})
		for i := range 100 {
			q.Add(ctx, fmt.Sprint(i%3), hang)
		}
		synctest.Wait()
		assert.True(t, q.IsBusy())
		for range 50 {
			q.Add(ctx, "quick", 0)
		}
		time.Sleep(3 * slowWork)
		assert.EqualValues(t, 50, quick.Load())
		assert.False(t, q.IsBusy(), "nobody waits for what is slow")
		cancel()
		q.Wait()
		assert.Empty(t, q.backlogs)
	})
}
