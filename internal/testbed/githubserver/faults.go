package githubserver

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

type faults struct {
	down           bool
	issuesDisabled bool
	rateLimit      rateLimit
	refusals       []refusal
	lostReplies    []selector
}

// selector picks requests by method and by part of the path. Empty matches all.
type selector struct{ method, pathPart string }

func (s selector) matches(request Request) bool {
	return (s.method == "" || s.method == request.Method) && strings.Contains(request.Path, s.pathPart)
}

type refusal struct {
	selector
	code int
}

// SetDown drops every connection without a reply, or stops doing so.
func (s *Server) SetDown(down bool) {
	s.changeFaults(func(f *faults) { f.down = down })
}

// Refuse answers with code, until Recover, to each request with that method
// and with pathPart in its path. Empty strings match every request, so
// Refuse("", "", 500) is an outage.
func (s *Server) Refuse(method, pathPart string, code int) {
	s.changeFaults(func(f *faults) { f.refusals = append(f.refusals, refusal{selector{method, pathPart}, code}) })
}

// LoseReply carries out the next matching request and then drops the
// connection. It matches as Refuse does.
func (s *Server) LoseReply(method, pathPart string) {
	s.changeFaults(func(f *faults) { f.lostReplies = append(f.lostReplies, selector{method, pathPart}) })
}

// RateLimit imposes a secondary limit: for that long from the next one, requests get code
// (403 or 429) and Retry-After. A client that does not wait commits a violation.
func (s *Server) RateLimit(code int, duration time.Duration) {
	s.changeFaults(func(f *faults) { f.rateLimit = rateLimit{code: code, lasts: duration} })
}

// ExhaustQuota is RateLimit for the primary limit, which gives a reset time
// in place of Retry-After.
func (s *Server) ExhaustQuota(code int, duration time.Duration) {
	s.changeFaults(func(f *faults) { f.rateLimit = rateLimit{code: code, lasts: duration, primary: true} })
}

// DisableIssues answers 410 to requests for an issue and leaves only pull
// requests in the list.
func (s *Server) DisableIssues() {
	s.changeFaults(func(f *faults) { f.issuesDisabled = true })
}

// Recover switches every fault off.
func (s *Server) Recover() {
	s.changeFaults(func(f *faults) { *f = faults{} })
}

func (s *Server) changeFaults(change func(*faults)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.faults)
}

func (f *faults) allow(w http.ResponseWriter, request Request) bool {
	for _, refusal := range f.refusals {
		if refusal.matches(request) {
			writeError(w, refusal.code, http.StatusText(refusal.code))
			return false
		}
	}
	return true
}

func (f *faults) losesReplyTo(request Request) bool {
	i := slices.IndexFunc(f.lostReplies, func(s selector) bool { return s.matches(request) })
	if i >= 0 {
		f.lostReplies = slices.Delete(f.lostReplies, i, i+1)
	}
	return i >= 0
}
