package daemon

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/webhook"
)

// serve starts the HTTP routes, and returns what stops them.
func (d *daemon) serve(listener net.Listener) (stop func()) {
	routes := http.NewServeMux()
	deliveries := webhook.Options{SecretFunc: d.WebhookSecret, MaxBytes: d.MaxWebhookBytes, Ref: d.Engine.Remote.Ref(), Trigger: d.trigger}
	if d.Forge != nil {
		deliveries.OnEvent = d.queueEvent
	}
	routes.Handle("/webhook", d.notingDeliveries(webhook.NewHandler(deliveries)))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	// A standby is ready too: it takes deliveries, and a rollout must not wait for it to lead.
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.connected.Load() {
			http.Error(w, "the cluster has not been reached yet", http.StatusServiceUnavailable)
			return
		} else if d.refused.Load() {
			http.Error(w, "the lease is refused, as when its namespace is deleted; see the log", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	routes.Handle("GET /metrics", d.metrics.handler())

	server := &http.Server{
		Handler: routes, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.log.Error("the HTTP server failed", zap.Error(err))
		}
	}()
	d.log.Info("listening", zap.Stringer("address", listener.Addr()), zap.Bool("webhook", len(d.WebhookSecret()) > 0))
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		<-ended
	}
}

func (d *daemon) trigger() {
	select {
	case d.triggers <- struct{}{}:
	default:
	}
}

func (d *daemon) queueEvent(event webhook.Event) {
	select {
	case d.events <- event:
	default:
		d.log.Warn("dropped a delivery, since too many wait", zap.String("event", event.Kind))
	}
}
