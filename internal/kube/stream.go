package kube

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// reconnect is the delay between attempts to reach the server.
var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.3, Steps: 10, Cap: 5 * time.Second}

// forbiddenRetry is slower, since rights come back by someone's decision.
const forbiddenRetry = 20 * time.Second

func (w *Watch) run(ctx context.Context) {
	defer w.triedOnce.Do(func() { close(w.tried) })
	delay := reconnect
	for ctx.Err() == nil {
		reflector := cache.NewReflectorWithOptions(listWatcher{w, ctx}, &Item{}, mirror{w}, cache.ReflectorOptions{
			Name: w.Scope.Kind.Resource, TypeDescription: w.Scope.Kind.Kind, Backoff: new(reconnect),
		})
		started := time.Now()
		// The reflector would log the server's own words. What fails for good is reported as the watch's failure.
		err := reflector.ListAndWatchWithContext(klog.NewContext(ctx, klog.Logger{}))
		if time.Since(started) > 2*reconnect.Cap {
			delay = reconnect
		}
		pause := delay.Step()
		if apierrors.IsForbidden(err) {
			pause = wait.Jitter(forbiddenRetry, 0.3)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// listWatcher makes the reflector's requests, and so sees the failures that the reflector retries in silence.
type listWatcher struct {
	w   *Watch
	ctx context.Context
}

// IsWatchListSemanticsUnSupported makes the reflector list first, as every server can.
func (listWatcher) IsWatchListSemanticsUnSupported() bool { return true }

// List always reads the current state: an older one would show our own last write as drift.
func (l listWatcher) List(metav1.ListOptions) (runtime.Object, error) {
	l.w.mu.Lock()
	clear(l.w.ahead)
	l.w.mu.Unlock()
	list, err := l.w.client.list(l.ctx, l.w.Scope, "", "application/json")
	if err != nil {
		return nil, l.failed(err)
	}
	return list, nil
}

func (l listWatcher) Watch(options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := l.w.client.collection(l.w.Scope, options).Stream(l.ctx)
	if err != nil {
		return nil, l.failed(quoted(err))
	}
	l.w.setFailure(nil)
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(eventDecoder{body, json.NewDecoder(body)}, reporter), nil
}

func (l listWatcher) failed(err error) error {
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		// A new list follows.
	case apierrors.IsNotFound(err):
		// The kind was removed, and its objects with it.
		l.w.client.kinds.forget(l.w.Scope.Kind.GroupVersion())
		_ = mirror{l.w}.Replace(nil, "")
		l.w.setFailure(nil)
	default:
		l.w.setFailure(err)
	}
	return err
}

type eventDecoder struct {
	body   io.Closer
	stream *json.Decoder
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object *Item
	}
	if err := d.stream.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Object == nil {
		return "", nil, io.ErrUnexpectedEOF
	}
	if event.Type == watch.Error {
		failure := &metav1.Status{}
		return event.Type, failure, json.Unmarshal(event.Object.JSON, failure)
	}
	return event.Type, event.Object, nil
}

func (d eventDecoder) Close() { _ = d.body.Close() }
