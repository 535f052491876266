package report

import (
	"context"
	"slices"
	"sync"
)

// queue holds the tasks that callers have submitted and wait for.
type queue struct {
	mu    sync.Mutex
	tasks []*task
}

func (q *queue) add(t *task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, t)
}

func (q *queue) remove(t *task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = slices.DeleteFunc(q.tasks, func(other *task) bool { return other == t })
}

func (q *queue) list() (tasks []task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.tasks {
		tasks = append(tasks, *t)
	}
	return tasks
}

// submit has the worker run one task, with its pacing and retries, and returns what
// came of it. A reply may be lost, so a task that writes must be safe to run again.
func (r *Reporter) submit(ctx context.Context, t task) error {
	outcome := make(chan error, 1)
	t.finish = func(err error) {
		r.queue.remove(&t)
		outcome <- err
	}
	r.queue.add(&t)
	wake(r.changed)
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		r.queue.remove(&t)
		return ctx.Err()
	}
}

// submitFor is submit for a task with a result.
func submitFor[T any](ctx context.Context, r *Reporter, t task, run func(context.Context, *worker) (T, error)) (result T, err error) {
	var got T
	t.run = func(ctx context.Context) (err error) {
		got, err = run(ctx, r.worker)
		return err
	}
	if err = r.submit(ctx, t); err == nil {
		result = got
	}
	return result, err
}
