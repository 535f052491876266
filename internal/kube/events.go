package kube

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	eventBacklog    = 2000
	eventsPerSecond = 20
	eventBurst      = 50
	maxEventMessage = 1000
)

// Events records Kubernetes Events in the background. Unlike client-go's
// broadcaster, it can send what is still queued before a command exits.
type Events struct {
	client     coreclient.EventsGetter
	log        *zap.Logger
	host       string
	queue      chan *corev1.Event
	correlator *record.EventCorrelator
	// Secrets, if it is set before the first Event, is masked in what a message quotes.
	Secrets *fields.KnownSecrets
}

// NewEvents returns a recorder. Nothing is sent until Run or Drain.
func NewEvents(client coreclient.EventsGetter, log *zap.Logger) *Events {
	host, _ := os.Hostname() // It is only a label.
	return &Events{
		client: client, log: log, host: host, queue: make(chan *corev1.Event, eventBacklog),
		// A path may deploy several commits a minute for hours; an object that flaps is still cut off.
		correlator: record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{QPS: 0.1}),
	}
}

// Record queues an Event, or drops it if the queue is full. The message must be masked.
func (e *Events) Record(about corev1.ObjectReference, eventType, reason, message string) {
	if e.Secrets != nil {
		message = e.Secrets.MaskQuotes(message)
	}
	now := metav1.Now()
	namespace := cmp.Or(about.Namespace, metav1.NamespaceDefault)
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: resource.Manager + "-", Namespace: namespace},
		InvolvedObject: about, Type: eventType, Reason: reason,
		Message:        strings.ToValidUTF8(message[:min(len(message), maxEventMessage)], ""),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source:              corev1.EventSource{Component: resource.Manager},
		ReportingController: resource.Manager, ReportingInstance: e.host,
	}
	select {
	case e.queue <- event:
	default:
	}
}

// Run sends Events, paced so that they do not compete with syncing, until ctx ends.
func (e *Events) Run(ctx context.Context) {
	pace := flowcontrol.NewTokenBucketRateLimiter(eventsPerSecond, eventBurst)
	for pace.Wait(ctx) == nil {
		select {
		case event := <-e.queue:
			e.send(context.WithoutCancel(ctx), event)
		case <-ctx.Done():
		}
	}
}

// Drain sends what is queued, until ctx ends. Run must have returned.
func (e *Events) Drain(ctx context.Context) {
	for len(e.queue) > 0 && ctx.Err() == nil {
		e.send(ctx, <-e.queue)
	}
}

func (e *Events) send(ctx context.Context, event *corev1.Event) {
	if result, err := e.correlator.EventCorrelate(event); err == nil && result.Skip {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := e.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		e.log.Debug("cannot record an Event", zap.String("reason", event.Reason), zap.Error(err))
	}
}
