package tests

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestFromCommitThroughDriftToClosedIssue(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	const syncContext, driftContext = "holdfast/default/apps/web/sync", "holdfast/default/apps/web/drift"
	first := e.Commit(Files{"holdfast.yaml": Config("path: apps/web"), "apps/web/deploy.yaml": Deployment("web", "web:1.4")})
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(first)

	second := e.Commit(Files{"apps/web/deploy.yaml": Deployment("web", "web:1.5")})
	assert.Equal(t, http.StatusUnauthorized, daemon.Deliver("another secret"))
	assert.Equal(t, http.StatusAccepted, daemon.Deliver(WebhookSecret))
	e.AwaitField("deployment/web", Image, "web:1.5")
	awaitCommitStatus(e, github, second, syncContext, "success")

	var printed struct{ Paths []map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(e.Succeed("status", "--wait", "--revision", second, "-o", "json")), &printed))
	require.Len(t, printed.Paths, 1)
	for key, want := range map[string]string{
		"cluster": `"default"`, "path": `"apps/web"`, "drift": `"notify"`, "objects": "1", "drifted": "[]", "held": "[]",
		"revision": `"` + second + `"`, "attemptedRevision": `"` + second + `"`,
		"conditions": `[{"type":"Ready","status":"True","reason":"Applied"},
			{"type":"Synced","status":"False","reason":"NotifyOnly","message":"drift is reported and left"}]`,
	} {
		assert.JSONEq(t, want, string(printed.Paths[0][key]), key)
	}

	e.Edit("deployment/web", "s/image: web:1.5/image: web:hotfix/")
	awaitIssue(e, github, "open", "web:hotfix")
	assert.Contains(t, github.Issues()[0].Body, "kubectl-edit")
	awaitCommitStatus(e, github, second, driftContext, "failure")
	assert.Contains(t, e.AwaitEvent(e.NS, "DriftDetected")[0], "spec.template.spec.containers[app].image: web:1.5 -> web:hotfix")

	daemon.Stop()
	e.Start("--poll", "1h")
	e.Kubectl("scale", "deployment/web", "--replicas", "3")
	awaitIssue(e, github, "open", "spec.replicas")
	assert.Equal(t, "web:hotfix", e.Field("deployment/web", Image))

	e.Edit("deployment/web", "s/image: web:hotfix/image: web:1.5/; s/^  replicas: 3/  replicas: 2/")
	awaitIssue(e, github, "closed", "")
	awaitCommitStatus(e, github, second, driftContext, "success")

	e.Kubectl("delete", "deployment/web")
	awaitIssue(e, github, "open", "deleted")
	assert.Contains(t, e.Succeed("revert", "apps/web"), "apps/web has no drift now")
	assert.Equal(t, "web:1.5", e.Field("deployment/web", Image))
	awaitIssue(e, github, "closed", "")
}

func TestCommitStatusGoesFromPendingToItsResult(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	const context = "holdfast/default/web/sync"
	first := e.Commit(Files{"holdfast.yaml": Config("path: web, wait: true"), "web/deploy.yaml": Deployment("web", "web:1")})
	e.Start()
	awaitCommitStatus(e, github, first, context, "pending")
	e.AwaitField("deployment/web", Image, "web:1")
	e.FinishRollout("web")
	awaitCommitStatus(e, github, first, context, "success")

	broken := e.Commit(Files{"web/deploy.yaml": strings.Replace(Deployment("web", "web:2"), "replicas", "replicass", 1)})
	assert.Contains(t, awaitCommitStatus(e, github, broken, context, "failure").Description, "web/deploy.yaml")

	unreadable := e.Commit(Files{"holdfast.yaml": Config("path: web, drfit: revert")})
	assert.Contains(t, awaitCommitStatus(e, github, unreadable, "holdfast/default", "failure").Description, "holdfast.yaml:4")
}

func TestSuccessfulRevertOpensNoIssue(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: web, drift: revert"), "web/all.yaml": ConfigMap("settings", "1")})
	e.Start()
	e.AwaitReady(revision)
	e.Patch("configmap/settings", "kubectl-patch", `{"data":{"value":"2"}}`)
	assert.Contains(t, strings.ToLower(awaitCommitStatus(e, github, revision, "holdfast/default/web/drift", "success").Description),
		"revert")
	assert.Empty(t, github.Issues())
}
