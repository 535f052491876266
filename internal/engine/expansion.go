package engine

import (
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/source"
)

// sourcePatience is how long a commit waits for another source, where its paths can be told without that.
const sourcePatience = 3 * time.Second

// expansionRetries paces the expansions in which some path fails for a reason outside the repository.
var expansionRetries = retry.Backoff{First: time.Second, Last: time.Minute}

// expansion is what the head's configuration came to.
type expansion struct {
	expand.Tree
	written *config.Config
	// stuck counts the expansions in a row that were.
	stuck int
}

// expand reports whether it ended before the engine did.
func (cs *commits) expand(snapshot *source.Snapshot, retry bool) bool {
	x := &cs.expansion
	in := expand.Input{Snapshot: snapshot, Config: x.written, Following: true, Retry: retry}
	if !cs.once {
		in.Patience = sourcePatience
	}
	tree, err := cs.renderer.Expand(cs.lifetime, in)
	if err != nil {
		return false
	}
	if x.Tree, x.stuck = tree, x.stuck+1; !tree.Stuck {
		x.stuck = 0
	} else if again := time.Now().Add(expansionRetries.After(x.stuck)); x.Due.IsZero() || again.Before(x.Due) {
		x.Due = again
	}
	select {
	case cs.rescheduled <- struct{}{}:
	default:
	}
	return true
}

// expandAgain gives the paths new targets at the same commit if other sources or the cluster have changed them, and reports that.
// While a newer commit is refused, all stays as it is.
func (cs *commits) expandAgain(retry bool) (changed bool) {
	v, before := cs.cluster.View(), cs.expansion.Config
	if before == nil || v.Cluster.ConfigError != "" {
		cs.expansion.Due = time.Time{}
		return false
	}
	if changed = cs.expand(v.Head, retry) && !expand.Same(before, cs.expansion.Config); changed {
		cs.expansion.stuck = 0
		cs.handOut(v.Head)
	}
	return changed
}

// followSources expands the head again whenever another source is due.
func (e *Engine) followSources() {
	cs := &e.commits
	for {
		var due <-chan time.Time
		cs.mu.Lock()
		if at := cs.expansion.Due; !at.IsZero() && !time.Now().Before(at) {
			cs.expandAgain(false)
		}
		if at := cs.expansion.Due; !at.IsZero() {
			due = time.After(max(time.Until(at), time.Second))
		}
		cs.mu.Unlock()
		select {
		case <-due:
		case <-cs.rescheduled:
			// It may be the loop's own, and a source that is always due must not keep it busy.
			retry.Sleep(e.ctx, time.Second/2)
		case <-e.ctx.Done():
			return
		}
	}
}

// SettleChildren is Settle for a single sync, in which one child may bring the Secret or the API that another is rendered with.
func (e *Engine) SettleChildren(ctx context.Context) error {
	const maxRounds = 20
	cs := &e.commits
	for round := 0; ; round++ {
		if err := e.Settle(ctx); err != nil || round == maxRounds {
			return err
		}
		cs.mu.Lock()
		changed := (cs.expansion.Live || cs.expansion.Stuck) && cs.expandAgain(true)
		if cs.mu.Unlock(); !changed {
			return nil
		}
	}
}
