package review

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/webhook"
)

const (
	// lag is how long GitHub's API is given to catch up with a delivery.
	lag = 3 * time.Second
	// queuePrefix, with the base branch, begins the names of a merge queue's branches.
	queuePrefix = "gh-readonly-queue/"
)

// previewer previews one change at a time: each new head, and then again whenever its result may have changed.
type previewer struct {
	*Reviewer
	engine *engine.Engine
	// open holds the pull requests by number.
	open  map[int]*watched
	queue []*job
	// listed says that a poll has succeeded. What the first one finds, an earlier process may have previewed.
	listed, listedGroups bool
	nextPoll, nextLook   time.Time
	// looked holds the views at the last look for results that are out of date.
	looked views
}

type job struct {
	forge.Pull
	// again says that the head shows a result, and maybeDone that it may.
	again, maybeDone     bool
	saidPending, saidWhy bool
	queued, due          time.Time
	attempts             int
}

func newPreviewer(r *Reviewer, e *engine.Engine) *previewer {
	return &previewer{Reviewer: r, engine: e, open: map[int]*watched{}}
}

func (p *previewer) run(ctx context.Context) {
	for ctx.Err() == nil {
		var err error
		due, action := p.next()
		select {
		case event := <-p.pulls:
			err = p.receive(ctx, event)
		case number := <-p.asked:
			err = p.ask(ctx, number)
		case <-time.After(time.Until(due)):
			err = action(ctx)
		case <-ctx.Done():
		}
		if err != nil {
			p.Logger.Debug("a step of previewing failed", zap.Error(err)) // What GitHub refuses is logged where it happens.
		}
	}
}

// next returns what is due first. A head without a result goes before all that have one.
func (p *previewer) next() (due time.Time, action func(context.Context) error) {
	if due, action = p.nextPoll, p.poll; len(p.open) > 0 && p.nextLook.Before(due) {
		due, action = p.nextLook, p.look
	}
	isUrgent := slices.ContainsFunc(p.queue, func(j *job) bool { return !j.again && !j.due.After(time.Now()) })
	for _, j := range p.queue {
		if j.due.Before(due) && (!j.again || !isUrgent) {
			due, action = j.due, func(ctx context.Context) error { return p.attempt(ctx, j) }
		}
	}
	return due, action
}

func (p *previewer) poll(ctx context.Context) error {
	defer func() { p.nextPoll = time.Now().Add(p.Poll) }()
	branch, err := p.branch(ctx)
	if err != nil {
		return err
	}
	p.findGroups(ctx, branch)
	open, err := p.github.OpenPulls(ctx, branch)
	if err != nil {
		return err
	}
	isClosed := func(number int) bool {
		return !slices.ContainsFunc(open, func(pull forge.Pull) bool { return pull.Number == number })
	}
	maps.DeleteFunc(p.open, func(number int, _ *watched) bool { return isClosed(number) })
	// A list may lag behind a delivery, so each new head gets one attempt.
	p.queue = slices.DeleteFunc(p.queue, func(j *job) bool { return j.Number != 0 && (j.attempts > 0 || j.again) && isClosed(j.Number) })
	for _, pull := range open {
		if pull.Base == branch && !p.knows(pull) {
			p.add(pull, !p.listed)
		}
	}
	if p.listed = true; slices.ContainsFunc(p.queue, func(j *job) bool { return j.attempts == 0 && !j.again }) {
		// The branch may hold commits of the base that the other poll has yet to find.
		return p.engine.SyncTip(ctx)
	}
	return nil
}

// findGroups asks Git, once, for the merge groups that were announced to an earlier process, or to none.
func (p *previewer) findGroups(ctx context.Context, branch string) {
	if p.listedGroups {
		return
	}
	heads, err := p.Remote.Tips(ctx, queuePrefix+branch+"/")
	p.listedGroups = err == nil
	for _, head := range heads {
		p.add(forge.Pull{Base: branch, Head: head}, true)
	}
}

func (p *previewer) knows(pull forge.Pull) bool {
	return p.open[pull.Number] != nil && p.open[pull.Number].Pull == pull
}

// ask previews a pull request as if its head were new.
func (p *previewer) ask(ctx context.Context, number int) error {
	branch, err := p.branch(ctx)
	if err != nil {
		return err
	}
	pull, err := p.github.CurrentPull(ctx, forge.Pull{Number: number})
	if err != nil || pull == nil || pull.Base != branch {
		return err
	}
	p.add(*pull, false)
	return p.engine.SyncTip(ctx)
}

// receive goes by what GitHub says now, since deliveries come late and out of order.
func (p *previewer) receive(ctx context.Context, event webhook.Event) error {
	if !p.isOurs(ctx, event) {
		return nil
	} else if event.Kind == "pipeline" {
		p.restate(event)
		return nil
	}
	pull := &forge.Pull{Number: event.Number, Base: event.Base, Head: event.Head, Fork: event.Fork}
	branch, err := p.branch(ctx)
	if err != nil || pull.Base != branch {
		return err
	} else if p.knows(*pull) {
		p.refresh(p.open[pull.Number]) // It may have been closed and reopened.
		return nil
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
	if pull.Base == branch && !p.knows(*pull) {
		p.add(*pull, false)
	}
	return nil
}

func (p *previewer) add(pull forge.Pull, maybeDone bool) {
	if pull.Number != 0 {
		p.open[pull.Number] = newWatched(pull)
	}
	p.queue = slices.DeleteFunc(p.queue, func(j *job) bool { return j.Pull == pull || pull.Number != 0 && j.Number == pull.Number })
	p.queue = append(p.queue, &job{Pull: pull, maybeDone: maybeDone, queued: time.Now(), due: time.Now()})
}
