// Package daemon wires the engine to its triggers, its HTTP routes and the forge.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/admission"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/notify"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/review"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/webhook"
)

// eventBacklog is how many deliveries may wait to be passed on.
const eventBacklog = 256

// Options configures the daemon.
type Options struct {
	Engine    engine.Options
	Poll      time.Duration
	Listen    string
	Dashboard DashboardOptions
	// WebhookSecret turns the webhook's route on while it gives one.
	WebhookSecret   func() []byte
	MaxWebhookBytes int64
	// Forge is nil where nothing is reported.
	Forge  *forge.Target
	Review review.Options
	// Chat and Events are nil where they are not configured.
	Chat   *notify.Chat
	Events *notify.Events
	// Admission is off without an address.
	Admission admission.Options
	// Hub is nil for a daemon that serves only its own cluster.
	Hub *HubOptions
}

type daemon struct {
	Options
	log *zap.Logger
	// triggers holds at most one hint to fetch, so that a burst of deliveries is one fetch.
	triggers chan struct{}
	events   chan webhook.Event
	// admission is nil where it is off.
	admission *admission.Server
	// connected says that the cluster was reached.
	connected atomic.Bool
	// refused says that the cluster lets this process neither hold the lease nor stand by for it.
	refused atomic.Bool
	// term is set while this process is the writer of its own cluster.
	term    atomic.Pointer[term]
	metrics *metrics
	formers formers
}

// served lists the daemon's own cluster and then, by name, those that it serves as a hub.
func (d *daemon) served() []*cluster {
	t := d.term.Load()
	if t == nil {
		return nil
	}
	return append([]*cluster{t.own}, t.members()...)
}

// engines lists one for each cluster that this process is the writer of.
func (d *daemon) engines() (engines []*engine.Engine) {
	for _, c := range d.served() {
		if e := c.engine.Load(); e != nil && !e.Idle {
			engines = append(engines, e)
		}
	}
	return engines
}

// stores lists the state of each cluster that this process serves. A standby knows only its own.
func (d *daemon) stores() (stores []*state.Store) {
	if !d.Engine.Idle {
		stores = append(stores, d.Engine.Store)
	}
	for _, c := range d.served() {
		if c.options.Home != nil {
			stores = append(stores, c.options.Store)
		}
	}
	return stores
}

// reporters lists those that run.
func (d *daemon) reporters() (reporters []*report.Reporter) {
	for _, c := range d.served() {
		if r := c.reporter.Load(); r != nil {
			reporters = append(reporters, r)
		}
	}
	return reporters
}

// Run works until ctx ends, which is no error. While another process holds the
// lease, it stands by and passes webhook deliveries on to that one.
func Run(ctx context.Context, options Options) error {
	d := &daemon{
		Options: options, log: options.Engine.Logger, triggers: make(chan struct{}, 1), events: make(chan webhook.Event, eventBacklog),
	}
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	d.metrics = newMetrics(d)
	defer d.serve(listener)()
	stopDashboard, err := d.serveDashboard()
	if err != nil {
		return err
	}
	defer stopDashboard()
	if d.Engine.Admission = options.Admission.Listen != ""; d.Engine.Admission {
		if d.admission, err = admission.Listen(options.Admission, d.log); err != nil {
			return err
		}
		defer d.admission.Close()
		var following sync.WaitGroup
		defer following.Wait()
		standing, stop := context.WithCancel(ctx)
		defer stop()
		following.Go(func() { d.admission.Follow(standing, d.Engine.Options) })
	}

	store := d.Engine.Store
	store.OnLease = d.noteLease
	if err := store.EnsureNamespace(ctx); err != nil {
		return unlessStopped(ctx, err)
	}
	holder, err := store.Holder(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if holder != "" {
		d.log.Info("another process holds the lease; standing by", zap.String("holder", holder))
		if stored, err := store.ReadStatus(ctx); err == nil && d.Hub != nil && stored.Cluster != "" && stored.Selector != d.Hub.Selector {
			d.log.Error("that hub has another --cluster-selector, and both match their own cluster, "+
				"so this one serves nothing while it runs; make only one match",
				zap.String("selector", stored.Selector))
		}
	}
	d.connected.Store(true)
	for {
		stopStandby := d.standBy(ctx)
		err := store.Lead(ctx, func(held context.Context) error {
			stopStandby()
			return d.lead(ctx, held)
		})
		stopStandby()
		if ctx.Err() != nil {
			d.log.Info("stopped")
			return nil
		}
		if !errors.Is(err, state.ErrLeaseLost) && !kube.IsTransient(err) {
			return err
		}
		d.log.Warn("stopped writing, and will start again when the cluster allows", zap.Error(err))
		retry.Sleep(ctx, wait.Jitter(time.Second, 1))
	}
}

// noteLease logs only a change.
func (d *daemon) noteLease(refusal error) {
	switch refused := refusal != nil; {
	case d.refused.Swap(refused) == refused:
	case !refused:
		d.log.Info("the lease can be held again")
	default:
		d.log.Error("the lease is refused, so no commit is applied; if the namespace is being deleted, it is made again afterwards",
			zap.String("namespace", d.Engine.Store.Instance.Namespace), zap.Error(refusal))
	}
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
