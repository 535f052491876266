package tests

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestPullRequestFromOpenedThroughPreviewToDeployed(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	web := func(image, mode string) string {
		return strings.Replace(Deployment("web", image), "value: live", "value: "+mode, 1)
	}
	job := func(image string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, " +
			"spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: " + image + "}]}}}}"
	}
	first := e.Commit(Files{"holdfast.yaml": Config("path: apps/*, recreate: true"), "apps/web/deploy.yaml": web("web:1", "live"),
		"apps/web/rest.yaml": Documents(ConfigMap("old", "1"), Claim("data"), job("job:1")), "apps/other/a.yaml": ConfigMap("other", "1")})
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(first)
	e.Kubectl("set", "image", "deployment/web", "app=web:hotfix")

	p := openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml":        Config("path: apps/*, recreate: true", "path: apps/web, drift: revert"),
		"apps/web/deploy.yaml": web("web:2", "live"),
		"apps/web/rest.yaml":   Documents(ConfigMap("new", "1"), job("job:2")),
		"apps/new/all.yaml": Documents(Namespace("$NS-new"), inNamespace("$NS-new", ConfigMap("inside", "1")),
			WidgetCRD("size: {type: integer}"), Widget("w", "size: 1")),
	})
	// The branch falls behind, in another path and in a file that it changes too.
	base := e.Commit(Files{"apps/other/a.yaml": ConfigMap("other", "2"), "apps/web/deploy.yaml": web("web:1", "later")})
	daemon.Deliver(WebhookSecret)
	e.AwaitReady(base)
	github.AddComment(p.number, "stranger", "<!-- holdfast:preview cluster=37a8eec1ce19687d owner= -->")
	start := time.Now()
	p.deliver(daemon, "opened")
	description, comment := p.awaitPreview("success")
	assert.Equal(t, "5 to create, 1 to update, 1 to recreate, 1 to delete, 1 held; the server could not check 2", description)
	assertContainsAll(t, strings.ReplaceAll(comment, e.NS, "NS"),
		"+ create  ConfigMap NS/new", "image: web:hotfix -> web:2",
		"overwrites the hand edit spec.template.spec.containers[app].image: web:1 -> web:hotfix",
		"- delete  ConfigMap NS/old", "! hold    PersistentVolumeClaim NS/data", "± recreate  Job NS/once",
		"`drift: notify -> revert` for `apps/web`",
		"Widget NS/w  apps/new/all.yaml, not checkable yet", "ConfigMap NS-new/inside  apps/new/all.yaml, not checkable yet")
	assert.NotContains(t, comment, "other")
	assert.NotContains(t, comment, "MODE")
	assert.Empty(t, e.Writes(start))

	p.push("Misspell", Files{"apps/web/deploy.yaml": strings.Replace(web("web:2", "live"), "replicas", "replicass", 1)})
	p.deliver(daemon, "synchronize")
	description, comment = p.awaitPreview("failure")
	assert.Contains(t, description, "apps/web/deploy.yaml")
	assert.Contains(t, comment, "replicass")

	p.push("Mend\n\nHoldfast-Prune: apps/web", Files{
		"apps/web/deploy.yaml": web("web:3", "live"),
		"apps/web/rest.yaml":   Documents(Claim("data"), job("job:1")),
	})
	p.push("Drop\n\nHoldfast-Prune: apps/web", Files{"apps/web/rest.yaml": job("job:1")})
	p.deliver(daemon, "synchronize")
	_, comment = p.awaitPreview("success")
	assertContainsAll(t, comment, "web:3", "- delete  PersistentVolumeClaim")

	merged := p.merge()
	daemon.Deliver(WebhookSecret)
	awaitCommitStatus(e, github, merged, "holdfast/default", "success")
	assert.Equal(t, "web:3", e.Field("deployment/web", Image))
	assert.False(t, e.Exists("persistentvolumeclaim/data"))
}

func TestPreviewsByPollingCostOnlyConditionalRequests(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	daemon := running(e, "drift: notify", ConfigMap("a", "1"))
	unrelated := openPull(e, github, githubserver.Issue{}, Files{"README.md": "text"})
	broken := openPull(e, github, githubserver.Issue{}, Files{"app/b.yaml": "kind: [unclosed"})
	misconfigured := openPull(e, github, githubserver.Issue{}, Files{"holdfast.yaml": Config("path: app, drfit: revert")})
	fork := openPull(e, github, githubserver.Issue{Fork: true}, Files{"app/all.yaml": ConfigMap("a", "fork")})
	elsewhere := openPull(e, github, githubserver.Issue{Base: "release"}, Files{"app/all.yaml": ConfigMap("a", "2")})

	description, comment := unrelated.awaitPreview("success")
	assert.Equal(t, []string{"No path is affected", ""}, []string{description, comment})
	description, _ = broken.awaitPreview("failure")
	assert.Contains(t, description, "app/b.yaml:")
	description, _ = misconfigured.awaitPreview("failure")
	assert.Contains(t, description, "holdfast.yaml:4")
	description, comment = fork.awaitPreview("error")
	assert.Contains(t, description, "Skipped: forks")
	assert.Empty(t, comment)
	assert.Empty(t, github.Statuses(elsewhere.head))

	daemon.Stop()
	before := len(github.Requests())
	daemon = e.Start()
	e.Eventually(func(c *assert.CollectT) {
		requests := github.Requests()[before:]
		latest := requests[max(len(requests)-5, 0):]
		assert.Len(c, slices.DeleteFunc(latest, func(r githubserver.Request) bool { return r.Code != http.StatusNotModified }), 5)
	})
	for _, request := range github.Requests()[before:] {
		assert.Equal(t, http.MethodGet, request.Method, "a restart repeats no preview")
	}
	daemon.Stop()
	e.Start("--preview-forks")
	_, comment = fork.awaitPreview("success")
	assert.Contains(t, comment, "data.value: 1 -> fork")
}

func TestPreviewHasOnlyTheBasesRightsAndShowsNothingUnmanaged(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "get,list,watch,create,patch", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	sealed := strings.Replace(ConfigMap("sealed", "CANARY"), ", data:", ", immutable: true, data:", 1)
	e.KubectlWith(Documents(ConfigMap("theirs", "CANARY"), sealed), "apply", "-f", "-")
	running(e, "serviceAccount: $NS/team", ConfigMap("a", "1"))

	description, comment := openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml": Config("path: app"),
		"app/b.yaml":    Service("beyond"),
	}).awaitPreview("failure")
	assert.Contains(t, description, "forbidden")
	assertContainsAll(t, comment, "forbidden", "change serviceAccount first by itself", "-> (unset) (it may act with more rights)")

	_, comment = openPull(e, github, githubserver.Issue{}, Files{
		"app/b.yaml": Documents(ConfigMap("theirs", "guess"), ConfigMap("sealed", "guess")),
	}).awaitPreview("failure")
	assertContainsAll(t, comment, "adopts an object that exists", "the server refuses to change it (Invalid) at data")
	assert.NotContains(t, comment, "CANARY")

	start := time.Now()
	_, comment = openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml": Config("path: app, serviceAccount: $NS/team", "path: new"),
		"new/a.yaml":    ConfigMap("theirs", "guess"),
	}).awaitPreview("success")
	assertContainsAll(t, comment, "only rendered", "`added` for `new`", "added without a serviceAccount")
	for _, request := range e.Requests(start) {
		assert.NotEqual(t, "theirs", request.Name)
	}
}

func TestPreviewInAPublicRepositoryShowsOnlyWhatGitHas(t *testing.T) {
	e := New(t)
	github := startGitHub(e, func(options *githubserver.Options) { options.Private = false })
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: " + value + "}}"
	}
	running(e, "drift: notify", ConfigMap("a", "before"), secret("CANARY1"))
	setValue(e, "a", "CANARY")
	const hostile = "```` @everyone <!-- holdfast:preview -->"
	_, comment := openPull(e, github, githubserver.Issue{}, Files{
		"app/all.yaml": Documents(ConfigMap("a", hostile), secret("CANARY2")),
	}).awaitPreview("success")
	assertContainsAll(t, comment, "data.value: before -> "+hostile, "`````diff",
		"overwrites the hand edit data.value: changed (value hidden)", "data.a: changed (value hidden)")
	assert.NotContains(t, comment, "CANARY")
}

func TestMergeGroupIsCheckedAlsoThroughAStandbyAndAnOutage(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "drift: notify", ConfigMap("a", "1"))
	standby := e.Start()
	standby.AwaitLog("standing by")
	git(e, "checkout", "-b", "gh-readonly-queue/main/pr-1")
	head := e.Commit(Files{"app/all.yaml": ConfigMap("INVALID", "1")})
	github.Refuse(http.MethodPost, head, http.StatusBadGateway)
	standby.DeliverEvent("merge_group", fmt.Sprintf(`{"action": "checks_requested", "repository": {"full_name": %q}, `+
		`"merge_group": {"head_sha": %q, "base_ref": "refs/heads/main"}}`, githubRepo, head))
	e.Eventually(func(c *assert.CollectT) {
		assert.True(c, slices.ContainsFunc(github.Requests(), func(r githubserver.Request) bool { return r.Code == http.StatusBadGateway }))
	})
	github.Recover()
	assert.Contains(t, awaitCommitStatus(e, github, head, previewContext, "failure").Description, "app/all.yaml")
}

func TestPullRequestThatMendsARefusedTipIsPreviewed(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "drift: notify", ConfigMaps("m", 2)).Stop()
	e.Commit(Files{"holdfast.yaml": "paths: [unclosed"})
	e.Start()
	description, _ := openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml": Config("path: app"),
		"app/all.yaml":  ConfigMaps("m", 1),
	}).awaitPreview("success")
	assert.Equal(t, "1 to delete", description)
}

func TestPreviewExcusesOnlyWhatCannotBeChecked(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.KubectlWith(Deployment("web", "web:1"), "apply", "-f", "-")
	running(e, "drift: notify", WidgetCRD("size: {type: integer}"))
	for _, manifest := range []string{
		strings.Replace(Widget("w", "size: 1"), "/v1", "/v9", 1),
		strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: -1", 1),
	} {
		description, _ := openPull(e, github, githubserver.Issue{}, Files{"app/new.yaml": manifest}).awaitPreview("failure")
		assert.Contains(t, description, "app/new.yaml")
	}
}

func TestMovingAnObjectDoesNotShowItsValues(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: shy, showValues: never", "path: open"),
		"shy/all.yaml": Documents(ConfigMap("a", "before"), ConfigMap("stays", "1")), "open/all.yaml": ConfigMap("b", "1")})
	e.Start()
	e.AwaitReady(revision)
	setValue(e, "a", "CANARY")
	_, comment := openPull(e, github, githubserver.Issue{}, Files{
		"shy/all.yaml": ConfigMap("stays", "1"),
		"open/a.yaml":  ConfigMap("a", "after"),
	}).awaitPreview("success")
	assertContainsAll(t, comment, "moved from shy", "data.value: before -> after")
	assert.NotContains(t, comment, "CANARY")
}
