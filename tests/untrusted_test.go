package tests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestOnlySignedCommitsDeploy(t *testing.T) {
	e := New(t)
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		t.Skip("git needs ssh-keygen to sign with an SSH key, and it is not installed")
	}
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	signed := func(value string) string {
		e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": ConfigMap("c", value)})
		for _, args := range [][]string{
			{"-c", "gpg.format=ssh", "-c", "user.signingkey=" + key, "commit", "--allow-empty", "-S", "-m", "Sign"},
			{"push", "origin", "main"},
		} {
			_, err := e.Repo.Git(args...)
			require.NoError(t, err)
		}
		revision, err := e.Repo.Git("rev-parse", "HEAD")
		require.NoError(t, err)
		return revision
	}
	revision := signed("signed")
	e.Start("--verify-keys", key+".pub")
	e.AwaitReady(revision)
	path := e.AwaitReason("app", e.Commit(Files{"app/all.yaml": ConfigMap("c", "unsigned")}), status.ConfigInvalid)
	assert.Contains(t, path.Condition(status.Ready).Message, "sign")
	assert.Equal(t, "signed", e.Field("configmap/c", ".data.value"))
	e.AwaitReady(signed("signed again"))
	assert.Equal(t, "signed again", e.Field("configmap/c", ".data.value"))
}

func TestURLIsFetchedOnlyIfTheOperatorListsIt(t *testing.T) {
	e := New(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, ConfigMap("remote", "1"))
	}))
	defer server.Close()
	e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/kustomization.yaml": "resources: ['" + server.URL + "/manifests/a.yaml']"})
	refused := e.Sync()
	assert.Contains(t, refused.Stdout+refused.Stderr, "--allow-remote")
	assert.Zero(t, requests.Load())
	assert.Zero(t, e.Sync("--allow-remote", server.URL+"/manifests/").Code)
	assert.True(t, e.Exists("configmap/remote"))
}

func TestEachLimitNamesItsFlag(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: app"),
		"app/all.yaml":  Documents(ConfigMap("a", strings.Repeat("x", 4096)), ConfigMap("b", "1")),
	})
	for flag, value := range map[string]string{
		"--max-repo-size":  "2Ki",
		"--max-file-size":  "2Ki",
		"--max-objects":    "1",
		"--render-timeout": "1ns",
	} {
		result := e.Sync(flag, value)
		assert.Equal(t, 1, result.Code, flag)
		assert.Contains(t, result.Stdout+result.Stderr, flag)
	}
	assert.False(t, e.Exists("configmap/b"))
}

func TestHostileFilesFailOnlyTheirOwnPath(t *testing.T) {
	e := New(t)
	bomb := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bomb}\nx0: &x0 [x, x, x, x, x, x, x, x]\n"
	for _, level := range "123456789" {
		bomb += "x" + string(level) + ": &x" + string(level) + " [" + strings.Repeat("*x"+string(level-1)+", ", 8) + "x]\n"
	}
	revision := e.Commit(Files{"holdfast.yaml": Config("path: '*'"), "good/a.yaml": ConfigMap("good", "1"), "bomb/a.yaml": bomb,
		"escape/kustomization.yaml": "resources: [../../outside]", "loop/kustomization.yaml": "resources: [.]"})
	e.Start()
	for _, name := range []string{"bomb", "escape", "loop"} {
		assert.Contains(t, e.AwaitReason(name, revision, status.RenderFailed).Condition(status.Ready).Message, name+"/")
	}
	e.AwaitReason("good", e.Commit(Files{"good/a.yaml": ConfigMap("good", "2")}), status.Applied)
}
