package report

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/budget"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// worker carries out tasks one at a time and keeps track of what must wait.
// It is not safe for concurrent use.
type worker struct {
	client forge.Client
	log    *zap.Logger
	pacing Pacing
	known  *cache
	pages  atomic.Pointer[Pages]
	texts  bodyCache

	reads, writes budget.Budget
	histories     map[string]*taskHistory
	blocks        map[forge.Permission]block
	// credentials are those to which the blocks apply.
	credentials string
	// pausedUntil holds up every request, after a failure or a rate limit.
	pausedUntil time.Time
	// failures counts the transient ones since the last success, and outage is the latest.
	failures int
	outage   error
	logged   map[string]bool
	// issuesDenied stops the listing of issues for as long as no path asks for any.
	issuesDenied bool
	issuesOnly   bool
}

// taskHistory is the recent history of the tasks of one name.
type taskHistory struct {
	writes recentWrites
	// failures counts transient ones in a row.
	failures int
	retryAt  time.Time
	// refusedContent is not sent again; refusal says why.
	refusedContent string
	refusal        error
}

// stepResult is what remains after a step.
type stepResult struct {
	// busy says that there is work which only has to wait its turn.
	busy bool
	// next is when to step again. It is zero if nothing is to be done until the value changes.
	next time.Time
	// err says why something is not reported.
	err error
	// refused are the credentials for which something is blocked, if anything is.
	refused string
	// done names the task that was carried out, if one was.
	done string
}

func (r *stepResult) wakeBy(t time.Time) {
	if r.next.IsZero() || t.Before(r.next) {
		r.next = t
	}
}

// failuresBeforeYield is how often a task fails before those behind it get to go first.
const failuresBeforeYield = 3

// step runs the most urgent task that may run now. While flushing, nothing is damped.
func (w *worker) step(ctx context.Context, cluster status.Cluster, submitted []task, flushing bool) stepResult {
	w.noteCredentials()
	now := time.Now()
	// Commits that are never read, as in a hub's member, would pile up. A path has up to three; follow tracks the current ones again.
	if len(w.known.commits) > 200+3*len(cluster.Paths) {
		maps.DeleteFunc(w.known.commits, func(_ string, c *commit) bool { return !c.read && !c.linked && len(c.statuses) == 0 })
	}
	w.known.follow(cluster)
	tasks := w.tasks(cluster)
	if !w.known.repo.readAt.IsZero() || now.Before(w.blocks[metadataPermission].until) {
		tasks = append(tasks, submitted...)
	}
	w.trackHistories(tasks, now)

	var result stepResult
	var chosen *task
	var problems []error
	for _, t := range tasks {
		history := w.histories[t.name]
		if b := w.blockOf(t, now); now.Before(b.until) {
			result.wakeBy(b.until)
			result.refused = w.credentials
			problems = append(problems, b.cause)
			t.end(cmp.Or(b.cause, errors.New("issues are disabled")))
		} else if history.refusal != nil && history.refusedContent == t.content && t.finish == nil {
			problems = append(problems, history.refusal)
		} else if at := w.readyAt(t, now, flushing); at.After(now) {
			result.busy = true
			result.wakeBy(at)
		} else if chosen == nil || history.failures/failuresBeforeYield < w.histories[chosen.name].failures/failuresBeforeYield {
			chosen = &t
		}
	}
	if chosen != nil {
		if w.run(ctx, *chosen) {
			result.done = chosen.name
		}
		w.publishPages()
		result.busy, result.next = true, now
	}
	if result.busy {
		problems = append(problems, w.outage)
	}
	result.err = joinDistinct(problems)
	return result
}

// trackHistories keeps a history for each task, and for no longer than it matters.
func (w *worker) trackHistories(tasks []task, now time.Time) {
	current := map[string]bool{}
	for _, t := range tasks {
		current[t.name] = true
		if w.histories[t.name] == nil {
			w.histories[t.name] = &taskHistory{}
		}
	}
	maps.DeleteFunc(w.histories, func(name string, history *taskHistory) bool {
		history.writes = history.writes.withinHour(now)
		return !current[name] && len(history.writes) == 0 && now.Sub(history.retryAt) > time.Hour
	})
}

func (w *worker) readyAt(t task, now time.Time, flushing bool) time.Time {
	history := w.histories[t.name]
	times := []time.Time{w.pausedUntil, history.retryAt, w.budgetFor(t).AvailableAt(now, t.minor && !flushing)}
	if !flushing {
		times = append(times, w.pacing.dampedUntil(history.writes, t.minor))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func (w *worker) budgetFor(t task) budget.Budget {
	if t.writes() {
		return w.writes
	}
	return w.reads
}

func (w *worker) run(ctx context.Context, t task) (done bool) {
	w.budgetFor(t).Spend(time.Now())
	history := w.histories[t.name]
	if err := t.run(ctx); err != nil {
		if ctx.Err() == nil {
			w.handleFailure(t, history, err)
		}
		return false
	}
	w.log.Debug(w.client.Host().Name+" request done", zap.String("task", t.name))
	if w.outage != nil {
		w.log.Info(w.client.Host().Name + " answers again; catching up")
	}
	w.failures, w.outage = 0, nil
	*history = taskHistory{writes: history.writes}
	if t.writes() {
		history.writes = append(history.writes, time.Now())
	}
	t.end(nil)
	return true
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
