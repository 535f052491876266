package tests

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// running deploys one path, "app", with the settings and the manifests.
func running(e *Env, settings string, manifests ...string) *Daemon {
	e.T.Helper()
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, " + settings), "app/all.yaml": Documents(manifests...)})
	daemon := e.Start()
	e.AwaitReady(revision)
	return daemon
}

func setValue(e *Env, configMap, value string) {
	e.T.Helper()
	e.Patch("configmap/"+configMap, "kubectl-patch", `{"data":{"value":"`+value+`"}}`)
}

var threePolicies = Files{
	"holdfast.yaml":   Config("path: reverted, drift: revert", "path: reported", "path: ignored, drift: off"),
	"reverted/a.yaml": Documents(ConfigMap("reverted", "git"), Service("reverted")),
	"reported/a.yaml": Documents(ConfigMap("reported", "git"), Service("reported")),
	"ignored/a.yaml":  Documents(ConfigMap("ignored", "git"), Service("ignored")),
}

func editAndDeleteInAllThree(e *Env) {
	for _, name := range []string{"ignored", "reported", "reverted"} {
		setValue(e, name, "hand")
		e.Kubectl("delete", "service", name)
	}
}

func assertEachPolicyHeld(e *Env) {
	e.T.Helper()
	e.AwaitField("configmap/reverted", ".data.value", "git")
	e.AwaitField("service/reverted", ".spec.ports[0].port", "80")
	e.AwaitDrift("reverted")
	reported := e.AwaitDrift("reported", "ConfigMap reported: data.value: git -> hand", "Service reported: deleted")
	assert.Equal(e.T, "kubectl-patch", reported.Drifted[0].Manager)
	assert.Equal(e.T, status.Manual, reported.Drifted[0].Cause)
	assert.Equal(e.T, "reported/a.yaml", reported.Drifted[0].File)
	assert.False(e.T, reported.Drifted[0].Time.IsZero())
	e.AwaitDrift("ignored")
	for _, name := range []string{"reported", "ignored"} {
		assert.Equal(e.T, "hand", e.Field("configmap/"+name, ".data.value"))
		assert.False(e.T, e.Exists("service/"+name))
	}
}

func TestEachPathGetsItsPolicy(t *testing.T) {
	e := New(t)
	revision := e.Commit(threePolicies)
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(revision)
	editAndDeleteInAllThree(e)
	assertEachPolicyHeld(e)
	assert.Equal(t, status.Condition{Type: status.Synced, Status: metav1.ConditionTrue, Reason: status.SyncActive},
		e.Path("reverted").Condition(status.Synced))
	assert.Contains(t, e.AwaitEvent(e.NS, "DriftReverted")[0], "path reverted")

	next := e.Commit(Files{"ignored/b.yaml": ConfigMap("more", "git")})
	require.Equal(t, http.StatusAccepted, daemon.Deliver(WebhookSecret))
	e.AwaitReason("ignored", next, status.Applied)
	assert.True(t, e.Exists("configmap/more"), "commits deploy under off")
	assertEachPolicyHeld(e)
}

func TestDriftWhileDownGetsTheSamePolicy(t *testing.T) {
	e := New(t)
	revision := e.Commit(threePolicies)
	daemon := e.Start()
	e.AwaitReady(revision)
	daemon.Stop()
	assert.Contains(t, e.Succeed("status"), "No daemon is running")
	editAndDeleteInAllThree(e)
	e.Start()
	assertEachPolicyHeld(e)
}

func TestBlockActsAsRevertAndSaysSo(t *testing.T) {
	e := New(t)
	running(e, "drift: block", ConfigMap("a", "git"))
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "git")
	assert.Equal(t, status.BlockActsAsRevert, e.Path("app").Condition(status.Synced).Reason)
	assert.Contains(t, e.Succeed("status"), "block acts as revert")
}

func TestRevertWaitsForItsGracePeriod(t *testing.T) {
	e := New(t)
	running(e, "drift: revert, revertAfter: 1h", ConfigMap("a", "git"))
	setValue(e, "a", "hand")
	assert.Equal(t, status.GracePeriod, e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand").Drifted[0].Reason)
	assert.Equal(t, "hand", e.Field("configmap/a", ".data.value"))

	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert, revertAfter: 2s")})
	e.AwaitField("configmap/a", ".data.value", "git")
	setValue(e, "a", "again")
	e.AwaitField("configmap/a", ".data.value", "git")
}

func TestRevertAfterPollWaitsForAPollAndNotADelivery(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert, revertAfter: poll"), "app/a.yaml": ConfigMap("a", "git")})
	daemon := e.Start("--poll", "1h")
	e.AwaitReady(revision)
	setValue(e, "a", "hand")
	e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand")
	revision = e.Commit(nil)
	daemon.Deliver(WebhookSecret)
	e.AwaitReady(revision)
	assert.Equal(t, "hand", e.Field("configmap/a", ".data.value"))

	daemon.Stop()
	e.Start()
	e.AwaitField("configmap/a", ".data.value", "git")
	setValue(e, "a", "again")
	e.AwaitField("configmap/a", ".data.value", "git")
}

func TestApplyOnceFreezesThePath(t *testing.T) {
	e := New(t)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: first}}"
	daemon := running(e, "apply: once, drift: revert", ConfigMap("a", "1"), ConfigMap("b", "1"), secret)
	frozenAt := e.Path("app").Revision
	untouched := e.Deploy(Files{"README.md": "news"})
	assert.Equal(t, untouched, e.Path("app").Revision, "a commit that does not touch the path moves it")
	assert.NotEqual(t, frozenAt, untouched)

	e.Deploy(Files{"app/all.yaml": Documents(ConfigMap("a", "2"), ConfigMap("c", "2"), strings.Replace(secret, "first", "second", 1))})
	daemon.Stop()
	e.Start()
	e.Deploy(nil)
	path := e.Path("app")
	assert.Equal(t, untouched, path.Revision)
	assert.Equal(t, status.Frozen, path.Condition(status.Ready).Reason)
	assert.Contains(t, path.Condition(status.Ready).Message, "Git has changed, and is not applied")
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
	assert.True(t, e.Exists("configmap/b"))
	assert.False(t, e.Exists("configmap/c"))
	assert.Contains(t, e.Holdfast("diff").Stdout, "frozen by apply: once")

	e.Kubectl("delete", "secret/s", "configmap/a")
	e.AwaitField("configmap/a", ".data.value", "1")
	e.AwaitField("secret/s", ".data.key", "Zmlyc3Q=")

	e.Deploy(Files{"holdfast.yaml": Config("path: app")})
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))
	assert.False(t, e.Exists("configmap/b"))
}

func TestIgnoredFieldsAreLeftUntilGitChangesThem(t *testing.T) {
	e := New(t)
	running(e, `drift: revert, ignoreManagers: [release-bot], ignoreFields: [spec.replicas, metadata.annotations,
		{kind: Deployment, name: web, fields: ['spec.template.spec.containers[app].image']}]`,
		Deployment("web", "web:1"), Deployment("api", "api:1"))
	e.Kubectl("scale", "deployment/web", "--replicas", "7")
	e.Kubectl("annotate", "deployment/web", "note=mine")
	e.Patch("deployment/web", "release-bot", `{"spec":{"template":{"spec":{"containers":[{"name":"app","args":["bot"]}]}}}}`)
	e.Kubectl("set", "image", "deployment/web", "deployment/api", "app=mine")
	e.Kubectl("set", "env", "deployment/web", "MODE=hand")
	e.Kubectl("annotate", "deployment/web", "holdfast.dev/path-")
	e.AwaitField("deployment/api", Image, "api:1")
	e.AwaitField("deployment/web", ".spec.template.spec.containers[0].env[0].value", "live")
	e.AwaitField("deployment/web", `.metadata.annotations.holdfast\.dev/path`, "app")

	assertLeft := func(image string) {
		t.Helper()
		assert.Equal(t, "7", e.Field("deployment/web", ".spec.replicas"))
		assert.Equal(t, "mine", e.Field("deployment/web", ".metadata.annotations.note"))
		assert.Equal(t, `["bot"]`, e.Field("deployment/web", ".spec.template.spec.containers[0].args"))
		assert.Equal(t, image, e.Field("deployment/web", Image))
		e.AwaitDrift("app")
	}
	assertLeft("mine")
	e.Deploy(Files{"app/all.yaml": Documents(strings.Replace(Deployment("web", "web:1"), "north", "south", 1), Deployment("api", "api:1"))})
	assertLeft("mine")
	e.Deploy(Files{"app/all.yaml": Documents(Deployment("web", "web:2"), Deployment("api", "api:1"))})
	assertLeft("web:2")

	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert")})
	e.AwaitField("deployment/web", ".spec.replicas", "2")
	e.AwaitField("deployment/web", ".metadata.annotations.note", "")
}

func TestWatchesAreSharedNarrowedAndFollowThePolicy(t *testing.T) {
	e := New(t)
	start := time.Now()
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: a", "path: b"),
		"a/all.yaml":    Documents(ConfigMap("a", "1"), Service("a")), "b/all.yaml": ConfigMap("b", "1"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	awaitWatches := func(count string) {
		t.Helper()
		e.Eventually(func(c *assert.CollectT) {
			_, metrics := daemon.Get("/metrics")
			assert.Contains(c, metrics, "\nholdfast_watches "+count+"\n")
		})
	}
	awaitWatches("2")
	e.Eventually(func(c *assert.CollectT) {
		var watched []string
		for _, request := range e.Requests(start) {
			if request.Verb == "watch" && request.Namespace != e.Instance.Namespace {
				watched = append(watched, request.Resource)
				assert.Contains(c, request.URI, "labelSelector=holdfast.dev%2Finstance%3D")
			}
		}
		assert.ElementsMatch(c, []string{"configmaps", "services"}, watched)
	})

	setValue(e, "a", "hand")
	e.AwaitDrift("a", "ConfigMap a: data.value: 1 -> hand")
	start = time.Now()
	e.Deploy(Files{"holdfast.yaml": Config("path: a, drift: off", "path: b")})
	awaitWatches("1")
	e.AwaitDrift("a")
	e.Deploy(Files{"holdfast.yaml": Config("path: a, drift: off", "path: b, drift: off")})
	awaitWatches("0")
	assert.Empty(t, e.Writes(start))
	assert.True(t, e.Exists("service/a"))

	e.Deploy(Files{"holdfast.yaml": Config("path: a, drift: revert", "path: b, drift: off")})
	e.AwaitField("configmap/a", ".data.value", "1")
	awaitWatches("2")
}
