package githubserver

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Issue is an issue or a pull request; the two share one sequence of numbers.
type Issue struct {
	Number      int
	Title, Body string
	// State is "open" or "closed".
	State, StateReason string
	// Author is a login. One that ends in "[bot]" is a bot's.
	Author      string
	Labels      []string
	Comments    []Comment
	PullRequest bool
	// Head and Base are a pull request's branches. With Fork, Head is said to be another repository's.
	Head, Base string
	Fork       bool

	updated time.Time
	deleted bool
}

// Issues returns the issues and pull requests, oldest first.
func (s *Server) Issues() []Issue {
	s.mu.Lock()
	defer s.mu.Unlock()
	var issues []Issue
	for _, issue := range s.issues {
		if !issue.deleted {
			clone := *issue
			clone.Labels, clone.Comments = slices.Clone(issue.Labels), slices.Clone(issue.Comments)
			issues = append(issues, clone)
		}
	}
	return issues
}

// AddIssue stores an issue or pull request that someone else made, and returns its number.
func (s *Server) AddIssue(issue Issue) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(issue).Number
}

// CloseIssue closes an issue or pull request, as a person or a merge does.
func (s *Server) CloseIssue(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issues[number-1].State = "closed"
}

// DeleteIssue removes an issue, as an administrator can.
func (s *Server) DeleteIssue(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.issues[number-1].deleted = true
}

func (s *Server) add(issue Issue) *Issue {
	issue.Number = len(s.issues) + 1
	issue.State, issue.updated = cmp.Or(issue.State, "open"), s.options.Now()
	s.issues = append(s.issues, &issue)
	return &issue
}

func (s *Server) gone(issue *Issue) bool {
	return issue.deleted || s.faults.issuesDisabled && !issue.PullRequest
}

func (s *Server) listIssues(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	state, creator := cmp.Or(query.Get("state"), "open"), query.Get("creator")
	var items []object
	for _, issue := range s.issues {
		if !s.gone(issue) && (state == "all" || state == issue.State) && (creator == "" || strings.EqualFold(creator, issue.Author)) {
			items = append(items, s.issueJSON(issue))
		}
	}
	if query.Get("direction") != "asc" {
		slices.Reverse(items)
	}
	writeJSON(w, http.StatusOK, s.paginate(w, r, items))
}

func (s *Server) createIssue(w http.ResponseWriter, r *http.Request) {
	if s.faults.issuesDisabled {
		writeError(w, http.StatusGone, "issues are disabled")
		return
	}
	var request struct {
		Title, Body string
		Labels      []string
	}
	if !s.decode(w, r, &request) {
		return
	}
	issue := Issue{Title: request.Title, Body: request.Body, Author: s.login()}
	if !s.options.NoPushAccess {
		issue.Labels = request.Labels
	}
	if s.passes(w, r, checkIssue(issue)) {
		writeJSON(w, http.StatusCreated, s.issueJSON(s.add(issue)))
	}
}

func (s *Server) getIssue(w http.ResponseWriter, r *http.Request) {
	if issue := s.findIssue(w, r); issue != nil {
		writeJSON(w, http.StatusOK, s.issueJSON(issue))
	}
}

func (s *Server) editIssue(w http.ResponseWriter, r *http.Request) {
	issue := s.findIssue(w, r)
	if issue == nil {
		return
	}
	// Decoding through pointers leaves the fields that the request omits.
	edited := *issue
	request := struct {
		Title, Body, State *string
		StateReason        *string `json:"state_reason"`
	}{&edited.Title, &edited.Body, &edited.State, &edited.StateReason}
	if s.decode(w, r, &request) && s.passes(w, r, checkIssue(edited)) {
		edited.updated = s.options.Now()
		*issue = edited
		writeJSON(w, http.StatusOK, s.issueJSON(issue))
	}
}

// findIssue answers the request itself where it returns nil.
func (s *Server) findIssue(w http.ResponseWriter, r *http.Request) *Issue {
	number, err := strconv.Atoi(r.PathValue("issue_number"))
	switch {
	case err != nil || number < 1 || number > len(s.issues):
		writeError(w, http.StatusNotFound, "Not Found")
	case s.gone(s.issues[number-1]):
		writeError(w, http.StatusGone, "the issue is gone")
	default:
		return s.issues[number-1]
	}
	return nil
}

func checkIssue(issue Issue) error {
	if strings.TrimSpace(issue.Title) == "" {
		return errors.New("title is empty")
	}
	return errors.Join(checkLength("title", issue.Title, maxTitle), checkLength("body", issue.Body, maxBody))
}

func (s *Server) issueJSON(issue *Issue) object {
	labels := []object{}
	for _, name := range issue.Labels {
		labels = append(labels, object{"name": name})
	}
	url := s.webURL() + "/issues/" + strconv.Itoa(issue.Number)
	value := object{
		"number": issue.Number, "title": issue.Title, "body": issue.Body, "state": issue.State,
		"user": userJSON(issue.Author), "labels": labels, "comments": len(issue.Comments), "html_url": url,
		"updated_at": issue.updated.Format(time.RFC3339),
	}
	if issue.PullRequest {
		value["pull_request"] = object{"html_url": url}
	}
	return value
}
