package lanes

import (
	"context"
	"sync"
)

// Queue works on items that keep arriving, in lanes of its own. The items under one key make one batch.
type Queue[T any] struct {
	lanes   *Lanes
	work    func(T)
	feeding sync.WaitGroup

	mu       sync.Mutex
	backlogs map[string]*backlog[T]
}

// backlog has a goroutine that starts its items, for as long as any wait or are worked on.
type backlog[T any] struct {
	*batch
	waiting    []T
	unfinished int
	// changed tells that goroutine of a new item, or of the end of the last.
	changed *sync.Cond
}

// NewQueue returns one with so many lanes.
func NewQueue[T any](count int, work func(T)) *Queue[T] {
	return &Queue[T]{lanes: New(count), work: work, backlogs: map[string]*backlog[T]{}}
}

// Add never waits. Items are dropped once ctx has ended.
func (q *Queue[T]) Add(ctx context.Context, key string, item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.backlogs[key]
	if b == nil {
		b = &backlog[T]{batch: q.lanes.newBatch(), changed: sync.NewCond(&q.mu)}
		q.backlogs[key] = b
		q.feeding.Go(func() {
			for item, ok := q.next(key); ok; item, ok = q.next(key) {
				if !b.start(ctx, func() { q.work(item); q.finish(b) }) {
					q.finish(b)
				}
			}
			b.working.Wait()
		})
	}
	b.waiting, b.unfinished = append(b.waiting, item), b.unfinished+1
	b.changed.Signal()
}

// next waits for an item of the key, or removes its backlog once all are finished.
func (q *Queue[T]) next(key string) (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.backlogs[key]
	for len(b.waiting) == 0 {
		if b.unfinished == 0 {
			delete(q.backlogs, key)
			return item, false
		}
		b.changed.Wait()
	}
	item, b.waiting = b.waiting[0], b.waiting[1:]
	return item, true
}

func (q *Queue[T]) finish(b *backlog[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.unfinished--; b.unfinished == 0 {
		b.changed.Signal()
	}
}

// IsBusy reports whether items wait that will soon have their turn.
func (q *Queue[T]) IsBusy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range q.backlogs {
		if len(b.waiting) > 0 && !b.isSlow() {
			return true
		}
	}
	return false
}

// Wait returns when all items are finished or dropped. It must not run beside Add.
func (q *Queue[T]) Wait() { q.feeding.Wait() }
