package report

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/holdfast-gitops/holdfast/internal/githubapp"
)

const (
	requestTimeout = 20 * time.Second
	pageSize       = 100
	// previousFragment precedes commitStatus.previous in a status's link.
	previousFragment = "#holdfast-previous-"
)

// client translates between this package's types and GitHub's API. It neither
// retries nor waits.
type client struct {
	api         *github.Client
	owner, name string
	app         *githubapp.App
	transport   http.RoundTripper
	// token is the one that was last sent.
	token string
	// login is whose the token is, once that was asked, or "" for an unknown bot.
	login *string
	// pages holds the last answer for each page of the open pull requests.
	pages map[string]pullsPage
	// quota is from the last reply that told of it. It alone may be read by any goroutine.
	quota atomic.Pointer[Quota]
}

func newClient(options Options) (*client, error) {
	if !repoPattern.MatchString(options.Repo) {
		return nil, errors.New("the GitHub repository is not of the form owner/name; correct --github-repo")
	}
	if options.App == nil && options.Token == "" || strings.ContainsFunc(options.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the GitHub token is empty or holds a character that no token has; correct GITHUB_TOKEN or GITHUB_TOKEN_FILE")
	}
	base, err := url.Parse(strings.TrimSuffix(cmp.Or(options.API, PublicAPI), "/") + "/")
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("the GitHub API's address is not an HTTP or HTTPS URL without credentials; correct --github-api")
	}
	c := &client{app: options.App, transport: cmp.Or(options.Transport, http.DefaultTransport), token: options.Token, pages: map[string]pullsPage{}}
	c.api = github.NewClient(&http.Client{Transport: c, Timeout: requestTimeout, CheckRedirect: checkRedirect})
	c.api.BaseURL, c.api.UserAgent = base, "holdfast"
	c.owner, c.name, _ = strings.Cut(options.Repo, "/")
	return c, nil
}

// RoundTrip adds the token, and notes the quota.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.app != nil {
		token, err := c.app.Token(request.Context())
		if err != nil {
			return nil, err
		}
		c.token = token
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		c.noteQuota(response.Header)
	}
	return response, err
}

func (c *client) redact(text string) string {
	if c.token == "" {
		return text
	}
	return strings.ReplaceAll(text, c.token, "(token)")
}

// self returns the token's user. A bare installation token has none to ask for, and gives "".
func (c *client) self(ctx context.Context) (login string, err error) {
	switch {
	case c.login != nil:
		return *c.login, nil
	case c.app != nil:
		login, err = c.app.Login(ctx)
	default:
		var user *github.User
		if user, _, err = c.api.Users.Get(ctx, ""); err != nil && classify(err).deniesAccess() {
			err = nil
		}
		login = user.GetLogin()
	}
	if err == nil {
		c.login = &login
	}
	return login, err
}

// isSelf takes any bot for an unknown one, which still shuts out every person.
func isSelf(login string, author *github.User) bool {
	return login == "" && author.GetType() == "Bot" || login != "" && strings.EqualFold(author.GetLogin(), login)
}

// checkRedirect follows a renamed repository. It does not go to another host,
// which would be sent the token, nor let a write turn into a read that succeeds.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *client) repository(ctx context.Context) (repository, error) {
	repo, _, err := c.api.Repositories.Get(ctx, c.owner, c.name)
	return repository{private: repo.GetPrivate(), url: repo.GetHTMLURL(), branch: repo.GetDefaultBranch(), readAt: time.Now()}, err
}

// statuses returns the latest status of each wanted context.
func (c *client) statuses(ctx context.Context, sha string, wanted func(context string) bool) (map[string]commitStatus, error) {
	statuses := map[string]commitStatus{}
	for page := 1; page != 0; {
		combined, response, err := c.api.Repositories.GetCombinedStatus(ctx, c.owner, c.name, sha, &github.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, err
		}
		for _, s := range combined.Statuses {
			if wanted(s.GetContext()) {
				link, previous, _ := strings.Cut(s.GetTargetURL(), previousFragment)
				if strings.Trim(previous, "0123456789abcdef") != "" {
					previous = ""
				}
				statuses[s.GetContext()] = commitStatus{
					sha: sha, context: s.GetContext(), state: state(s.GetState()),
					description: s.GetDescription(), link: link, previous: previous,
				}
			}
		}
		page = response.NextPage
	}
	return statuses, nil
}

func (c *client) postStatus(ctx context.Context, s commitStatus, repoURL string) error {
	link := s.link
	if s.previous != "" && repoURL != "" {
		link = cmp.Or(link, repoURL+"/commit/"+s.previous) + previousFragment + s.previous
	}
	_, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.name, s.sha, &github.RepoStatus{
		Context: &s.context, State: github.String(string(s.state)), Description: &s.description, TargetURL: optional(link),
	})
	return err
}

// issues returns the marked issues that the token's user wrote, oldest first.
func (c *client) issues(ctx context.Context) ([]issue, error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	query := &github.IssueListByRepoOptions{State: "all", Creator: login, Direction: "asc", ListOptions: github.ListOptions{PerPage: pageSize}}
	var issues []issue
	for {
		page, response, err := c.api.Issues.ListByRepo(ctx, c.owner, c.name, query)
		if err != nil {
			return nil, err
		}
		for _, item := range page {
			if found, marked := issueFrom(item); marked && isSelf(login, item.GetUser()) && !item.IsPullRequest() {
				issues = append(issues, found)
			}
		}
		if query.Page = response.NextPage; query.Page == 0 {
			return issues, nil
		}
	}
}

// writeIssue creates an issue that has no number yet, and edits any other.
func (c *client) writeIssue(ctx context.Context, want issue) (issue, error) {
	request := &github.IssueRequest{Title: optional(want.title), Body: &want.body}
	var written *github.Issue
	var err error
	if want.number == 0 {
		written, _, err = c.api.Issues.Create(ctx, c.owner, c.name, request)
	} else {
		request.State, request.StateReason = github.String("closed"), optional(want.stateReason)
		if want.open {
			request.State = github.String("open")
		}
		written, _, err = c.api.Issues.Edit(ctx, c.owner, c.name, want.number, request)
	}
	if err == nil && written.GetNumber() == 0 {
		err = errors.New("the reply names no issue")
	}
	// What was sent is kept, so that no tidying by GitHub can start a loop of edits.
	want.number, want.url, want.editedAt = written.GetNumber(), written.GetHTMLURL(), written.GetUpdatedAt().Time
	return want, err
}

// tidyBody undoes what an edit in the browser does to the line ends.
func tidyBody(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")) }

func issueFrom(item *github.Issue) (issue, bool) {
	body := tidyBody(item.GetBody())
	m, marked := parseMarker(body)
	return issue{number: item.GetNumber(), marker: m, body: body, open: item.GetState() == "open", url: item.GetHTMLURL()}, marked
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
