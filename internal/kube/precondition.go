package kube

import (
	"context"
	"net/http"
	"time"
)

const (
	// patience is how long a write is left to the server, whatever has happened since it was sent.
	patience = 2 * time.Second
	// patienceStep is how often it is asked from then on whether the write is still wanted.
	patienceStep = 250 * time.Millisecond
)

type (
	preconditionKey struct{}
	wantedKey       struct{}
)

// WithPrecondition has each request that is made with the context fail, before it is sent, if check does. That
// covers the requests that client-go sends again by itself, seconds later, when the server has asked it to wait.
// It includes WhileWanted.
func WithPrecondition(ctx context.Context, check func() error) context.Context {
	return context.WithValue(WhileWanted(ctx, check), preconditionKey{}, check)
}

// WhileWanted has a write that hangs, as behind a webhook that does not answer, given up once check fails.
// Its error is then check's and a transient one, since the write may have happened.
func WhileWanted(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, wantedKey{}, check)
}

type preconditioned struct{ next http.RoundTripper }

func (p preconditioned) RoundTrip(request *http.Request) (*http.Response, error) {
	if check, has := request.Context().Value(preconditionKey{}).(func() error); has {
		if err := check(); err != nil {
			if request.Body != nil {
				_ = request.Body.Close() // That is a transport's duty.
			}
			return nil, err
		}
	}
	if check, has := request.Context().Value(wantedKey{}).(func() error); has && request.Method != http.MethodGet {
		return p.sendWhileWanted(request, check)
	}
	return p.next.RoundTrip(request)
}

// sendWhileWanted never calls check after it has returned. The context that it derives ends with the request's own.
func (p preconditioned) sendWhileWanted(request *http.Request, check func() error) (*http.Response, error) {
	ctx, giveUp := context.WithCancel(request.Context())
	answered, verdict := make(chan struct{}), make(chan error)
	go func() {
		var unwanted error
		defer func() { verdict <- unwanted }()
		for pause := patience; unwanted == nil; pause = patienceStep {
			select {
			case <-answered:
				return
			case <-time.After(pause):
				unwanted = check()
			}
		}
		giveUp()
	}()
	response, err := p.next.RoundTrip(request.WithContext(ctx))
	close(answered)
	if unwanted := <-verdict; unwanted != nil {
		if err == nil {
			_ = response.Body.Close() // It can no longer be read.
		}
		return nil, unwanted
	}
	return response, err
}
