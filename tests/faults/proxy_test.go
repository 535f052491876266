// Package faults tests outages and crashes. It has a control plane of its own, which it restarts.
package faults

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestMain(m *testing.M) { Main(m) }

// verdict is what the proxy does with a request.
type verdict struct {
	delay time.Duration
	// until, if not nil, holds the request until it is closed.
	until chan struct{}
	// code answers in the server's place.
	code int
	// stream is all that a watch gets, in the server's place.
	stream string
	// drop closes the connection: before the server has the request or, with late, after it has acted.
	drop, late bool
	// accepted is called, in turn with decide, if the server answers with success and before Holdfast hears that.
	accepted func()
}

// proxy stands between Holdfast and the real API server, and misbehaves on demand.
type proxy struct {
	mu      sync.Mutex
	decide  func(*http.Request) verdict
	watches map[*http.Request]context.CancelFunc
}

// interpose makes the environment's kubeconfig lead through a proxy.
func interpose(e *Env) *proxy {
	config, err := clientcmd.BuildConfigFromFlags("", e.Kubeconfig)
	require.NoError(e.T, err)
	target, err := url.Parse(config.Host)
	require.NoError(e.T, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(config)
	require.NoError(e.T, err)

	p := &proxy{watches: map[*http.Request]context.CancelFunc{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(*forward, w, r) }))
	e.T.Cleanup(func() {
		p.cutWatches()
		server.Close()
	})
	e.Kubeconfig = filepath.Join(e.T.TempDir(), "kubeconfig")
	require.NoError(e.T, os.WriteFile(e.Kubeconfig, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}",
		server.URL), 0o600))
	return p
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func (p *proxy) serve(forward httputil.ReverseProxy, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var v verdict
	p.mu.Lock()
	if p.decide != nil {
		v = p.decide(r)
	}
	if isWatch(r) {
		p.watches[r] = cancel
	}
	p.mu.Unlock()
	if v.until != nil {
		<-v.until
	}
	select {
	case <-time.After(v.delay):
	case <-ctx.Done():
	}
	switch {
	case v.drop:
		if v.late && !isWatch(r) {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	case v.stream != "":
		_, _ = io.WriteString(w, v.stream)
	case v.code != 0:
		if w.Header().Set("Content-Type", "application/json"); v.code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(v.code)
		reason := map[int]string{http.StatusGone: "Expired", http.StatusForbidden: "Forbidden", http.StatusConflict: "Conflict"}[v.code]
		_, _ = fmt.Fprintf(w,
			`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"refused by the test"}`, v.code, reason)
	default:
		forward.ModifyResponse = func(response *http.Response) error {
			if v.accepted != nil && response.StatusCode < http.StatusMultipleChoices {
				p.mu.Lock()
				defer p.mu.Unlock()
				v.accepted()
			}
			return nil
		}
		forward.ServeHTTP(w, r.WithContext(ctx))
	}
}

// set takes nil for a proxy that passes everything on. Decide is called one request at a time.
func (p *proxy) set(decide func(*http.Request) verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.decide = decide
}

func (p *proxy) cutWatches() { p.cutWatchesOf("") }

func (p *proxy) cutWatchesOf(pathPart string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, cancel := range p.watches {
		if strings.Contains(r.URL.Path, pathPart) {
			cancel()
			delete(p.watches, r)
		}
	}
}

// sometimes gives about a third of the requests the verdict.
func sometimes(seed uint64, v verdict) func(*http.Request) verdict {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(*http.Request) verdict {
		if random.IntN(3) == 0 {
			return v
		}
		return verdict{}
	}
}

func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") && !strings.HasSuffix(r.URL.Path, "/events")
}

// expireLease saves the 15 seconds that a killed writer's lease lasts.
func expireLease(e *Env) {
	e.Kubectl("delete", "leases", "--all", "--namespace", e.Instance.Namespace)
}
