package admission

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

const (
	// forwardedHeader keeps a request from going round.
	forwardedHeader = "X-Holdfast-Forwarded"
	// forwardTimeout leaves time to answer from the stored state.
	forwardTimeout = 1500 * time.Millisecond
	// storedLifetime is how long that state is used before it is read again.
	storedLifetime = 2 * time.Second
	// trustDelay is how long the writer has to make a new certificate trusted, before a standby serves it.
	trustDelay = 10 * time.Second
)

// standby answers while this process is not the writer. It asks the writer, which
// knows the live objects and keeps the history, and failing that rules by the stored state.
type standby struct {
	token  string
	writer string
	client *http.Client
	stored *storedJudge
}

// storedJudge keeps the stored state for a moment.
type storedJudge struct {
	options installation.Options

	mu   sync.Mutex
	last *judge
	read time.Time
}

// Follow lets the server answer without being the writer, with the writer's certificate, until ctx ends.
func (s *Server) Follow(ctx context.Context, options installation.Options) {
	changes := make(chan struct{}, 1)
	watches := kube.NewWatches(ctx, kube.Observer{Interrupted: func(*kube.Watch) {}, Changed: func(*kube.Watch, *kube.Item, kube.Change) {
		select {
		case changes <- struct{}{}:
		default:
		}
	}})
	defer watches.Wait()
	instance := options.Store.Instance
	secrets := watches.Acquire(options.Client, kube.Scope{
		Kind: kube.Secrets, Namespace: instance.Namespace, Name: instance.Name("admission"),
	})
	// The writer serves the certificate before the last for a moment.
	host, trusted, stored := s.host(instance), x509.NewCertPool(), &storedJudge{options: options}
	var adopt <-chan time.Time
	var current identity
	for {
		select {
		case <-ctx.Done():
			return
		case <-adopt:
			if s.judge.Load() == nil {
				s.certificate.Store(current.pair)
			}
			continue
		case <-changes:
		}
		var secret corev1.Secret
		if items := secrets.Items(); len(items) == 0 || json.Unmarshal(items[0].JSON(), &secret) != nil {
			continue
		}
		next := parseIdentity(state.IdentityIn(secret.Data), host)
		if next.pair == nil {
			continue
		}
		current, trusted = next, trusted.Clone()
		trusted.AddCert(current.pair.Leaf)
		s.certificate.CompareAndSwap(nil, current.pair)
		adopt = time.After(min(trustDelay, s.Lifetime/6))
		client := &http.Client{Timeout: forwardTimeout, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: trusted, ServerName: host}, IdleConnTimeout: time.Minute,
		}}
		s.standby.Store(&standby{token: current.Token, writer: current.Writer, client: client, stored: stored})
	}
}

// forward reports whether the writer has answered.
func (b *standby) forward(w http.ResponseWriter, r *http.Request, body []byte) bool {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "https://"+b.writer+r.URL.Path, bytes.NewReader(body))
	if err != nil || b.writer == "" {
		return false
	}
	request.Header.Set(forwardedHeader, "true")
	response, err := b.client.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReview))
	if err != nil || response.StatusCode != http.StatusOK {
		return false
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // If the API server has gone, it has decided without us.
	return true
}

// judge finishes a read that one request has given up on, for the next.
func (s *storedJudge) judge(ctx context.Context) (*judge, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.read) > storedLifetime {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		// A store remembers what it has read, and this process may yet write with its own.
		store, err := state.NewStore(s.options.Client.Config(), s.options.Store.Instance)
		if err != nil {
			return nil, err
		}
		cluster, err := installation.Open(ctx, installation.Options{Client: s.options.Client, Store: store, Logger: s.options.Logger})
		if err != nil {
			return nil, err
		}
		cluster.Close()
		s.last, s.read = &judge{cluster: cluster, standsBy: true}, time.Now()
		time.AfterFunc(2*storedLifetime, s.forget)
	}
	return s.last, nil
}

// forget frees the memory once the writer answers again.
func (s *storedJudge) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.read) > storedLifetime {
		s.last = nil
	}
}

// addressFor returns where other pods reach the listener: without an address of its own, at the one that leads to the API server.
func (s *Server) addressFor(apiServer string) string {
	host, port, _ := net.SplitHostPort(s.address.String()) // A listener's address has both.
	if server, err := url.Parse(apiServer); err == nil && net.ParseIP(host).IsUnspecified() {
		// To dial UDP picks a route, and sends nothing.
		if route, err := net.Dial("udp", net.JoinHostPort(server.Hostname(), "443")); err == nil {
			host, _, _ = net.SplitHostPort(route.LocalAddr().String())
			_ = route.Close()
		}
	}
	return net.JoinHostPort(host, port)
}
