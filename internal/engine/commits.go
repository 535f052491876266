package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// fetchPatience bounds the wait for Git before reverts are let loose.
const fetchPatience = 10 * time.Second

// SyncTip fetches the remote's tip and hands it to the paths. The error says why
// Git could not be read; a commit that is refused shows in the status instead.
func (e *Engine) SyncTip(ctx context.Context) error { return e.SyncSince(ctx, time.Now()) }

// SyncSince makes do with a fetch that another engine began after that time.
func (e *Engine) SyncSince(ctx context.Context, since time.Time) error {
	return e.commits.fetch(ctx, since)
}

// fetchNow tells whoever else follows the remote, too.
func (e *Engine) fetchNow(ctx context.Context) {
	if e.options.OnFetch != nil {
		e.options.OnFetch()
	}
	_ = e.SyncTip(ctx) // The status tells of a failure.
}

// lookForCommits comes before reverts are let loose, since whoever asks for that may just have pushed.
func (e *Engine) lookForCommits(ctx context.Context) {
	if e.options.Once {
		return
	}
	ctx, fetched := context.WithTimeout(ctx, fetchPatience)
	e.running.Go(func() {
		defer fetched()
		e.fetchNow(e.ctx)
	})
	<-ctx.Done()
}

// commits hands them to the paths in the order in which they were fetched.
type commits struct {
	cluster   *installation.Cluster
	overrides *overrides
	renderer  *prepare.Renderer
	// lifetime is the engine's, since an expansion leaves slow renders running. Once is that of the options.
	lifetime context.Context
	once     bool
	// rescheduled hears that expansion has changed.
	rescheduled chan struct{}

	mu sync.Mutex
	// filed holds the requests from before the start that are still to be acted on.
	filed []filedRequest
	// expansion is that of the head.
	expansion expansion
}

func (cs *commits) fetch(ctx context.Context, since time.Time) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	snapshot, err := cs.cluster.Fetch(ctx, since)
	if unsigned, ok := errors.AsType[*source.UnsignedError](err); ok {
		cs.cluster.Store.NoteFetch()
		cs.noteBranch()
		cs.reject(unsigned.Revision, err)
		return nil
	} else if err == nil {
		cs.cluster.Store.NoteFetch()
		err = cs.catchUpOnOverrides(ctx)
	}
	if err == nil {
		cs.noteBranch()
		cs.advance(snapshot)
	} else if ctx.Err() == nil {
		cs.unreachable(err)
	}
	return err
}

// catchUpOnOverrides acts on the requests that were filed while no daemon ran, before anything is
// reverted or deployed. Those that must wait, as a pin does for Git, are kept for the next call.
func (cs *commits) catchUpOnOverrides(ctx context.Context) (err error) {
	cs.filed = slices.DeleteFunc(cs.filed, func(filed filedRequest) bool {
		_, failure := cs.overrides.carryOutOnce(ctx, filed.outcome, filed.request)
		err = cmp.Or(err, failure)
		return failure == nil
	})
	return err
}

// noteBranch puts the remote's position into the status, after a fetch.
func (cs *commits) noteBranch() {
	position := cs.cluster.Remote.Position()
	cs.cluster.Update(func(c *managed.Change) {
		isFirst := c.Head == nil && c.Cluster.ConfigError == ""
		if !isFirst && position.Branch == c.Cluster.Branch && position.Default == c.Cluster.DefaultBranch {
			return
		}
		cluster := c.EditCluster()
		outdated := cluster.BranchNotes()
		cluster.Notes = slices.DeleteFunc(slices.Clone(cluster.Notes), func(note string) bool { return slices.Contains(outdated, note) })
		cluster.Branch, cluster.DefaultBranch = position.Branch, position.Default
		for _, note := range cluster.BranchNotes() {
			cluster.Notes = append(cluster.Notes, note)
			cs.cluster.Logger.Warn(note)
		}
	})
}

// advance hands a commit to every path and waits for none. The same snapshot again costs nothing, unless
// its expansion has read the cluster.
func (cs *commits) advance(snapshot *source.Snapshot) {
	v, log := cs.cluster.View(), cs.cluster.Logger
	if v.Cluster.FetchError != "" {
		log.Info("the repository can be read again")
		cs.cluster.Update(func(c *managed.Change) { c.EditCluster().FetchError = "" })
	}
	if v.Head == snapshot && v.Cluster.ConfigError == "" {
		if cs.expansion.Live {
			cs.expandAgain(false)
		}
		return
	}
	configuration, err := cs.cluster.Configuration(snapshot)
	if err != nil {
		cs.reject(snapshot.Revision(), err)
		return
	}
	if configuration.Expands() {
		cs.cluster.Update((*managed.Change).AwaitExpansion)
	}
	if cs.expansion = (expansion{written: configuration}); cs.expand(snapshot, false) {
		cs.handOut(snapshot)
	}
}

// handOut gives every path its target by the last expansion.
func (cs *commits) handOut(snapshot *source.Snapshot) {
	configuration := cs.expansion.Config
	cs.cluster.Logger.Info("syncing", zap.String("revision", snapshot.Revision()), zap.Int("paths", len(configuration.Paths)))
	cs.cluster.Update(func(c *managed.Change) {
		for name, t := range c.Advance(snapshot, configuration, cs.cluster.Store) {
			c.Retarget(name, t.PinnedAt(c.PinOf(name)))
		}
	})
}

// reject fails a commit as a whole. The last good one stays in force.
func (cs *commits) reject(revision string, cause error) {
	if before := cs.cluster.View().Cluster; before.Revision != revision || before.ConfigError != cause.Error() {
		cs.cluster.Journal.Record(audit.Entry{
			Type: audit.Sync, Revision: revision, Reason: status.ConfigInvalid,
			Message: "the commit deploys nothing: " + cause.Error(), Failed: true,
		})
		cs.warn("ConfigInvalid", cause)
	}
	cs.cluster.Update(func(c *managed.Change) {
		cluster := c.EditCluster()
		cluster.Revision, cluster.ConfigError, cluster.FetchError = revision, cause.Error(), ""
		c.FallBack()
	})
}

// unreachable notes that Git cannot be read. Drift is still handled.
func (cs *commits) unreachable(cause error) {
	if cs.cluster.View().Cluster.FetchError == "" {
		cs.warn("FetchFailed", cause)
	}
	cs.cluster.Update(func(c *managed.Change) {
		c.EditCluster().FetchError = cause.Error()
		c.FallBack()
	})
}

func (cs *commits) warn(reason string, cause error) {
	cs.cluster.Journal.StateEvent(cs.cluster.Store.Instance.Name("status"), corev1.EventTypeWarning, reason, cause.Error())
}
