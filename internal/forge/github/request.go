package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/forge"
)

// request is one about the repository.
type request struct {
	method string
	// path is below the repository's address, such as "/issues/1".
	path string
	// body is sent as JSON, and the reply decoded into into. Either may be nil.
	body, into any
	// etag makes the request conditional.
	etag string
}

// place is where the repository is now.
type place struct {
	// name is "owner/name", and address the repository's in the API.
	name, address string
}

func (c *client) get(ctx context.Context, path string, into any) error {
	return c.write(ctx, http.MethodGet, path, nil, into)
}

func (c *client) write(ctx context.Context, method, path string, body, into any) error {
	_, err := c.do(ctx, request{method: method, path: path, body: body, into: into})
	return err
}

// eachPage visits the pages of a list for as long as visit returns true. The path ends in ? or &.
func eachPage[Page any](ctx context.Context, c *client, path string, visit func(Page) bool) error {
	for number := 1; number != 0; {
		var page Page
		response, err := c.do(ctx, request{method: http.MethodGet, path: paged(path, number), into: &page})
		if err != nil || !visit(page) {
			return err
		}
		number = response.NextPage
	}
	return nil
}

func paged(path string, number int) string {
	return fmt.Sprintf("%sper_page=%d&page=%d", path, pageSize, number)
}

// do sends the request, and sends it again where the repository, or the App's installation, turns out to have moved.
// It does not just follow a redirect: that of a transferred issue leads into another repository, which may be public.
func (c *client) do(ctx context.Context, r request) (*github.Response, error) {
	response, err := c.send(ctx, r)
	if c.app != nil && isAboutCredentials(c.translate(err)) && c.app.Doubt() {
		response, err = c.send(ctx, r)
	}
	if !isRedirect(response) || r.path == "" {
		return response, c.translate(err)
	}
	before := c.place.Load().address
	if _, err := c.Repository(ctx); err != nil {
		return nil, err
	}
	if c.place.Load().address != before {
		response, err = c.send(ctx, r)
	}
	if isRedirect(response) {
		return nil, &forge.Error{Reason: forge.Gone, Message: fmt.Sprintf("%s %s: it was moved out of %s", r.method, r.path, c.Name())}
	}
	return response, c.translate(err)
}

func (c *client) send(ctx context.Context, r request) (*github.Response, error) {
	prepared, err := c.api.NewRequest(r.method, c.place.Load().address+r.path, r.body)
	if err != nil {
		return nil, err
	}
	if r.etag != "" {
		prepared.Header.Set("If-None-Match", r.etag)
	}
	return c.api.Do(context.WithValue(ctx, followKey{}, r.path == ""), prepared, r.into)
}

// followKey marks in a context the requests whose redirects are followed.
type followKey struct{}

// checkRedirect does not go to another host, which would be sent the credentials.
func checkRedirect(next *http.Request, via []*http.Request) error {
	follows, _ := next.Context().Value(followKey{}).(bool)
	if first := via[0].URL; !follows || len(via) > 3 || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func isRedirect(response *github.Response) bool {
	return response != nil && response.Response != nil && response.StatusCode/100 == 3 && response.StatusCode != http.StatusNotModified
}

func isAboutCredentials(err error) bool {
	reason := forge.ReasonFor(err)
	return reason == forge.Unauthorized || reason == forge.Forbidden || reason == forge.NotFound
}

// getAt reads an address outside the repository, from the API's base, and follows redirects.
func getAt(ctx context.Context, api *github.Client, address string, into any) (*github.Response, error) {
	prepared, err := api.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return api.Do(context.WithValue(ctx, followKey{}, true), prepared, into)
}

// newAPI returns go-github's client, of which only the requests, errors and rate limits are used.
func newAPI(api string, transport http.RoundTripper) (*github.Client, error) {
	base, err := url.Parse(strings.TrimSuffix(api, "/") + "/")
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("the GitHub API's address is not an HTTP or HTTPS URL without credentials; correct --github-api")
	}
	client := github.NewClient(&http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect})
	client.BaseURL, client.UserAgent = base, "holdfast"
	return client, nil
}

// reached returns the address that gave the reply, after any redirects, from the API's base.
func reached(api *github.Client, response *github.Response) string {
	return strings.TrimPrefix(response.Request.URL.EscapedPath(), api.BaseURL.EscapedPath())
}
