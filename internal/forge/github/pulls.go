package github

import (
	"cmp"
	"context"
	"fmt"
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
			return nil, err
		}
		pulls, number = append(pulls, page.pulls...), page.next
	}
	return pulls, nil
}

func (c *client) pullsPage(ctx context.Context, base string, number int) (pullsPage, error) {
	path := paged("/pulls?state=open&base="+url.QueryEscape(base)+"&", number)
	known := c.pages[path]
	var items []pullReply
	response, err := c.do(ctx, request{method: http.MethodGet, path: path, etag: known.etag, into: &items})
	if response != nil && response.StatusCode == http.StatusNotModified {
		return known, nil
	} else if err != nil {
		return pullsPage{}, err
	}
	page := pullsPage{etag: response.Header.Get("ETag"), next: response.NextPage}
	for _, item := range items {
		page.pulls = append(page.pulls, c.pullFrom(item))
	}
	c.pages[path] = page
	return page, nil
}

func (c *client) Pull(ctx context.Context, number int) (*forge.Pull, error) {
	var item pullReply
	if err := c.get(ctx, fmt.Sprintf("/pulls/%d", number), &item); err != nil || item.State == "closed" {
		return nil, err
	}
	return new(c.pullFrom(item)), nil
}

func (c *client) pullFrom(item pullReply) forge.Pull {
	// The base's name is the present one, while a fork may have taken a former one. A deleted fork has none.
	from, into := item.Head.Repo.FullName, cmp.Or(item.Base.Repo.FullName, c.Name())
	return forge.Pull{Number: item.Number, Base: item.Base.Ref, Head: item.Head.SHA, Fork: !strings.EqualFold(from, into)}
}

func (c *client) FindPull(ctx context.Context, branch string) (string, error) {
	for {
		name := c.Name()
		owner, _, _ := strings.Cut(name, "/")
		var found []pullReply
		err := c.get(ctx, "/pulls?state=open&head="+url.QueryEscape(owner+":"+branch), &found)
		if i := slices.IndexFunc(found, func(pull pullReply) bool { return pull.Head.Ref == branch }); i >= 0 {
			return found[i].URL, nil
		} else if err != nil || c.Name() == name {
			return "", err
		}
		// The request showed that the repository has moved, and the query named its former owner.
	}
}

func (c *client) CreatePull(ctx context.Context, base, branch, title, body string) (string, error) {
	var pull pullReply
	err := c.write(ctx, http.MethodPost, "/pulls", github.NewPullRequest{Title: &title, Head: &branch, Base: &base, Body: &body}, &pull)
	return pull.URL, err
}
