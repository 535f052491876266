package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/managed"
)

// bystanderTurn is several times what a pass takes that has nothing to do. One that has lets the next go after it.
const bystanderTurn = 2 * time.Millisecond

// Bystanders lines up the paths whose own folders a commit has left alone. Each still makes its pass, since it may
// read other files too. But hundreds of them at once would keep the path that has changed from the cores and the state.
type Bystanders chan struct{}

// NewBystanders returns the line for one cluster.
func NewBystanders() Bystanders { return make(Bystanders, 1) }

// await returns when it is the path's turn, or ctx has ended. Done may be called to end the turn early.
func (b Bystanders) await(ctx context.Context, p *managed.Path) (done func()) {
	if !isBystander(p) {
		return func() {}
	}
	select {
	case b <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	next := sync.OnceFunc(func() { <-b })
	overdue := time.AfterFunc(bystanderTurn, next)
	return func() { overdue.Stop(); next() }
}

func isBystander(p *managed.Path) bool {
	before, t := p.Rendered, p.Target
	hasChanged := func(folder string) bool { return before.Snapshot.Hash(folder) != t.Snapshot.Hash(folder) }
	return before != nil && before.Snapshot != nil && t.Snapshot != nil && before.Snapshot != t.Snapshot &&
		!slices.ContainsFunc(t.Settings.Folders(), hasChanged)
}
