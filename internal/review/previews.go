package review

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/webhook"
)

const (
	previewTimeout = 10 * time.Minute
	// pendingAfter spares a quick preview the status that says it has begun.
	pendingAfter = 2 * time.Second
	// lag is how long GitHub's API is given to catch up with a delivery.
	lag = 3 * time.Second
	// groupPatience is when the attempts at a merge group end.
	groupPatience = time.Hour
)

var previewBackoff = retry.Backoff{First: time.Second, Last: 5 * time.Minute}

// previewer previews one change at a time, and each head once.
type previewer struct {
	*Reviewer
	engine *engine.Engine
	// seen holds each open pull request as it was last queued.
	seen  map[int]forge.Pull
	queue []*job
	// listed says that a poll has succeeded. What the first one finds, an earlier process may have previewed.
	listed   bool
	nextPoll time.Time
}

type job struct {
	forge.Pull
	maybeDone, saidPending, saidWhy bool
	queued, due                     time.Time
	attempts                        int
}

func newPreviewer(r *Reviewer, e *engine.Engine) *previewer {
	return &previewer{Reviewer: r, engine: e, seen: map[int]forge.Pull{}}
}

func (p *previewer) run(ctx context.Context) {
	for ctx.Err() == nil {
		next, action := p.nextPoll, func() error { return p.poll(ctx) }
		for _, j := range p.queue {
			if j.due.Before(next) {
				next, action = j.due, func() error { return p.attempt(ctx, j) }
			}
		}
		var err error
		select {
		case event := <-p.pulls:
			err = p.receive(ctx, event)
		case <-time.After(time.Until(next)):
			err = action()
		case <-ctx.Done():
		}
		if err != nil {
			p.Logger.Debug("a step of previewing failed", zap.Error(err)) // What GitHub refuses is logged where it happens.
		}
	}
}

func (p *previewer) poll(ctx context.Context) error {
	defer func() { p.nextPoll = time.Now().Add(p.Poll) }()
	branch, err := p.branch(ctx)
	if err != nil {
		return err
	}
	open, err := p.github.OpenPulls(ctx, branch)
	if err != nil {
		return err
	}
	isClosed := func(number int) bool {
		return !slices.ContainsFunc(open, func(pull forge.Pull) bool { return pull.Number == number })
	}
	maps.DeleteFunc(p.seen, func(number int, _ forge.Pull) bool { return isClosed(number) })
	// A list may lag behind a delivery, so each job gets one attempt.
	p.queue = slices.DeleteFunc(p.queue, func(j *job) bool { return j.Number != 0 && j.attempts > 0 && isClosed(j.Number) })
	for _, pull := range open {
		if pull.Base == branch {
			p.add(pull, !p.listed)
		}
	}
	if p.listed = true; slices.ContainsFunc(p.queue, func(j *job) bool { return j.attempts == 0 }) {
		// The branch may hold commits of the base that the other poll has yet to find.
		return p.engine.SyncTip(ctx)
	}
	return nil
}

// receive goes by what GitHub says now, since deliveries come late and out of order.
func (p *previewer) receive(ctx context.Context, event webhook.Event) error {
	pull := &forge.Pull{Number: event.Number, Base: event.Base, Head: event.Head, Fork: event.Fork}
	branch, err := p.branch(ctx)
	if err != nil || pull.Base != branch || pull.Number != 0 && p.seen[pull.Number] == *pull {
		return err
	}
	if pull.Number != 0 {
		// A status needs no right to read pull requests.
		if current, err := p.github.CurrentPull(ctx, *pull); err == nil && current == nil {
			return nil
		} else if err == nil {
			pull = current
		}
		if soon := time.Now().Add(lag); pull.Head != event.Head && soon.Before(p.nextPoll) {
			p.nextPoll = soon
		}
	}
	if pull.Base == branch {
		p.add(*pull, false)
	}
	return nil
}

func (p *previewer) add(pull forge.Pull, maybeDone bool) {
	if pull.Number != 0 {
		if p.seen[pull.Number] == pull {
			return
		}
		p.seen[pull.Number] = pull
	}
	p.queue = slices.DeleteFunc(p.queue, func(j *job) bool { return j.Pull == pull || pull.Number != 0 && j.Number == pull.Number })
	p.queue = append(p.queue, &job{Pull: pull, maybeDone: maybeDone, queued: time.Now(), due: time.Now()})
}

func (p *previewer) attempt(ctx context.Context, j *job) error {
	err := p.preview(ctx, j)
	if err == nil || j.Number == 0 && time.Since(j.queued) > groupPatience {
		p.queue = slices.DeleteFunc(p.queue, func(other *job) bool { return other == j })
	}
	j.attempts++
	j.due = time.Now().Add(previewBackoff.After(j.attempts))
	return err
}

func (p *previewer) preview(ctx context.Context, j *job) error {
	skip := j.Fork && !p.Forks
	// A fork can have the very commit of another pull request, whose result must stay.
	if j.maybeDone || skip {
		if done, err := p.github.HasPreview(ctx, j.Pull, skip); done || err != nil {
			return err
		}
		j.maybeDone = false
	}
	if skip {
		return p.github.SkipFork(ctx, j.Pull)
	}
	preview, err := p.plan(ctx, j)
	if err == nil && preview.MayPass && j.attempts <= 2 {
		return errors.New("a render was cut short")
	}
	if err == nil {
		p.Logger.Info("previewed", zap.Int("pull", j.Number), zap.String("revision", j.Head), zap.String("plan", preview.Summary(false)))
		return p.github.PostPreview(ctx, j.Pull, preview)
	}
	// The first failures are mostly of a commit that GitHub does not serve yet.
	if j.attempts > 1 && !j.saidWhy && ctx.Err() == nil {
		j.saidWhy, j.saidPending = true, true
		p.Logger.Warn("cannot preview; trying again", zap.Int("pull", j.Number), zap.String("revision", j.Head), zap.Error(err))
		return errors.Join(err, p.github.DelayPreview(ctx, j.Pull, "Trying again: "+err.Error()))
	}
	return err
}

func (p *previewer) plan(ctx context.Context, j *job) (preview plan.Preview, err error) {
	limited, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		preview, err = p.previewAll(limited, j.Head)
	}()
	select {
	case <-done:
	case <-time.After(pendingAfter):
		if !j.saidPending {
			j.saidPending = p.github.DelayPreview(ctx, j.Pull, "Previewing") == nil
		}
	}
	<-done
	return preview, err
}
