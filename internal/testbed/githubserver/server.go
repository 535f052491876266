// Package githubserver is a stand-in for the part of GitHub's REST API that
// Holdfast uses. It listens on loopback, keeps statuses, issues and pull requests in memory,
// and records as a violation each request that GitHub would reject as
// malformed or abusive.
package githubserver

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// Options describes the one repository that the server hosts.
type Options struct {
	// Repo is "owner/name".
	Repo string
	// Token is the only token that is accepted.
	Token   string
	Private bool
	// InstallationToken makes the token a GitHub App's: /user is refused,
	// and what it creates belongs to a bot.
	InstallationToken bool
	// AppKey is that of App 1, for which the server issues Token as an installation token.
	AppKey *rsa.PublicKey
	// GitDir is the bare repository behind pull requests and the Git endpoints.
	GitDir string
	// Permissions holds each collaborator's, such as "write". Only they can be assigned to an issue.
	Permissions map[string]string
	// NoPushAccess drops the labels and assignees of new issues without a word.
	NoPushAccess bool
	// WritesPerMinute and WritesPerHour default to GitHub's 80 and 500.
	WritesPerMinute, WritesPerHour int
	// Now is the clock of the limits, issues and comments. It defaults to the real one.
	Now func() time.Time
}

// Request is one request as it was answered. Code is 0 where the client got no reply.
type Request struct {
	Method string
	// Path has neither the /api/v3 prefix nor a query.
	Path string
	Code int
}

// Server is a running stand-in. Its methods may be called concurrently.
type Server struct {
	http *http.Server
	mu   sync.Mutex
	api  *api
}

// Start listens on a free loopback port. The API is served both at URL and
// under URL/api/v3, as GitHub Enterprise Server does.
func Start(options Options) (*Server, error) {
	if strings.Count(options.Repo, "/") != 1 || options.Token == "" {
		return nil, fmt.Errorf("the GitHub stand-in needs a token and a repository as owner/name, got repository %q", options.Repo)
	}
	options.WritesPerMinute = cmp.Or(options.WritesPerMinute, 80)
	options.WritesPerHour = cmp.Or(options.WritesPerHour, 500)
	if options.Now == nil {
		options.Now = time.Now
	}
	spec, err := loadSpec()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the GitHub stand-in: %w", err)
	}
	url := "http://" + listener.Addr().String()
	s := &Server{api: &api{url: url, routes: http.NewServeMux(), spec: spec, options: options, statuses: map[string][]Status{}}}
	s.api.installation = 7
	s.api.addRoutes()
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close stops the server and drops its connections.
func (s *Server) Close() { _ = s.http.Close() }

// URL is the base of the API, without a trailing slash.
func (s *Server) URL() string { return s.api.url }

// Handler lets a test serve the same API in another way, such as over TLS.
func (s *Server) Handler() http.Handler { return s.http.Handler }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	// Reading the body first keeps a slow client from holding the lock.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := locked(s, func(a *api) *httptest.ResponseRecorder { return a.answer(r) })
	if reply == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (s *Server) change(use func(*api)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(s.api)
}

func locked[T any](s *Server, use func(*api) T) (result T) {
	s.change(func(a *api) { result = use(a) })
	return result
}
