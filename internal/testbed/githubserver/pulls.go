package githubserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/digest"
)

func (a *api) listPulls(w http.ResponseWriter, r *http.Request) {
	base := r.URL.Query().Get("base")
	_, head, _ := strings.Cut(r.URL.Query().Get("head"), ":")
	var items []object
	for _, pull := range slices.Backward(a.issues) {
		if pull.PullRequest && pull.State == "open" && (head == "" || head == pull.Head) && (base == "" || base == pull.Base) {
			items = append(items, a.pullJSON(pull))
		}
	}
	page := a.paginate(w, r, items)
	etag := strconv.Quote(digest.Of(fmt.Append(nil, page, len(items))))
	if w.Header().Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	writeJSON(w, http.StatusOK, page)
}

func (a *api) getPull(w http.ResponseWriter, r *http.Request) {
	r.SetPathValue("issue_number", r.PathValue("pull_number"))
	if pull := a.findIssue(w, r); pull != nil {
		writeJSON(w, http.StatusOK, a.pullJSON(pull))
	}
}

func (a *api) createPull(w http.ResponseWriter, r *http.Request) {
	var request struct{ Title, Body, Head, Base string }
	if !a.decode(w, r, &request) {
		return
	}
	pull := Issue{Title: request.Title, Body: request.Body, Head: request.Head, Base: request.Base, Author: a.login(), PullRequest: true}
	_, err := a.git("", "rev-parse", "--verify", "refs/heads/"+pull.Head)
	if slices.ContainsFunc(a.issues, func(other *Issue) bool { return other.State == "open" && other.Head == pull.Head }) {
		err = errors.New("the branch has a pull request already")
	}
	if a.passes(w, r, err, checkIssue(pull)) {
		writeJSON(w, http.StatusCreated, a.pullJSON(a.add(pull)))
	}
}

func (a *api) pullJSON(pull *Issue) object {
	sha, _ := a.git("", "rev-parse", "--verify", "refs/heads/"+pull.Head) // A test need not have a repository.
	own := a.repositoryJSON()
	from := own
	if pull.Fork {
		from = object{"full_name": "elsewhere/fork"}
	}
	return object{
		"number": pull.Number, "state": pull.State, "html_url": fmt.Sprintf("%s/pull/%d", a.webURL(), pull.Number),
		"head": object{"ref": pull.Head, "sha": sha, "repo": from}, "base": object{"ref": pull.Base, "repo": own},
	}
}
