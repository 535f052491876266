// Package gitlabserver is a stand-in for the part of GitLab's REST API that Holdfast uses, and for Git over HTTP. It listens on
// loopback, and records as a violation each request or reply that GitLab's API description does not allow, and each quick action.
package gitlabserver

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

const (
	// Token belongs to Bot.
	Token = "glpat-stand-in"
	Bot   = "holdfast"

	projectID = 7
	// pageSize is small, so that every list has pages.
	pageSize = 2
)

// User is an account, with its role in the project as an access level.
type User struct {
	Name string
	Role int
}

// State is what the server holds. A user's ID is its index plus one, as is the number of an issue or a merge request.
type State struct {
	// Project is the full name. A read of a name in Former is redirected, and a write refused.
	Project string
	Former  []string
	Users   []User
	// Scopes are the token's.
	Scopes           []string
	IssuesDisabled   bool
	Issues, Requests []*Thread
	Pipelines        []*Pipeline
	Violations       []string
	lastID           int
}

// Server is a running stand-in.
type Server struct {
	*httptest.Server
	repo   *gitserver.Repo
	routes *http.ServeMux
	mu     sync.Mutex
	state  State
}

type object = map[string]any

// call is a request with its body decoded.
type call[T any] struct {
	*http.Request
	body   T
	header http.Header
}

// Start serves repo as the private project of that name. Bot is a Developer there, and others are the other users.
func Start(project string, repo *gitserver.Repo, others ...User) *Server {
	s := &Server{repo: repo, routes: http.NewServeMux()}
	s.state = State{Project: project, Users: append([]User{{Bot, 30}}, others...), Scopes: []string{"api"}}
	s.addProjectRoutes()
	s.addThreadRoutes()
	s.addStatusRoutes()
	s.addGitRoutes()
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// With lets use read and change the state, while no request is served.
func (s *Server) With(use func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.state)
}

// NewID returns one that nothing else has.
func (s *State) NewID() int {
	s.lastID++
	return 1000 + s.lastID
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	switch _, service, isGit := strings.Cut(r.URL.Path, ".git/"); {
	case r.Header.Get("Private-Token") == Token:
		s.routes.ServeHTTP(w, r)
	case isGit && password == Token:
		target, _ := url.Parse(s.repo.URL() + "/" + service + "?" + r.URL.RawQuery)
		(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL = target }}).ServeHTTP(w, r)
	default:
		http.Error(w, `{"message":"401 Unauthorized"}`, http.StatusUnauthorized)
	}
}

// route takes a pattern with the names that the API description has. A reply of bytes is sent as it is, and a text as a message.
func route[T any](s *Server, pattern string, answer func(call[T]) (code int, reply any)) {
	s.routes.HandleFunc(strings.Replace(pattern, " ", " /api/v4", 1), func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body) // A body that is cut off is no JSON.
		c := call[T]{Request: r, header: w.Header()}
		if len(content) > 0 && json.Unmarshal(content, &c.body) != nil {
			http.Error(w, "not JSON", http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		code, reply := s.admit(r, w.Header())
		if code == 0 {
			code, reply = answer(c)
		}
		sent, isRaw := reply.([]byte)
		if message, isMessage := reply.(string); isMessage {
			sent, _ = json.Marshal(object{"message": message})
		} else if !isRaw {
			sent, _ = json.Marshal(reply)
		}
		if err := checkExchange(r, content, code, sent); err != nil {
			s.state.Violations = append(s.state.Violations, fmt.Sprintf("%s: %v", pattern, err))
		}
		w.WriteHeader(code)
		_, _ = w.Write(sent)
	})
}

// admit returns 0 for a request that may go on.
func (s *Server) admit(r *http.Request, header http.Header) (code int, reply any) {
	id, reads := r.PathValue("id"), r.Method == http.MethodGet
	switch {
	case !reads && !slices.Contains(s.state.Scopes, "api"):
		return http.StatusForbidden, "insufficient_scope"
	case slices.Contains(s.state.Former, id) && reads:
		header.Set("Location", strings.Replace(r.URL.RequestURI(), url.PathEscape(id), strconv.Itoa(projectID), 1))
		return http.StatusMovedPermanently, "moved"
	case slices.Contains(s.state.Former, id):
		return http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects"
	case id != "" && id != s.state.Project && id != strconv.Itoa(projectID):
		return http.StatusNotFound, "404 Project Not Found"
	case s.state.IssuesDisabled && strings.Contains(r.Pattern, "/issues"):
		return http.StatusForbidden, "403 Forbidden"
	}
	return 0, nil
}

// list answers with one page of items, which are oldest first. As GitLab does, it gives the newest first unless told otherwise.
func (c call[T]) list(items []object) (int, any) {
	if c.FormValue("sort") != "asc" {
		slices.Reverse(items)
	}
	page, _ := strconv.Atoi(c.FormValue("page"))
	start := min(max(page-1, 0)*pageSize, len(items))
	if start+pageSize < len(items) {
		c.header.Set("X-Next-Page", strconv.Itoa(max(page, 1)+1))
	}
	return http.StatusOK, append([]object{}, items[start:min(start+pageSize, len(items))]...)
}

// matches reports whether the query leaves the parameter out, or has this value for it.
func (c call[T]) matches(parameter string, value any) bool {
	return c.FormValue(parameter) == "" || c.FormValue(parameter) == fmt.Sprint(value)
}

func (s *Server) user(name string) object {
	id := slices.IndexFunc(s.state.Users, func(user User) bool { return user.Name == name }) + 1
	return object{"id": id, "username": name}
}

func (s *Server) page(path string) string { return s.URL + "/" + s.state.Project + path }

func (s *Server) addProjectRoutes() {
	route(s, "GET /user", func(call[any]) (int, any) { return http.StatusOK, s.user(Bot) })
	route(s, "GET /personal_access_tokens/self", func(call[any]) (int, any) { return http.StatusOK, object{"scopes": s.state.Scopes} })
	route(s, "GET /users", func(c call[any]) (int, any) {
		var found []object
		for _, user := range s.state.Users {
			if strings.EqualFold(user.Name, c.FormValue("username")) {
				found = append(found, s.user(user.Name))
			}
		}
		return c.list(found)
	})
	route(s, "GET /projects/{id}", func(call[any]) (int, any) {
		return http.StatusOK, object{
			"id": projectID, "path_with_namespace": s.state.Project, "web_url": s.page(""),
			"visibility": "private", "default_branch": "main",
			"issues_access_level": map[bool]string{true: "disabled", false: "enabled"}[s.state.IssuesDisabled],
		}
	})
	route(s, "GET /projects/{id}/members/all/{user_id}", func(c call[any]) (int, any) {
		id, _ := strconv.Atoi(c.PathValue("user_id"))
		if id < 1 || id > len(s.state.Users) || s.state.Users[id-1].Role == 0 {
			return http.StatusNotFound, "404 Not found"
		}
		member := object{"state": "active", "access_level": s.state.Users[id-1].Role}
		maps.Copy(member, s.user(s.state.Users[id-1].Name))
		return http.StatusOK, member
	})
}
