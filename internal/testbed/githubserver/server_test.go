package githubserver_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
)

const (
	sha      = "0123456789012345678901234567890123456789"
	repo     = "/repos/acme/deploy"
	statuses = repo + "/statuses/" + sha
	issues   = repo + "/issues"
)

type object = map[string]any

type client struct {
	*githubserver.Server
	t     *testing.T
	token string
}

// reply has code 0 where the connection was dropped.
type reply struct {
	code   int
	header http.Header
	body   string
}

func start(t *testing.T, options githubserver.Options) *client {
	t.Helper()
	options.Repo, options.Token = "acme/deploy", "token"
	server, err := githubserver.Start(options)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return &client{Server: server, t: t, token: options.Token}
}

func (c *client) do(method, path string, body object) reply {
	c.t.Helper()
	var payload bytes.Buffer
	if body != nil {
		require.NoError(c.t, json.NewEncoder(&payload).Encode(body))
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL()+path, &payload)
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (c *client) list(path string) ([]object, string) {
	c.t.Helper()
	got := c.do("GET", path, nil)
	var items []object
	require.NoError(c.t, json.Unmarshal([]byte(got.body), &items))
	return items, got.header.Get("Link")
}

func TestServesBothPrefixesToItsTokenOnly(t *testing.T) {
	c := start(t, githubserver.Options{})
	assert.Equal(t, 201, c.do("POST", statuses, object{"state": "pending", "context": "a"}).code)
	assert.Equal(t, 201, c.do("POST", "/api/v3"+statuses, object{"state": "success", "context": "A"}).code)
	assert.Contains(t, c.do("GET", repo+"/commits/"+sha+"/status", nil).body, `"total_count":1`)
	assert.Equal(t, 404, c.do("GET", "/repos/acme/other", nil).code)
	c.token = "wrong"
	assert.Equal(t, 401, c.do("POST", statuses, object{"state": "failure", "context": "a"}).code)

	assert.Len(t, c.Statuses(sha), 2)
	assert.Equal(t, "success", c.LatestStatus(sha, "a").State)
	assert.Equal(t, githubserver.Request{Method: "POST", Path: statuses, Code: 201}, c.Requests()[1])
	assert.Empty(t, c.Violations())
}

func TestRequestsAgainstTheDescriptionAreViolations(t *testing.T) {
	c := start(t, githubserver.Options{})
	if !c.Validates() {
		t.Skip("validation against GitHub's OpenAPI description is off: set HOLDFAST_TESTDATA to a folder with github/rest-openapi.json")
	}
	c.AddIssue(githubserver.Issue{Title: "t"})
	assert.Equal(t, 422, c.do("GET", issues+"?state=any", nil).code)
	assert.Equal(t, 422, c.do("GET", issues+"?author=me", nil).code)
	assert.Equal(t, 422, c.do("PATCH", "/api/v3"+issues+"/1", object{"state_reason": "bored"}).code)
	require.Len(t, c.Violations(), 3)
	for _, violation := range c.Violations() {
		assert.Contains(t, violation, "against the API description")
	}
}

func TestLimitsAdmitTheLargestValueAndNoMore(t *testing.T) {
	for name, test := range map[string]struct {
		path, field string
		limit       int
		body        object
	}{
		"description": {statuses, "description", 140, object{"state": "success"}},
		"context":     {statuses, "context", 255, object{"state": "success"}},
		"title":       {issues, "title", 256, object{}},
		"issue body":  {issues, "body", 65536, object{"title": "t"}},
		"comment":     {issues + "/1/comments", "body", 65536, object{}},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, githubserver.Options{})
			c.AddIssue(githubserver.Issue{Title: "t"})
			test.body[test.field] = strings.Repeat("é", test.limit)
			assert.Equal(t, 201, c.do("POST", test.path, test.body).code)
			test.body[test.field] = strings.Repeat("é", test.limit+1)
			assert.Equal(t, 422, c.do("POST", test.path, test.body).code)
			assert.Len(t, c.Violations(), 1)
		})
	}
}

func TestMalformedRequestsAreViolations(t *testing.T) {
	c := start(t, githubserver.Options{})
	assert.Equal(t, 422, c.do("POST", statuses, object{"state": "success", "description": "🚀"}).code)
	assert.Equal(t, 422, c.do("POST", statuses, object{"state": "fine"}).code)
	assert.Equal(t, 422, c.do("POST", repo+"/statuses/main", object{"state": "success"}).code)
	assert.Equal(t, 404, c.do("GET", repo+"/nothing", nil).code)
	assert.Len(t, c.Violations(), 4)
	assert.Empty(t, c.Statuses(sha))
}

func TestAContextTakesAThousandStatuses(t *testing.T) {
	c := start(t, githubserver.Options{WritesPerMinute: 2000, WritesPerHour: 2000})
	for range 1000 {
		require.Equal(t, 201, c.do("POST", statuses, object{"state": "success", "context": "a"}).code)
	}
	assert.Equal(t, 422, c.do("POST", statuses, object{"state": "success", "context": "A"}).code)
	assert.Equal(t, 201, c.do("POST", statuses, object{"state": "success", "context": "b"}).code)
	assert.Len(t, c.Violations(), 1)
}

func TestTooManyWritesMeetTheSecondaryLimit(t *testing.T) {
	for allowed, options := range map[int]githubserver.Options{80: {}, 500: {WritesPerMinute: 1000}} {
		options.Now = func() time.Time { return time.Unix(0, 0) }
		c := start(t, options)
		for range allowed {
			require.Equal(t, 201, c.do("POST", statuses, object{"state": "success"}).code)
		}
		got := c.do("POST", statuses, object{"state": "success"})
		assert.Equal(t, 403, got.code)
		assert.NotEmpty(t, got.header.Get("Retry-After"))
		assert.Len(t, c.Violations(), 1)
	}
}

func TestIgnoringARateLimitIsAViolation(t *testing.T) {
	c := start(t, githubserver.Options{})
	c.RateLimit(429, time.Hour)
	assert.Equal(t, 429, c.do("GET", repo, nil).code)
	assert.Empty(t, c.Violations())
	assert.Equal(t, 429, c.do("GET", repo, nil).code)
	assert.Len(t, c.Violations(), 1)

	c.ExhaustQuota(403, time.Hour)
	assert.Equal(t, "0", c.do("GET", repo, nil).header.Get("X-RateLimit-Remaining"))
}

func TestIssueListIsPagedAndHoldsPullRequests(t *testing.T) {
	c := start(t, githubserver.Options{})
	for range 120 {
		c.AddIssue(githubserver.Issue{Title: "t"})
	}
	c.AddIssue(githubserver.Issue{Title: "t", PullRequest: true})
	c.AddIssue(githubserver.Issue{Title: "t", State: "closed"})

	items, link := c.list(issues)
	assert.Len(t, items, 30)
	assert.Contains(t, items[0], "pull_request")
	assert.Contains(t, link, `page=2>; rel="next"`)
	items, link = c.list(issues + "?state=all&per_page=500&page=2")
	assert.Len(t, items, 22)
	assert.NotContains(t, link, "next")
}

func TestLabelsNeedPushAccess(t *testing.T) {
	for noPush, want := range map[bool][]string{false: {"drift"}, true: nil} {
		c := start(t, githubserver.Options{NoPushAccess: noPush})
		assert.Equal(t, 201, c.do("POST", issues, object{"title": "t", "labels": []string{"drift"}}).code)
		assert.Equal(t, want, c.Issues()[0].Labels)
	}
}

func TestFaults(t *testing.T) {
	c := start(t, githubserver.Options{InstallationToken: true})
	create := func() int { return c.do("POST", issues, object{"title": "t"}).code }
	assert.Equal(t, 403, c.do("GET", "/user", nil).code)

	c.DisableIssues()
	assert.Equal(t, 410, create())
	c.Refuse("", "", 500)
	assert.Equal(t, 500, create())
	c.SetDown(true)
	assert.Equal(t, 0, create())
	c.Recover()
	assert.Empty(t, c.Issues())

	c.LoseReply("POST", "/issues")
	assert.Equal(t, 0, create())
	assert.Equal(t, 201, create())
	assert.Len(t, c.Issues(), 2)
	assert.Empty(t, c.Violations())
}
