package tests

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// fileIn names a new file in a variable, and returns what writes it again.
func fileIn(e *Env, variable, content string) (replace func(content string)) {
	name := filepath.Join(e.T.TempDir(), "secret")
	replace = func(content string) { require.NoError(e.T, os.WriteFile(name, []byte(content), 0o600)) }
	replace(content)
	e.Variables = append(e.Variables, variable+"="+name)
	return replace
}

func contentOf(t *testing.T, name string) string {
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(content)
}

func TestEverySecretInAFileIsReadAgain(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	api := httptest.NewTLSServer(github.Handler())
	t.Cleanup(api.Close)
	oldKey, _ := ageKey(e)
	newKey, encrypt := ageKey(e)
	chatURL, chat := receive(t, func(_ http.Header, body []byte) string { return string(body) })
	oldChatURL, _ := receive(t, func(http.Header, []byte) string { return "" })
	eventsURL, signed := receive(t, func(header http.Header, body []byte) string {
		mac := hmac.New(sha256.New, []byte("new"))
		mac.Write(body)
		return fmt.Sprint(fmt.Sprintf("sha256=%x", mac.Sum(nil)) == header.Get("X-Holdfast-Signature-256"))
	})
	e.Variables = append(e.Variables, "GITHUB_TOKEN=", "HOLDFAST_WEBHOOK_SECRET=", "HOLDFAST_EVENTS_URL="+eventsURL)
	authority := fileIn(e, "HOLDFAST_GIT_CA_FILE", "")
	gitToken := fileIn(e, "HOLDFAST_GIT_TOKEN_FILE", "old")
	apiToken := fileIn(e, "GITHUB_TOKEN_FILE", "old")
	webhookSecret := fileIn(e, "HOLDFAST_WEBHOOK_SECRET_FILE", "old")
	eventsSecret := fileIn(e, "HOLDFAST_EVENTS_SECRET_FILE", "old")
	chatAddress := fileIn(e, "HOLDFAST_CHAT_WEBHOOK_URL_FILE", oldChatURL)
	age := fileIn(e, "SOPS_AGE_KEY_FILE", contentOf(t, oldKey))
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, notify: [status, chat]"), "app/a.yaml": encrypt("a.yaml", ConfigMap("a", "git"), onlyData),
	})
	daemon := e.Start("--repo", strings.Replace(e.Repo.HTTPSURL(), "://", "://acme@", 1), "--github-api", api.URL)

	daemon.AwaitLog("--git-ca-file")
	authority(string(e.Git.CABundle()) + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	daemon.AwaitLog("HOLDFAST_GIT_TOKEN")
	gitToken(e.Git.Token() + "\n")
	e.AwaitReason("app", revision, status.RenderFailed)
	age(contentOf(t, newKey))
	e.AwaitReady(revision)

	daemon.AwaitLog("rejects the token")
	github.SetToken("the-next-hour's")
	apiToken("the-next-hour's\n")
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")

	webhookSecret("new")
	assert.Equal(t, http.StatusUnauthorized, daemon.Deliver("old"))
	assert.Equal(t, http.StatusAccepted, daemon.Deliver("new"))
	eventsSecret("new")
	chatAddress(chatURL)
	setValue(e, "a", "hand")
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, chat(), "data.value")
		assert.Contains(c, signed(), "true")
	})

	// A writer that is not atomic leaves each file empty for a while.
	for _, replace := range []func(string){authority, gitToken, apiToken, webhookSecret, age} {
		replace("")
	}
	assert.Equal(t, http.StatusAccepted, daemon.Deliver("new"))
	revision = e.Deploy(Files{"app/a.yaml": encrypt("a.yaml", ConfigMap("a", "later"), onlyData)})
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")
	daemon.AwaitLog("a replaced file cannot be used")
}

func TestAnAppFollowsItsRepositoryAndItsKey(t *testing.T) {
	e := New(t)
	newKey := func() (*rsa.PublicKey, string) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		require.NoError(t, err)
		return &key.PublicKey, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	}
	public, private := newKey()
	github := startGitHub(e, func(options *githubserver.Options) {
		options.AppKey, options.InstallationToken, options.Token = public, true, e.Git.Token()
	})
	appKey := fileIn(e, "HOLDFAST_GITHUB_APP_KEY_FILE", private)
	fileIn(e, "HOLDFAST_GIT_CA_FILE", string(e.Git.CABundle()))
	github.Move("example/renamed")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": ConfigMap("a", "git")})
	daemon := e.Start("--repo", e.Repo.HTTPSURL(), "--github-app-id", "1")
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")

	const moved = "another-owner/deploy"
	github.Move(moved)
	public, private = newKey()
	github.SetAppKey(public)
	appKey(private)
	awaitCommitStatus(e, github, e.Deploy(Files{"app/b.yaml": ConfigMap("b", "git")}), "holdfast/default", "success")
	setValue(e, "a", "hand")
	issue := awaitIssue(e, github, "open", "data.value")

	id := github.AddComment(issue.Number, "writer", "/holdfast accept")
	daemon.DeliverEvent("issue_comment", fmt.Sprintf(`{"action": "created", "issue": {"number": %d},
		"repository": {"full_name": %q, "custom_properties": {"teams": ["platform", "shop"]}},
		"comment": {"id": %d, "body": "/holdfast accept", "user": {"login": "writer", "type": "User"}}}`, issue.Number, moved, id))
	e.Eventually(func(c *assert.CollectT) {
		issues := github.Issues()
		require.Len(c, issues, 2)
		assert.True(c, issues[1].PullRequest)
	})
}
