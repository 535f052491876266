package engine

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/trouble"
)

// Status returns the present status. The caller may keep it.
func (e *Engine) Status() status.Cluster { return e.status.statusOf(e.View()) }

// Objects lists what a path owns or compares, with its health. It makes no request.
func (e *Engine) Objects(path string) []managed.ObjectHealth { return e.View().Listing(path) }

// CheckedStatus returns a path's status once it rests on a comparison, and not on what was stored. It is empty if there is no such path.
func (e *Engine) CheckedStatus(ctx context.Context, name string) (now status.Path, err error) {
	_, err = e.Await(ctx, func(v *managed.View) bool {
		p := v.Path(name)
		if now = (status.Path{}); p != nil && p.Concluded != nil {
			now = v.StatusOf(p)
		}
		return p == nil || now.Checked
	})
	return now, err
}

func (e *Engine) publishStatus() {
	var last status.Cluster
	troubles := trouble.NewTracker(e.State, e.Journal)
	defer troubles.Stop()
	e.Follow(e.ctx, func(v *managed.View) {
		current := e.status.statusOf(v)
		// One sync has no chat, and would keep the next daemon from telling it.
		if !e.options.Once {
			troubles.Note(v, current)
		}
		if reflect.DeepEqual(current, last) {
			return
		}
		if last = current; e.options.OnStatus != nil {
			e.options.OnStatus(current)
		}
		revisions := make([]string, 0, len(current.Paths))
		for _, path := range current.Paths {
			revisions = append(revisions, cmp.Or(path.Revision, current.Revision))
			for _, version := range path.HealthyVersions {
				revisions = append(revisions, version.Revision)
			}
			if o := v.RollbackOf(path.Path); o != nil {
				revisions = append(revisions, o.From, o.Revision, current.Revision)
			}
		}
		slices.Sort(revisions)
		e.Keep(slices.Compact(revisions))
	})
}

func (e *Engine) storeStatus() {
	backoff := retry.Backoff{First: retry.Default.First, Last: 5 * time.Second}
	e.Follow(e.ctx, func(*managed.View) {
		var warning sync.Once
		_ = backoff.Until(e.ctx, func(ctx context.Context) (bool, error) {
			err := e.status.write(ctx)
			if err != nil && ctx.Err() == nil {
				warning.Do(func() { e.Logger.Warn("cannot store the status; trying again", zap.Error(err)) })
			}
			return err == nil, nil
		})
	})
}

// statusWriter keeps an older status from being stored over a newer one.
type statusWriter struct {
	descriptions
	writing sync.Mutex
}

func (w *statusWriter) write(ctx context.Context) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.cluster.Store.WriteStatus(ctx, w.statusOf(w.cluster.View()))
}
