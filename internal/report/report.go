// Package report brings a GitHub repository's commit statuses and issues in
// line with the status of a cluster.
//
// It works from state, not from events. A pure function, decide, compares the
// latest status with a ledger of what GitHub shows; a worker makes the most
// urgent request that pacing allows, and then decides again. So nothing queues
// up during an outage, and nothing is sent while the two agree. Pull requests and
// commands are served by errands, which the same worker runs with the same pacing.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/githubapp"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Options says where to report.
type Options struct {
	// Repo is "owner/name".
	Repo string
	// API is the base URL, used as given. Empty means github.com.
	API   string
	Token string
	// App, if set, takes the place of Token.
	App *githubapp.App
	// ClusterID is optional: any text that differs between clusters and lasts
	// as long as one does. With it, clusters that share a name leave each
	// other's issues alone.
	ClusterID string
	Logger    *zap.Logger
	Pacing    Pacing
	// Transport is http.DefaultTransport if it is nil.
	Transport http.RoundTripper
	// Hub, if set, is the reporter whose summary stands for this cluster's commit statuses. Both share one budget.
	Hub *Reporter
	// IssuesOnly leaves out the cluster's own commit statuses, as Hub does.
	IssuesOnly bool
}

// Reporter reports on one cluster. Its methods may be called concurrently.
type Reporter struct {
	first, latest atomic.Pointer[status.Cluster]
	wake          chan struct{}
	// turn is a lock that can be waited for with a context. It guards the fields below.
	turn   chan struct{}
	begun  bool
	worker *worker

	mu      sync.Mutex
	errands []*task
}

// New checks the options. It makes no request.
func New(options Options) (*Reporter, error) {
	options.Token = strings.TrimSpace(options.Token)
	client, err := newClient(options)
	if err != nil {
		return nil, err
	}
	reads, writes := readBudget(), writeBudget()
	if options.Hub != nil {
		reads, writes = options.Hub.worker.reads, options.Hub.worker.writes
	}
	return &Reporter{
		wake: make(chan struct{}, 1),
		turn: make(chan struct{}, 1),
		worker: &worker{
			client:     client,
			log:        cmp.Or(options.Logger, zap.NewNop()),
			pacing:     options.Pacing.withDefaults(),
			known:      newLedger(options.ClusterID),
			texts:      bodies{},
			reads:      reads,
			writes:     writes,
			issuesOnly: options.IssuesOnly || options.Hub != nil,
			items:      map[string]*item{},
			blocks:     map[permission]block{},
			logged:     map[string]bool{},
			previews:   map[int]comment{},
		},
	}, nil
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
		r.signal()
	}
}

// Run reports until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var due <-chan time.Time
		if next := r.step(ctx, false).next; !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-due:
		}
	}
}

// Flush reports the latest value, without damping, whether or not Run is
// running. It waits out rate limits and outages until ctx ends. What GitHub
// refuses for good is returned as an error once the rest is done.
func (r *Reporter) Flush(ctx context.Context) error {
	// Run's timer is out of date after the work done here.
	defer r.signal()
	var cause error
	for {
		result := r.step(ctx, true)
		if !result.busy {
			return result.err
		}
		cause = cmp.Or(result.err, cause)
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(result.next)):
		}
		if ctx.Err() != nil {
			return fmt.Errorf("reporting to GitHub did not finish: %w", errors.Join(ctx.Err(), cause))
		}
	}
}

func (r *Reporter) step(ctx context.Context, hurry bool) outlook {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return outlook{busy: true}
	}
	latest := r.latest.Load()
	if latest == nil {
		return outlook{}
	}
	if !r.begun {
		r.begun = true
		r.worker.known.begin(*r.first.Load())
	}
	return r.worker.step(ctx, *latest, r.waitingErrands(), hurry)
}

func (r *Reporter) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
