package daemon

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/report"
)

// successorEvery is how often a daemon that has lost its lease asks whether anyone holds it again.
const successorEvery = 10 * time.Second

// former is what served a cluster until this process lost the lease. The reporter may be nil.
type former struct {
	engine   *engine.Engine
	reporter *report.Reporter
	// until is when the lease was last renewed.
	until time.Time
}

// formers keeps them for the dashboard, which has nothing else to show while the API server is down. The zero value is ready.
type formers struct {
	mu sync.Mutex
	// served lasts as long as the dashboard, and is nil if there is none.
	served context.Context
	byName map[string]*former
}

func (f *formers) list() []*former {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.byName))
}

// keepFor has engines remembered until ctx ends.
func (f *formers) keepFor(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.served = ctx
}

// remember keeps an engine that has stopped, until the lease has a holder again.
func (d *daemon) remember(e *engine.Engine, reporter *report.Reporter) {
	f := &d.formers
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.served == nil || e.Idle {
		return
	} else if f.byName == nil {
		f.byName = map[string]*former{}
		go f.forgetOnceLed(f.served, d)
	}
	f.byName[e.Store.Instance.Cluster] = &former{engine: e, reporter: reporter, until: d.Engine.Store.Renewed()}
}

func (f *formers) forgetOnceLed(ctx context.Context, d *daemon) {
	_ = wait.PollUntilContextCancel(ctx, successorEvery, false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, successorEvery)
		defer cancel()
		holder, err := d.Engine.Store.Holder(ctx)
		return err == nil && holder != "", nil
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byName = nil
}
