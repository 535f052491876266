package github

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

type pullsPage struct {
	etag  string
	pulls []forge.Pull
	next  int
}

// OpenPulls spends no quota on a page that has not changed.
func (c *client) OpenPulls(ctx context.Context, base string) (pulls []forge.Pull, err error) {
	for number := 1; number != 0; {
		page, err := c.pullsPage(ctx, base, number)
		if err != nil {
			return nil, c.translate(err)
		}
		pulls, number = append(pulls, page.pulls...), page.next
	}
	return pulls, nil
}

func (c *client) pullsPage(ctx context.Context, base string, number int) (pullsPage, error) {
	address := fmt.Sprintf("repos/%s/pulls?state=open&base=%s&per_page=%d&page=%d", c.Name(), url.QueryEscape(base), pageSize, number)
	request, err := c.api.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return pullsPage{}, err
	}
	known := c.pages[address]
	if known.etag != "" {
		request.Header.Set("If-None-Match", known.etag)
	}
	var items []*github.PullRequest
	response, err := c.api.Do(ctx, request, &items)
	if response != nil && response.StatusCode == http.StatusNotModified {
		return known, nil
	} else if err != nil {
		return pullsPage{}, err
	}
	page := pullsPage{etag: response.Header.Get("ETag"), next: response.NextPage}
	for _, item := range items {
		page.pulls = append(page.pulls, c.pullFrom(item))
	}
	c.pages[address] = page
	return page, nil
}

func (c *client) Pull(ctx context.Context, number int) (*forge.Pull, error) {
	item, _, err := c.api.PullRequests.Get(ctx, c.owner, c.name, number)
	if err != nil || item.GetState() == "closed" {
		return nil, c.translate(err)
	}
	return new(c.pullFrom(item)), nil
}

func (c *client) pullFrom(item *github.PullRequest) forge.Pull {
	// The base's name is the present one, also of a renamed repository. A deleted fork has none.
	from, into := item.GetHead().GetRepo().GetFullName(), item.GetBase().GetRepo().GetFullName()
	own := from != "" && (strings.EqualFold(from, into) || strings.EqualFold(from, c.Name()))
	return forge.Pull{Number: item.GetNumber(), Base: item.GetBase().GetRef(), Head: item.GetHead().GetSHA(), Fork: !own}
}

func (c *client) FindPull(ctx context.Context, branch string) (string, error) {
	query := &github.PullRequestListOptions{State: "open", Head: c.owner + ":" + branch}
	found, _, err := c.api.PullRequests.List(ctx, c.owner, c.name, query)
	if i := slices.IndexFunc(found, func(pull *github.PullRequest) bool { return pull.GetHead().GetRef() == branch }); i >= 0 {
		return found[i].GetHTMLURL(), nil
	}
	return "", c.translate(err)
}

func (c *client) CreatePull(ctx context.Context, base, branch, title, body string) (string, error) {
	request := &github.NewPullRequest{Title: &title, Head: &branch, Base: &base, Body: &body}
	pull, _, err := c.api.PullRequests.Create(ctx, c.owner, c.name, request)
	return pull.GetHTMLURL(), c.translate(err)
}

func (c *client) PushSteps(branch string, want forge.Commit) []forge.Step {
	var entries []*github.TreeEntry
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
	request := &github.Commit{Message: &want.Message, Parents: []*github.Commit{{SHA: &want.Parent}}}
	var made *github.Commit
	return []forge.Step{
		{Name: "store the files", Run: func(ctx context.Context) (err error) {
			request.Tree, _, err = c.api.Git.CreateTree(ctx, c.owner, c.name, want.ParentTree, entries)
			return c.translate(err)
		}},
		{Name: "make a commit", Run: func(ctx context.Context) (err error) {
			made, _, err = c.api.Git.CreateCommit(ctx, c.owner, c.name, request, nil)
			return c.translate(err)
		}},
		{Name: "make the branch", Run: func(ctx context.Context) error {
			ref := &github.Reference{Ref: new("refs/heads/" + branch), Object: &github.GitObject{SHA: made.SHA}}
			_, _, err := c.api.Git.CreateRef(ctx, c.owner, c.name, ref)
			if forge.ReasonFor(c.translate(err)) == forge.Invalid {
				_, _, err = c.api.Git.UpdateRef(ctx, c.owner, c.name, ref, true) // It is left from a pull request that was closed.
			}
			return c.translate(err)
		}},
	}
}
