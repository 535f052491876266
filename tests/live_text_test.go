package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestLiveTextStaysInTheCluster(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	asText := func(_ http.Header, body []byte) string { return string(body) }
	chatURL, chat := receive(t, asText)
	eventsURL, events := receive(t, asText)
	e.Variables = append(e.Variables, "HOLDFAST_CHAT_WEBHOOK_URL="+chatURL, "HOLDFAST_EVENTS_SECRET=shared",
		"HOLDFAST_EVENTS_URL="+eventsURL)
	e.Mutate(func(request *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
		if response.Warnings = []string{canary + "-warning"}; request.Name == "refused" {
			response.Allowed, response.Result = false, &metav1.Status{Message: canary + "-refusal"}
		}
	})
	e.Kubectl("create", "configmap", "theirs", "--from-literal=value="+canary+"-lookup")
	const lookup = `(lookup "v1" "ConfigMap" .Release.Namespace "theirs").data.value`
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, notify: [status, issue, chat]", "path: chart, notify: []", "path: vault"),
		"app/all.yaml":  Documents(Deployment("web", "web:1"), ConfigMap("a", "git"), ConfigMap("copy", "git")),
		"vault/s.yaml":  "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: open-sesame}}",

		"chart/Chart.yaml":       "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/c.yaml": ConfigMap("charted", "git"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)

	token := "ghp_" + strings.Repeat("a1", 18)
	e.Kubectl("set", "env", "deployment/web", "PAYMENTS_KEY="+canary+"-env", "OTHER="+token)
	e.Kubectl("set", "image", "deployment/web", "app=web:hotfix")
	e.Patch("deployment/web", "kubectl-patch", `{"spec":{"replicas":7,"template":{"spec":{"hostAliases":[{"ip":"10.9.8.7"}]}}}}`)
	setValue(e, "a", canary+"-data")
	setValue(e, "copy", "open-sesame")
	issue := awaitIssue(e, github, "open", "in 3 objects")
	assertContainsAll(t, issue.Body, "PAYMENTS_KEY", `+ "web:hotfix"`, "+ 7", `- "git"`, "`holdfast status app` shows it")
	outside := []string{issue.Body, e.Holdfast("scan", "--repo", e.Repo.URL(), "-o", "markdown").Stdout}

	next := Files{
		"app/all.yaml": Documents(Deployment("web", "web:1"), ConfigMap("a", "new"), ConfigMap("copy", "git"), ConfigMap("refused", "1")),
	}
	_, comment := openPull(e, github, githubserver.Issue{}, next).awaitPreview("failure")
	assertContainsAll(t, comment, "data.value: (hidden) -> new", "denied the request: (hidden)")
	next["chart/templates/c.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: charted}, data: {value: {{ " + lookup + " }} } }"
	e.AwaitReason("chart", e.Commit(next), status.Applied)
	revision = e.Commit(Files{"chart/templates/fail.yaml": "{{ fail " + lookup + " }}", "app/more.yaml": ConfigMap("more", "1")})
	for _, path := range []string{"app", "chart"} {
		awaitCommitStatus(e, github, revision, "holdfast/default/"+path+"/sync", "failure")
	}
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, chat(), "overwrote")
		assert.Contains(c, events(), "templates/fail.yaml")
		assert.Contains(c, e.Succeed("history"), "templates/fail.yaml")
	})

	inside := e.Succeed("history") + e.Holdfast("status", "-o", "json").Stdout
	assertContainsAll(t, inside, canary+"-env", canary+"-data", canary+"-refusal", canary+"-lookup", "10.9.8.7")
	outside = append(outside, chat(), events(), daemon.Log(), fmt.Sprint(github.Issues(), github.Statuses(revision)))
	for _, text := range outside {
		assert.NotContains(t, text, canary)
		assert.NotContains(t, text, "10.9.8.7")
	}
	for _, text := range append(outside, inside, storedState(e), e.Kubectl("get", "events", "-o", "json")) {
		assert.NotContains(t, text, token)
		assert.NotContains(t, text, "open-sesame")
	}
}

func TestAcceptPutsFreeTextIntoAPublicRepositoryOnlyIfThePathOptsIn(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "notify: []", Deployment("web", "web:1"), ConfigMap("a", "git"), ConfigMap("copy", "git"),
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: open-sesame}}")
	e.Kubectl("set", "image", "deployment/web", "app=web:hotfix")
	setValue(e, "a", canary)
	setValue(e, "copy", "open-sesame")
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 3) })
	github.SetPrivate(false)
	assertContainsAll(t, e.Holdfast("accept", "app").Stderr, "a: data.value holds free text", "copy: data.value is sensitive")
	committed := git(e, "show", proposed(e, github).head)
	assert.Contains(t, committed, "web:hotfix")
	assert.NotContains(t, committed, canary)

	e.Deploy(Files{"holdfast.yaml": Config("path: app, showValues: always")})
	assert.NotContains(t, awaitIssue(e, github, "open", canary).Body, "open-sesame")
	assert.Contains(t, e.Holdfast("accept", "app").Stderr, "copy: data.value is sensitive")
	assert.Contains(t, git(e, "show", proposed(e, github).head), canary)
}
