package dashboard

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// readPause is the least time between two reads of one thing. A slow read earns a longer one, up to longestPause.
	readPause    = 2 * time.Second
	longestPause = time.Minute
	// overdueAfter is how long a read may take before the value that it is to replace counts as stale.
	overdueAfter = 5 * time.Second
)

var errNotRead = errors.New("no answer yet")

// cached is the last result of a read from a cluster, which all browsers share. The zero value is ready.
type cached[T any] struct {
	mu    sync.Mutex
	value T
	err   error
	// started and ended are those of the last read that ended, and valueAt is the start of the last that succeeded.
	started, ended, valueAt time.Time
	// reading is closed when the latest read ends, which began at since.
	reading chan struct{}
	since   time.Time
}

// refresh starts a read in the background, unless one runs, the last was a moment ago, or it was begun after outdated and succeeded.
func (c *cached[T]) refresh(running *sync.WaitGroup, outdated time.Time, read func() (T, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause := min(max(readPause, 10*c.ended.Sub(c.started)), longestPause)
	if c.since.After(c.started) || time.Since(c.ended) < pause || c.err == nil && c.started.After(outdated) {
		return
	}
	done := make(chan struct{})
	c.reading, c.since = done, time.Now()
	running.Go(func() {
		defer close(done)
		value, err := read()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.started, c.ended, c.err = c.since, time.Now(), err; err == nil {
			c.value, c.valueAt = value, c.since
		}
	})
}

// get follows refresh. It waits for a read until that has taken patience, so that a dead
// cluster delays one page and not each. With an error, the value is the last good one.
func (c *cached[T]) get(ctx context.Context, patience time.Duration) (T, error) {
	c.mu.Lock()
	reading, deadline := c.reading, c.since.Add(patience)
	c.mu.Unlock()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-reading:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended.IsZero() {
		return c.value, errNotRead
	}
	return c.value, c.err
}

// age follows get. It returns when the value was read, and whether a read that was to replace it is overdue.
func (c *cached[T]) age() (readAt time.Time, overdue bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.valueAt, c.since.After(c.started) && time.Since(c.since) >= overdueAfter
}
