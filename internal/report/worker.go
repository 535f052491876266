package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// worker carries out tasks one at a time and keeps track of what must wait.
// It is not safe for concurrent use.
type worker struct {
	client forge.Client
	log    *zap.Logger
	pacing Pacing
	known  *ledger
	texts  bodies

	reads, writes budget
	items         map[string]*item
	blocks        map[permission]block
	// pausedUntil holds up every request, after a failure or a rate limit.
	pausedUntil time.Time
	// failures counts the transient ones since the last success, and outage is the latest.
	failures int
	outage   error
	logged   map[string]bool
	// previews holds this cluster's comment on each open pull request that has been looked at.
	previews map[int]forge.Comment
	// issuesOutOfReach stops the listing of issues for as long as no path asks for any.
	issuesOutOfReach bool
	issuesOnly       bool
}

// item is the recent history of the tasks of one name.
type item struct {
	writes recentWrites
	// failures counts transient ones in a row.
	failures int
	retryAt  time.Time
	// refusedContent is not sent again; refusal says why.
	refusedContent string
	refusal        error
}

// block sets aside all tasks that need one permission. Its cause is nil where
// the repository's owner chose it, by disabling issues.
type block struct {
	until time.Time
	cause error
}

// outlook is what remains after a step.
type outlook struct {
	// busy says that there is work which only has to wait its turn.
	busy bool
	// next is when to step again. It is zero if nothing is to be done until the value changes.
	next time.Time
	// err says why something is not reported.
	err error
}

func (o *outlook) wakeBy(t time.Time) {
	if o.next.IsZero() || t.Before(o.next) {
		o.next = t
	}
}

// patience is how often a task fails before those behind it get to go first.
const patience = 3

// step runs the most urgent task that may run now. With hurry, nothing is damped.
func (w *worker) step(ctx context.Context, cluster status.Cluster, submitted []task, hurry bool) outlook {
	now := time.Now()
	w.known.follow(cluster)
	tasks := w.tasks(cluster)
	if !w.known.repo.readAt.IsZero() || now.Before(w.blocks[metadataPermission].until) {
		tasks = append(tasks, submitted...)
	}
	w.trackItems(tasks, now)

	var result outlook
	var chosen *task
	var problems []error
	for _, t := range tasks {
		history := w.items[t.name]
		if b := w.blockOf(t, now); now.Before(b.until) {
			result.wakeBy(b.until)
			problems = append(problems, b.cause)
			t.end(cmp.Or(b.cause, errors.New("issues are disabled")))
		} else if history.refusal != nil && history.refusedContent == t.content && t.finish == nil {
			problems = append(problems, history.refusal)
		} else if at := w.readyAt(t, now, hurry); at.After(now) {
			result.busy = true
			result.wakeBy(at)
		} else if chosen == nil || history.failures/patience < w.items[chosen.name].failures/patience {
			chosen = &t
		}
	}
	if chosen != nil {
		w.run(ctx, *chosen)
		result.busy, result.next = true, now
	}
	if result.busy {
		problems = append(problems, w.outage)
	}
	result.err = joinDistinct(problems)
	return result
}

// blockOf lets nothing be done in a repository that could never be read.
func (w *worker) blockOf(t task, now time.Time) block {
	if b := w.blocks[metadataPermission]; w.known.repo.readAt.IsZero() && now.Before(b.until) {
		return b
	}
	return w.blocks[t.needs]
}

// trackItems keeps a history for each task, and for no longer than it matters.
func (w *worker) trackItems(tasks []task, now time.Time) {
	current := map[string]bool{}
	for _, t := range tasks {
		current[t.name] = true
		if w.items[t.name] == nil {
			w.items[t.name] = &item{}
		}
	}
	maps.DeleteFunc(w.items, func(name string, history *item) bool {
		history.writes = history.writes.withinHour(now)
		return !current[name] && len(history.writes) == 0 && now.Sub(history.retryAt) > time.Hour
	})
}

func (w *worker) readyAt(t task, now time.Time, hurry bool) time.Time {
	history := w.items[t.name]
	times := []time.Time{w.pausedUntil, history.retryAt, w.budgetFor(t).availableAt(now, t.minor && !hurry)}
	if !hurry {
		times = append(times, w.pacing.dampedUntil(history.writes, t.minor))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func (w *worker) budgetFor(t task) budget {
	if t.writes() {
		return w.writes
	}
	return w.reads
}

func (w *worker) run(ctx context.Context, t task) {
	w.budgetFor(t).spend(time.Now())
	history := w.items[t.name]
	if err := t.run(ctx); err != nil {
		if ctx.Err() == nil {
			w.handle(t, history, err)
		}
		return
	}
	w.log.Debug("GitHub request done", zap.String("task", t.name))
	if w.outage != nil {
		w.log.Info("GitHub answers again; catching up")
	}
	w.failures, w.outage = 0, nil
	*history = item{writes: history.writes}
	if t.writes() {
		history.writes = append(history.writes, time.Now())
	}
	t.end(nil)
}

func (w *worker) handle(t task, history *item, cause error) {
	failed := &forge.Error{Reason: forge.Transient}
	errors.As(cause, &failed)
	now, reason, repo, err := time.Now(), failed.Reason, w.client.Name(), fmt.Errorf("%s: %w", t.name, cause)
	if reason != forge.Transient && reason != forge.RateLimited {
		defer func() { t.end(cmp.Or(w.blockOf(t, now).cause, err)) }()
	}
	switch {
	case reason == forge.Transient:
		if w.outage == nil {
			w.log.Warn("GitHub does not answer; syncing goes on, and reports will catch up", zap.Error(err))
		}
		w.failures++
		history.failures++
		w.outage, w.pausedUntil = err, now.Add(w.pacing.Backoff.After(w.failures))
		history.retryAt = now.Add(w.pacing.Backoff.After(history.failures))
	case reason == forge.RateLimited:
		w.log.Warn("GitHub's rate limit is reached; reports wait", zap.Duration("wait", failed.RetryAfter))
		w.failures++
		w.outage, w.pausedUntil = err, now.Add(max(failed.RetryAfter, w.pacing.Backoff.After(w.failures)))
	case reason == forge.Unauthorized:
		w.block(err, "GitHub rejects the token, so nothing is reported; "+
			"put a valid one in GITHUB_TOKEN or GITHUB_TOKEN_FILE, or correct the App's key, and restart",
			metadataPermission, statusPermission, issuePermission, pullPermission, contentsPermission)
	case t.needs == metadataPermission:
		w.block(err, "the token cannot see the repository "+repo+", so nothing is reported; "+
			"check --github-repo, --github-api and the token's repository access", t.needs)
	case reason == forge.Gone && t.needs == issuePermission && (t.createsIssue || !t.writes()):
		w.warnOnce("issues are disabled in " + repo + ", so drift gets none; enable them, or remove issue from notify")
		w.blocks[t.needs] = block{until: now.Add(w.pacing.Recheck)}
	case reason == forge.Forbidden || t.lists:
		w.block(err, fmt.Sprintf("the token lacks a permission on %s; grant it %q, read and write", repo, t.needs), t.needs)
	default:
		w.log.Warn("GitHub refuses one request; the others go on", zap.Error(err))
		if t.writes() {
			history.refusedContent, history.refusal, history.retryAt = t.content, err, now
		}
	}
}

// block logs its advice once, however often the recheck fails.
func (w *worker) block(err error, advice string, permissions ...permission) {
	cause := fmt.Errorf("%s (%w)", advice, err)
	for _, p := range permissions {
		w.blocks[p] = block{until: time.Now().Add(w.pacing.Recheck), cause: cause}
	}
	if !w.logged[advice] {
		w.logged[advice] = true
		w.log.Error(advice, zap.Error(err))
	}
}

func (w *worker) warnOnce(message string) {
	if !w.logged[message] {
		w.logged[message] = true
		w.log.Warn(message)
	}
}

func joinDistinct(errs []error) error {
	var distinct []error
	for _, err := range errs {
		if !slices.Contains(distinct, err) {
			distinct = append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}
