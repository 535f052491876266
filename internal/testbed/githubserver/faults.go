package githubserver

import (
	"net/http"
	"slices"
	"strings"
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
