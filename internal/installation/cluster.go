package installation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// memberRenders is how many renders one of a hub's members may have at once.
const memberRenders = 2

// Cluster is one cluster with its state in memory. It starts no goroutine but its watches.
type Cluster struct {
	Options
	*managed.State
	Journal *journal.Journal
	Lanes   *lanes.Lanes
	// Watches is nil in a fork.
	Watches *kube.Watches

	renders   *semaphore.Weighted
	overrides overrideWriter
	stop      context.CancelFunc
}

// Writer is what the holder of the lease adds to the options.
type Writer struct {
	Loops    managed.Loops
	Observer kube.Observer
	Outputs  journal.Outputs
	// Polling is that of managed.Setup.
	Polling bool
}

// Open reads the stored state, and needs no lease. The cluster lasts until ctx ends or it is closed.
func Open(ctx context.Context, options Options) (*Cluster, error) {
	deaf := kube.Observer{Changed: func(*kube.Watch, *kube.Item, kube.Change) {}, Interrupted: func(*kube.Watch) {}}
	c, _, err := OpenAs(ctx, options, Writer{Observer: deaf})
	if err == nil && len(c.View().Overrides) > 0 {
		now := options.Store.WritersTime(ctx)
		c.Update(func(change *managed.Change) { change.DropEndedOverrides(now) })
	}
	return c, err
}

// OpenAs is Open for the writer. It also returns the state as it was stored.
func OpenAs(ctx context.Context, options Options, writer Writer) (*Cluster, state.Contents, error) {
	sealer, err := options.Store.Sealer(ctx, writer.Loops != nil)
	if err != nil {
		return nil, state.Contents{}, err
	}
	contents, err := options.Store.Load(ctx, sealer)
	if err != nil {
		return nil, contents, err
	}
	if stored := contents.Status; stored != nil && stored.Member != (options.Home != nil) {
		return nil, contents, otherWayOfServing(*stored)
	} else if stored != nil && options.Labels == nil {
		options.Labels = stored.Labels
	}
	options.Concurrency = cmp.Or(options.Concurrency, DefaultConcurrency)
	c := &Cluster{Options: options, Lanes: lanes.New(options.Concurrency), renders: semaphore.NewWeighted(memberRenders)}
	ctx, c.stop = context.WithCancel(ctx)
	c.Watches = kube.NewWatches(ctx, writer.Observer)
	c.State = managed.New(managed.Setup{
		Instance: options.Store.Instance, Sealer: sealer, Secrets: &fields.KnownSecrets{},
		ConfigFile: options.ConfigFile, ReadOnly: options.ReadOnly, InFleet: options.Shared != nil, Polling: writer.Polling,
	}, c.Watches, writer.Loops)
	c.Update(func(change *managed.Change) {
		change.Restore(contents, options.Store)
		cluster := change.EditCluster()
		cluster.Cluster, cluster.Labels, cluster.Member = options.Store.Instance.Cluster, options.Labels, options.Home != nil
		cluster.Unreachable, cluster.Refused, cluster.Left = "", "", false
	})
	c.Journal = journal.New(c.View().Setup, options.Logger, writer.Outputs)
	for p := range c.View().Paths() {
		if p.Damage != "" {
			c.Journal.Damage(p)
		}
		if p.RecordDamage != "" {
			c.Logger.Warn(p.RecordDamage, zap.String("path", p.Name))
		}
	}
	return c, contents, nil
}

// otherWayOfServing keeps one cluster's state from being used on another.
func otherWayOfServing(stored status.Cluster) error {
	if stored.Member {
		return fmt.Errorf("the state of cluster %q is that of another cluster, which the hub here serves; "+
			"use `holdfast scan`, or another --cluster", stored.Cluster)
	}
	return fmt.Errorf("the state of cluster %q is that of the hub's own cluster; give the Secret another name in its label", stored.Cluster)
}

// Close ends the watches.
func (c *Cluster) Close() {
	c.stop()
	c.Watches.Wait()
}

// Fork returns the cluster as of a view, for work that must neither show nor delay a sync. It needs no Close.
func (c *Cluster) Fork(v *managed.View, remote *source.Remote, renderer *render.Renderer) *Cluster {
	fork := &Cluster{Options: c.Options, State: v.Fork(), Lanes: lanes.New(max(c.Concurrency/4, 1))}
	fork.Remote, fork.Renderer, fork.Logger, fork.Terraform = remote, renderer, zap.NewNop(), nil
	fork.Journal, fork.renders = journal.New(fork.View().Setup, fork.Logger, journal.Outputs{}), semaphore.NewWeighted(memberRenders)
	return fork
}

// Render runs the renderer, or takes the result that another cluster of the fleet got for the same inputs.
func (c *Cluster) Render(ctx context.Context, snapshot *source.Snapshot, request render.Request) (render.Result, error) {
	// A chart holds a worker while it waits for its cluster, and a slow member must not hold them all.
	if c.Home != nil {
		if err := c.renders.Acquire(ctx, 1); err != nil {
			return render.Result{}, err
		}
		defer c.renders.Release(1)
	}
	run := func(request render.Request) (render.Result, error) {
		started := time.Now()
		result, err := c.Renderer.Render(ctx, snapshot, request)
		c.Logger.Debug("rendered",
			zap.String("path", request.Path), zap.Int("objects", len(result.Objects)), zap.Duration("took", time.Since(started)),
			zap.Any("work", result.Details.Work))
		return result, err
	}
	if c.Shared == nil {
		return run(request)
	}
	return c.Shared.renders.of(request).render(ctx, snapshot, request, run)
}

// Declarer knows the kinds that the cluster has, and what the path declared last.
func (c *Cluster) Declarer(path string) desired.Declarer {
	v := c.View()
	declarer := desired.Declarer{Instance: c.Store.Instance, Sealer: v.Sealer, Resolve: c.Client.Resolve}
	if p := v.Path(path); p != nil {
		declarer.Earlier = p.Declaration
	}
	return declarer
}
