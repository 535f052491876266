// Package review serves the pull request loop: previews before a merge, and commands that bring drift back to Git.
package review

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
	"github.com/holdfast-gitops/holdfast/webhook"
)

// backlog is how many deliveries of each sort may wait. A poll makes up for a pull request's that is dropped.
const backlog = 256

// Options configures a Reviewer.
type Options struct {
	// Ref is what the daemon follows.
	Ref string
	// Remote and Renderer are for changes that are only proposed, and are not the engine's.
	Remote   *source.Remote
	Renderer *render.Renderer
	// Previews turns previews on, and Forks extends them to forks.
	Previews, Forks bool
	Poll            time.Duration
	// Members, for a hub, lists the engines of its other clusters, with nil for one that has none.
	Members func() (map[string]*engine.Engine, error)
	Logger  *zap.Logger
}

// Reviewer connects one engine to GitHub.
type Reviewer struct {
	Options
	github          *report.Reporter
	pulls, commands chan webhook.Event
	// asked carries the numbers of the pull requests on which someone has asked for a preview.
	asked chan int
	// refusals paces the answers to those who may not give commands.
	refusals *rate.Limiter
}

// New returns a Reviewer, which does nothing until Run.
func New(options Options, github *report.Reporter) *Reviewer {
	return &Reviewer{
		Options: options, github: github, pulls: make(chan webhook.Event, backlog), commands: make(chan webhook.Event, backlog),
		asked: make(chan int, backlog), refusals: rate.NewLimiter(rate.Every(10*time.Minute), 5),
	}
}

// Deliver queues an event, and never blocks.
func (r *Reviewer) Deliver(event webhook.Event) {
	queue := r.pulls
	if event.Command != "" {
		queue = r.commands
	} else if !r.Previews {
		return
	}
	select {
	case queue <- event:
	default:
		r.Logger.Warn("dropped a delivery, since too many wait", zap.String("event", event.Kind))
	}
}

// Run works until ctx ends.
func (r *Reviewer) Run(ctx context.Context, e *engine.Engine) {
	var previewing sync.WaitGroup
	defer previewing.Wait()
	if r.previews() {
		previewing.Go(func() { newPreviewer(r, e).run(ctx) })
	}
	for {
		select {
		case event := <-r.commands:
			if !r.isOurs(ctx, event) {
				continue
			}
			if err := r.obey(ctx, e, event); err != nil && ctx.Err() == nil {
				r.Logger.Warn("cannot deal with a command", zap.Int("issue", event.Number), zap.Error(err))
			}
		case <-ctx.Done():
			return
		}
	}
}

// isOurs is true under a repository's new name too.
func (r *Reviewer) isOurs(ctx context.Context, event webhook.Event) bool {
	ours := r.github.IsNamed(ctx, event.Repo)
	if !ours {
		r.Logger.Warn("ignored a delivery about another repository", zap.String("repo", event.Repo))
	}
	return ours
}

func (r *Reviewer) previews() bool { return r.Previews && !r.followsTag() }

func (r *Reviewer) followsTag() bool { return strings.HasPrefix(r.Ref, "refs/tags/") }

// branch returns the one that is synced.
func (r *Reviewer) branch(ctx context.Context) (string, error) {
	if name, isBranch := strings.CutPrefix(r.Ref, "refs/heads/"); isBranch {
		return name, nil
	}
	if name := r.Remote.Position().Branch; name != "" {
		return name, nil
	}
	return r.github.DefaultBranch(ctx)
}
