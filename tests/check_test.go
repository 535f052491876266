package tests

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// awaitComment waits until Holdfast's comment has the text.
func (p *pull) awaitComment(text string) (comment string) {
	p.T.Helper()
	p.Eventually(func(c *assert.CollectT) {
		comments := p.github.Issues()[p.number-1].Comments
		i := slices.IndexFunc(comments, func(found githubserver.Comment) bool {
			return found.Author == p.github.Login() && strings.Contains(found.Body, p.Expand(text))
		})
		require.GreaterOrEqual(c, i, 0, "%v", comments)
		comment = comments[i].Body
	})
	return strings.ReplaceAll(comment, p.NS, "NS")
}

func TestPreviewGoesByThePullRequestsSettings(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "namespace", "$NS-new")
	paths := func(moves, data, edited, frozen string) string {
		return Config("path: moves, "+moves, "path: data, "+data, "path: edited, notify: [], "+edited, "path: frozen, "+frozen)
	}
	first := e.Commit(Files{
		"holdfast.yaml": paths("", "", "showValues: never", "apply: once"), "moves/a.yaml": ConfigMap("moves", "1"),
		"data/a.yaml": Claim("data"), "data/b.yaml": Documents(Claim("held"), ConfigMap("stays", "1")),
		"edited/a.yaml": ConfigMap("edited", "1"), "frozen/a.yaml": ConfigMap("frozen", "1"),
	})
	daemon := e.Start()
	e.AwaitReady(first)
	second := e.Commit(Files{"data/b.yaml": ConfigMap("stays", "1"), "frozen/a.yaml": ConfigMap("frozen", "2")})
	e.AwaitPath("data", func(c *assert.CollectT, path status.Path) {
		assert.True(c, path.IsSettled(second) && len(path.Held) == 1)
	})
	setValue(e, "edited", "CANARY")
	e.AwaitDrift("edited", "ConfigMap edited: data.value: 1 -> CANARY")

	start := time.Now()
	p := openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml": paths("namespace: $NS-new", "prune: always", "drift: revert, showValues: always", "apply: always"),
	}, "data/a.yaml")
	description, _ := p.awaitPreview("success")
	assert.Equal(t, "1 to create, 1 to update, 1 to revert, 3 to delete; widens rights or lifts a guard", description)
	comment := p.awaitComment("")
	assertContainsAll(t, comment, "+ create  ConfigMap NS-new/moves", "- delete  ConfigMap NS/moves", "revert  ConfigMap NS/edited",
		"- delete  PersistentVolumeClaim NS/data", "- delete  PersistentVolumeClaim NS/held", "~ update  ConfigMap NS/frozen")
	top, _, _ := strings.Cut(comment, "1 to create")
	assertContainsAll(t, top, "prune: guarded -> always", "apply: once -> always", "showValues: never -> always")
	assert.NotContains(t, top, "drift:")
	assert.NotContains(t, comment, "CANARY")
	assert.Empty(t, e.Writes(start))

	merged := p.merge()
	daemon.Deliver(WebhookSecret)
	e.AwaitReady(merged)
	for _, object := range []string{"configmap/moves", "persistentvolumeclaim/data", "persistentvolumeclaim/held"} {
		e.AwaitGone(object)
	}
	e.AwaitField("configmap/edited", ".data.value", "1")
	e.AwaitField("configmap/frozen", ".data.value", "2")
}

func TestNewPathsAreCheckedAndUncoveredOnesNamed(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "drift: notify", ConfigMap("a", "1"))
	web := func(replicas string) string {
		return strings.Replace(Deployment("web", "web:1"), "replicas: 2", replicas, 1)
	}
	inNew := func(manifest string) string { return Documents(Namespace("$NS-new"), inNamespace("$NS-new", manifest)) }
	for manifest, cause := range map[string]string{
		web("replikas: 3"): "replikas", web("replicas: -1"): "spec.replicas",
		inNew(web("replikas: 3")): "replikas", inNew(web("replicas: -1")): "spec.replicas",
		Documents(WidgetCRD("size: {type: integer}"), Widget("w", "sise: 1")): "sise is an unknown field",
	} {
		files := Files{"holdfast.yaml": Config("path: app", "path: new"), "new/all.yaml": manifest}
		_, comment := openPull(e, github, githubserver.Issue{}, files).awaitPreview("failure")
		assertContainsAll(t, comment, "new/all.yaml", cause)
	}

	p := openPull(e, github, githubserver.Issue{}, Files{"stray/deep/a.yaml": ConfigMap("b", "1"), "docs/site.yaml": "name: text"})
	description, comment := p.awaitPreview("success")
	assert.Equal(t, "No path is affected; no path covers stray/deep", description)
	assert.Contains(t, comment, "- `stray/deep`")
	git(e, "checkout", p.branch)
	result := e.Holdfast("validate")
	assert.Zero(t, result.Code)
	assert.Contains(t, result.Stderr, "no path covers stray/deep")
}

func TestFailedPreviewIsNotKeptForGood(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "serviceaccount", "team")
	grant := func(resource string) {
		e.Kubectl("create", "role", resource, "--verb", "get,list,watch,create,patch", "--resource", resource)
		e.Kubectl("create", "rolebinding", resource, "--role", resource, "--serviceaccount", "$NS:team")
		e.Eventually(func(c *assert.CollectT) {
			assert.Contains(c, e.Kubectl("auth", "can-i", "--list", "--as", "system:serviceaccount:$NS:team"), resource)
		})
	}
	grant("configmaps")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, serviceAccount: $NS/team"), "app/a.yaml": ConfigMap("a", "1")})
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(revision)
	reopened := openPull(e, github, githubserver.Issue{}, Files{"app/b.yaml": Service("b")})
	asked := openPull(e, github, githubserver.Issue{}, Files{"app/c.yaml": Service("c")})
	for _, p := range []*pull{reopened, asked} {
		p.deliver(daemon, "opened")
		p.awaitPreview("failure")
	}
	grant("services")
	daemon.DeliverEvent("issue_comment", writeComment(github, asked.number, "stranger", "/holdfast preview"))
	asked.awaitComment("need write access")
	reopened.deliver(daemon, "reopened")
	reopened.awaitPreview("success")

	// Another cluster of the same name shares the status, and its failure stands until its comment goes.
	marker, _, _ := strings.Cut(reopened.awaitComment(""), "owner=")
	namesake := github.AddComment(asked.number, github.Login(), marker+"owner=other -->\n<!-- holdfast:fails "+asked.head+" -->")
	daemon.DeliverEvent("issue_comment", writeComment(github, asked.number, "writer", "/holdfast preview"))
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, github.LatestStatus(asked.head, previewContext).Description, "another cluster of this name")
	})
	github.EditComment(namesake, "It is gone.")
	daemon.DeliverEvent("issue_comment", writeComment(github, asked.number, "writer", "/holdfast preview"))
	awaitCommitStatus(e, github, asked.head, previewContext, "success")
}

func TestPreviewFollowsTheBaseAndTheCluster(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, notify: []"), "app/a.yaml": ConfigMap("a", "1"), "app/b.yaml": ConfigMap("b", "1"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	steady := openPull(e, github, githubserver.Issue{}, Files{"app/b.yaml": ConfigMap("b", "2")})
	p := openPull(e, github, githubserver.Issue{}, Files{"app/a.yaml": ConfigMap("a", "2")})
	steady.awaitPreview("success")
	p.awaitPreview("success")
	statuses, comment := github.Statuses(steady.head), steady.awaitComment("")

	setValue(e, "a", "hand")
	p.awaitComment("overwrites the hand edit")
	e.Commit(Files{"app/renamed.yaml": ConfigMap("a", "1")}, "app/a.yaml")
	assert.NotContains(t, p.awaitComment("ConfigMap $NS/a  app/renamed.yaml"), "same lines")

	// A merge group that no process has heard of is found, and the results that stand are not written again.
	daemon.Stop()
	git(e, "checkout", "-b", "gh-readonly-queue/main/pr-2")
	group := e.Commit(Files{"app/c.yaml": ConfigMap("c", "1")})
	git(e, "checkout", "main")
	before := len(github.Requests())
	daemon = e.Start()
	awaitCommitStatus(e, github, group, previewContext, "success")
	e.Eventually(func(c *assert.CollectT) { assert.Equal(c, 3, strings.Count(daemon.Log(), "previewed")) })
	setValue(e, "a", "1")
	e.Eventually(func(c *assert.CollectT) {
		assert.NotContains(c, github.Issues()[p.number-1].Comments[0].Body, "overwrites")
	})
	assert.Equal(t, statuses, github.Statuses(steady.head))
	assert.Equal(t, comment, steady.awaitComment(""))
	edits := slices.DeleteFunc(github.Requests()[before:], func(r githubserver.Request) bool { return r.Method != http.MethodPatch })
	assert.Len(t, edits, 1)
}
