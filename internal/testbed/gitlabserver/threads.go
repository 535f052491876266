package gitlabserver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Thread is an issue or a merge request.
type Thread struct {
	Title, Body, Author string
	Closed              bool
	Labels, Assignees   []string
	Notes               []*Note
	// Source and Target are branches. A fork's Source is in the one repository too.
	Source, Target string
	Fork           bool
}

// Note is a comment.
type Note struct {
	ID           int
	Author, Body string
	System       bool
	CreatedAt    time.Time
}

type threadChange struct {
	Title, Labels string
	Description   *string
	AddLabels     string `json:"add_labels"`
	AssigneeIDs   []int  `json:"assignee_ids"`
	StateEvent    string `json:"state_event"`
	Source        string `json:"source_branch"`
	Target        string `json:"target_branch"`
}

func (t *Thread) state() string { return map[bool]string{true: "closed", false: "opened"}[t.Closed] }

func (s *Server) addThreadRoutes() {
	s.addThreads("issues", "issue_iid", &s.state.Issues, s.issue)
	s.addThreads("merge_requests", "merge_request_iid", &s.state.Requests, s.request)
	route(s, "PUT /projects/{id}/issues/{issue_iid}", func(c call[threadChange]) (int, any) {
		number, issue := pick(s.state.Issues, c.PathValue("issue_iid"))
		if issue == nil {
			return http.StatusNotFound, "404 Not found"
		}
		s.change(issue, c.body)
		issue.Notes = append(issue.Notes, &Note{ID: s.state.NewID(), Author: Bot, Body: "changed the description", System: true})
		return http.StatusOK, s.issue(number, issue)
	})
}

func (s *Server) addThreads(kind, parameter string, threads *[]*Thread, show func(int, *Thread) object) {
	path := "/projects/{id}/" + kind
	route(s, "GET "+path, func(c call[any]) (int, any) {
		var found []object
		for i, t := range *threads {
			if c.matches("author_id", s.user(t.Author)["id"]) && c.matches("state", t.state()) &&
				c.matches("source_branch", t.Source) && c.matches("target_branch", t.Target) {
				found = append(found, show(i+1, t))
				delete(found[len(found)-1], "head_pipeline")
			}
		}
		return c.list(found)
	})
	route(s, "POST "+path, func(c call[threadChange]) (int, any) {
		t := &Thread{Author: Bot, Source: c.body.Source, Target: c.body.Target}
		s.change(t, c.body)
		*threads = append(*threads, t)
		return http.StatusCreated, show(len(*threads), t)
	})
	route(s, "GET "+path+"/{"+parameter+"}", func(c call[any]) (int, any) {
		if number, t := pick(*threads, c.PathValue(parameter)); t != nil {
			return http.StatusOK, show(number, t)
		}
		return http.StatusNotFound, "404 Not found"
	})
	s.addNotes(path+"/{noteable_id}/notes", threads)
}

func (s *Server) addNotes(path string, threads *[]*Thread) {
	show := func(n *Note) object {
		return object{"id": n.ID, "author": s.user(n.Author), "body": n.Body, "system": n.System, "created_at": n.CreatedAt}
	}
	on := func(pattern string, answer func(call[Note], *Thread) (int, any)) {
		route(s, pattern, func(c call[Note]) (int, any) {
			if _, t := pick(*threads, c.PathValue("noteable_id")); t != nil {
				return answer(c, t)
			}
			return http.StatusNotFound, "404 Not found"
		})
	}
	on("GET "+path, func(c call[Note], t *Thread) (int, any) {
		var notes []object
		for _, n := range t.Notes {
			notes = append(notes, show(n))
		}
		return c.list(notes)
	})
	on("POST "+path, func(c call[Note], t *Thread) (int, any) {
		n := &Note{ID: s.state.NewID(), Author: Bot, Body: s.text(c.body.Body), CreatedAt: time.Now()}
		t.Notes = append(t.Notes, n)
		return http.StatusCreated, show(n)
	})
	on("PUT "+path+"/{note_id}", func(c call[Note], t *Thread) (int, any) {
		i := slices.IndexFunc(t.Notes, func(n *Note) bool { return strconv.Itoa(n.ID) == c.PathValue("note_id") })
		if i < 0 {
			return http.StatusNotFound, "404 Not found"
		}
		t.Notes[i].Body = s.text(c.body.Body)
		return http.StatusOK, show(t.Notes[i])
	})
}

func pick(threads []*Thread, text string) (int, *Thread) {
	if number, _ := strconv.Atoi(text); number >= 1 && number <= len(threads) {
		return number, threads[number-1]
	}
	return 0, nil
}

// text takes every line that starts with a slash for a quick action.
func (s *Server) text(sent string) string {
	sent = strings.ReplaceAll(sent, "\r", "")
	for line := range strings.Lines(sent) {
		if strings.HasPrefix(line, "/") {
			s.state.Violations = append(s.state.Violations, "a quick action was run: "+line)
		}
	}
	return strings.TrimRight(sent, " \n")
}

func (s *Server) change(t *Thread, c threadChange) {
	if t.Title = cmp.Or(c.Title, t.Title); c.Description != nil {
		t.Body = s.text(*c.Description)
	}
	if c.StateEvent != "" {
		t.Closed = c.StateEvent == "close"
	}
	if c.Labels != "" {
		t.Labels = nil
	}
	for label := range strings.SplitSeq(c.Labels+","+c.AddLabels, ",") {
		if label != "" && !slices.Contains(t.Labels, label) {
			t.Labels = append(t.Labels, label)
		}
	}
	if c.AssigneeIDs != nil {
		t.Assignees = nil
	}
	for i, user := range s.state.Users {
		if user.Role > 0 && slices.Contains(c.AssigneeIDs, i+1) {
			t.Assignees = append(t.Assignees, user.Name)
		}
	}
}

func (s *Server) issue(number int, t *Thread) object {
	assignees := []object{}
	for _, name := range t.Assignees {
		assignees = append(assignees, s.user(name))
	}
	return object{
		"id": 500 + number, "iid": number, "title": t.Title, "description": t.Body, "state": t.state(), "author": s.user(t.Author),
		"labels": t.Labels, "assignees": assignees, "updated_at": time.Now(), "web_url": s.page(fmt.Sprint("/-/issues/", number)),
	}
}

func (s *Server) request(number int, t *Thread) object {
	sha, _ := s.git("", "rev-parse", "refs/heads/"+t.Source)
	shown := object{
		"id": 900 + number, "iid": number, "title": t.Title, "state": t.state(), "sha": sha,
		"source_branch": t.Source, "target_branch": t.Target, "source_project_id": projectID, "target_project_id": projectID,
		"web_url": s.page(fmt.Sprint("/-/merge_requests/", number)),
	}
	if t.Fork {
		shown["source_project_id"] = projectID + 1
	}
	if p := s.state.HeadPipeline(number); p != nil {
		shown["head_pipeline"] = object{"id": p.ID, "project_id": projectID, "sha": p.SHA, "ref": p.Ref}
	}
	return shown
}
