package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// writeComment comments on an issue, and returns what GitHub delivers of that.
func writeComment(github *githubserver.Server, number int, author, body string) (delivery string) {
	issue := github.Issues()[number-1]
	about := map[string]any{"number": number, "state": issue.State, "body": issue.Body}
	if issue.PullRequest {
		about["pull_request"] = map[string]any{"url": github.URL()}
	}
	payload, _ := json.Marshal(map[string]any{ // It holds only texts and numbers.
		"action": "created", "repository": map[string]any{"full_name": githubRepo},
		"issue":   about,
		"comment": map[string]any{"id": github.AddComment(number, author, body), "body": body, "user": map[string]any{"login": author}},
	})
	return string(payload)
}

// answerTo delivers a comment on the first issue, and returns Holdfast's answer.
func answerTo(e *Env, github *githubserver.Server, daemon *Daemon, delivery string) (answer string) {
	e.T.Helper()
	before := len(github.Issues()[0].Comments)
	daemon.DeliverEvent("issue_comment", delivery)
	e.Eventually(func(c *assert.CollectT) {
		comments := github.Issues()[0].Comments
		require.Len(c, comments, before+1)
		answer = comments[before].Body
	})
	return answer
}

func command(e *Env, github *githubserver.Server, daemon *Daemon, author, body string) (answer string) {
	e.T.Helper()
	return answerTo(e, github, daemon, writeComment(github, 1, author, body))
}

// proposed returns the newest pull request, which Holdfast opened.
func proposed(e *Env, github *githubserver.Server) *pull {
	e.T.Helper()
	issues := github.Issues()
	last := issues[len(issues)-1]
	require.True(e.T, last.PullRequest && last.State == "open")
	git(e, "fetch", "origin")
	return &pull{Env: e, github: github, number: last.Number, branch: last.Head, head: git(e, "rev-parse", "origin/"+last.Head)}
}

func TestHandEditThroughIssueAcceptAndMergeToClosedIssue(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	web := "# The front end.\n" + strings.Replace(Deployment("web", "web:1 # pinned"), "spec:\n", "\nspec:\n", 1)
	daemon := running(e, "drift: notify", web, ConfigMap("unused", "1"))
	e.Kubectl("set", "image", "deployment/web", "app=web:hotfix")
	e.Kubectl("set", "env", "deployment/web", "DEBUG=1", "REGION-")
	e.Kubectl("delete", "configmap/unused")
	awaitIssue(e, github, "open", "The object was deleted")
	awaitIssue(e, github, "open", "env[DEBUG]")

	assert.Contains(t, command(e, github, daemon, "stranger", "/holdfast accept"), "commands need write access")
	assert.Contains(t, command(e, github, daemon, "writer", "/holdfast accept\r\nThe hotfix stays."), "/pull/2 puts the drift into Git")
	p := proposed(e, github)
	assert.Equal(t, strings.NewReplacer("web:1", "web:hotfix", "REGION, value: north", `DEBUG, value: "1"`).Replace(web),
		git(e, "show", p.head+":app/all.yaml")+"\n")
	assert.Contains(t, e.Succeed("accept", "app"), "/pull/2", "the same drift has the same pull request")
	p.awaitPreview("success")

	spec := e.Field("deployment/web", ".spec")
	assert.Empty(t, e.AwaitReady(p.merge()).Paths[0].Overwritten)
	awaitIssue(e, github, "closed", "")
	assert.Equal(t, spec, e.Field("deployment/web", ".spec"))
}

func TestAcceptPatchesAKustomizationAndRefusesWhatItCannotMap(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	revision := e.Commit(Files{
		"holdfast.yaml":           Config("path: prod, notify: []", "path: test, notify: []", "path: base, notify: []"),
		"base/kustomization.yaml": "resources: [all.yaml]\n",
		"base/all.yaml": Documents(Deployment("web", "web:1"), Deployment("tagged", "tagged:1"), Service("web"),
			ConfigMap("unused", "1"), ConfigMap("login", "1"),
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: git}}"),
		"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: p-\nimages: [{name: tagged, newTag: '2'}]\n" +
			"configMapGenerator: [{name: made, literals: [value=1]}]\n",
		"test/kustomization.yaml": "resources: [../base]\nnamePrefix: t-\n",
	})
	e.Start()
	e.AwaitReady(revision)
	made := e.Kubectl("get", "configmaps", "-o", "name")
	made, _, _ = strings.Cut(made[strings.Index(made, "p-made"):], "\n")
	e.Kubectl("set", "env", "deployment/p-web", "DEBUG=1")
	e.Kubectl("scale", "deployment/p-web", "--replicas", "4")
	e.Kubectl("label", "service/p-web", "tier=front")
	e.Kubectl("delete", "configmap/p-unused")
	e.Kubectl("set", "image", "deployment/p-tagged", "app=tagged:3")
	e.Patch("secret/p-s", "kubectl-patch", `{"stringData":{"a":"CANARY"}}`)
	e.Patch("configmap/p-login", "kubectl-patch", `{"data":{"password":"CANARY"}}`)
	setValue(e, made, "hand")
	setValue(e, "unused", "hand")
	e.AwaitPath("prod", func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 7) })
	e.AwaitDrift("base", "ConfigMap unused: data.value: 1 -> hand")

	assert.Contains(t, e.Holdfast("accept", "base").Stderr, "path prod uses the same files")
	assert.Contains(t, e.Holdfast("accept", "test").Stderr, "test has no drift")
	assert.Contains(t, e.Holdfast("accept", "prod", "secret/p-s").Stderr, "data.a is sensitive")
	assert.Empty(t, github.Issues())

	result := e.Holdfast("accept", "prod")
	assert.Equal(t, 1, result.Code)
	assertContainsAll(t, result.Stderr, "data.a is sensitive", "data.password is sensitive",
		"containers[app].image would still differ", made+": it cannot be mapped back")
	p := proposed(e, github)
	assert.Equal(t, []string{"prod/accepted-configmap-p-unused.yaml", "prod/accepted-deployment-p-web.yaml",
		"prod/accepted-service-p-web.yaml", "prod/kustomization.yaml"},
		strings.Fields(git(e, "diff", "--name-only", "main", p.head)))
	e.AwaitReady(p.merge())
	e.AwaitPath("prod", func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 4) })
	assert.Equal(t, "4 2", e.Field("deployment/p-web", ".spec.replicas")+" "+e.Field("deployment/t-web", ".spec.replicas"))
}

func TestACommentCoversWhatItsAuthorSawOnce(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	kept := Documents(ConfigMap("a", "git"), ConfigMap("b", "git"), ConfigMap("c", "git"))
	daemon := running(e, "drift: notify", kept, Claim("data"), Claim("later"))
	awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": Documents(kept, Claim("later"))}), "PersistentVolumeClaim data: HoldsData")
	setValue(e, "a", "hand")
	awaitIssue(e, github, "open", "Held deletions")
	approve, revert := writeComment(github, 1, "writer", "/holdfast approve"), writeComment(github, 1, "writer", "/holdfast revert")
	accept := writeComment(github, 1, "writer", "/holdfast accept ConfigMap/b")

	// Before these are delivered, more is held and drifts, and the daemon restarts.
	e.Commit(Files{"app/all.yaml": kept})
	setValue(e, "b", "hand")
	awaitIssue(e, github, "open", "/later`")
	awaitIssue(e, github, "open", "in 2 objects")
	daemon.Stop()
	daemon = e.Start()
	assert.Contains(t, answerTo(e, github, daemon, approve), "Some deletions stay held")
	assert.False(t, e.Exists("persistentvolumeclaim/data"))
	assert.Contains(t, answerTo(e, github, daemon, revert), "/b: when you commented, the issue did not show it")
	assert.Equal(t, "git hand", e.Field("configmap/a", ".data.value")+" "+e.Field("configmap/b", ".data.value"))
	assert.Contains(t, answerTo(e, github, daemon, accept), "No pull request was opened")

	awaitIssue(e, github, "open", "in 1 object")
	assert.Contains(t, command(e, github, daemon, "writer", "/holdfast revert"), "no drift now")
	awaitIssue(e, github, "closed", "/later`")
	assert.Contains(t, command(e, github, daemon, "writer", "/holdfast approve"), "this issue is closed")

	// Neither a second delivery, with the answer gone and after a restart, nor a copy of the issue counts.
	setValue(e, "c", "hand")
	awaitIssue(e, github, "open", "/c`")
	help := writeComment(github, 1, "writer", "/holdfast help")
	assert.Contains(t, answerTo(e, github, daemon, help), "The commands are")
	comments := github.Issues()[0].Comments
	github.EditComment(comments[len(comments)-1].ID, "Removed.")
	daemon.Stop()
	daemon = e.Start()
	daemon.DeliverEvent("issue_comment", help)
	forged := github.AddIssue(githubserver.Issue{Title: "Drift", Author: "stranger", Body: github.Issues()[0].Body})
	daemon.DeliverEvent("issue_comment", writeComment(github, forged, "writer", "/holdfast revert"))
	assert.Contains(t, command(e, github, daemon, "stranger", "/holdfast approve"), "need write access")
	assert.Len(t, github.Issues()[0].Comments, len(comments)+2)
	assert.Equal(t, "hand", e.Field("configmap/c", ".data.value"))
	assert.True(t, e.Exists("persistentvolumeclaim/later"))
}
