package state

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// fence stops the writes of a leader whose lease may be another's by now. The
// elector alone would not: it takes ten seconds to give up, and a process that
// was frozen wakes up in the middle of its work.
type fence struct {
	mu sync.Mutex
	// renewed is when the last renewal that succeeded was sent.
	renewed time.Time
	// held and lose are set during a term.
	held context.Context
	lose context.CancelFunc
}

// Guard returns the configuration for a client that writes only while the lease, if this store leads, is surely held.
func (s *Store) Guard(config *rest.Config) *rest.Config { return s.fence.guard(config) }

// GuardTransport does the same for another server.
func (s *Store) GuardTransport(next http.RoundTripper) http.RoundTripper {
	return fencedTransport{s.fence, next}
}

func (f *fence) guard(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{f, next} })
	return config
}

type fencedTransport struct {
	*fence
	next http.RoundTripper
}

func (f fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !f.isOpen() {
		if request.Body != nil {
			_ = request.Body.Close() // That is a transport's duty.
		}
		return nil, ErrLeaseLost
	}
	return f.next.RoundTrip(request)
}

func (f *fence) isOpen() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held != nil && time.Since(f.renewed) > leaseDuration-renewPeriod {
		f.lose()
	}
	return f.held == nil || f.held.Err() == nil
}

func (f *fence) isLeading() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.held != nil && f.held.Err() == nil
}

// startTerm returns the context of a term, and what ends the term.
func (f *fence) startTerm(leading context.Context) (held context.Context, end func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held, f.lose = context.WithCancel(leading)
	return f.held, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.lose()
		f.held = nil
	}
}

// noteOtherHolder ends the term, if there is one.
func (f *fence) noteOtherHolder() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held != nil {
		f.lose()
	}
}

// renew sends a write of the lease, and notes its time if it succeeds.
func (f *fence) renew(write func() error) error {
	sent := time.Now()
	err := write()
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.renewed = sent
	}
	return err
}

// fencedLock tells the fence what the elector learns.
type fencedLock struct {
	resourcelock.Interface
	fence *fence
}

func (l fencedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() {
		l.fence.noteOtherHolder()
	}
	return record, raw, err
}

func (l fencedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.fence.renew(func() error { return l.Interface.Create(ctx, record) })
}

func (l fencedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.fence.renew(func() error { return l.Interface.Update(ctx, record) })
}
