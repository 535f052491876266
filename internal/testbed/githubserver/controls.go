package githubserver

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// These methods let a test see what the server holds, act as someone else, and switch faults on.

// Validates reports whether requests are checked against GitHub's OpenAPI
// description, $HOLDFAST_TESTDATA/github/rest-openapi.json. The limits that
// the description omits are enforced either way.
func (s *Server) Validates() bool { return s.api.spec != nil }

// Login is the author of what the token creates.
func (s *Server) Login() string { return locked(s, func(a *api) string { return a.login() }) }

// Requests returns every request so far, in order.
func (s *Server) Requests() []Request {
	return locked(s, func(a *api) []Request { return slices.Clone(a.requests) })
}

// Violations describes the requests that broke GitHub's API description or
// its limits. A wrong token and a fault that a test switched on are none.
func (s *Server) Violations() []string {
	return locked(s, func(a *api) []string { return slices.Clone(a.violations) })
}

// Statuses returns every status posted on a commit, oldest first.
func (s *Server) Statuses(sha string) []Status {
	return locked(s, func(a *api) []Status { return slices.Clone(a.statuses[sha]) })
}

// LatestStatus returns what GitHub would show for a context on a commit: the
// zero Status if nothing was posted.
func (s *Server) LatestStatus(sha, context string) Status {
	for _, status := range slices.Backward(s.Statuses(sha)) {
		if strings.EqualFold(status.Context, context) {
			return status
		}
	}
	return Status{}
}

// Issues returns the issues and pull requests, oldest first.
func (s *Server) Issues() []Issue {
	return locked(s, func(a *api) []Issue {
		var issues []Issue
		for _, issue := range a.issues {
			if !issue.deleted {
				clone := *issue
				clone.Labels, clone.Comments = slices.Clone(issue.Labels), slices.Clone(issue.Comments)
				clone.Assignees = slices.Clone(issue.Assignees)
				issues = append(issues, clone)
			}
		}
		return issues
	})
}

// AddIssue stores an issue or pull request that someone else made, and returns its number.
func (s *Server) AddIssue(issue Issue) int {
	return locked(s, func(a *api) int { return a.add(issue).Number })
}

// CloseIssue closes an issue or pull request, as a person or a merge does.
func (s *Server) CloseIssue(number int) {
	s.change(func(a *api) { a.issues[number-1].State = "closed" })
}

// ChangeIssue edits an issue, as a person does.
func (s *Server) ChangeIssue(number int, edit func(*Issue)) {
	s.change(func(a *api) { edit(a.issues[number-1]) })
}

// DeleteIssue removes an issue, as an administrator can.
func (s *Server) DeleteIssue(number int) {
	s.change(func(a *api) { a.issues[number-1].deleted = true })
}

// AddComment stores a comment that someone else wrote, and returns its ID.
func (s *Server) AddComment(number int, author, body string) int64 {
	return locked(s, func(a *api) int64 { return a.addComment(a.issues[number-1], author, body).ID })
}

// EditComment replaces a comment's text, as its author or a maintainer can.
func (s *Server) EditComment(id int64, body string) {
	s.change(func(a *api) {
		if comment := a.findComment(fmt.Sprint(id)); comment != nil {
			comment.Body = body
		}
	})
}

// SetPrivate changes the repository's visibility.
func (s *Server) SetPrivate(private bool) { s.change(func(a *api) { a.options.Private = private }) }

// SetDown drops every connection without a reply, or stops doing so.
func (s *Server) SetDown(down bool) { s.change(func(a *api) { a.faults.down = down }) }

// Refuse answers with code, until Recover, to each request with that method
// and with pathPart in its path. Empty strings match every request, so
// Refuse("", "", 500) is an outage.
func (s *Server) Refuse(method, pathPart string, code int) {
	s.change(func(a *api) { a.faults.refusals = append(a.faults.refusals, refusal{selector{method, pathPart}, code}) })
}

// LoseReply carries out the next matching request and then drops the
// connection. It matches as Refuse does.
func (s *Server) LoseReply(method, pathPart string) {
	s.change(func(a *api) { a.faults.lostReplies = append(a.faults.lostReplies, selector{method, pathPart}) })
}

// RateLimit imposes a secondary limit: for that long from the next one, requests get code
// (403 or 429) and Retry-After. A client that does not wait commits a violation.
func (s *Server) RateLimit(code int, duration time.Duration) {
	s.change(func(a *api) { a.faults.rateLimit = rateLimit{code: code, lasts: duration} })
}

// ExhaustQuota is RateLimit for the primary limit, which gives a reset time
// in place of Retry-After.
func (s *Server) ExhaustQuota(code int, duration time.Duration) {
	s.change(func(a *api) { a.faults.rateLimit = rateLimit{code: code, lasts: duration, primary: true} })
}

// DisableIssues answers 410 to requests for an issue and leaves only pull
// requests in the list.
func (s *Server) DisableIssues() { s.change(func(a *api) { a.faults.issuesDisabled = true }) }

// Recover switches every fault off.
func (s *Server) Recover() { s.change(func(a *api) { a.faults = faults{} }) }
