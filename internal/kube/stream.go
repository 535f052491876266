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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/holdfast-gitops/holdfast/internal/retry"
)

var (
	// reconnect spaces out the attempts to reach the server.
	reconnect = retry.Backoff{First: 200 * time.Millisecond, Last: 5 * time.Second}
	// whileForbidden is slower, since rights come back by someone's decision.
	whileForbidden = retry.Backoff{First: 20 * time.Second, Last: 20 * time.Second}
)

func (w *Watch) run(ctx context.Context) {
	defer w.markTried()
	for failures := 1; ctx.Err() == nil; failures++ {
		reflector := cache.NewReflectorWithOptions(listWatcher{w, ctx}, &Item{}, reflectorStore{w}, cache.ReflectorOptions{
			Name: w.Scope.Kind.Resource, TypeDescription: w.Scope.Kind.Kind, Backoff: new(reconnect.Steps()),
		})
		started, backoff := time.Now(), reconnect
		// The reflector would log the server's own words. What fails for good is reported as the watch's failure.
		if apierrors.IsForbidden(reflector.ListAndWatchWithContext(klog.NewContext(ctx, klog.Logger{}))) {
			backoff = whileForbidden
		}
		if time.Since(started) > 2*reconnect.Last {
			failures = 1
		}
		retry.Sleep(ctx, backoff.After(failures))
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
	l.w.mirror.beginList()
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
		_ = reflectorStore{l.w}.Replace(nil, "")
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
