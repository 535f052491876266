package gitlab

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/quickaction"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

func (c *client) openRequests(ctx context.Context, query gitlab.ListProjectMergeRequestsOptions) ([]*gitlab.BasicMergeRequest, error) {
	var open []*gitlab.BasicMergeRequest
	err := each(func(page gitlab.ListOptions) ([]*gitlab.BasicMergeRequest, *gitlab.Response, error) {
		query.ListOptions, query.State, query.OrderBy, query.Sort = page, new("opened"), new("created_at"), new("asc")
		return c.api.MergeRequests.ListProjectMergeRequests(c.Name(), &query, gitlab.WithContext(ctx))
	}, func(item *gitlab.BasicMergeRequest) bool {
		open = append(open, item)
		return true
	})
	return open, err
}

func (c *client) OpenPulls(ctx context.Context, base string) (pulls []forge.Pull, err error) {
	open, err := c.openRequests(ctx, gitlab.ListProjectMergeRequestsOptions{TargetBranch: &base})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.heads, func(sha string, number int64) bool {
		return !slices.ContainsFunc(open, func(item *gitlab.BasicMergeRequest) bool { return item.SHA == sha && item.IID == number })
	})
	for _, item := range open {
		if item.SHA != "" { // GitLab is still preparing it.
			pulls = append(pulls, c.notePull(item))
		}
	}
	return pulls, nil
}

func (c *client) Pull(ctx context.Context, number int) (*forge.Pull, error) {
	item, _, err := c.api.MergeRequests.GetMergeRequest(c.Name(), int64(number), nil, gitlab.WithContext(ctx))
	switch {
	case err != nil || !isOpen(&item.BasicMergeRequest):
		return nil, rest.Translate(err)
	case item.SHA == "":
		return nil, &forge.Error{Reason: forge.NotFound, Message: "GitLab does not know the head of the merge request yet"}
	}
	return new(c.notePull(&item.BasicMergeRequest)), nil
}

func isOpen(item *gitlab.BasicMergeRequest) bool { return item.State == "opened" }

// notePull lets no fork with the same commit take the statuses of a merge request from the project itself.
func (c *client) notePull(item *gitlab.BasicMergeRequest) forge.Pull {
	pull := forge.Pull{Number: int(item.IID), Base: item.TargetBranch, Head: item.SHA, Fork: isFork(item)}
	if _, taken := c.heads[pull.Head]; !taken || !pull.Fork {
		c.heads[pull.Head] = item.IID
	}
	return pull
}

func isFork(item *gitlab.BasicMergeRequest) bool {
	return item.SourceProjectID == 0 || item.SourceProjectID != item.TargetProjectID
}

func (c *client) FindPull(ctx context.Context, branch string) (string, error) {
	open, err := c.openRequests(ctx, gitlab.ListProjectMergeRequestsOptions{SourceBranch: &branch})
	for _, item := range open {
		if item.SourceBranch == branch && !isFork(item) {
			return item.WebURL, nil
		}
	}
	return "", err
}

func (c *client) CreatePull(ctx context.Context, base, branch, title, body string) (string, error) {
	created, _, err := c.api.MergeRequests.CreateMergeRequest(c.Name(), &gitlab.CreateMergeRequestOptions{
		SourceBranch: &branch, TargetBranch: &base, Title: &title, Description: new(quickaction.Escape(body)),
	}, gitlab.WithContext(ctx))
	if err != nil {
		return "", c.wrote(ctx, err)
	}
	return created.WebURL, nil
}

func (c *client) PushSteps(branch string, want forge.Commit) []forge.Step {
	return []forge.Step{{Name: "make a commit", Run: func(ctx context.Context) error {
		actions, err := c.actions(ctx, want)
		if err != nil {
			return err
		}
		_, _, err = c.api.Commits.CreateCommit(c.Name(), &gitlab.CreateCommitOptions{
			Branch: &branch, StartSHA: &want.Parent, Force: new(true), CommitMessage: &want.Message, Actions: actions,
		}, gitlab.WithContext(ctx))
		return c.wrote(ctx, err)
	}}}
}

// actions asks about each file, since GitLab must be told whether it creates or updates it.
func (c *client) actions(ctx context.Context, want forge.Commit) (actions []*gitlab.CommitActionOptions, err error) {
	files, err := rest.Files(c.Host(), want, func(hash string) ([]byte, error) {
		content, _, err := c.api.Repositories.RawBlobContent(c.Name(), hash, gitlab.WithContext(ctx))
		return content, err
	})
	if err != nil {
		return nil, err
	}
	inParent := &gitlab.GetFileOptions{Ref: &want.Parent}
	for _, file := range files {
		old, _, err := c.api.RepositoryFiles.GetFile(c.Name(), file.Name, inParent, gitlab.WithContext(ctx))
		if forge.ReasonFor(err) == forge.NotFound {
			old = nil
		} else if err != nil {
			return nil, rest.Translate(err)
		}
		actions = append(actions, actionsFor(file, old)...)
	}
	return actions, nil
}

// actionsFor takes nil for a file that the parent does not have.
func actionsFor(file rest.File, old *gitlab.File) []*gitlab.CommitActionOptions {
	write := &gitlab.CommitActionOptions{
		Action: new(gitlab.FileUpdate), FilePath: &file.Name,
		Content: new(base64.StdEncoding.EncodeToString(file.Content)), Encoding: new("base64"),
	}
	switch {
	case file.Removed && old == nil:
		return nil
	case file.Removed:
		return []*gitlab.CommitActionOptions{{Action: new(gitlab.FileDelete), FilePath: &file.Name}}
	case old == nil:
		write.Action, old = new(gitlab.FileCreate), &gitlab.File{}
	}
	if file.Mode == nil || (*file.Mode&0o100 != 0) == old.ExecuteFilemode {
		return []*gitlab.CommitActionOptions{write}
	}
	return []*gitlab.CommitActionOptions{
		write, {Action: new(gitlab.FileChmod), FilePath: &file.Name, ExecuteFilemode: new(!old.ExecuteFilemode)},
	}
}
