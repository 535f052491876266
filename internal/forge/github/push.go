package github

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

type newTree struct {
	Base    string              `json:"base_tree,omitempty"`
	Entries []*github.TreeEntry `json:"tree"`
}

type newCommit struct {
	Message string   `json:"message"`
	Tree    string   `json:"tree"`
	Parents []string `json:"parents"`
}

type newRef struct {
	Ref   string `json:"ref,omitempty"`
	SHA   string `json:"sha"`
	Force bool   `json:"force,omitempty"`
}

func (c *client) PushSteps(branch string, want forge.Commit) []forge.Step {
	var tree, commit objectReply
	return []forge.Step{
		{Name: "store the files", Run: func(ctx context.Context) error {
			return c.write(ctx, http.MethodPost, "/git/trees", newTree{want.ParentTree, treeEntries(want)}, &tree)
		}},
		{Name: "make a commit", Run: func(ctx context.Context) error {
			return c.write(ctx, http.MethodPost, "/git/commits", newCommit{want.Message, tree.SHA, []string{want.Parent}}, &commit)
		}},
		{Name: "make the branch", Run: func(ctx context.Context) error {
			err := c.write(ctx, http.MethodPost, "/git/refs", newRef{Ref: "refs/heads/" + branch, SHA: commit.SHA}, nil)
			if forge.ReasonFor(err) != forge.Invalid {
				return err
			}
			// It is left from a pull request that was closed.
			ref := url.URL{Path: "/git/refs/heads/" + branch}
			return c.write(ctx, http.MethodPatch, ref.EscapedPath(), newRef{SHA: commit.SHA, Force: true}, nil)
		}},
	}
}

// treeEntries gives a file that is removed neither content nor a hash.
func treeEntries(want forge.Commit) (entries []*github.TreeEntry) {
	for _, name := range slices.Sorted(maps.Keys(want.Files)) {
		entry := &github.TreeEntry{Path: &name, Mode: new("100644"), Type: new("blob")}
		if content := want.Files[name]; content != nil {
			entry.Content = new(string(content))
		}
		entries = append(entries, entry)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Blobs)) {
		blob, mode := want.Blobs[name], "100644"
		if blob.Mode&fs.ModeSymlink != 0 {
			mode = "120000"
		} else if blob.Mode&0o100 != 0 {
			mode = "100755"
		}
		entries = append(entries, &github.TreeEntry{Path: &name, Mode: &mode, Type: new("blob"), SHA: &blob.Hash})
	}
	return entries
}
