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
	Assignees   []string
	Comments    []Comment
	PullRequest bool
	// Head and Base are a pull request's branches. With Fork, Head is said to be another repository's.
	Head, Base string
	Fork       bool

	updated              time.Time
	deleted, transferred bool
}

func (a *api) add(issue Issue) *Issue {
	issue.Number = len(a.issues) + 1
	issue.State, issue.updated = cmp.Or(issue.State, "open"), a.options.Now()
	a.issues = append(a.issues, &issue)
	return &issue
}

func (a *api) gone(issue *Issue) bool {
	return issue.deleted || a.faults.issuesDisabled && !issue.PullRequest
}

func (a *api) listIssues(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	state, creator := cmp.Or(query.Get("state"), "open"), query.Get("creator")
	var items []object
	for _, issue := range a.issues {
		if !a.gone(issue) && (state == "all" || state == issue.State) && (creator == "" || strings.EqualFold(creator, issue.Author)) {
			items = append(items, a.issueJSON(issue))
		}
	}
	if query.Get("direction") != "asc" {
		slices.Reverse(items)
	}
	writeJSON(w, http.StatusOK, a.paginate(w, r, items))
}

func (a *api) createIssue(w http.ResponseWriter, r *http.Request) {
	if a.faults.issuesDisabled {
		writeError(w, http.StatusGone, "issues are disabled")
		return
	}
	var request struct {
		Title, Body       string
		Labels, Assignees []string
	}
	if !a.decode(w, r, &request) {
		return
	}
	issue := Issue{Title: request.Title, Body: request.Body, Author: a.login()}
	if !a.options.NoPushAccess {
		issue.Labels, issue.Assignees = request.Labels, request.Assignees
	}
	if a.passes(w, r, checkIssue(issue)) && a.takesNames(w, issue) {
		writeJSON(w, http.StatusCreated, a.issueJSON(a.add(issue)))
	}
}

func (a *api) getIssue(w http.ResponseWriter, r *http.Request) {
	if issue := a.findIssue(w, r); issue != nil {
		writeJSON(w, http.StatusOK, a.issueJSON(issue))
	}
}

func (a *api) editIssue(w http.ResponseWriter, r *http.Request) {
	issue := a.findIssue(w, r)
	if issue == nil {
		return
	}
	// Decoding through pointers leaves the fields that the request omits.
	edited := *issue
	edited.Labels, edited.Assignees = slices.Clone(issue.Labels), slices.Clone(issue.Assignees)
	request := struct {
		Title, Body, State *string
		StateReason        *string `json:"state_reason"`
		Labels, Assignees  *[]string
	}{&edited.Title, &edited.Body, &edited.State, &edited.StateReason, &edited.Labels, &edited.Assignees}
	if a.decode(w, r, &request) && a.passes(w, r, checkIssue(edited)) && a.takesNames(w, edited) {
		edited.updated = a.options.Now()
		*issue = edited
		writeJSON(w, http.StatusOK, a.issueJSON(issue))
	}
}

// findIssue answers the request itself where it returns nil.
func (a *api) findIssue(w http.ResponseWriter, r *http.Request) *Issue {
	number, err := strconv.Atoi(r.PathValue("issue_number"))
	switch {
	case err != nil || number < 1 || number > len(a.issues):
		writeError(w, http.StatusNotFound, "Not Found")
	case a.issues[number-1].transferred:
		redirect(w, r, "/repositories/2/issues/"+strconv.Itoa(number))
	case a.gone(a.issues[number-1]):
		writeError(w, http.StatusGone, "the issue is gone")
	default:
		return a.issues[number-1]
	}
	return nil
}

// takesNames refuses the whole request for one bad label or assignee. That is no violation, since a client cannot know.
func (a *api) takesNames(w http.ResponseWriter, issue Issue) bool {
	const maxLabel = 50
	if slices.ContainsFunc(issue.Labels, func(label string) bool { return len(label) > maxLabel }) ||
		slices.ContainsFunc(issue.Assignees, func(user string) bool { return a.options.Permissions[user] == "" }) {
		writeError(w, http.StatusUnprocessableEntity, "Validation Failed")
		return false
	}
	return true
}

func checkIssue(issue Issue) error {
	if strings.TrimSpace(issue.Title) == "" {
		return errors.New("title is empty")
	}
	return errors.Join(checkLength("title", issue.Title, maxTitle), checkLength("body", issue.Body, maxBody))
}

func (a *api) issueJSON(issue *Issue) object {
	labels, assignees := []object{}, []object{}
	for _, login := range issue.Assignees {
		assignees = append(assignees, userJSON(login))
	}
	for _, name := range issue.Labels {
		labels = append(labels, object{"name": name})
	}
	url := a.webURL() + "/issues/" + strconv.Itoa(issue.Number)
	value := object{
		"number": issue.Number, "title": issue.Title, "body": issue.Body, "state": issue.State,
		"user": userJSON(issue.Author), "labels": labels, "comments": len(issue.Comments), "html_url": url,
		"assignees": assignees, "updated_at": issue.updated.Format(time.RFC3339),
	}
	if issue.PullRequest {
		value["pull_request"] = object{"html_url": url}
	}
	return value
}
