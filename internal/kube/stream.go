package kube

import (
	"context"
	"encoding/json"
	"errors"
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
	list, err := l.w.client.list(l.ctx, l.w.Scope, "")
	if err != nil {
		return nil, l.failed(err)
	}
	return list, nil
}

func (l listWatcher) Watch(options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := l.w.client.collection(l.w.Scope, options).SetHeader("Accept", l.w.Scope.accept("PartialObjectMetadata")).Stream(l.ctx)
	if err != nil {
		return nil, l.failed(quoted(err))
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	decoder := &eventDecoder{body: body, stream: json.NewDecoder(body), ended: l.w.streamOpened(l.ctx)}
	return watch.NewStreamWatcher(decoder, reporter), nil
}

func (l listWatcher) failed(err error) error {
	switch {
	case isExpired(err):
		l.w.streamExpired()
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

// isExpired reports whether the server no longer has the version to go on from. A new list follows.
func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// eventDecoder reads one stream, and tells how it ended, which the reflector keeps to itself.
type eventDecoder struct {
	body      io.Closer
	stream    *json.Decoder
	delivered bool
	ended     func(streamEnd)
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object *Item
	}
	err := d.stream.Decode(&event)
	if err == nil && event.Object == nil {
		err = io.ErrUnexpectedEOF
	}
	if err == nil && event.Type != watch.Error {
		d.delivered = true
		return event.Type, event.Object, nil
	}
	failure, end := &metav1.Status{}, streamEnd{delivered: d.delivered}
	if err == nil {
		err = json.Unmarshal(event.Object.JSON(), failure)
	}
	if refusal := apierrors.FromObject(failure); err == nil && !isExpired(refusal) {
		end.failure = quoted(refusal)
	} else if isGarbled(err) {
		end.failure = errGarbled
	}
	d.ended(end)
	return event.Type, failure, err
}

var errGarbled = errors.New("the server sends what is no event")

// isGarbled tells bad content from a lost connection, of which the next attempt to connect says enough.
func isGarbled(err error) bool {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	_, badType := errors.AsType[*json.UnmarshalTypeError](err)
	return badSyntax || badType
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
