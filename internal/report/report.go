// Package report brings the commit statuses and issues on a forge in line with the status of a cluster.
//
// It works from state, not from events. A pure function, decide, compares the
// latest status with a cache of what the forge shows; a worker makes the most
// urgent request that pacing allows, and then decides again. So nothing queues
// up during an outage, and nothing is sent while the two agree. Pull requests and
// commands are served by submitted tasks, which the same worker runs with the same pacing.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/budget"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Options says how to report.
type Options struct {
	// ClusterID is optional: any text that differs between clusters and lasts
	// as long as one does. With it, clusters that share a name leave each
	// other's issues alone.
	ClusterID string
	Logger    *zap.Logger
	Pacing    Pacing
	// Hub, if set, is the reporter whose summary stands for this cluster's commit statuses. Both share one budget.
	Hub *Reporter
	// IssuesOnly leaves out the cluster's own commit statuses, as Hub does.
	IssuesOnly bool
}

// Reporter reports on one cluster. Its methods may be called concurrently.
type Reporter struct {
	first, latest atomic.Pointer[status.Cluster]
	changed       chan struct{}
	queue         queue
	begin         sync.Once
	// otherNames holds when the repository was found not to have a name.
	otherNames sync.Map
	// lock lets Run and Flush take turns at the worker.
	lock   *semaphore.Weighted
	worker *worker
}

// New makes no request. The client is the reporter's alone from here on.
func New(client forge.Client, options Options) *Reporter {
	reads, writes := budget.Reads(), budget.Writes(client.Host().LimitsWritesHourly)
	if options.Hub != nil {
		reads, writes = options.Hub.worker.reads, options.Hub.worker.writes
	}
	return &Reporter{
		changed: make(chan struct{}, 1),
		lock:    semaphore.NewWeighted(1),
		worker: &worker{
			client:     client,
			log:        cmp.Or(options.Logger, zap.NewNop()),
			pacing:     options.Pacing.withDefaults(),
			known:      newCache(options.ClusterID),
			texts:      bodyCache{},
			reads:      reads,
			writes:     writes,
			issuesOnly: options.IssuesOnly || options.Hub != nil,
			histories:  map[string]*taskHistory{},
			blocks:     map[forge.Permission]block{},
			logged:     map[string]bool{},
		},
	}
}

// Update sets the value to report and never blocks. The latest value wins, and
// the caller must not change one after passing it.
//
// After a restart, pass the stored status first: its commits are searched for
// statuses left unfinished, and its reverts are not announced again.
func (r *Reporter) Update(cluster status.Cluster) {
	cluster.Cluster = cmp.Or(cluster.Cluster, "default")
	if cluster.Revision != "" {
		r.first.CompareAndSwap(nil, &cluster)
		r.latest.Store(&cluster)
		wake(r.changed)
	}
}

// Run reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	for ctx.Err() == nil {
		r.await(ctx, r.step(ctx, false))
	}
}

// await returns when there is reason for another step.
func (r *Reporter) await(ctx context.Context, last stepResult) {
	var due, look <-chan time.Time
	if !last.next.IsZero() {
		due = time.After(time.Until(last.next))
	}
	if last.refused != "" {
		look = time.Tick(time.Second)
	}
	for {
		select {
		case <-ctx.Done():
		case <-r.changed:
		case <-due:
		case <-look:
			if r.worker.client.Credentials() == last.refused {
				continue
			}
		}
		return
	}
}

// Flush reports the latest value, without damping, whether or not Run is
// running. It waits out rate limits and outages until ctx ends. What the host
// refuses for good is returned as an error once the rest is done.
func (r *Reporter) Flush(ctx context.Context) error { return r.flush(ctx, func(string) {}) }

// FlushWhileAnswered is Flush, but gives up once nothing new has been done for as long as patience.
func (r *Reporter) FlushWhileAnswered(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no progress for %s", patience)) })
	defer stalled.Stop()
	// A write that keeps failing is followed by the same read each time, which is no progress.
	done := map[string]bool{"": true}
	return r.flush(ctx, func(task string) {
		if !done[task] {
			done[task] = true
			stalled.Reset(patience)
		}
	})
}

func (r *Reporter) flush(ctx context.Context, onDone func(task string)) error {
	// Run's timer is out of date after the work done here.
	defer wake(r.changed)
	var cause error
	for {
		result := r.step(ctx, true)
		if onDone(result.done); !result.busy {
			return result.err
		}
		cause = cmp.Or(result.err, cause)
		if retry.Sleep(ctx, time.Until(result.next)); ctx.Err() != nil {
			return fmt.Errorf("reporting to %s did not finish: %w", r.Host().Name, errors.Join(context.Cause(ctx), cause))
		}
	}
}

// Host returns the client's.
func (r *Reporter) Host() forge.Host { return r.worker.client.Host() }

// Quota returns the client's.
func (r *Reporter) Quota() forge.Quota { return r.worker.client.Quota() }

func (r *Reporter) step(ctx context.Context, flushing bool) stepResult {
	if r.lock.Acquire(ctx, 1) != nil {
		return stepResult{busy: true}
	}
	defer r.lock.Release(1)
	latest := r.latest.Load()
	if latest == nil {
		return stepResult{}
	}
	r.begin.Do(func() { r.worker.known.begin(*r.first.Load()) })
	return r.worker.step(ctx, *latest, r.queue.list(), flushing)
}

func wake(changed chan<- struct{}) {
	select {
	case changed <- struct{}{}:
	default:
	}
}
