package daemon

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/review"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/unmanaged"
)

// cluster is the engine of one cluster, with its reports.
type cluster struct {
	*term
	options engine.Options
	// These are set while it is served, the last two only where a forge is configured.
	engine   atomic.Pointer[engine.Engine]
	reporter atomic.Pointer[report.Reporter]
	reviewer atomic.Pointer[review.Reviewer]

	// prompts holds at most one hint to sync. promptedAt is when the last came, and polled says that one was a poll.
	prompts    chan struct{}
	promptedAt atomic.Pointer[time.Time]
	polled     atomic.Bool
}

func (t *term) newCluster(options engine.Options) *cluster {
	return &cluster{term: t, options: options, prompts: make(chan struct{}, 1)}
}

func (c *cluster) prompt(at time.Time, polled bool) {
	if c.promptedAt.Store(&at); polled {
		c.polled.Store(true)
	}
	select {
	case c.prompts <- struct{}{}:
	default:
	}
}

// serve runs the engine until ctx ends, and with it what start adds to helpers. Held lasts as long as the cluster's lease.
func (c *cluster) serve(ctx, held context.Context, start func(context.Context, *engine.Engine, *sync.WaitGroup)) error {
	options := c.options
	options.OnEntry, options.OnRequest = c.tell, c.answer
	reporter, err := c.newReporter(ctx)
	if err != nil {
		return err
	} else if reporter != nil {
		options.OnStatus = reporter.Update
		c.reporter.Store(reporter)
		c.reviewer.Store(review.New(c.reviewOptions(), reporter))
		defer c.reporter.Store(nil)
		defer c.reviewer.Store(nil)
	}
	e, err := engine.Start(ctx, options)
	if err != nil {
		return err
	}
	c.engine.Store(e)
	defer c.engine.Store(nil)
	var helpers sync.WaitGroup
	if reporter != nil {
		helpers.Go(func() { reporter.Run(ctx) })
		helpers.Go(func() { c.reviewer.Load().Run(ctx, e) })
	}
	helpers.Go(func() { unmanaged.Track(ctx, e.Cluster) })
	start(ctx, e, &helpers)
	if c.follow(ctx, e); held.Err() != nil {
		c.remember(e, reporter)
	}
	if err := e.Stop(held); err != nil && held.Err() == nil {
		options.Logger.Warn("cannot store the last state; the next start makes up for it", zap.Error(err))
	}
	if helpers.Wait(); reporter != nil {
		last, cancel := context.WithTimeout(held, reportTime)
		defer cancel()
		_ = reporter.Flush(last) // The next start catches up.
	}
	return nil
}

// newReporter returns nil where no forge is configured.
func (c *cluster) newReporter(ctx context.Context) (*report.Reporter, error) {
	if c.Forge == nil {
		return nil, nil
	}
	client, err := c.Forge.Open(c.options.Store.GuardTransport)
	if err != nil {
		return nil, err
	}
	options := report.Options{Logger: c.log}
	if options.IssuesOnly = c.options.Idle; c.options.Home != nil {
		options.Hub, options.Logger = c.own.reporter.Load(), c.options.Logger
	}
	// For a member, this is the hub's, which holds its state.
	if options.ClusterID, err = c.options.Store.ClusterID(ctx); err != nil {
		return nil, err
	}
	return report.New(client, options), nil
}

// reviewOptions leaves previews to the hub's own cluster, which makes one for all.
func (c *cluster) reviewOptions() review.Options {
	options := c.Review
	options.Logger = c.options.Logger
	if c.options.Home != nil {
		options.Previews = false
	} else if c.hub != nil {
		options.Members = c.hub.engines
	}
	return options
}

// follow syncs the tip now, and at every prompt.
func (c *cluster) follow(ctx context.Context, e *engine.Engine) {
	// Clusters that start together share a fetch. A prompt since then is still to come.
	since, failures := time.Now().Add(-time.Second), 0
	for {
		var due <-chan time.Time
		var delay time.Duration
		polled := c.polled.Swap(false)
		if err := e.SyncSince(ctx, since); err != nil && ctx.Err() == nil {
			failures++
			delay = retry.Backoff{First: time.Second, Last: time.Minute}.After(failures)
			if due = time.After(delay); c.options.Home == nil {
				c.log.Error("cannot read the repository", zap.Error(err))
			}
		} else {
			failures = 0
		}
		if polled {
			e.Polled()
		}
		select {
		case <-c.prompts:
			since = *c.promptedAt.Load()
		case <-due:
			since = time.Now().Add(-delay / 2)
		case <-ctx.Done():
			return
		}
	}
}

func (c *cluster) answer(ctx context.Context, e *engine.Engine, request state.Request) *state.Answer {
	switch reviewer := c.reviewer.Load(); {
	case request.Action == state.Examine:
		return c.examine(ctx, e, request)
	case (request.Action == state.Accept || request.Action == state.ProposeRollback) && reviewer == nil:
		return &state.Answer{Refusals: []string{"the daemon has no access to GitHub, GitLab or Gitea; " +
			"give it GITHUB_TOKEN or a GitHub App, or --forge with GITLAB_TOKEN or GITEA_TOKEN"}}
	case request.Action == state.Accept:
		return new(reviewer.Accept(ctx, e, request))
	case request.Action == state.ProposeRollback:
		return new(reviewer.ProposeRollback(ctx, e, request))
	case request.Event != nil && request.User == "": // Only a standby may leave out who it is.
		c.deliver(*request.Event)
	}
	return nil
}
