// Package admission serves and registers the validating webhook, which denies
// edits to blocked objects and hears who makes the others. In a hub's members, a policy does the denying.
package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Options configures the webhook.
type Options struct {
	Listen string
	// URL is where the API server reaches Listen. Without it, that is port 443 of Service, in the state's namespace.
	URL, Service string
	// FailClosed has the API server refuse edits to blocked objects while the daemon does not answer.
	FailClosed bool
	// Lifetime is that of a certificate, which is replaced after two thirds of it.
	Lifetime time.Duration
}

// Check returns what is wrong with the options.
func (o Options) Check() error {
	address, err := url.Parse(o.URL)
	isPlain := err == nil && address.Scheme == "https" && address.Hostname() != "" &&
		address.User == nil && address.RawQuery == "" && address.Fragment == ""
	switch {
	case o.Listen == "" && (o.URL != "" || o.FailClosed):
		return errors.New("--admission-url and --admission-fail-closed need --admission-listen")
	case o.URL != "" && !isPlain:
		return errors.New("--admission-url is not of the form https://HOST:PORT")
	case o.Lifetime < 3*time.Second:
		return errors.New("--admission-cert-lifetime is too short")
	}
	return nil
}

// host is the name in the certificate.
func (o Options) host(instance resource.Instance) string {
	if address, _ := url.Parse(o.URL); o.URL != "" {
		return address.Hostname()
	}
	return o.Service + "." + instance.Namespace + ".svc"
}

// Server answers the API server. Until Run or Follow has read the certificate it fails every request, and the failure policy decides.
type Server struct {
	Options
	log  *zap.Logger
	http *http.Server

	certificate atomic.Pointer[tls.Certificate]
	judge       atomic.Pointer[judge]
	standby     atomic.Pointer[standby]
	address     net.Addr
	// probe reports whether the API server gets through. It is nil while nothing is registered.
	probe atomic.Pointer[func(context.Context) bool]
}

// Listen starts serving.
func Listen(options Options, logger *zap.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --admission-listen", err)
	}
	s := &Server{Options: options, log: logger, address: listener.Addr()}
	handshakes, _ := zap.NewStdLogAt(logger, zap.DebugLevel) // The level is valid.
	s.http = &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: handshakes,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.certificate.Load(), nil
		}},
	}
	go func() {
		if err := s.http.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the admission server failed", zap.Error(err))
		}
	}()
	logger.Info("serving admission", zap.Stringer("on", listener.Addr()))
	return s, nil
}

// Close stops serving. The webhook stays registered, for the next process.
func (s *Server) Close() { _ = s.http.Close() }

// Run answers for the cluster's writer, and keeps the webhook registered for its kinds, until ctx ends.
func (s *Server) Run(ctx context.Context, cluster *installation.Cluster) {
	defer s.judge.Store(nil)
	r, err := newRegistrar(s, cluster)
	if err != nil {
		setCoverage(cluster, managed.Guarded{}, err)
		return
	}
	r.run(ctx)
}

// Probe has the API server call the webhook now, by a dry run.
func (s *Server) Probe(ctx context.Context) error {
	getsThrough := s.probe.Load()
	if getsThrough == nil {
		return errors.New("the webhook is not registered yet")
	} else if !(*getsThrough)(ctx) {
		return errUnreached
	}
	return nil
}

// setCoverage has the status say what the API server now asks about, or why it does not.
func setCoverage(cluster *installation.Cluster, covered managed.Guarded, problem error) {
	cluster.Update(func(c *managed.Change) {
		admission := c.EditAdmission()
		if admission.Covered, admission.Problem = covered, ""; problem != nil {
			admission.Problem = problem.Error()
		}
	})
}
