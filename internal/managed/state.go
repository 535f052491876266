package managed

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/immutable"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

// Loops is what runs for the writer of a cluster's state. Its methods must not block.
type Loops interface {
	// StartPath is called when a path has got its first target.
	StartPath(name string)
	// CheckAfter asks for an object to be compared with its record.
	CheckAfter(id resource.ID, delay time.Duration)
	// HasChecks reports whether any object waits for that now.
	HasChecks() bool
}

// State holds the newest view.
type State struct {
	// loops is nil for a reader, and watches too for a fork.
	loops   Loops
	watches *kube.Watches

	mu   sync.Mutex
	view atomic.Pointer[View]
}

// New returns a state without paths. Without loops, nothing follows from a change.
func New(setup Setup, watches *kube.Watches, loops Loops) *State {
	s := &State{loops: loops, watches: watches}
	s.view.Store(&View{
		Setup: &setup, paths: immutable.NewSortedMap[string, *Path](nil), replaced: make(chan struct{}),
		owners: immutable.NewMap[resource.ID, string](idHasher{}), scaleTargets: immutable.NewMap[resource.ID, resource.ID](idHasher{}),
		waiting: immutable.NewSortedMap[string, string](nil),
	})
	return s
}

// Fork returns a state that starts from the view, and whose changes reach nothing else. It knows
// no Secret's value, since an untrusted change could test its guesses by what is masked.
func (v View) Fork() *State {
	setup, s := *v.Setup, &State{}
	setup.Secrets = &fields.KnownSecrets{}
	v.Setup, v.replaced = &setup, make(chan struct{})
	s.view.Store(&v)
	s.Update(func(c *Change) {
		for p := range c.Paths() {
			forked := c.Edit(p.Name)
			forked.Inventory, forked.Records, forked.unstored = nil, nil, nil
		}
	})
	return s
}

// View returns the newest one, and never waits.
func (s *State) View() *View { return s.view.Load() }

// Update makes one change, which others see whole or not at all. The function must neither block nor call Update.
func (s *State) Update(change func(*Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.View()
	c := &Change{View: before, state: s}
	if change(c); c.View != before {
		s.view.Store(c.View)
		close(before.replaced)
	}
	if s.loops != nil {
		for _, effect := range c.effects {
			effect(s.loops)
		}
	}
}

// EditPath is an Update of one path's own fields.
func (s *State) EditPath(name string, edit func(*Path)) {
	s.Update(func(c *Change) { edit(c.Edit(name)) })
}

// EditObject is an Update of one object. It does nothing to an object that is in no inventory.
func (s *State) EditObject(id resource.ID, edit func(*Object)) {
	s.Update(func(c *Change) {
		obj := c.Object(id)
		edit(&obj)
		c.Put(obj)
	})
}

// CheckAfter has an object compared with its record after the delay.
func (s *State) CheckAfter(id resource.ID, delay time.Duration) {
	if s.loops != nil {
		s.loops.CheckAfter(id, delay)
	}
}

// Await returns the first view for which done is true.
func (s *State) Await(ctx context.Context, done func(*View) bool) (*View, error) {
	for {
		v := s.View()
		if done(v) {
			return v, nil
		}
		select {
		case <-v.replaced:
			retry.Sleep(ctx, 5*time.Millisecond) // Changes come in bursts.
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

const (
	// followPause, with pausePerObject, bounds the work of a follower, which may visit every object.
	followPause    = 25 * time.Millisecond
	pausePerObject = 10 * time.Microsecond
	// followDelay is how long a change may go untold while work goes on, so that a small commit costs one status.
	followDelay = time.Second
)

// Follow calls act at once and after changes, until ctx ends: as soon as the loops rest, or after a second.
func (s *State) Follow(ctx context.Context, act func(*View)) {
	isAtRest := func(context.Context) (bool, error) {
		for p := range s.View().Paths() {
			if p.Busy || p.Due {
				return false, nil
			}
		}
		return !s.loops.HasChecks(), nil
	}
	for ctx.Err() == nil {
		v := s.View()
		act(v)
		retry.Sleep(ctx, followPause+time.Duration(v.ObjectCount())*pausePerObject)
		select {
		case <-v.replaced:
		case <-ctx.Done():
		}
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, followDelay, true, isAtRest)
	}
}
