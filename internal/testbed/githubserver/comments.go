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

func (a *api) findComment(id string) *Comment {
	for _, issue := range a.issues {
		for i, comment := range issue.Comments {
			if fmt.Sprint(comment.ID) == id {
				return &issue.Comments[i]
			}
		}
	}
	return nil
}

func (a *api) addComment(issue *Issue, author, body string) Comment {
	a.comments++
	issue.updated = a.options.Now()
	issue.Comments = append(issue.Comments, Comment{ID: a.comments, Author: author, Body: body, created: issue.updated})
	return issue.Comments[len(issue.Comments)-1]
}

func (a *api) listComments(w http.ResponseWriter, r *http.Request) {
	issue := a.findIssue(w, r)
	if issue == nil {
		return
	}
	var items []object
	for _, comment := range issue.Comments {
		items = append(items, a.commentJSON(comment))
	}
	writeJSON(w, http.StatusOK, a.paginate(w, r, items))
}

func (a *api) createComment(w http.ResponseWriter, r *http.Request) {
	issue := a.findIssue(w, r)
	var request struct{ Body string }
	if issue != nil && a.decode(w, r, &request) && a.passes(w, r, checkLength("body", request.Body, maxBody)) {
		writeJSON(w, http.StatusCreated, a.commentJSON(a.addComment(issue, a.login(), request.Body)))
	}
}

func (a *api) editComment(w http.ResponseWriter, r *http.Request) {
	var request struct{ Body string }
	if !a.decode(w, r, &request) || !a.passes(w, r, checkLength("body", request.Body, maxBody)) {
		return
	}
	comment := a.findComment(r.PathValue("comment_id"))
	if comment == nil {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	comment.Body = request.Body
	writeJSON(w, http.StatusOK, a.commentJSON(*comment))
}

func (a *api) commentJSON(c Comment) object {
	return object{
		"id": c.ID, "user": userJSON(c.Author), "body": c.Body, "created_at": c.created.Format(time.RFC3339),
		"html_url": fmt.Sprintf("%s#issuecomment-%d", a.webURL(), c.ID),
	}
}
