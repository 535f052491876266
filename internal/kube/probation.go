package kube

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// probation is how long a stream must last, after one has failed, until the watch counts as current again.
	probation = 3 * time.Second
	// maxProbation bounds what that grows to while streams keep failing later than that.
	maxProbation = 2 * time.Minute
	// A stream that ends within briefLife and without an event has shown nothing. So many of those in a row are a failure.
	briefLife       = time.Second
	maxEmptyStreams = 3
)

var errNoStream = errors.New("the server ends each watch at once")

// streamRecord is how a watch's last streams have fared. That the server accepts a stream does not say that it works.
type streamRecord struct {
	mu sync.Mutex
	// probation is what the next stream has to last. It is zero if the last one did not fail.
	probation time.Duration
	// empty counts the streams in a row that have shown nothing.
	empty int
}

// streamEnd is how a stream ended. Its failure is nil for a timeout, a lost connection or an expired version.
type streamEnd struct {
	failure   error
	delivered bool
}

// streamOpened makes the watch current, at once or after a probation, and returns what is to be told of the stream's end.
func (w *Watch) streamOpened(ctx context.Context) (ended func(streamEnd)) {
	r, opened, over := &w.streams, time.Now(), false
	r.mu.Lock()
	defer r.mu.Unlock()
	stop := func() bool { return false }
	if r.probation == 0 {
		w.setFailure(nil)
	} else {
		stop = time.AfterFunc(r.probation, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if !over {
				w.setFailure(nil)
			}
		}).Stop
	}
	return func(end streamEnd) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if stop(); !over && ctx.Err() == nil {
			w.noteEnd(end, time.Since(opened))
		}
		over = true
	}
}

// streamExpired is for a request that the server turned away for its version.
func (w *Watch) streamExpired() {
	w.streams.mu.Lock()
	defer w.streams.mu.Unlock()
	w.noteEnd(streamEnd{}, 0)
}

// noteEnd needs the record's lock.
func (w *Watch) noteEnd(end streamEnd, lasted time.Duration) {
	r := &w.streams
	if end.delivered || lasted >= briefLife {
		r.empty = 0
	} else if r.empty++; end.failure == nil && r.empty < maxEmptyStreams {
		return
	} else if end.failure == nil {
		end.failure = errNoStream
	}
	if end.failure == nil {
		r.probation = 0
		return
	}
	next := probation
	if r.probation > 0 && lasted < maxProbation {
		next = min(probation+2*lasted, maxProbation)
	}
	r.probation = next
	w.setFailure(end.failure)
}
