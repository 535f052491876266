package render

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// slowAfter is how long a render may keep others waiting.
	slowAfter = time.Second
	// extraWorkers bounds the memory that slow renders can take together.
	extraWorkers = 4
	// idleLifetime spans the renders of one commit, but not the gap to the next.
	idleLifetime = 5 * time.Second
)

// pool lends out workers. A render holds a seat until it ends, and a turn
// until it ends or proves slow.
type pool struct {
	seats, turns chan struct{}
	busy         sync.WaitGroup

	mu     sync.Mutex
	idle   []*idleWorker
	closed bool
}

type idleWorker struct {
	*worker
	expiry *time.Timer
}

func newPool(workers int) *pool {
	return &pool{seats: make(chan struct{}, workers+extraWorkers), turns: make(chan struct{}, workers)}
}

// acquire waits for a worker. The caller must call release when done with it.
func (p *pool) acquire(ctx context.Context) (w *worker, release func(), err error) {
	if err := enter(ctx, p.seats); err != nil {
		return nil, nil, err
	}
	if err := enter(ctx, p.turns); err != nil {
		<-p.seats
		return nil, nil, err
	}
	if w, err = p.take(); err != nil {
		<-p.turns
		<-p.seats
		return nil, nil, err
	}
	yieldTurn := sync.OnceFunc(func() { <-p.turns })
	slow := time.AfterFunc(slowAfter, yieldTurn)
	return w, func() {
		p.put(w)
		slow.Stop()
		yieldTurn()
		<-p.seats
	}, nil
}

func enter(ctx context.Context, semaphore chan struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take prefers the worker used last, so that the others expire.
func (p *pool) take() (*worker, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	for len(p.idle) > 0 {
		w := p.remove(len(p.idle) - 1)
		if w.alive() {
			p.busy.Add(1)
			return w, nil
		}
		w.stop()
	}
	w, err := startWorker()
	if err == nil {
		p.busy.Add(1)
	}
	return w, err
}

func (p *pool) put(w *worker) {
	defer p.busy.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !w.alive() || len(p.idle) == cap(p.turns) {
		w.stop()
		return
	}
	idle := &idleWorker{worker: w}
	idle.expiry = time.AfterFunc(idleLifetime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, idle); i >= 0 {
			p.remove(i).stop()
		}
	})
	p.idle = append(p.idle, idle)
}

func (p *pool) remove(i int) *worker {
	idle := p.idle[i]
	idle.expiry.Stop()
	p.idle = slices.Delete(p.idle, i, i+1)
	return idle.worker
}

// close stops the idle workers and waits for the busy ones to be released.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for len(p.idle) > 0 {
		p.remove(0).stop()
	}
	p.mu.Unlock()
	p.busy.Wait()
}
