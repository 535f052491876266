package tests

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// awaitPage waits until the text of a page has all the parts, and returns its source.
func awaitPage(e *Env, url string, parts ...string) (page string) {
	e.T.Helper()
	tags := regexp.MustCompile(`<[^>]*>`)
	e.Eventually(func(c *assert.CollectT) {
		_, page = askDashboard(e, http.MethodGet, e.Expand(url), "")
		text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page, " "))), " ")
		for _, part := range parts {
			assert.Contains(c, text, e.Expand(part))
		}
	})
	return page
}

func TestDashboardShowsChildrenAndWavesAndNoSensitiveImage(t *testing.T) {
	e := New(t)
	startGitHub(e)
	key, encrypt := ageKey(e)
	e.KubectlWith(Deployment("legacy", "legacy:7"), "apply", "-f", "-")
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "services")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	const selecting = "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: web}, ports: [{port: 80}]}}"
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: notify", "path: waves, wait: true",
			"path: legacy, apply: never", "path: sandbox, drift: off", "path: team, serviceAccount: $NS/team"),
		"app/all.yaml": Documents(WidgetCRD("size: {type: integer}"), Widget("w", "size: 1"), Deployment("web", "web:1"),
			ConfigMap("a", "git"),
			fmt.Sprintf(selecting, "web")),
		"team/all.yaml":    fmt.Sprintf(selecting, "team"),
		"app/private.yaml": encrypt("a.yaml", Deployment("private", "canary-image:1"), "--encrypted-regex", "^image$"),
		"waves/all.yaml":   Documents(Deployment("first", "first:1"), inWave(1, ConfigMap("second", "1"))),
		"legacy/all.yaml":  Deployment("legacy", "legacy:7"),
		"sandbox/all.yaml": Deployment("sandbox", "sandbox:3"),
	})
	home := e.Start("--age-key-file", key).Dashboard()
	e.AwaitReason("app", revision, status.Applied)
	object := home + "object?cluster=default&namespace=$NS&"

	e.CreateOwned("{apiVersion: v1, kind: Secret, metadata: {name: made}, stringData: {password: canary-password}}",
		"widget.$NS.example.com/w")
	e.CreateOwned(`{apiVersion: batch/v1, kind: Job, metadata: {name: made},
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "operand:2"}]}}}}`, "widget.$NS.example.com/w")
	page := awaitPage(e, object+"group=$NS.example.com&kind=Widget&name=w", "Secret made", "Job made", "Pod made-", "operand:2")
	assert.NotRegexp(t, "canary|Pod web-", page)
	assert.NotContains(t, awaitPage(e, object+"kind=Service&name=web", "Pod web-", "web:1"), "Pod first-")
	assert.NotContains(t, awaitPage(e, object+"kind=Service&name=team", "cannot list pods"), "Pod web-")

	setPods(e, "private", podCannotPull)
	assert.NotContains(t, awaitPage(e, object+"group=apps&kind=Deployment&name=private", "(hidden)", "Pod private-", "Degraded"), "canary")
	awaitPage(e, home+"?path=canary-image", "No path, object or image matches")
	awaitPage(e, home+"?path=legacy:7", "Deployment $NS/legacy")
	awaitPage(e, home+"?path=sandbox:3", "Deployment $NS/sandbox")
	awaitPage(e, home+"path?cluster=default&path=waves", "wave 0 … Deployment $NS/first",
		"wave 1 waiting + ConfigMap $NS/second not applied yet")

	setValue(e, "a", "hand")
	e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand")
	const accept = "accept app configmap/$NS/a"
	awaitPage(e, object+"kind=ConfigMap&name=a", "+ hand", "holdfast "+accept)
	e.Succeed(strings.Fields(e.Expand(accept))...)
	awaitPage(e, home+"path?cluster=default&path=app", "drift issue", "pull request that accepts the drift")
	awaitPage(e, object+"kind=ConfigMap&name=a", "holdfast revert configmap/$NS/a")
	e.Succeed("revert", e.Expand("configmap/$NS/a"))
	e.AwaitField("configmap/a", ".data.value", "git")
}
