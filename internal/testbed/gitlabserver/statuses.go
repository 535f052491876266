package gitlabserver

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// Pipeline holds the statuses of a commit on one ref.
type Pipeline struct {
	ID       int
	SHA, Ref string
	// Request is the number of the merge request for which CI made it, or 0.
	Request  int
	Statuses []*Status
}

// Status is the latest of its name in a pipeline.
type Status struct {
	ID                       int
	Name, State, Description string
	Link                     string `json:"target_url"`
}

// HeadPipeline returns the one that decides on the merge: the newest for the merge request or its branch, or nil.
func (s *State) HeadPipeline(number int) *Pipeline {
	request := s.Requests[number-1]
	for _, p := range slices.Backward(s.Pipelines) {
		if p.Request == number || p.Ref == request.Source && !request.Fork {
			return p
		}
	}
	return nil
}

type statusRequest struct {
	Status
	Ref        string
	PipelineID int `json:"pipeline_id"`
}

func (s *Server) addStatusRoutes() {
	route(s, "GET /projects/{id}/repository/commits/{sha}/statuses", func(c call[any]) (int, any) {
		var found []object
		for _, p := range s.state.Pipelines {
			for _, status := range p.Statuses {
				if p.SHA == c.PathValue("sha") && c.matches("pipeline_id", p.ID) {
					found = append(found, status.show())
				}
			}
		}
		return c.list(found)
	})
	route(s, "POST /projects/{id}/statuses/{sha}", s.setStatus)
}

func (s *Status) show() object {
	return object{"id": s.ID, "name": s.Name, "status": s.State, "description": s.Description, "target_url": s.Link}
}

func (s *Server) setStatus(c call[statusRequest]) (int, any) {
	want := c.body.Status
	if max(utf8.RuneCountInString(want.Description), len(want.Link), len(want.Name)) > 255 {
		return http.StatusBadRequest, "is too long (maximum is 255 characters)"
	}
	p := s.pipelineFor(c.PathValue("sha"), c.body)
	if p == nil {
		return http.StatusNotFound, "404 References for commit Not Found"
	}
	isOld := func(other *Status) bool { return other.Name == want.Name }
	if i := slices.IndexFunc(p.Statuses, isOld); i >= 0 && p.Statuses[i].State == "pending" && want.State == "pending" {
		return http.StatusBadRequest, `Cannot transition status via :enqueue from :pending`
	}
	want.ID = s.state.NewID()
	p.Statuses = append(slices.DeleteFunc(p.Statuses, isOld), &want)
	return http.StatusCreated, want.show()
}

// pipelineFor returns the commit's newest that fits, or a new one for the ref or for the first branch that has the commit.
func (s *Server) pipelineFor(sha string, want statusRequest) *Pipeline {
	for _, p := range slices.Backward(s.state.Pipelines) {
		if p.SHA == sha && cmp.Or(want.Ref, p.Ref) == p.Ref && cmp.Or(want.PipelineID, p.ID) == p.ID {
			return p
		}
	}
	branches, err := s.git("", "branch", "--format=%(refname:short)", "--contains", sha)
	first, _, _ := strings.Cut(branches, "\n")
	if err != nil || cmp.Or(want.Ref, first) == "" {
		return nil
	}
	p := &Pipeline{ID: s.state.NewID(), SHA: sha, Ref: cmp.Or(want.Ref, first)}
	s.state.Pipelines = append(s.state.Pipelines, p)
	return p
}
