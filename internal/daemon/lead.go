package daemon

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/admission"
	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/notify"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/webhook"
)

// reportTime bounds the last reports to GitHub at shutdown, and a chat message's wait for GitHub.
const reportTime = 3 * time.Second

// standBy hands deliveries to the lease holder until the returned function is called.
func (d *daemon) standBy(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for {
			var err error
			select {
			case <-d.triggers:
				_, err = d.Engine.Store.Ask(ctx, state.Request{Action: state.Fetch, Delivered: true})
			case event := <-d.events:
				// If this process becomes the leader meanwhile, the delivery must still arrive.
				request := state.Request{Action: state.Deliver, Event: &event, Delivered: true}
				_, err = d.Engine.Store.File(context.WithoutCancel(ctx), request)
			case <-ctx.Done():
				return
			}
			if err != nil && ctx.Err() == nil {
				d.log.Warn("cannot pass a delivery on to the lease holder", zap.Error(err))
			}
		}
	})
	return func() {
		cancel()
		forwarding.Wait()
	}
}

// term is all that works while this process holds the lease of its own cluster.
type term struct {
	*daemon
	own *cluster
	// hub is nil where the daemon is none.
	hub    *hub
	noChat sync.Once
}

// lead runs the term until ctx ends or the lease, whose context is held, is lost.
func (d *daemon) lead(ctx, held context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held, cancel)()
	t, options := &term{daemon: d}, d.Engine
	if d.Hub != nil {
		t.hub = newHub(t)
		options.Shared, options.OnFetch, options.Selector = t.hub.shared, d.trigger, d.Hub.Selector
	}
	t.own = t.newCluster(options)
	d.term.Store(t)
	defer d.term.Store(nil)
	return t.own.serve(ctx, held, t.start)
}

func (t *term) members() []*cluster {
	if t.hub == nil {
		return nil
	}
	return t.hub.clusters()
}

// start runs what a term has once, beside the engine of the daemon's own cluster.
func (t *term) start(ctx context.Context, e *engine.Engine, helpers *sync.WaitGroup) {
	helpers.Go(func() { t.dispatch(ctx) })
	helpers.Go(func() {
		if t.admission != nil {
			t.admission.Run(ctx, e.Cluster)
		} else if !e.ReadOnly {
			t.withdrawAdmission(ctx, e)
		}
	})
	if t.Events != nil {
		helpers.Go(func() { t.Events.Run(ctx) })
	}
	if t.Chat != nil {
		helpers.Go(func() { t.Chat.Run(ctx, func() bool { return t.isPrivate(ctx) }) })
	}
	if t.hub != nil {
		helpers.Go(func() { t.hub.run(ctx, e) })
	}
}

// dispatch passes polls and deliveries on to every cluster.
func (t *term) dispatch(ctx context.Context) {
	polls := time.NewTicker(t.Poll)
	defer polls.Stop()
	for {
		polled := false
		select {
		case <-polls.C:
			polled = true
		case <-t.triggers:
		case event := <-t.events:
			t.deliver(event)
			continue
		case <-ctx.Done():
			return
		}
		now := time.Now()
		for _, c := range t.served() {
			c.prompt(now, polled)
		}
	}
}

// deliver lets every cluster see a command, since only it knows its issues.
func (t *term) deliver(event webhook.Event) {
	if t.hub != nil && event.Command != "" {
		t.hub.commands.add(event)
	}
	for _, c := range t.served() {
		if reviewer := c.reviewer.Load(); reviewer != nil {
			reviewer.Deliver(event)
		}
	}
}

// withdrawAdmission keeps trying, since a webhook that fails closed and has no server refuses every edit.
func (t *term) withdrawAdmission(ctx context.Context, e *engine.Engine) {
	_ = wait.PollUntilContextCancel(ctx, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := admission.Unregister(ctx, e.Cluster)
		if err != nil && ctx.Err() == nil {
			t.log.Warn("cannot remove the admission webhook that an earlier process may have registered", zap.Error(err))
		}
		return err == nil, nil
	})
}

func (t *term) isPrivate(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	github := t.own.reporter.Load()
	return github != nil && github.IsPrivate(ctx)
}

func (t *term) tell(entry audit.Entry) {
	t.metrics.observe(entry)
	if t.Events != nil {
		t.Events.Add(entry)
	}
	if t.Chat != nil {
		t.Chat.Add(entry)
	} else if notify.Concerns(entry) {
		t.noChat.Do(func() { t.log.Warn("a path has chat in notify, but HOLDFAST_CHAT_WEBHOOK_URL is not set") })
	}
}
