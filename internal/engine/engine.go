// Package engine keeps one cluster in line with the commits it is given.
//
// Each path has a goroutine that renders, applies, awaits health and prunes. It
// never blocks on a wait: it notes why it cannot go on, and runs again when
// woken. Drift is handled apart from that, by workers that watch events feed,
// so a long sync delays no revert. The two meet at a lock per object.
package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// DefaultConcurrency is how many objects are written at once.
const DefaultConcurrency = 16

// shutdownTime bounds the storing of state at the end.
const shutdownTime = 5 * time.Second

// Options configures an engine.
type Options struct {
	Client   *kube.Client
	Store    *state.Store
	Renderer *render.Renderer
	// Remote gives earlier commits. Preview needs none.
	Remote *source.Remote
	// ChangeSource lets the remote take over state that belongs to another.
	ChangeSource bool
	// ConfigFile is empty for the default.
	ConfigFile  string
	Concurrency int
	Logger      *zap.Logger
	History     state.Retention
	// Labels are the cluster's. An engine that is no daemon's takes the stored ones for nil.
	Labels map[string]string
	// Home is set where a hub serves the cluster, and reaches the hub's own, which holds the state.
	Home *kube.Client
	// Selector is a hub's, for its status.
	Selector string
	// Idle says that the cluster is to have no path.
	Idle bool
	// Shared is set where several engines follow one remote.
	Shared *Shared
	// OnFetch hears of a request to fetch. It must not block.
	OnFetch func()
	// ReadOnly has every path compared and never applied, whatever the configuration says.
	ReadOnly bool
	// Terraform is nil where plans are not to run.
	Terraform terraform.Runner
	// Admission says that a webhook asks Admit, and tells SetAdmission how it fares.
	Admission bool

	// OnStatus hears of each new status, OnStep of each write, and OnEntry of all that happens. They must not block.
	OnStatus func(status.Cluster)
	OnStep   func(plan.Step)
	OnEntry  func(audit.Entry)
	// OnRequest answers the requests that concern GitHub. Without it, they are left to the next writer.
	OnRequest func(context.Context, *Engine, state.Request) *state.Answer
	// Once says that the engine syncs one commit: there is no next poll to wait
	// for, and requests for a newer commit are left to the next writer.
	Once bool
}

// Connect returns options with the client, the store and the logger set. It makes no request.
func Connect(config *rest.Config, instance resource.Instance, log *zap.Logger) (Options, error) {
	store, err := state.NewStore(config, instance)
	if err != nil {
		return Options{}, err
	}
	log = audit.Withholding(log)
	client, err := kube.New(store.Guard(config), log)
	return Options{Client: client, Store: store, Logger: log}, err
}

// Engine is the writer of one cluster's state. Its caller must hold the lease.
type Engine struct {
	Options
	instance resource.Instance
	sealer   fields.Sealer
	// events are about the state, and objectEvents about the cluster's objects.
	events, objectEvents *kube.Events
	writes               *lanes
	renders              *semaphore.Weighted
	floods               audit.Aggregator
	// isWriter is true for an engine that was started, concealed for one that previews a proposal, and scanning for that of Scan.
	isWriter, concealed, scanning bool
	discovery                     *discovery
	// checks holds the objects to compare, and notices the state ConfigMaps to look at.
	checks  workqueue.TypedDelayingInterface[resource.ID]
	notices workqueue.TypedDelayingInterface[string]

	// These are set when the engine starts.
	ctx        context.Context
	cancel     context.CancelFunc
	running    sync.WaitGroup
	watches    *kube.Watches
	stateWatch *kube.Watch
	keyWatch   *kube.Watch
	history    *state.History
	// allAutoscalers is watched for the sake of admission, which cannot wait for a list.
	allAutoscalers *kube.Watch

	// storing serialises writes of the status, and fetching reads of the tip.
	storing, fetching sync.Mutex
	// overriding serialises changes of the overrides.
	overriding sync.Mutex
	// filed holds the requests from before the start that are still to be acted on. It is guarded by fetching.
	filed []*corev1.ConfigMap

	// secrets holds the values of the paths' Secrets, which are masked wherever else they turn up.
	secrets fields.KnownSecrets

	// mu guards all below, and the marked fields of paths and objects.
	mu sync.Mutex
	// changed is closed and replaced whenever something that the status shows may have changed.
	changed chan struct{}
	paths   map[string]*path
	objects map[resource.ID]*object
	// scaleTargets holds what each watched autoscaler targets.
	scaleTargets map[resource.ID]resource.ID
	cluster      status.Cluster
	// head is the last commit with a valid configuration, and seq counts those.
	head *source.Snapshot
	seq  int
	// overrides holds each path's unlocks, suspension and pin. It is replaced, and never changed.
	overrides  state.Overrides
	carriedOut map[types.UID]*carriedOut
	admission  admissionState
	// polls counts the polls, for `revertAfter: poll`.
	polls int
	// progress counts the writes that may clear another path's obstacle.
	progress int
	// apiChanges counts our writes to CRDs, which charts may ask about.
	apiChanges int
	// confined holds the kinds that the daemon may not watch in all namespaces at once.
	confined map[schema.GroupKind]bool
	// missing holds the rights that reverts were refused for.
	missing map[right]*missingRight
	// knownStates holds what was stored of each path's Terraform state at the start.
	knownStates map[string]terraform.State
}

func newEngine(ctx context.Context, options Options) *Engine {
	options.Concurrency = cmp.Or(options.Concurrency, DefaultConcurrency)
	e := &Engine{
		Options:  options,
		instance: options.Store.Instance,
		events:   kube.NewEvents(options.Store.Events(), options.Logger),
		writes:   newLanes(options.Concurrency),
		checks:   workqueue.NewTypedDelayingQueue[resource.ID](),
		notices:  workqueue.NewTypedDelayingQueue[string](),
		changed:  make(chan struct{}),
		paths:    map[string]*path{},
		objects:  map[resource.ID]*object{},

		scaleTargets: map[resource.ID]resource.ID{},
		carriedOut:   map[types.UID]*carriedOut{},
		confined:     map[schema.GroupKind]bool{},
		missing:      map[right]*missingRight{},
		discovery:    &discovery{},
		renders:      semaphore.NewWeighted(memberRenders),
	}
	if e.objectEvents = e.events; e.Home != nil {
		// The client was made from the same configuration.
		if core, err := coreclient.NewForConfig(e.Client.Config()); err == nil {
			e.objectEvents = kube.NewEvents(core, e.Logger)
		}
	}
	e.events.Secrets, e.objectEvents.Secrets = &e.secrets, &e.secrets
	e.ctx, e.cancel = context.WithCancel(ctx)
	e.watches = kube.NewWatches(e.ctx, kube.Observer{Changed: e.onChange, Interrupted: e.onInterruption})
	return e
}

// Start loads the stored state and starts the engine, which does nothing to the
// cluster until SyncTip is called. It works until ctx ends or Stop is called.
func Start(ctx context.Context, options Options) (*Engine, error) {
	e := newEngine(ctx, options)
	e.isWriter = true
	if err := e.restore(e.ctx); err != nil {
		e.halt()
		return nil, err
	}
	e.watchState()
	if e.Admission {
		e.allAutoscalers = e.watches.Acquire(e.Client, autoscalerScope(""))
	}
	for range e.Concurrency {
		e.running.Go(e.checkObjects)
	}
	e.running.Go(e.followState)
	e.running.Go(e.publishStatus)
	e.running.Go(e.storeStatus)
	e.running.Go(e.keepHistory)
	e.running.Go(e.expireUnlocks)
	e.running.Go(func() { e.events.Run(e.ctx) })
	if e.Home != nil {
		e.running.Go(func() { e.objectEvents.Run(e.ctx) })
	}
	return e, nil
}

func (e *Engine) halt() {
	e.cancel()
	e.checks.ShutDown()
	e.notices.ShutDown()
	e.running.Wait()
	e.watches.Wait()
}

// Stop ends all work, and stores what is not stored yet while held, the lease's context, lasts.
func (e *Engine) Stop(held context.Context) error {
	e.halt()
	ctx, cancel := context.WithTimeout(held, shutdownTime)
	defer cancel()
	err := e.flushHistory(ctx)
	for _, p := range e.paths {
		err = cmp.Or(p.records.Flush(ctx), err)
	}
	if e.OnStatus != nil {
		e.OnStatus(e.Status())
	}
	err = cmp.Or(e.flushStatus(ctx), err)
	e.events.Drain(ctx)
	e.Shared.forget(e.instance.Cluster)
	return err
}

// Watches counts the open watches, besides the two on the state.
func (e *Engine) Watches() int { return e.watches.Count() - 2 }

// notify must be called with mu held.
func (e *Engine) notify() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// update changes guarded fields that the status shows.
func (e *Engine) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	e.notify()
}

// await returns once done, which is called with mu held, is true.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	for {
		e.mu.Lock()
		finished, changed := done(), e.changed
		e.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
			// Changes come in bursts.
			sleep(ctx, 5*time.Millisecond)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
