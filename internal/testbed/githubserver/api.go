package githubserver

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
)

// api holds the repository's state and the handlers. Server gives it one request at a time.
type api struct {
	url        string
	routes     *http.ServeMux
	spec       *openapi3.T
	options    Options
	faults     faults
	statuses   map[string][]Status
	issues     []*Issue
	comments   int64
	writes     []time.Time
	requests   []Request
	violations []string
	// formerNames are the repository's, and installation is the App's number on it.
	formerNames  []string
	installation int
}

const enterprisePrefix = "/api/v3"

// addRoutes spells each pattern as the OpenAPI description does, which is how
// a request finds its schema.
func (a *api) addRoutes() {
	const repo = "/repos/{owner}/{repo}"
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /user":                                               a.getUser,
		"GET " + repo:                                             a.getRepository,
		"POST " + repo + "/statuses/{sha}":                        a.createStatus,
		"GET " + repo + "/commits/{ref}/status":                   a.getCombinedStatus,
		"GET " + repo + "/commits/{ref}/statuses":                 a.listStatuses,
		"GET " + repo + "/issues":                                 a.listIssues,
		"POST " + repo + "/issues":                                a.createIssue,
		"GET " + repo + "/issues/{issue_number}":                  a.getIssue,
		"PATCH " + repo + "/issues/{issue_number}":                a.editIssue,
		"GET " + repo + "/issues/{issue_number}/comments":         a.listComments,
		"POST " + repo + "/issues/{issue_number}/comments":        a.createComment,
		"PATCH " + repo + "/issues/comments/{comment_id}":         a.editComment,
		"GET " + repo + "/pulls":                                  a.listPulls,
		"POST " + repo + "/pulls":                                 a.createPull,
		"GET " + repo + "/pulls/{pull_number}":                    a.getPull,
		"GET " + repo + "/collaborators/{username}/permission":    a.getPermission,
		"POST " + repo + "/git/trees":                             a.createTree,
		"POST " + repo + "/git/commits":                           a.createCommit,
		"POST " + repo + "/git/refs":                              a.createRef,
		"PATCH " + repo + "/git/refs/{ref...}":                    a.updateRef,
		"GET /app":                                                a.getApp,
		"GET " + repo + "/installation":                           a.getInstallation,
		"POST /app/installations/{installation_id}/access_tokens": a.createToken,
	} {
		checked := func(w http.ResponseWriter, r *http.Request) {
			if a.knowsRepository(w, r) && a.matchesSpec(w, r) {
				handle(w, r)
			}
		}
		method, path, _ := strings.Cut(pattern, " ")
		a.routes.HandleFunc(pattern, checked)
		a.routes.HandleFunc(method+" "+enterprisePrefix+path, checked)
	}
	a.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a.reject(w, r, http.StatusNotFound, "no such endpoint")
	})
}

// answer returns nil where the connection is to be dropped.
func (a *api) answer(r *http.Request) *httptest.ResponseRecorder {
	request := Request{Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, enterprisePrefix)}
	defer func() { a.requests = append(a.requests, request) }()
	if a.faults.down {
		return nil
	}
	reply := httptest.NewRecorder()
	if a.faults.allow(reply, request) && a.authorized(reply, r) && a.withinRateLimits(reply, r) {
		a.route(reply, r)
	}
	if a.faults.losesReplyTo(request) {
		return nil
	}
	request.Code = reply.Code
	return reply
}

// reject answers with an error that is the client's fault.
func (a *api) reject(w http.ResponseWriter, r *http.Request, code int, problem string) {
	a.violate(r, problem)
	writeError(w, code, problem)
}

func (a *api) violate(r *http.Request, problem string) {
	a.violations = append(a.violations, r.Method+" "+r.URL.Path+": "+problem)
}

func (a *api) decode(w http.ResponseWriter, r *http.Request, into any) bool {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		a.reject(w, r, http.StatusBadRequest, "the body cannot be read: "+err.Error())
		return false
	}
	return true
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value)
}

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, object{"message": message})
}
