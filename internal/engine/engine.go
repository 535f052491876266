// Package engine runs the loops that keep one cluster in line with Git, and decides nothing itself.
//
// Each path has a goroutine that takes it to the commit. Drift is handled apart from that, by workers
// that watch events feed, so a long sync delays no revert. Others answer requests and publish the status.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/rollout"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// shutdownTime bounds the storing of state at the end.
const shutdownTime = 5 * time.Second

// Options configures an engine.
type Options struct {
	installation.Options
	History state.Retention
	// Selector is a hub's, for its status.
	Selector string
	// Admission says that there is a webhook, which rules by the engine's view.
	Admission bool
	// Once says that the engine syncs one commit: there is no next poll to wait
	// for, and requests for a newer commit are left to the next writer.
	Once bool

	// OnFetch hears of a request to fetch, OnStatus of each new status, OnStep of each write, and OnEntry of all that happens.
	// They must not block.
	OnFetch  func()
	OnStatus func(status.Cluster)
	OnStep   func(plan.Step)
	OnEntry  func(audit.Entry)
	// OnRequest answers the requests that concern the forge, or the daemon as a whole. Without it, they are left to the next writer.
	OnRequest func(context.Context, *Engine, state.Request) *state.Answer
}

// Engine is the writer of one cluster's state. Its caller must hold the lease.
type Engine struct {
	*installation.Cluster
	options    Options
	renderer   *prepare.Renderer
	writer     *apply.Writer
	bystanders rollout.Bystanders

	// checks holds the objects to compare, and notices the state's ConfigMaps and Secrets to look at.
	checks  workqueue.TypedDelayingInterface[resource.ID]
	notices workqueue.TypedDelayingInterface[string]
	// checking has taken those from checks, and lets the paths take turns.
	checking *lanes.Queue[resource.ID]
	// stateWatch and keyWatch show those.
	stateWatch, keyWatch *kube.Watch

	commits   commits
	overrides overrides
	status    statusWriter

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start loads the stored state and starts the engine, which does nothing to the
// cluster until SyncTip is called. It works until ctx ends or Stop is called.
func Start(ctx context.Context, options Options) (*Engine, error) {
	e := &Engine{
		options: options, checks: workqueue.NewTypedDelayingQueue[resource.ID](), notices: workqueue.NewTypedDelayingQueue[string](),
		bystanders: rollout.NewBystanders(),
	}
	e.checking = lanes.NewQueue(cmp.Or(options.Concurrency, installation.DefaultConcurrency), e.checkObject)
	e.ctx, e.cancel = context.WithCancel(ctx)
	if err := e.open(); err != nil {
		e.halt()
		return nil, err
	}
	e.watchState()
	e.running.Go(e.checkObjects)
	e.running.Go(e.followState)
	e.running.Go(e.publishStatus)
	e.running.Go(e.storeStatus)
	e.running.Go(e.expireOverrides)
	e.running.Go(e.traceHistory)
	if !options.Once {
		e.running.Go(e.followSources)
		e.running.Go(e.storeCompared)
	}
	e.running.Go(func() { e.Journal.Run(e.ctx) })
	return e, nil
}

func (e *Engine) halt() {
	e.cancel()
	e.checks.ShutDown()
	e.notices.ShutDown()
	if e.running.Wait(); e.Cluster != nil {
		e.Close()
	}
}

// Stop ends all work, and stores what is not stored yet while held, the lease's context, lasts.
func (e *Engine) Stop(held context.Context) error {
	e.halt()
	ctx, cancel := context.WithTimeout(held, shutdownTime)
	defer cancel()
	err := e.Journal.Flush(ctx)
	for p := range e.View().Paths() {
		err = cmp.Or(p.Records.Flush(ctx), err)
	}
	if e.options.OnStatus != nil {
		e.options.OnStatus(e.Status())
	}
	err = cmp.Or(e.status.write(ctx), err)
	e.Journal.Drain(ctx)
	e.Leave()
	return err
}

// Settle waits until nothing more will happen without a new commit or someone's help.
func (e *Engine) Settle(ctx context.Context) error {
	if err := e.stateWatch.Wait(ctx); ctx.Err() != nil {
		return err
	}
	_, err := e.Await(ctx, func(v *managed.View) bool {
		for p := range v.Paths() {
			if v.Cluster.ConfigError == "" && !p.IsSettled() {
				return false
			}
		}
		// A request that has just been answered has left a newer view.
		return v.Cluster.ConfigError != "" || !slices.ContainsFunc(e.stateWatch.Items(), isPendingRequest) && v == e.View()
	})
	return err
}

// SetUnreachable says why the cluster does not answer, or with "" that it does. Then all that failed is tried again.
func (e *Engine) SetUnreachable(cause string) {
	e.Update(func(c *managed.Change) {
		if c.Cluster.Unreachable == cause {
			return
		}
		if c.EditCluster().Unreachable = cause; cause == "" {
			c.MadeProgress("")
			c.WakeWhere(func(*managed.Path) bool { return true })
		}
	})
}

// PeersChanged has the paths that wait for a wave look again.
func (e *Engine) PeersChanged() {
	e.Update(func(c *managed.Change) {
		c.WakeWhere(func(p *managed.Path) bool { return len(p.Settings.Waves) > 0 && c.WaitsForOthers(p.Name) })
	})
}

// Polled ends the grace period of `revertAfter: poll`.
func (e *Engine) Polled() { e.Update((*managed.Change).Polled) }

// loops is the engine as its state sees it.
type loops struct{ *Engine }

func (l loops) StartPath(name string) {
	l.running.Go(func() { rollout.New(l.Cluster, name, l.renderer, l.writer).Run(l.ctx, l.bystanders) })
}

func (l loops) CheckAfter(id resource.ID, delay time.Duration) { l.checks.AddAfter(id, delay) }

func (l loops) HasChecks() bool { return l.checks.Len() > 0 || l.checking.IsBusy() }
