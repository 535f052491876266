package githubserver

import (
	"fmt"
	"net/http"
	"time"
)

// Comment is a comment on an issue or pull request.
type Comment struct {
	ID           int64
	Author, Body string

	created time.Time
}

// AddComment stores a comment that someone else wrote, and returns its ID.
func (s *Server) AddComment(number int, author, body string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addComment(s.issues[number-1], author, body).ID
}

// EditComment replaces a comment's text, as its author or a maintainer can.
func (s *Server) EditComment(id int64, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if comment := s.findComment(fmt.Sprint(id)); comment != nil {
		comment.Body = body
	}
}

func (s *Server) findComment(id string) *Comment {
	for _, issue := range s.issues {
		for i, comment := range issue.Comments {
			if fmt.Sprint(comment.ID) == id {
				return &issue.Comments[i]
			}
		}
	}
	return nil
}

func (s *Server) addComment(issue *Issue, author, body string) Comment {
	s.comments++
	issue.updated = s.options.Now()
	issue.Comments = append(issue.Comments, Comment{ID: s.comments, Author: author, Body: body, created: issue.updated})
	return issue.Comments[len(issue.Comments)-1]
}

func (s *Server) listComments(w http.ResponseWriter, r *http.Request) {
	issue := s.findIssue(w, r)
	if issue == nil {
		return
	}
	var items []object
	for _, comment := range issue.Comments {
		items = append(items, s.commentJSON(comment))
	}
	writeJSON(w, http.StatusOK, s.paginate(w, r, items))
}

func (s *Server) createComment(w http.ResponseWriter, r *http.Request) {
	issue := s.findIssue(w, r)
	var request struct{ Body string }
	if issue != nil && s.decode(w, r, &request) && s.passes(w, r, checkLength("body", request.Body, maxBody)) {
		writeJSON(w, http.StatusCreated, s.commentJSON(s.addComment(issue, s.login(), request.Body)))
	}
}

func (s *Server) editComment(w http.ResponseWriter, r *http.Request) {
	var request struct{ Body string }
	if !s.decode(w, r, &request) || !s.passes(w, r, checkLength("body", request.Body, maxBody)) {
		return
	}
	comment := s.findComment(r.PathValue("comment_id"))
	if comment == nil {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	comment.Body = request.Body
	writeJSON(w, http.StatusOK, s.commentJSON(*comment))
}

func (s *Server) commentJSON(c Comment) object {
	return object{
		"id": c.ID, "user": userJSON(c.Author), "body": c.Body, "created_at": c.created.Format(time.RFC3339),
		"html_url": fmt.Sprintf("%s#issuecomment-%d", s.webURL(), c.ID),
	}
}
