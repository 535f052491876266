package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/webhook"
)

func sumOf(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// receive gives headers as names and values in turn, and returns what the delivery led to.
func receive(secret, body string, headers ...string) (code, pushes int, events []webhook.Event) {
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply := httptest.NewRecorder()
	webhook.NewHandler(webhook.Options{
		Secret: []byte(secret), Trigger: func() { pushes++ }, OnEvent: func(event webhook.Event) { events = append(events, event) },
	}).ServeHTTP(reply, request)
	return reply.Code, pushes, events
}

func TestEachHostProvesThatItKnowsTheSecret(t *testing.T) {
	const body, key = `{"ref":"refs/heads/main"}`, "thirty-two bytes that are a key."
	signingToken := "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))
	good := hex.EncodeToString(sumOf("s", body))
	signed := func(key, text string) []string {
		return []string{
			"X-Gitlab-Event", "Push Hook", "Webhook-Id", "7", "Webhook-Timestamp", "1700000000",
			"Webhook-Signature", "v1,b2xk v1," + base64.StdEncoding.EncodeToString(sumOf(key, text)),
		}
	}
	for name, c := range map[string]struct {
		secret  string
		headers []string
		genuine bool
	}{
		"Gitea":                {"s", []string{"X-Gitea-Event", "push", "X-Gitea-Signature", good}, true},
		"Forgejo":              {"s", []string{"X-Forgejo-Event", "push", "X-Forgejo-Signature", good}, true},
		"Gitea, another key":   {"s", []string{"X-Gitea-Event", "push", "X-Gitea-Signature", hex.EncodeToString(sumOf("t", body))}, false},
		"Gitea, no secret":     {"s", []string{"X-Gitea-Event", "push", "X-Hub-Signature-256", "sha256="}, false},
		"a secret token":       {"s", []string{"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", "s"}, true},
		"another secret token": {"s", []string{"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", "st"}, false},
		"GitLab, no secret":    {"s", []string{"X-Gitlab-Event", "Push Hook", "Webhook-Id", "7"}, false},
		"a signing token":      {signingToken, signed(key, "7.1700000000."+body), true},
		"another body":         {signingToken, signed(key, "7.1700000000.{}"), false},
		"another signing key":  {signingToken, signed("other", "7.1700000000."+body), false},
		"an empty signing key": {"whsec_", signed("", "7.1700000000."+body), false},
		"both, of which the secret token is known": {"s", append(signed(key, "7.1700000000."+body), "X-Gitlab-Token", "s"), true},
	} {
		code, pushes, _ := receive(c.secret, body, c.headers...)
		if c.genuine {
			assert.Equal(t, []int{http.StatusAccepted, 1}, []int{code, pushes}, name)
		} else {
			assert.Equal(t, []int{http.StatusUnauthorized, 0}, []int{code, pushes}, name)
		}
	}
}

func TestGitLabsEventsAreReadAsGitHubsAre(t *testing.T) {
	const (
		pull = `"object_attributes":{"id":99,"iid":3,"target_branch":"main","last_commit":{"id":"abc"},"target_project_id":1,`
		note = `"issue":{"iid":4,"state":"closed","description":"a\n\u2060/b"},"merge_request":{"iid":5},"object_attributes":{"id":8,`
	)
	for _, c := range []struct {
		event, payload string
		want           *webhook.Event
	}{
		{"Merge Request", pull + `"source_project_id":1,"action":"reopen"`, &webhook.Event{Number: 3, Base: "main", Head: "abc"}},
		{
			"Merge Request", pull + `"source_project_id":2,"action":"update"`,
			&webhook.Event{Number: 3, Base: "main", Head: "abc", Fork: true},
		},
		{"Merge Request", pull + `"source_project_id":1,"action":"merge"`, nil},
		{
			"Note", note + `"noteable_type":"Issue","note":"/holdfast  accept\r\nplease"`,
			&webhook.Event{Number: 4, Command: "/holdfast accept", IssueBody: "a\n/b", IssueClosed: true},
		},
		{
			"Note", note + `"noteable_type":"MergeRequest","action":"create","note":"/holdfast preview"`,
			&webhook.Event{Number: 5, Command: "/holdfast preview", OnPull: true},
		},
		{"Note", note + `"noteable_type":"Issue","action":"update","note":"/holdfast accept"`, nil},
		{"Note", note + `"noteable_type":"Issue","system":true,"note":"/holdfast accept"`, nil},
		{"Note", note + `"noteable_type":"Commit","note":"/holdfast accept"`, nil},
		{"Note", note + `"noteable_type":"Issue","note":"try /holdfast accept"`, nil},
		{"Pipeline", note + `"sha":"abc","source":"merge_request_event","status":"running"`, &webhook.Event{Number: 5, Head: "abc"}},
		{"Pipeline", note + `"sha":"abc","source":"external","status":"running"`, nil},
		{"Job", `"object_attributes":{"id":"other"`, nil},
	} {
		body := `{"user":{"username":"dev"},"project":{"path_with_namespace":"a/b/c"},` + c.payload + "}}"
		code, _, events := receive("s", body, "X-Gitlab-Event", c.event+" Hook", "X-Gitlab-Token", "s")
		if c.want == nil {
			assert.Equal(t, http.StatusOK, code, c.payload)
			assert.Empty(t, events, c.payload)
			continue
		}
		if c.want.Kind, c.want.Repo = "pull_request", "a/b/c"; c.want.Command != "" {
			c.want.Kind, c.want.CommentID, c.want.Author = "issue_comment", 8, "dev"
		} else if c.event == "Pipeline" {
			c.want.Kind = "pipeline"
		}
		assert.Equal(t, []webhook.Event{*c.want}, events, c.payload)
	}
}
