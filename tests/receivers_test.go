package tests

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// receive starts a server that fails its first request, and returns what it makes of the others.
func receive(t *testing.T, read func(http.Header, []byte) string) (url string, received func() string) {
	var mu sync.Mutex
	var texts []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if texts == nil {
			texts = []string{}
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		texts = append(texts, read(r.Header, body))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/a-secret-url", func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(texts, "\n")
	}
}

func TestDriftGoesToTheChatAndEveryEventToTheOperator(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	chatURL, chat := receive(t, func(_ http.Header, body []byte) string {
		var message struct{ Text string }
		assert.NoError(t, json.Unmarshal(body, &message))
		return message.Text
	})
	eventsURL, events := receive(t, func(header http.Header, body []byte) string {
		mac := hmac.New(sha256.New, []byte("shared"))
		mac.Write(body)
		assert.Equal(t, fmt.Sprintf("sha256=%x", mac.Sum(nil)), header.Get("X-Holdfast-Signature-256"))
		var entry audit.Entry
		assert.NoError(t, json.Unmarshal(body, &entry))
		return strings.TrimSpace(fmt.Sprint(entry.Type, " ", entry.Path, " ", entry.Object.Name))
	})
	e.Variables = append(e.Variables, "HOLDFAST_CHAT_WEBHOOK_URL="+chatURL, "HOLDFAST_EVENTS_SECRET=shared",
		"HOLDFAST_EVENTS_URL="+eventsURL)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: loud, notify: [chat], showValues: always",
			"path: shy, notify: [chat], showValues: never, drift: revert", "path: quiet, notify: []"),
		"loud/a.yaml":  ConfigMap("loud", "git"),
		"shy/a.yaml":   ConfigMap("shy", "git"),
		"quiet/a.yaml": ConfigMap("quiet", "git"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	setValue(e, "quiet", "hand")
	setValue(e, "shy", "CANARY")
	setValue(e, "loud", "<!channel> ```")
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, chat(), "data.value: git -&gt; &lt;!channel&gt; '''")
	})
	setValue(e, "loud", "git")
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, chat(), "matches Git again")
		assert.Contains(c, events(), "resolved loud loud")
	})
	assertContainsAll(t, chat(), "shy: reverted", "data.value: changed (value hidden)")
	assertContainsAll(t, events(), "sync loud", "drift quiet quiet", "revert shy shy")
	assert.NotContains(t, chat(), "quiet")
	assert.NotContains(t, chat(), "CANARY")
	assert.NotContains(t, daemon.Log(), "a-secret-url")
	assert.Empty(t, github.Issues())
}

func TestGitHubAppFetchesAndReports(t *testing.T) {
	e := New(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	github := startGitHub(e, func(options *githubserver.Options) {
		options.AppKey, options.InstallationToken, options.Token = &key.PublicKey, true, e.Git.Token()
	})
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, e.Git.CABundle(), 0o600))
	e.Variables = append(e.Variables,
		"HOLDFAST_GITHUB_APP_KEY="+string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": ConfigMap("a", "git")})
	flags := []string{"--repo", e.Repo.HTTPSURL(), "--git-ca-file", authority, "--github-app-id"}
	assert.Contains(t, e.Sync(append(flags, "2")...).Stderr, "check --github-app-id")

	daemon := e.Start(append(flags, "1")...)
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")
	setValue(e, "a", "hand")
	assert.Equal(t, "holdfast[bot]", awaitIssue(e, github, "open", "data.value").Author)
	assert.NotContains(t, daemon.Log(), e.Git.Token())
}
