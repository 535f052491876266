// Package notify sends what happened to a chat and to an operator's own receiver.
// It never makes the sender wait. What is not sent when the process ends is lost.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

const (
	maxQueued      = 10000
	requestTimeout = 20 * time.Second
	// shutdownGrace is how long the queue is worked off after the daemon was told to stop.
	shutdownGrace = 2 * time.Second
)

// outbox queues entries for one URL, which may be a secret and is never shown.
type outbox struct {
	url  func() string
	log  *zap.Logger
	wake chan struct{}

	mu      sync.Mutex
	queue   []audit.Entry
	dropped int
}

func newOutbox(from secretfile.Source, log *zap.Logger) (*outbox, error) {
	address, err := secretfile.Load(from, func(content []byte) (string, error) {
		address := strings.TrimSpace(string(content))
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
			return "", fmt.Errorf("%s is not an HTTP or HTTPS URL", from.Setting)
		}
		return address, nil
	})
	if err != nil {
		return nil, err
	}
	return &outbox{url: address.Get, log: log.With(zap.String("receiver", from.Setting)), wake: make(chan struct{}, 1)}, nil
}

// add drops the oldest entry of a full queue.
func (o *outbox) add(entry audit.Entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queue = append(o.queue, entry); len(o.queue) > maxQueued {
		o.queue, o.dropped = o.queue[1:], o.dropped+1
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outbox) take(most int) (entries []audit.Entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped > 0 {
		o.log.Warn("dropped entries that could not be sent in time", zap.Int("entries", o.dropped))
	}
	count := min(most, len(o.queue))
	entries, o.queue, o.dropped = o.queue[:count:count], o.queue[count:], 0
	return entries
}

// run calls send whenever entries are queued, and once more when ctx has ended.
// Its context lasts a little longer than ctx.
func (o *outbox) run(ctx context.Context, send func(context.Context)) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })()
	for ctx.Err() == nil {
		select {
		case <-o.wake:
		case <-ctx.Done():
		}
		send(sending)
	}
}

var backoff = retry.Backoff{First: time.Second, Last: time.Minute}

var client = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post tries until the receiver takes or refuses the body, or ctx ends. Each attempt has the URL and the header of its time.
func (o *outbox) post(ctx context.Context, header func() http.Header, body []byte) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		code, asked, err := o.try(ctx, header(), body)
		switch {
		case err == nil:
			return
		case code != 0 && code < http.StatusInternalServerError && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout:
			o.log.Warn("the receiver refuses a message; check its URL", zap.Error(err))
			return
		case attempt == 1:
			o.log.Warn("the receiver does not answer; trying again", zap.Error(err))
		}
		retry.Sleep(ctx, max(backoff.After(attempt), min(asked, time.Hour)))
	}
}

func (o *outbox) try(ctx context.Context, header http.Header, body []byte) (code int, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.url(), bytes.NewReader(body))
	if err != nil {
		return 0, 0, errors.New("the request cannot be made")
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "holdfast")
	response, err := client.Do(request)
	if err != nil {
		return 0, 0, errors.Unwrap(err) // The wrapper quotes the URL.
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode < http.StatusMultipleChoices {
		return response.StatusCode, 0, nil
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return response.StatusCode, time.Duration(seconds) * time.Second, fmt.Errorf("HTTP %d", response.StatusCode)
}
