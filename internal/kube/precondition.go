package kube

import (
	"context"
	"net/http"
)

type preconditionKey struct{}

// WithPrecondition has each request that is made with the context fail, before it is sent, if check does. That
// covers the requests that client-go sends again by itself, seconds later, when the server has asked it to wait.
func WithPrecondition(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, preconditionKey{}, check)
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
	return p.next.RoundTrip(request)
}
