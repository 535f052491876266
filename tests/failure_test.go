package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// startChat returns all that the chat has been told.
func startChat(e *Env) func() string {
	url, chat := receive(e.T, func(_ http.Header, body []byte) string {
		var message struct{ Text string }
		assert.NoError(e.T, json.Unmarshal(body, &message))
		return message.Text
	})
	e.Variables = append(e.Variables, "HOLDFAST_CHAT_WEBHOOK_URL="+url)
	return chat
}

func awaitChat(e *Env, chat func() string, text string) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) { assert.Contains(c, chat(), text) })
}

func TestAFailedDeployIsToldOnceAndItsIssueClosesByItself(t *testing.T) {
	e := New(t)
	github, chat := startGitHub(e), startChat(e)
	daemon := running(e, "notify: [issue, chat]", ConfigMap("a", "1"))
	refused := e.Commit(Files{"app/bad.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, data: {'no key': x}}"})
	issue := awaitIssue(e, github, "open", "ApplyFailed")
	assert.Equal(t, "Failure in app on cluster default", issue.Title)
	assertContainsAll(t, issue.Body, "app/bad.yaml", refused[:7], "(hidden)")
	awaitChat(e, chat, "app: failed at commit "+refused[:7]+" (ApplyFailed)")
	assert.NotContains(t, issue.Body+chat()+daemon.Log(), "no key", "the server's words stay in the cluster")

	daemon.Stop()
	e.Start()
	e.Commit(Files{"app/bad.yaml": "kind: [unclosed"})
	awaitIssue(e, github, "open", "RenderFailed")

	mended := e.Deploy(nil, "app/bad.yaml")
	assert.Equal(t, "completed", awaitIssue(e, github, "closed", "ready again").StateReason)
	awaitChat(e, chat, "app: ready again at commit "+mended[:7])
	assert.Equal(t, 2, strings.Count(chat(), "app: "), chat())
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "failure recovery", typesOf(history(e, "--type", "failure,recovery")))
	})
	assert.Nil(t, e.Path("app").Failure)
}

func TestAnUnhealthyPathIsToldWhereItsNotifySays(t *testing.T) {
	e := New(t)
	github, chat := startGitHub(e), startChat(e)
	const settings = ", wait: true, timeout: 1s"
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, notify: [issue, chat]"+settings, "path: mute, notify: []"+settings),
		"app/web.yaml":  Deployment("web", "web:1"), "mute/web.yaml": Deployment("mute", "web:1"),
	})
	e.Start()
	assert.Contains(t, awaitIssue(e, github, "open", "Unhealthy").Body, "Deployment "+e.NS+"/web")
	awaitChat(e, chat, "app: failed at commit "+revision[:7]+" (Unhealthy)")
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, github.LatestStatus(revision, "holdfast/default").Description, "2 of 2 paths failed")
		assert.Equal(c, "failure failure", typesOf(history(e, "--type", "failure,recovery")))
	})

	e.FinishRollout("web")
	e.FinishRollout("mute")
	awaitIssue(e, github, "closed", "ready again")
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")
	awaitChat(e, chat, "app: ready again")
	assert.NotContains(t, chat(), "mute")
	assert.Len(t, github.Issues(), 1)
}

func TestABrokenConfigurationIsToldOnceForAllPaths(t *testing.T) {
	e := New(t)
	github, chat := startGitHub(e), startChat(e)
	good := Files{
		"holdfast.yaml": Config("path: a, notify: [chat]", "path: b"), "a/a.yaml": ConfigMap("a", "1"), "b/b.yaml": ConfigMap("b", "1"),
	}
	revision := e.Commit(good)
	daemon := e.Start()
	e.AwaitReady(revision)
	e.Commit(Files{"holdfast.yaml": "version: none\n"})
	awaitIssue(e, github, "open", "holdfast.yaml")
	awaitChat(e, chat, "deploys nothing")

	daemon.Stop()
	e.Start()
	e.Deploy(good)
	awaitIssue(e, github, "closed", "holdfast.yaml")
	awaitChat(e, chat, "commits are deployed again")
	assert.Equal(t, 1, strings.Count(chat(), "deploys nothing"), chat())
}

func TestATerraformPlanThatFailsIsNeverGreen(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: infra, type: terraform"), "infra/main.tf": `variable "missing" {}`})
	daemon := e.Start("--terraform", "--terraform-binary", e.Tool("tofu"))
	for _, context := range []string{"holdfast/default/infra/sync", "holdfast/default"} {
		assert.Contains(t, awaitCommitStatus(e, github, revision, context, "error").Description, "cannot be checked")
	}
	assert.NotContains(t, fmt.Sprint(github.Statuses(revision)), "success")
	assert.Contains(t, e.Succeed("status"), "No value for required variable")
	awaitMetrics(e, daemon, map[string]float64{`holdfast_path_unchecked{path="infra"}`: 1, `holdfast_paths{state="synced"}`: 0})

	mended := e.Commit(Files{"infra/main.tf": `variable "missing" { default = 1 }`})
	awaitCommitStatus(e, github, mended, "holdfast/default", "success")
	assert.NotContains(t, fmt.Sprint(github.Statuses(mended)), "error")
	awaitMetrics(e, daemon, map[string]float64{`holdfast_path_unchecked{path="infra"}`: 0, `holdfast_paths{state="synced"}`: 1})
}

// The server does not end an open watch when its right is revoked, so only the scans can tell.
func TestAScheduledScanThatFailsTakesTheGreenAway(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	grant := func() { e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team") }
	grant()
	e.KubectlWith(ConfigMap("theirs", "1"), "apply", "-f", "-")
	const settings = `, serviceAccount: $NS/team, schedule: "@every 2s"`
	revision := e.Commit(Files{
		"holdfast.yaml":  Config("path: applied"+settings, "path: compared, apply: never"+settings),
		"applied/a.yaml": ConfigMap("ours", "1"), "compared/a.yaml": ConfigMap("theirs", "1"),
	})
	e.Start()
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")

	e.Kubectl("delete", "rolebinding", "team")
	for _, name := range []string{"applied", "compared"} {
		awaitCommitStatus(e, github, revision, "holdfast/default/"+name+"/sync", "error")
		unknown := e.Path(name).Unknown
		require.Len(t, unknown, 1)
		assert.Contains(t, unknown[0].Message, "cannot list")
		awaitSynced(e, name, status.DriftUnknown)
	}
	grant()
	awaitCommitStatus(e, github, revision, "holdfast/default/applied/sync", "success")
	awaitCommitStatus(e, github, revision, "holdfast/default/compared/sync", "success")
	awaitCommitStatus(e, github, revision, "holdfast/default", "success")
}
