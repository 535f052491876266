package kube

import (
	"context"
	"sync"
)

// Change says what happened to an item of a watch.
type Change int

const (
	// Written is an addition or an update.
	Written Change = iota
	// Removed comes with the item's final state. The object may only have left the selector.
	Removed
	// Vanished is a removal that the watch missed, and comes with the last state seen.
	Vanished
)

// Observer hears of changes in a watch. Its functions must not block.
type Observer struct {
	// Changed is called after an item was added, changed or removed from the watch.
	Changed func(w *Watch, item *Item, change Change)
	// Interrupted is called when the watch stops or starts being current.
	Interrupted func(w *Watch)
}

// Watches shares one watch among all who ask for the same scope as the same user.
type Watches struct {
	ctx      context.Context
	observer Observer
	running  sync.WaitGroup

	mu   sync.Mutex
	open map[watchKey]*sharedWatch
}

type sharedWatch struct {
	*Watch
	users int
	stop  context.CancelFunc
}

type watchKey struct {
	Scope
	client *Client
}

// NewWatches returns a set whose watches end with ctx.
func NewWatches(ctx context.Context, observer Observer) *Watches {
	return &Watches{ctx: ctx, observer: observer, open: map[watchKey]*sharedWatch{}}
}

// Acquire returns the watch for the scope, started if need be. Each call needs a Release.
func (ws *Watches) Acquire(client *Client, scope Scope) *Watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	key := watchKey{scope, client}
	w := ws.open[key]
	if w == nil {
		ctx, stop := context.WithCancel(ws.ctx)
		w = &sharedWatch{Watch: newWatch(client, scope, ws.observer), stop: stop}
		ws.open[key] = w
		ws.running.Go(func() { w.run(ctx) })
	}
	w.users++
	return w.Watch
}

// Release ends the watch once its last user has released it.
func (ws *Watches) Release(w *Watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	key := watchKey{w.Scope, w.client}
	if open := ws.open[key]; open != nil && open.Watch == w {
		if open.users--; open.users == 0 {
			open.stop()
			delete(ws.open, key)
		}
	}
}

// Count returns the number of open watches.
func (ws *Watches) Count() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.open)
}

// Wait returns once the context has ended and all watches with it.
func (ws *Watches) Wait() { ws.running.Wait() }
