package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

const (
	previewTimeout = 10 * time.Minute
	// pendingAfter spares a quick preview the status that says it has begun.
	pendingAfter = 2 * time.Second
	// patience is when the attempts end at a merge group, and at a result whose cause may pass.
	patience = time.Hour
)

var previewBackoff = retry.Backoff{First: time.Second, Last: 5 * time.Minute}

// errMayPass keeps a job for another attempt.
var errMayPass = errors.New("a render was cut short")

func (p *previewer) attempt(ctx context.Context, j *job) error {
	if j.maybeDone {
		done, err := p.github.HasPreview(ctx, j.Pull, false)
		if j.again, j.maybeDone = done, err != nil; err != nil || done {
			return p.conclude(j, err, err == nil && j.Number == 0)
		}
	}
	err := p.preview(ctx, j)
	return p.conclude(j, err, err == nil)
}

func (p *previewer) conclude(j *job, err error, done bool) error {
	if done || (j.Number == 0 || errors.Is(err, errMayPass) && j.again) && time.Since(j.queued) > patience {
		p.queue = slices.DeleteFunc(p.queue, func(other *job) bool { return other == j })
	} else if err != nil {
		j.attempts++
		j.due = time.Now().Add(previewBackoff.After(j.attempts))
	}
	return err
}

func (p *previewer) preview(ctx context.Context, j *job) error {
	if j.Fork && !p.Forks {
		// A fork can have the very commit of another pull request, whose result must stay.
		if done, err := p.github.HasPreview(ctx, j.Pull, true); done || err != nil {
			return err
		}
		return p.github.SkipFork(ctx, j.Pull)
	}
	before := p.views()
	preview, err := p.plan(ctx, j)
	if err == nil && preview.MayPass && j.attempts <= 2 {
		return errMayPass
	}
	if err == nil {
		return p.post(ctx, j, preview, before)
	}
	// The first failures are mostly of a commit that GitHub does not serve yet.
	if j.attempts > 1 && !j.saidWhy && ctx.Err() == nil {
		if j.again && !p.isCurrent(ctx, j) {
			return nil
		}
		j.saidWhy, j.saidPending, j.again = true, true, false
		p.Logger.Warn("cannot preview; trying again", zap.Int("pull", j.Number), zap.String("revision", j.Head), zap.Error(err))
		return errors.Join(err, p.github.DelayPreview(ctx, j.Pull, "Trying again: "+err.Error()))
	}
	return err
}

// post makes no request for a result that the pull request is known to show.
func (p *previewer) post(ctx context.Context, j *job, preview plan.Preview, before views) error {
	w, result := cmp.Or(p.open[j.Number], &watched{}), report.PreviewDigest(preview)
	if !j.again || w.result != result {
		if j.again && !p.isCurrent(ctx, j) {
			return nil
		}
		p.Logger.Info("previewed", zap.Int("pull", j.Number), zap.String("revision", j.Head), zap.String("plan", preview.Summary(false)))
		if err := p.github.PostPreview(ctx, j.Pull, preview, j.again); err != nil {
			return err
		}
	}
	w.result, w.restsOn = result, preview.RestsOn
	w.sums, _ = before.bases().sums(w.restsOn)
	if p.looked, j.again = nil, true; preview.MayPass {
		return errMayPass
	}
	return nil
}

// isCurrent keeps the preview of a pull request that has been merged as it was. In doubt, it is true.
func (p *previewer) isCurrent(ctx context.Context, j *job) bool {
	if j.Number == 0 {
		return true
	}
	now, err := p.github.CurrentPull(ctx, j.Pull)
	if err != nil || now != nil && *now == j.Pull {
		return true
	}
	if delete(p.open, j.Number); now != nil && now.Base == j.Base {
		p.add(*now, false)
	}
	return false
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
		if !j.saidPending && !j.again {
			j.saidPending = p.github.DelayPreview(ctx, j.Pull, "Previewing") == nil
		}
	}
	<-done
	return preview, err
}
