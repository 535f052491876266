package kube

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Clock tells the API server's time, which it learns from the replies. Times that the server
// has stamped are compared with it, since the clocks of two machines may be minutes apart.
type Clock struct {
	// ahead is the server's lead on this machine.
	ahead atomic.Int64
}

// Now is up to a second behind, or this machine's time before the first reply.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Follow returns the configuration for a client whose replies set the clock.
func (c *Clock) Follow(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockedTransport{c, next} })
	return config
}

type clockedTransport struct {
	clock *Clock
	next  http.RoundTripper
}

func (t clockedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			t.clock.ahead.Store(int64(time.Until(date)))
		}
	}
	return response, err
}
