package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestReadOnlyInstallComparesWhatKubectlDeployed(t *testing.T) {
	e := New(t)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {word: from-git}}"
	web := Deployment("web", "web:1") + "          resources: {limits: {cpu: 1000m}}\n          tty: false\n      hostNetwork: false\n"
	all := Documents(ConfigMap("a", "git"), web, Deployment("scaled", "web:1"), Service("web"), secret, role)
	e.KubectlWith("---\n"+all, "apply", "-f", "-")
	e.KubectlWith(autoscaler("scaled", 3), "create", "-f", "-")
	e.Kubectl("scale", "deployment/scaled", "--replicas", "3")
	started := time.Now()
	daemon := e.Start(e.Install("../manifests", "read-only")...)
	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert"), "app/all.yaml": all})
	assert.Equal(t, 6, e.AwaitDrift("app").Objects)
	assert.Equal(t, "drift is reported and left: the daemon is read-only", awaitSynced(e, "app", status.Observed).Message)

	e.Kubectl("set", "env", "deployment/web", "DEBUG=1")
	e.Kubectl("label", "deployment/web", "added=hand")
	e.Kubectl("delete", "service/web")
	e.Patch("secret/s", "tool", `{"stringData":{"word":"by-hand"}}`)
	e.KubectlWith(Deployment("scaled", "web:1")+"            - {name: APPLIED, value: x}\n", "apply", "-f", "-")
	e.Deploy(Files{"app/all.yaml": strings.Replace(all, `"git"`, `"newer"`, 1)})
	drifts := []string{
		"ConfigMap a: data.value: newer -> git", "Service web: deleted", "Secret s: data.word: changed (value hidden)",
		"Deployment web: metadata.labels.added: (unset) -> hand",
		`Deployment web: spec.template.spec.containers[app].env[DEBUG]: (unset) -> {"name":"DEBUG","value":"1"}`,
		`Deployment scaled: spec.template.spec.containers[app].env[APPLIED]: (unset) -> {"name":"APPLIED","value":"x"}`,
	}
	e.AwaitDrift("app", drifts...)
	daemon.Stop()
	e.Start("--read-only")
	e.Deploy(nil)
	e.AwaitDrift("app", drifts...)
	assert.Len(t, history(e, "--type", "drift", "--object", "service/web"), 1, "a restart tells no drift twice")
	assert.Empty(t, e.Writes(started))
	for _, request := range e.Requests(started) {
		assert.NotContains(t, request.URI, "dryRun")
	}
}

func TestPathThatIsNeverAppliedKeepsWhatItHadAndTakesItUpAgain(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "drift: revert", ConfigMap("a", "git"), ConfigMap("old", "1"), ConfigMap("moved", "1"))
	watched := Config("path: app, drift: revert, apply: never")
	revision := e.Deploy(Files{"holdfast.yaml": watched, "app/all.yaml": Documents(ConfigMap("a", "new"), ConfigMap("b", "1"))})
	started := time.Now()
	setValue(e, "old", "hand")
	e.AwaitDrift("app", "ConfigMap a: data.value: new -> git", "ConfigMap b: deleted")
	assert.Contains(t, awaitCommitStatus(e, github, revision, "holdfast/default/app/sync", "success").Description,
		"not applied: the path has `apply: never`")
	awaitIssue(e, github, "open", "Holdfast never applies this path")
	_, comment := openPull(e, github, githubserver.Issue{}, Files{"app/all.yaml": ConfigMap("a", "proposed")}).awaitPreview("success")
	assertContainsAll(t, comment, "changed in Git, and not applied", "new -> proposed", "removed from Git")
	assert.Equal(t, 1, e.Holdfast("diff").Code)
	assert.Empty(t, e.Writes(started))

	e.Deploy(Files{
		"holdfast.yaml":   Config("path: app, drift: revert", "path: theirs, apply: never"),
		"theirs/all.yaml": ConfigMap("moved", "1"),
	})
	assert.Equal(t, "new", e.Field("configmap/a", ".data.value"))
	assert.False(t, e.Exists("configmap/old"))
	assert.Empty(t, e.Field("configmap/moved", ".metadata.labels"), "it is released, and stays")
	e.Deploy(Files{"holdfast.yaml": Config("path: app, apply: never")})
	e.Deploy(Files{"holdfast.yaml": Config("path: theirs, apply: never")})
	assert.True(t, e.Exists("configmap/a"))
}

func TestInstallWithRolesOnlyReportsWhileARightIsRevoked(t *testing.T) {
	e := New(t)
	e.Install("../manifests", "namespaced")
	assert.NotContains(t, e.Kubectl("get", "clusterrolebindings", "-o", "wide"), e.Instance.Namespace+"/holdfast")
	grant := strings.ReplaceAll(filesIn(t, "../manifests/components/namespaced")["grant.yaml"], "holdfast-system", e.Instance.Namespace)
	e.KubectlWith(grant, "apply", "-f", "-")
	running(e, "drift: revert", ConfigMaps("c", 20), Service("web"), ConfigMap("old", "1"))
	e.Deploy(Files{"app/all.yaml": Documents(ConfigMaps("c", 20), Service("web"))})
	assert.False(t, e.Exists("configmap/old"))
	setValue(e, "c0", "hand")
	e.AwaitField("configmap/c0", ".data.value", "1")

	revoke := func(verbs, verb string) {
		e.KubectlWith(strings.Replace(grant, "create, patch, delete", verbs, 1), "apply", "-f", "-")
		e.Eventually(func(c *assert.CollectT) {
			_, allowed := e.Person("auditor").Try("", "", "auth", "can-i", verb, "configmaps", "--as", e.User)
			assert.False(c, allowed)
		})
	}
	revoke("create", "patch")
	setValue(e, "c0", "hand")
	assert.Contains(t, awaitSynced(e, "app", status.Forbidden).Message, e.Expand(`may not patch configmaps in the namespace "$NS"`))
	refused := time.Now()
	e.Kubectl("label", "configmaps", "-l", "holdfast.dev/instance", "added=hand")
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 20) })
	// One revert tries for all of them, every ten seconds, with up to two requests.
	assert.LessOrEqual(t, len(e.Writes(refused)), 2+2*int(time.Since(refused)/(10*time.Second)))

	revoke("patch", "create")
	e.Kubectl("delete", "service/web")
	path := e.AwaitDrift("app", "Service web: deleted")
	assert.Contains(t, path.Drifted[0].Message, "may not create services")
	e.KubectlWith(grant, "apply", "-f", "-")
	e.AwaitDrift("app")
	awaitSynced(e, "app", status.SyncActive)
}

func TestWhatOthersDeployedMeanwhileIsNotRolledBack(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("a", "first")).Stop()
	daemon := e.Start("--read-only")
	setValue(e, "a", "second")
	e.Deploy(Files{"app/all.yaml": ConfigMap("a", "second")})
	e.AwaitDrift("app")
	code, _ := scan(e)
	assert.Zero(t, code)
	daemon.Stop()

	revision := e.Commit(Files{"app/broken.yaml": "kind: ["})
	e.Start()
	e.AwaitReason("app", revision, status.RenderFailed)
	assert.Contains(t, awaitSynced(e, "app", status.DriftUnknown).Message, "not applied yet")
	e.Deploy(nil, "app/broken.yaml")
	assert.Empty(t, history(e, "--type", "revert"))
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "second")
}
