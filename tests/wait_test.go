package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func waitFor(e *Env, revision string, more ...string) Result {
	return e.Holdfast(append([]string{"status", "--wait", "--revision", revision, "--timeout", Patience.String()}, more...)...)
}

func assertArrives(e *Env, revision string, more ...string) {
	e.T.Helper()
	result := waitFor(e, revision, more...)
	assert.Zero(e.T, result.Code, result.Stdout+result.Stderr)
}

// assertStops expects a verdict, and not a timeout. It returns what the command shows.
func assertStops(e *Env, revision string, more ...string) string {
	e.T.Helper()
	result := waitFor(e, revision, more...)
	assert.Equal(e.T, 1, result.Code, result.Stdout)
	assert.Contains(e.T, result.Stderr, "not all paths are ready")
	return result.Stdout
}

func assertTimesOut(e *Env, revision string) {
	e.T.Helper()
	result := waitFor(e, revision, "--timeout", "2s")
	assert.Equal(e.T, 1, result.Code, result.Stdout)
	assert.Contains(e.T, result.Stderr, "no result after 2s")
}

func TestWaitSucceedsForEveryAncestorOfWhatIsLive(t *testing.T) {
	e := New(t)
	beforeTheStart := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "0")})
	var overtaken string
	for i := range 5 {
		overtaken = e.Commit(Files{"app/a.yaml": ConfigMap("a", fmt.Sprint(i+1))})
	}
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(overtaken)
	assertArrives(e, beforeTheStart)

	git(e, "checkout", "-b", "review")
	merged := e.Commit(Files{"app/b.yaml": ConfigMap("b", "1")})
	git(e, "checkout", "main")
	assertTimesOut(e, merged)
	neverTheTip := e.Commit(Files{"app/a.yaml": ConfigMap("a", "skipped")})
	git(e, "merge", "--no-ff", "-m", "Merge", "review")
	tip := e.Commit(Files{"app/a.yaml": ConfigMap("a", "last")})
	daemon.Deliver(WebhookSecret)
	for _, revision := range []string{neverTheTip, merged, overtaken, overtaken[:7], tip} {
		assertArrives(e, revision)
		assert.Equal(t, "last", e.Field("configmap/a", ".data.value"))
	}

	broken := e.Commit(Files{"app/a.yaml": "kind: ["})
	daemon.Deliver(WebhookSecret)
	assert.Contains(t, assertStops(e, broken), "RenderFailed")
	assertArrives(e, tip)
	e.Commit(Files{"app/a.yaml": ConfigMap("a", "mended")})
	daemon.Deliver(WebhookSecret)
	e.AwaitField("configmap/a", ".data.value", "mended")
	assertArrives(e, broken)
}

func TestWaitDoesNotSucceedForACommitThatWasForcePushedAway(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "1"))
	base := git(e, "rev-parse", "HEAD")
	gone := e.Deploy(Files{"app/all.yaml": ConfigMap("a", "2")})
	git(e, "reset", "--hard", base)
	git(e, "commit", "--allow-empty", "-m", "Instead")
	git(e, "push", "--force", "origin", "main")
	e.AwaitField("configmap/a", ".data.value", "1")
	assertArrives(e, git(e, "rev-parse", "HEAD"))
	assertArrives(e, base)
	assertTimesOut(e, gone)
}

func TestWaitFailsForACommitThatASuspensionKeepsBack(t *testing.T) {
	e := New(t)
	e.Start()
	live := e.Deploy(Files{
		"holdfast.yaml": Config("path: app", "path: other"), "app/a.yaml": ConfigMap("a", "1"), "other/b.yaml": ConfigMap("b", "1"),
	})
	e.Succeed("suspend", "app", "--reason", "moving")
	elsewhere := e.Commit(Files{"other/b.yaml": ConfigMap("b", "2")})
	assertArrives(e, elsewhere)

	keptBack := e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")})
	assert.Contains(t, assertStops(e, keptBack), "moving")
	assertArrives(e, keptBack, "other")
	assertStops(e, e.Commit(Files{"other/b.yaml": ConfigMap("b", "3")}))
	assertArrives(e, live)
	assertArrives(e, elsewhere)

	e.Succeed("resume", "app")
	assertArrives(e, keptBack)
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))
}

func TestWaitTakesAFirstApplyOnceAsApplied(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Start()
	first := e.Deploy(Files{"holdfast.yaml": Config("path: app, apply: once"), "app/a.yaml": ConfigMap("a", "1")})
	assertArrives(e, first)
	assert.NotContains(t, e.Succeed("status"), "not applied")
	for _, context := range []string{"holdfast/default/app/sync", "holdfast/default"} {
		assert.NotContains(t, awaitCommitStatus(e, github, first, context, "success").Description, "not applied")
	}
	assert.Contains(t, assertStops(e, e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")})), "not applied")
	assertArrives(e, first)
	assertArrives(e, e.Commit(Files{"README.md": "A frozen path stops no later commit."}))
}

func TestWaitLastsUntilTheCommitIsHealthyAndOnlyReads(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true"), "app/web.yaml": Deployment("web", "web:1")})
	e.Start()
	e.AwaitReason("app", revision, status.WaitingForHealth)
	assertTimesOut(e, revision)
	e.Commit(Files{"README.md": "The next commit."})
	setPods(e, "web", podReady)

	start, reader := time.Now(), e.User+"-reader"
	e.Person(reader).Ask("status", "--wait", "--revision", revision)
	requests, err := Cluster.Requests(reader, start)
	assert.NoError(t, err)
	assert.NotEmpty(t, requests)
	for _, request := range requests {
		assert.Contains(t, []string{"get", "list"}, request.Verb, request.URI)
		assert.NotEqual(t, "secrets", request.Resource)
	}
}
