package gitea

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/forge/rest"
)

func (c *client) openPulls(ctx context.Context) ([]*gitea.PullRequest, error) {
	return all(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		query := gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen, Sort: "oldest"}
		return c.api(ctx).ListRepoPullRequests(c.owner, c.name, query)
	})
}

func (c *client) OpenPulls(ctx context.Context, base string) (pulls []forge.Pull, err error) {
	items, err := c.openPulls(ctx)
	for _, item := range items {
		if pull := pullFrom(item); pull.Base == base && pull.Head != "" {
			pulls = append(pulls, pull)
		}
	}
	return pulls, err
}

func (c *client) Pull(ctx context.Context, number int) (*forge.Pull, error) {
	item, _, err := c.api(ctx).GetPullRequest(c.owner, c.name, int64(number))
	if err != nil || item.State != gitea.StateOpen {
		return nil, rest.Translate(err)
	}
	return new(pullFrom(item)), nil
}

func pullFrom(item *gitea.PullRequest) forge.Pull {
	if item == nil {
		return forge.Pull{} // Gitea lists null for one that it cannot read.
	}
	base, head := cmp.Or(item.Base, &gitea.PRBranchInfo{}), cmp.Or(item.Head, &gitea.PRBranchInfo{})
	// Anyone who may read can push to refs/for/BRANCH, which gives a pull request in this repository that has no branch.
	own := head.RepoID > 0 && head.RepoID == base.RepoID && !strings.HasPrefix(head.Ref, "refs/pull/")
	return forge.Pull{Number: int(item.Index), Base: base.Ref, Head: head.Sha, Fork: !own}
}

func (c *client) FindPull(ctx context.Context, branch string) (string, error) {
	items, err := c.openPulls(ctx)
	for _, item := range items {
		if item != nil && !pullFrom(item).Fork && item.Head.Ref == branch {
			return item.HTMLURL, nil
		}
	}
	return "", err
}

func (c *client) CreatePull(ctx context.Context, base, branch, title, body string) (string, error) {
	pull, _, err := c.api(ctx).CreatePullRequest(c.owner, c.name, gitea.CreatePullRequestOption{
		Base: base, Head: branch, Title: title, Body: body,
	})
	if err != nil {
		return "", rest.Translate(err)
	}
	return pull.HTMLURL, nil
}

// PushSteps starts the branch anew and commits to it, in one step since the commit alone cannot be made twice.
// A file that is new to the parent is not executable, as the API takes no modes.
func (c *client) PushSteps(branch string, want forge.Commit) []forge.Step {
	return []forge.Step{{Name: "make a commit", Run: func(ctx context.Context) error {
		operations, err := c.operations(ctx, want)
		if err != nil {
			return err
		}
		// It may be left from a pull request that was closed.
		if _, _, err := c.api(ctx).DeleteRepoBranch(c.owner, c.name, branch); err != nil && forge.ReasonFor(err) != forge.NotFound {
			return rest.Translate(err)
		}
		start := map[string]string{"new_branch_name": branch, "old_ref_name": want.Parent}
		if err := c.send(ctx, http.MethodPost, "/branches", start, nil); err != nil {
			return err
		}
		change := gitea.ChangeFilesOptions{Branch: branch, Message: want.Message, Files: operations}
		_, _, err = c.api(ctx).ChangeFiles(c.owner, c.name, change)
		return rest.Translate(err)
	}}}
}

func (c *client) operations(ctx context.Context, want forge.Commit) (operations []*gitea.ChangeFileOperation, err error) {
	files, err := rest.Files(c.Host(), want, func(hash string) ([]byte, error) { return c.blob(ctx, hash) })
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		content := base64.StdEncoding.EncodeToString(file.Content)
		operation := &gitea.ChangeFileOperation{Operation: "create", Path: file.Name, Content: content}
		old, _, err := c.api(ctx).GetContents(c.owner, c.name, want.Parent, file.Name)
		switch missing := forge.ReasonFor(err) == forge.NotFound; {
		case missing && file.Removed:
			continue
		case missing:
		case err != nil && rest.Code(err) == 0 && strings.Contains(err.Error(), "directory"):
			return nil, &forge.Error{Reason: forge.Invalid, Message: file.Name + " would replace a folder; make this change with git"}
		case err != nil:
			return nil, rest.Translate(err)
		case file.Removed:
			operation.Operation, operation.SHA = "delete", old.SHA
		default:
			operation.Operation, operation.SHA = "update", old.SHA
		}
		operations = append(operations, operation)
	}
	return operations, nil
}

func (c *client) blob(ctx context.Context, hash string) ([]byte, error) {
	blob, _, err := c.api(ctx).GetBlob(c.owner, c.name, hash)
	if err != nil {
		return nil, err
	}
	// Above a size that the server sets, the content is left out.
	content, err := base64.StdEncoding.DecodeString(blob.Content)
	if err != nil || int64(len(content)) != blob.Size {
		message := fmt.Sprintf("a file of %d bytes is too large for Gitea's API; make this change with git", blob.Size)
		return nil, &forge.Error{Reason: forge.Invalid, Message: message}
	}
	return content, nil
}
