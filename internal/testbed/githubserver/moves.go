package githubserver

import (
	"crypto/rsa"
	"net/http"
	"strings"
)

// The repository's number, which outlasts its names, and its address by that.
const (
	repositoryID = 1296269
	numberedPath = "/repositories/1296269"
)

// Move renames the repository to "owner/name". With another owner, the App gets another installation.
func (s *Server) Move(name string) {
	s.change(func(a *api) {
		if owner, _, _ := strings.Cut(name, "/"); !strings.HasPrefix(a.options.Repo, owner+"/") {
			a.installation++
		}
		a.formerNames, a.options.Repo = append(a.formerNames, a.options.Repo), name
	})
}

// TransferIssue moves an issue to another repository, for which any request is a violation.
func (s *Server) TransferIssue(number int) {
	s.change(func(a *api) { a.issues[number-1].deleted, a.issues[number-1].transferred = true, true })
}

// SetToken revokes the token, and accepts another in its place.
func (s *Server) SetToken(token string) { s.change(func(a *api) { a.options.Token = token }) }

// SetAppKey does the same for the App's key.
func (s *Server) SetAppKey(key *rsa.PublicKey) { s.change(func(a *api) { a.options.AppKey = key }) }

// route serves the repository by its number too, and redirects there from its former names.
func (a *api) route(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, enterprisePrefix)
	if rest, ok := strings.CutPrefix(path, numberedPath); ok {
		r.URL.Path = strings.TrimSuffix(r.URL.Path, path) + "/repos/" + a.options.Repo + rest
	}
	for _, name := range a.formerNames {
		if rest, ok := strings.CutPrefix(path, "/repos/"+name); ok && (rest == "" || rest[0] == '/') {
			redirect(w, r, numberedPath+rest)
			return
		}
	}
	a.routes.ServeHTTP(w, r)
}

// redirect answers as GitHub does, which keeps a write from turning into a read.
func redirect(w http.ResponseWriter, r *http.Request, path string) {
	if strings.HasPrefix(r.URL.Path, enterprisePrefix) {
		path = enterprisePrefix + path
	}
	to := *r.URL
	to.Path = path
	w.Header().Set("Location", to.String())
	if r.Method == http.MethodGet {
		writeError(w, http.StatusMovedPermanently, "Moved Permanently")
	} else {
		writeError(w, http.StatusTemporaryRedirect, "Moved Permanently")
	}
}
