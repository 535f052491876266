// Package githubserver is a stand-in for the part of GitHub's REST API that
// Holdfast uses. It listens on loopback, keeps statuses, issues and pull requests in memory,
// and records as a violation each request that GitHub would reject as
// malformed or abusive.
package githubserver

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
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
	// Permissions holds each collaborator's, such as "write".
	Permissions map[string]string
	// NoPushAccess drops the labels of new issues without a word.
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
	http   *http.Server
	url    string
	routes *http.ServeMux
	spec   *openapi3.T

	// mu is held for the whole of a request, so handlers do not lock.
	mu         sync.Mutex
	options    Options
	faults     faults
	statuses   map[string][]Status
	issues     []*Issue
	comments   int64
	writes     []time.Time
	requests   []Request
	violations []string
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
	s := &Server{
		url:      "http://" + listener.Addr().String(),
		routes:   http.NewServeMux(),
		spec:     spec,
		options:  options,
		statuses: map[string][]Status{},
	}
	s.addRoutes()
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close stops the server and drops its connections.
func (s *Server) Close() { _ = s.http.Close() }

// URL is the base of the API, without a trailing slash.
func (s *Server) URL() string { return s.url }

// Requests returns every request so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Violations describes the requests that broke GitHub's API description or
// its limits. A wrong token and a fault that a test switched on are none.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

const enterprisePrefix = "/api/v3"

// addRoutes spells each pattern as the OpenAPI description does, which is how
// a request finds its schema.
func (s *Server) addRoutes() {
	const repo = "/repos/{owner}/{repo}"
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /user":                                               s.getUser,
		"GET " + repo:                                             s.getRepository,
		"POST " + repo + "/statuses/{sha}":                        s.createStatus,
		"GET " + repo + "/commits/{ref}/status":                   s.getCombinedStatus,
		"GET " + repo + "/commits/{ref}/statuses":                 s.listStatuses,
		"GET " + repo + "/issues":                                 s.listIssues,
		"POST " + repo + "/issues":                                s.createIssue,
		"GET " + repo + "/issues/{issue_number}":                  s.getIssue,
		"PATCH " + repo + "/issues/{issue_number}":                s.editIssue,
		"GET " + repo + "/issues/{issue_number}/comments":         s.listComments,
		"POST " + repo + "/issues/{issue_number}/comments":        s.createComment,
		"PATCH " + repo + "/issues/comments/{comment_id}":         s.editComment,
		"GET " + repo + "/pulls":                                  s.listPulls,
		"POST " + repo + "/pulls":                                 s.createPull,
		"GET " + repo + "/pulls/{pull_number}":                    s.getPull,
		"GET " + repo + "/collaborators/{username}/permission":    s.getPermission,
		"POST " + repo + "/git/trees":                             s.createTree,
		"POST " + repo + "/git/commits":                           s.createCommit,
		"POST " + repo + "/git/refs":                              s.createRef,
		"PATCH " + repo + "/git/refs/{ref...}":                    s.updateRef,
		"GET /app":                                                s.getApp,
		"GET " + repo + "/installation":                           s.getInstallation,
		"POST /app/installations/{installation_id}/access_tokens": s.createToken,
	} {
		checked := func(w http.ResponseWriter, r *http.Request) {
			if s.knowsRepository(w, r) && s.matchesSpec(w, r) {
				handle(w, r)
			}
		}
		method, path, _ := strings.Cut(pattern, " ")
		s.routes.HandleFunc(pattern, checked)
		s.routes.HandleFunc(method+" "+enterprisePrefix+path, checked)
	}
	s.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.reject(w, r, http.StatusNotFound, "no such endpoint")
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	// Reading the body first keeps a slow client from holding the lock.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := s.answer(r)
	if reply == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// answer returns nil where the connection is to be dropped.
func (s *Server) answer(r *http.Request) *httptest.ResponseRecorder {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := Request{Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, enterprisePrefix)}
	defer func() { s.requests = append(s.requests, request) }()
	if s.faults.down {
		return nil
	}
	reply := httptest.NewRecorder()
	if s.faults.allow(reply, request) && s.authorized(reply, r) && s.withinRateLimits(reply, r) {
		s.routes.ServeHTTP(reply, r)
	}
	if s.faults.losesReplyTo(request) {
		return nil
	}
	request.Code = reply.Code
	return reply
}

// reject answers with an error that is the client's fault.
func (s *Server) reject(w http.ResponseWriter, r *http.Request, code int, problem string) {
	s.violate(r, problem)
	writeError(w, code, problem)
}

func (s *Server) violate(r *http.Request, problem string) {
	s.violations = append(s.violations, r.Method+" "+r.URL.Path+": "+problem)
}

func (s *Server) decode(w http.ResponseWriter, r *http.Request, into any) bool {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		s.reject(w, r, http.StatusBadRequest, "the body cannot be read: "+err.Error())
		return false
	}
	return true
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value)
}

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, object{"message": message})
}
