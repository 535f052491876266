package gitlab

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

// maxLink is the longest target_url that GitLab takes.
const maxLink = 255

// stateFor gives canceled for Errored, which like it is neither a result nor a pass.
func stateFor(state forge.State) gitlab.BuildStateValue {
	return map[forge.State]gitlab.BuildStateValue{
		forge.Pending: gitlab.Pending, forge.Success: gitlab.Success, forge.Failure: gitlab.Failed, forge.Errored: gitlab.Canceled,
	}[state]
}

func stateFrom(state gitlab.BuildStateValue) forge.State {
	return cmp.Or(map[gitlab.BuildStateValue]forge.State{
		gitlab.Success: forge.Success, gitlab.Failed: forge.Failure, gitlab.Canceled: forge.Errored, gitlab.Skipped: forge.Errored,
	}[state], forge.Pending)
}

// Statuses gives, for the head of a merge request, only those that the pipeline which decides on the merge has.
func (c *client) Statuses(ctx context.Context, sha string) (statuses []forge.Status, err error) {
	places, err := c.placesFor(ctx, sha)
	if err != nil {
		return nil, err
	}
	latest, err := c.latestAt(ctx, places[0])
	if err != nil {
		return nil, err
	}
	for _, at := range places[1:] {
		others, err := c.latestAt(ctx, at)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(latest, func(name string, s *gitlab.CommitStatus) bool {
			return others[name] == nil || others[name].Status != s.Status
		})
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		s := latest[name]
		state := stateFrom(gitlab.BuildStateValue(s.Status))
		statuses = append(statuses, forge.Status{SHA: sha, Context: name, State: state, Description: s.Description, Link: s.TargetURL})
	}
	return statuses, nil
}

// latestAt takes the newest of each name, since every pipeline of a commit has its own.
func (c *client) latestAt(ctx context.Context, at place) (map[string]*gitlab.CommitStatus, error) {
	latest := map[string]*gitlab.CommitStatus{}
	return latest, each(func(page gitlab.ListOptions) ([]*gitlab.CommitStatus, *gitlab.Response, error) {
		query := &gitlab.GetCommitStatusesOptions{ListOptions: page, PipelineID: at.pipeline}
		return c.api.Commits.GetCommitStatuses(c.Name(), at.sha, query, gitlab.WithContext(ctx))
	}, func(s *gitlab.CommitStatus) bool {
		if known := latest[s.Name]; known == nil || s.ID > known.ID {
			latest[s.Name] = s
		}
		return true
	})
}

func (c *client) SetStatus(ctx context.Context, s forge.Status) error {
	places, err := c.placesFor(ctx, s.SHA)
	for _, at := range places {
		options := gitlab.SetCommitStatusOptions{
			State: stateFor(s.State), Name: &s.Context, Description: &s.Description, Ref: at.ref, PipelineID: at.pipeline,
		}
		if len(s.Link) <= maxLink {
			options.TargetURL = optional(s.Link)
		}
		if err := c.post(ctx, at.sha, options); err != nil {
			return err
		}
	}
	return err
}

// post ends a pending status where another is to follow it, since GitLab refuses to go from pending to pending.
func (c *client) post(ctx context.Context, sha string, options gitlab.SetCommitStatusOptions) error {
	send := func(state gitlab.BuildStateValue) error {
		request := options
		request.State = state
		_, _, err := c.api.Commits.SetCommitStatus(c.Name(), sha, &request, gitlab.WithContext(ctx))
		return err
	}
	err := send(options.State)
	if rest.Code(err) == http.StatusBadRequest && strings.Contains(err.Error(), "Cannot transition") {
		if err = send(gitlab.Canceled); err == nil {
			err = send(options.State)
		}
	}
	if rest.Code(err) == http.StatusConflict { // Another status of the commit is being written.
		return &forge.Error{Reason: forge.Transient, Message: rest.Translate(err).Error()}
	}
	return c.wrote(ctx, err)
}

// place is the pipeline that a status goes into. Without a ref or a pipeline, GitLab takes the commit's newest.
type place struct {
	sha      string
	ref      *string
	pipeline *int64
}

// placesFor puts the status of a merge request's head into the pipeline that decides on the merge.
// It starts none for the source branch where CI has one, since the new one would decide in its place.
func (c *client) placesFor(ctx context.Context, sha string) ([]place, error) {
	number, isHead := c.heads[sha]
	if !isHead {
		return []place{{sha: sha}}, nil
	}
	request, _, err := c.api.MergeRequests.GetMergeRequest(c.Name(), number, nil, gitlab.WithContext(ctx))
	if forge.ReasonFor(err).DeniesAccess() || err == nil && (request.SHA != sha || !isOpen(&request.BasicMergeRequest)) {
		return []place{{sha: sha}}, nil
	} else if err != nil {
		return nil, rest.Translate(err)
	}
	// No branch of the project need have a fork's commit.
	aside := place{sha: sha, ref: new(c.Host().PullRef(int(number)))}
	pipeline := request.HeadPipeline
	ours := pipeline != nil && pipeline.ProjectID == request.TargetProjectID
	switch {
	case ours && pipeline.SHA == sha:
		return []place{{sha: sha, pipeline: &pipeline.ID}}, nil
	case ours && (strings.HasSuffix(pipeline.Ref, "/merge") || strings.HasSuffix(pipeline.Ref, "/train")) &&
		strings.HasPrefix(pipeline.Ref, c.Host().PullRefs):
		// It runs on the result of the merge, which is another commit.
		return []place{{sha: pipeline.SHA, pipeline: &pipeline.ID}, aside}, nil
	case request.SourceProjectID != request.TargetProjectID:
		return []place{aside}, nil
	}
	return []place{{sha: sha, ref: &request.SourceBranch}}, nil
}
