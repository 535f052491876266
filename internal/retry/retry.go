// Package retry spaces out the attempts at something that fails, or that is not so yet.
package retry

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// jitter is the most by which a pause is lengthened, so that what failed together is not tried again together.
const jitter = 0.3

// Backoff is a series of pauses that double from First up to Last.
type Backoff struct{ First, Last time.Duration }

// Default suits requests to a server that may be down for a while.
var Default = Backoff{First: 500 * time.Millisecond, Last: time.Minute}

// Steps returns the series in the form that client-go takes.
func (b Backoff) Steps() wait.Backoff {
	return wait.Backoff{Duration: b.First, Cap: b.Last, Factor: 2, Jitter: jitter, Steps: math.MaxInt}
}

// After returns the pause that follows so many failures in a row.
func (b Backoff) After(failures int) time.Duration {
	return wait.Jitter(time.Duration(min(math.Ldexp(float64(b.First), failures-1), float64(b.Last))), jitter)
}

// Until makes attempts, the first at once, until one is done or returns an error, or ctx ends.
func (b Backoff) Until(ctx context.Context, attempt func(context.Context) (done bool, err error)) error {
	return b.Steps().DelayFunc().Until(ctx, true, true, attempt)
}

// Schedule is for a loop that has other work between its attempts. With the zero value, one is due now.
type Schedule struct {
	// Since is when the first attempt failed, and At is when the next is due.
	Since, At time.Time
	failures  int
}

// Failed returns the schedule after a failure. That of an attempt ahead of its time does not lengthen the pause.
func (s Schedule) Failed(b Backoff, now time.Time) Schedule {
	if s.Since.IsZero() {
		s.Since = now
	}
	if !now.Before(s.At) {
		s.failures++
		s.At = now.Add(b.After(s.failures))
	}
	return s
}

// Sleep returns after the duration, or when ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
