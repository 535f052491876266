package githubserver

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Status is one post of a commit status.
type Status struct {
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

var fullHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (a *api) createStatus(w http.ResponseWriter, r *http.Request) {
	var status Status
	if !a.decode(w, r, &status) {
		return
	}
	sha := r.PathValue("sha")
	status.Context = cmp.Or(status.Context, "default")
	if !a.passes(w, r,
		a.checkStatus(sha, status),
		checkLength("description", status.Description, maxDescription),
		checkNarrow("description", status.Description),
		checkLength("context", status.Context, maxContext),
		checkNarrow("context", status.Context),
	) {
		return
	}
	a.statuses[sha] = append(a.statuses[sha], status)
	writeJSON(w, http.StatusCreated, status.json())
}

func (a *api) checkStatus(sha string, status Status) error {
	if !fullHash.MatchString(sha) {
		return fmt.Errorf("%q is not a full commit hash", sha)
	}
	if !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State) {
		return fmt.Errorf("%q is not a state", status.State)
	}
	posts := 0
	for _, earlier := range a.statuses[sha] {
		if strings.EqualFold(earlier.Context, status.Context) {
			posts++
		}
	}
	if posts >= maxStatusesPerContext {
		return fmt.Errorf("the commit already has %d statuses for this context", posts)
	}
	return nil
}

func (a *api) listStatuses(w http.ResponseWriter, r *http.Request) {
	var items []object
	for _, status := range slices.Backward(a.statuses[r.PathValue("ref")]) {
		items = append(items, status.json())
	}
	writeJSON(w, http.StatusOK, a.paginate(w, r, items))
}

func (a *api) getCombinedStatus(w http.ResponseWriter, r *http.Request) {
	sha := r.PathValue("ref")
	var items []object
	contexts, states := map[string]bool{}, map[string]bool{}
	for _, status := range slices.Backward(a.statuses[sha]) {
		if context := strings.ToLower(status.Context); !contexts[context] {
			contexts[context], states[status.State] = true, true
			items = append(items, status.json())
		}
	}
	state := "success"
	switch {
	case states["error"] || states["failure"]:
		state = "failure"
	case states["pending"] || len(items) == 0:
		state = "pending"
	}
	writeJSON(w, http.StatusOK, object{"sha": sha, "state": state, "total_count": len(items), "statuses": a.paginate(w, r, items)})
}

func (s Status) json() object {
	return object{"context": s.Context, "state": s.State, "description": s.Description, "target_url": s.TargetURL}
}
