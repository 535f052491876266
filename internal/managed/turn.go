package managed

import (
	"sync"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// turn lets one goroutine at a time work on an object. It lasts as long as the object is in any inventory.
type turn struct {
	mu      sync.Mutex
	memory  Memory
	writing atomic.Bool
}

// Memory is what one piece of work on an object leaves to the next.
type Memory struct {
	Fight drift.Fight
	// Retry spaces out failing checks and reverts.
	Retry Retry
	// Allowed sums up the permitted edits that were recorded already. It is nil before the first comparison.
	Allowed *string
}

// Work calls do while nobody else works on the object, so that a revert and a commit's write
// never cross. It reports false, and does nothing, for an object that is in no inventory.
func (s *State) Work(id resource.ID, do func(*Memory)) bool {
	t := s.View().Object(id).turn
	if t == nil {
		return false
	}
	t.mu.Lock()
	if s.View().Object(id).turn != t {
		t.mu.Unlock()
		return s.Work(id, do)
	}
	defer t.mu.Unlock()
	do(&t.memory)
	return true
}

// StartWrite says that a write of ours is on its way, which admission is about to hear of, until done is called.
func (obj Object) StartWrite() (done func()) {
	obj.turn.writing.Store(true)
	return func() { obj.turn.writing.Store(false) }
}

// IsBeingWritten reports whether such a write is on its way.
func (obj Object) IsBeingWritten() bool { return obj.turn.writing.Load() }
