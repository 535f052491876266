package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Watch mirrors the objects of one scope, and knows when the mirror is not current.
type Watch struct {
	Scope    Scope
	client   *Client
	observer Observer
	mirror   *mirror
	// failure points to why the mirror is not current, or to nil.
	failure atomic.Pointer[error]
	streams streamRecord
	// tried is closed when the first list has succeeded or failed.
	tried     chan struct{}
	markTried func()
}

var errStarting = errors.New("the watch has not started yet")

func newWatch(client *Client, scope Scope, observer Observer) *Watch {
	w := &Watch{Scope: scope, client: client, observer: observer, mirror: newMirror(), tried: make(chan struct{})}
	w.markTried = sync.OnceFunc(func() { close(w.tried) })
	w.failure.Store(&errStarting)
	return w
}

// Client returns the client that the watch reads with.
func (w *Watch) Client() *Client { return w.client }

// Wait returns once the watch has first tried to list, with the reason it is not current, if any.
func (w *Watch) Wait(ctx context.Context) error {
	select {
	case <-w.tried:
		return *w.failure.Load()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// IsCurrent reports whether the mirror follows the cluster now.
func (w *Watch) IsCurrent() bool { return *w.failure.Load() == nil }

// Get returns an object, or nil if it is not in the scope.
func (w *Watch) Get(id resource.ID) *Item { return w.mirror.get(id) }

// Items returns all objects in the scope.
func (w *Watch) Items() []*Item { return w.mirror.list() }

// Offer puts the reply to one of our own requests into the mirror, so that the
// mirror is never older than what we have seen. The object must match the selector.
func (w *Watch) Offer(id resource.ID, version string, data []byte) {
	item := &Item{packed: pack(data)}
	item.Name, item.Namespace, item.ResourceVersion = id.Name, id.Namespace, version
	w.mirror.offer(id, item)
}

func (w *Watch) setFailure(err error) {
	if err != nil {
		err = fmt.Errorf("cannot watch %s: %w", w.Scope.Kind.Resource, err)
	}
	before := *w.failure.Swap(&err)
	w.markTried()
	if (before == nil) != (err == nil) || errors.Is(before, errStarting) {
		w.observer.Interrupted(w)
	}
}

// reflectorStore is the side of a watch that client-go's reflector writes to.
type reflectorStore struct{ *Watch }

func (s reflectorStore) Add(obj any) error    { return s.event(obj, Written) }
func (s reflectorStore) Update(obj any) error { return s.event(obj, Written) }
func (s reflectorStore) Delete(obj any) error { return s.event(obj, Removed) }
func (s reflectorStore) Resync() error        { return nil }

func (s reflectorStore) event(obj any, change Change) error {
	item, ok := obj.(*Item)
	if !ok {
		return fmt.Errorf("unexpected %T in a watch", obj)
	}
	if s.mirror.apply(item.ID(s.Scope.Kind), item, change) {
		s.observer.Changed(s.Watch, item, change)
	}
	return nil
}

// Replace takes in a whole list, and tells of all that differs from the mirror,
// which is how deletions during an outage are found.
func (s reflectorStore) Replace(list []any, version string) error {
	items := make(map[resource.ID]*Item, len(list))
	for _, obj := range list {
		if item, ok := obj.(*Item); ok {
			items[item.ID(s.Scope.Kind)] = item
		}
	}
	before := s.mirror.replace(items, version)
	for id, item := range items {
		if known := before[id]; known == nil || known.ResourceVersion != item.ResourceVersion {
			s.observer.Changed(s.Watch, item, Written)
		}
	}
	for id, item := range before {
		if items[id] == nil {
			s.observer.Changed(s.Watch, item, Vanished)
		}
	}
	return nil
}
