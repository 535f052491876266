package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// aksTerms are what AKS adds to the namespace selector of every webhook.
const (
	aksTerms = `{"key":"control-plane","operator":"NotIn","values":["true"]},` +
		`{"key":"kubernetes.azure.com/managedby","operator":"NotIn","values":["aks"]}`
	aksSelector = `{"matchExpressions":[` + aksTerms + `]}`
)

// withAdmission has the environment's daemons serve the webhook, and returns the name of its configuration.
func withAdmission(e *Env) string {
	port, err := controlplane.FreePort()
	require.NoError(e.T, err)
	address := fmt.Sprint("127.0.0.1:", port)
	e.Variables = append(e.Variables, "HOLDFAST_ADMISSION_LISTEN="+address, "HOLDFAST_ADMISSION_URL=https://"+address)
	configuration := "validatingwebhookconfiguration/" + e.Instance.Name("admission")
	// Two of its entries select no label, and would go on to be called for other tests.
	e.T.Cleanup(func() { e.Kubectl("delete", configuration, "--ignore-not-found") })
	return configuration
}

func awaitSynced(e *Env, name string, reason status.Reason) status.Condition {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, reason, path.Condition(status.Synced).Reason, path.Condition(status.Synced).Message)
	}).Condition(status.Synced)
}

// blocking is running, for a path that admission guards.
func blocking(e *Env, settings string, manifests ...string) *Daemon {
	e.T.Helper()
	daemon := running(e, "drift: block"+settings, manifests...)
	awaitSynced(e, "app", status.SyncActive)
	return daemon
}

func denial(p Person, args ...string) string {
	p.T.Helper()
	output, succeeded := p.Try("", "", args...)
	assert.False(p.T, succeeded, "%v: %s", args, output)
	return output
}

func TestBlockDeniesEveryWayOfKubectl(t *testing.T) {
	e := New(t)
	withAdmission(e)
	blocking(e, "", Deployment("web", "web:1"), strings.Replace(Deployment("uncounted", "web:1"), "  replicas: 2\n", "", 1),
		ConfigMap("a", "git"), Namespace("$NS-inner"), inNamespace("$NS-inner", ConfigMap("b", "git")))
	user := e.Person("second")
	const image = "spec.template.spec.containers[app].image"
	before, start := e.Field("deployment/web", ".spec"), time.Now()
	for _, c := range []struct{ input, script, args, names string }{
		{"", "s/image: web:1/image: web:2/", "edit deployment/web", image},
		{"", "", `patch deployment/web -p {"spec":{"paused":true}}`, "spec.paused"},
		{Deployment("web", "web:2"), "", "apply -f -", image},
		{Deployment("web", "web:2"), "", "apply --server-side --force-conflicts --field-manager holdfast -f -", image},
		{Deployment("web", "web:1"), "", "replace -f -", `metadata.labels["holdfast.dev/instance"]`},
		{"", "", "scale deployment/web --replicas 5", "spec.replicas"},
		{"", "", "scale deployment/web --replicas 0", "spec.replicas"},
		{"", "", "set env deployment/web DEBUG=1", "env[DEBUG]"},
		{"", "", "label deployment/web team=a", "metadata.labels.team"},
		{"", "", "label deployment/web holdfast.dev/block-", `metadata.labels["holdfast.dev/block"]`},
		{"", "", "delete deployment/web", "cannot be deleted"},
		{"", "", "delete deployments --all", "cannot be deleted"},
		{"", "", "delete --raw /apis/apps/v1/namespaces/$NS/deployments", "cannot be deleted"},
		{"", "", "delete deployment/web --dry-run=server", "cannot be deleted"},
	} {
		output, succeeded := user.Try(c.input, c.script, strings.Fields(c.args)...)
		assert.False(t, succeeded, c.args)
		assertContainsAll(t, output, c.names, e.Repo.URL(), "file app/all.yaml", "commit "+e.Path("app").Revision[:7],
			"holdfast unlock app Deployment/")
	}
	assert.Contains(t, denial(user, "scale", "deployment/uncounted", "--replicas", "0"), "spec.replicas")
	assert.Contains(t, denial(user, "delete", "namespace", "$NS-inner", "--wait=false"), "cannot be deleted")
	assert.Contains(t, denial(user, "delete", "namespace", "$NS", "--wait=false"), e.Expand("ConfigMap $NS/a"))
	assert.Equal(t, before, e.Field("deployment/web", ".spec"))
	for _, request := range e.Requests(start) {
		assert.True(t, request.Verb == "watch" || request.Resource == "events" || request.Namespace == e.Instance.Namespace,
			"a decision makes no request: %+v", request)
	}
	denial(e.Person("dry"), "delete", "configmap/a", "--dry-run=server")
	denial(user, "delete", "configmap/a")
	// kubectl and the API server repeat some of the requests.
	e.Eventually(func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, total(history(e, "--type", "denial", "--user", "second")), 16)
	})
	assert.Empty(t, history(e, "--user", "dry"))
}

func TestBlockAllowsWhatIsNoDriftAndHoldfastItself(t *testing.T) {
	e := New(t)
	withAdmission(e)
	e.Kubectl("create", "serviceaccount", "robot")
	e.Kubectl("create", "clusterrolebinding", "$NS-robot", "--clusterrole", "cluster-admin", "--serviceaccount", "$NS:robot")
	scaler := "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, " +
		"spec: {minReplicas: 3, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	daemon := blocking(e, ", ignoreFields: [data.free], serviceAccount: $NS/robot", Deployment("web", "web:1"),
		scaler, ConfigMap("a", "git"), ConfigMap("owned", "1"), ConfigMap("pruned", "1"))
	user := e.Person("second")
	e.AwaitField("deployment/web", ".spec.replicas", "3")
	user.Do("rollout", "restart", "deployment/web")
	user.Do("patch", "configmap/a", "-p", `{"data":{"free":"hand"},"metadata":{"finalizers":["example.com/hold"]}}`)
	user.Do("patch", "configmap/a", "-p", `{"metadata":{"finalizers":null}}`)
	user.Do("patch", "deployment/web", "--subresource", "status", "-p", `{"status":{"collisionCount":1}}`)
	user.Do("annotate", "configmap/a", "--field-manager", "cert-manager", "issued=yes")

	robot := []string{"--as", "system:serviceaccount:$NS:robot"}
	denial(user, append(robot, "annotate", "configmap/a", "by=kubectl")...)
	denial(user, append(robot, "patch", "configmap/a", "--field-manager", "holdfast", "-p", `{"data":{"value":"robot"}}`)...)
	assert.Contains(t, denial(user, append(robot, "set", "env", "deployment/web", "--field-manager", "an-operator", "SPY=1")...),
		`ignoreManagers: ["an-operator"]`)
	denial(user, "annotate", "configmap/a", "--field-manager", "an-operator", "by=person")
	denial(user, "set", "env", "deployment/web", "--field-manager", "Reloader", "DISGUISED=1")
	user.Do(append(robot, "set", "env", "deployment/web", "--field-manager", "Reloader", "STAKATER_A_CONFIGMAP=1")...)
	user.Do("patch", "deployment/web", "-p", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	user.Do("patch", "deployment/web", "-p", `{"metadata":{"finalizers":null}}`)
	assert.Contains(t, user.Do(append(robot, "annotate", "configmap/a", "--field-manager", "an-operator", "by=robot")...),
		"will be reported as drift, and left")
	const added = "ConfigMap a: metadata.annotations.by: (unset) -> robot"
	e.AwaitDrift("app", added)
	daemon.Stop()
	e.Start()
	e.Deploy(Files{"app/all.yaml": Documents(Deployment("web", "web:2"), scaler, ConfigMap("a", "new"), ConfigMap("owned", "1"))})
	found := e.AwaitDrift("app", added).Drifted[0]
	assert.Equal(t, []string{"automation", "AddedByAutomation", e.Expand(robot[1])},
		[]string{string(found.Cause), string(found.Reason), found.User})
	assert.False(t, e.Exists("configmap/pruned"))
	e.Succeed("revert", "app")
	e.AwaitDrift("app")

	require.NoError(t, os.WriteFile(filepath.Join(e.Repo.Dir(), "app/all.yaml"),
		[]byte(Documents(Deployment("web", "web:3"), scaler, ConfigMap("a", "new"), ConfigMap("owned", "1"))), 0o600))
	assert.Equal(t, 1, e.Holdfast("diff").Code, "its dry run is let through")

	awaitSynced(e, "app", status.SyncActive)
	uid := e.UID("configmap/owned")
	user.Do("patch", "configmap/owned", "-p",
		`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"gone","uid":"0"}]}}`)
	e.Eventually(func(c *assert.CollectT) {
		assert.NotContains(c, []string{uid, Absent}, e.UID("configmap/owned"), "collected, and restored")
	})
}

func TestWebhookFollowsThePathsAndIsRestored(t *testing.T) {
	e := New(t)
	configuration := withAdmission(e)
	daemon := blocking(e, "", ConfigMap("a", "git"))
	user := e.Person("second")
	const blocked, policies = `.webhooks[?(@.name=="block.holdfast.dev")].rules[*].resources[*]`, ".webhooks[*].failurePolicy"
	e.AwaitField(configuration, blocked, "configmaps")
	e.Deploy(Files{"app/more.yaml": Service("web")})
	e.AwaitField(configuration, blocked, "configmaps services")
	assert.Equal(t, "Ignore Ignore Ignore Ignore", e.Field(configuration, policies))

	assert.Equal(t, "true", e.Field(configuration, `.metadata.annotations.admissions\.enforcer/disabled`))
	e.Patch(configuration, "admissionsenforcer", `{"webhooks":[{"name":"record.holdfast.dev","namespaceSelector":`+aksSelector+`}]}`)
	e.Deploy(Files{"app/more.yaml": Documents(Service("web"), role)})
	e.AwaitField(configuration, blocked, "configmaps services roles")
	e.Deploy(Files{"app/more.yaml": Service("web")})
	e.AwaitField(configuration, blocked, "configmaps services")
	assert.Empty(t, history(e, "--type", "repair"), "what AKS adds is not undone")

	e.Kubectl("delete", configuration, "--wait=false")
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--type", "repair"), 1) })
	e.Kubectl("patch", configuration, "--type", "json", "-p", `[{"op":"remove","path":"/webhooks/0"}]`)
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--type", "repair"), 2) })
	e.AwaitField(configuration, blocked, "configmaps services")

	daemon.Stop()
	user.Do("patch", "configmap/a", "-p", `{"data":{"value":"unseen"}}`)
	daemon = e.Start()
	e.AwaitField("configmap/a", ".data.value", "git")
	e.Eventually(func(c *assert.CollectT) {
		reverts := history(e, "--type", "revert")
		require.Len(c, reverts, 1)
		assert.Equal(c, []string{"", "kubectl-patch"}, []string{reverts[0].User, reverts[0].Manager}, "no person is guessed")
	})

	e.Deploy(Files{"holdfast.yaml": Config("path: app")})
	e.AwaitField(configuration, ".webhooks[*].name", "record.holdfast.dev probe.holdfast.dev")
	assert.Empty(t, e.Field("configmap/a", `.metadata.labels.holdfast\.dev/block`))
	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: off")})
	e.AwaitGone(configuration)
	e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: block")})
	awaitSynced(e, "app", status.SyncActive)
	daemon.Stop()
	e.Variables = nil
	e.Start()
	e.AwaitGone(configuration)
}

func TestFailingClosedCoversOnlyBlockedObjectsAndNeverHoldfastItself(t *testing.T) {
	e := New(t)
	configuration := withAdmission(e)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: block", "path: open"),
		"open/all.yaml": ConfigMap("open", "git"),
		"app/all.yaml": Documents(ConfigMap("a", "git"), Deployment("web", "web:1"),
			inNamespace(e.Instance.Namespace, ConfigMap("own", "git"))),
	})
	daemon := e.Start("--admission-fail-closed")
	e.AwaitReady(revision)
	awaitSynced(e, "app", status.SyncActive)
	user := e.Person("second")
	change := []string{"-p", `{"data":{"value":"hand"}}`}
	user.Do(append([]string{"patch", "configmap/own", "--namespace", e.Instance.Namespace}, change...)...)
	daemon.Stop()
	assert.Contains(t, denial(user, append([]string{"patch", "configmap/a"}, change...)...), "failed calling webhook")
	user.Do(append([]string{"patch", "configmap/open"}, change...)...)
	user.Do("scale", "deployment/web", "--replicas", "3")
	user.Do("delete", "namespace", e.Instance.Namespace, "--wait=false")
	e.AwaitGone(configuration)
}

func TestUnreachableWebhookIsSaidAndBlockReverts(t *testing.T) {
	e := New(t)
	configuration := withAdmission(e)
	elsewhere := httptest.NewServer(http.NotFoundHandler())
	defer elsewhere.Close()
	e.Variables = append(e.Variables, "HOLDFAST_ADMISSION_URL="+strings.Replace(elsewhere.URL, "http", "https", 1))
	daemon := running(e, "drift: block", ConfigMap("a", "git"))
	assert.Contains(t, awaitSynced(e, "app", status.BlockActsAsRevert).Message, "does not reach the webhook")
	assert.Contains(t, []string{Absent, "probe.holdfast.dev"}, e.Field(configuration, ".webhooks[*].name"), "no write waits for it")
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "git")

	daemon.Stop()
	daemon = e.Start("--admission-url", strings.TrimPrefix(e.Variables[len(e.Variables)-2], "HOLDFAST_ADMISSION_URL="))
	awaitSynced(e, "app", status.SyncActive)
	daemon.Stop()
	e.Start()
	e.AwaitGone(configuration)
	assert.Empty(t, history(e, "--type", "repair"))
}

func TestCertificateIsRotatedWithoutAGap(t *testing.T) {
	e := New(t)
	withAdmission(e)
	e.Variables = append(e.Variables, "HOLDFAST_ADMISSION_CERT_LIFETIME=24s")
	blocking(e, "", ConfigMap("a", "git"))
	user, secret := e.Person("second"), "secret/"+e.Instance.Namespace+"/"+e.Instance.Name("admission")
	first := e.Field(secret, `.data.tls\.crt`)
	for end := time.Now().Add(25 * time.Second); time.Now().Before(end); <-time.After(time.Second) {
		denial(user, "delete", "configmap/a", "--dry-run=server")
	}
	assert.NotEqual(t, first, e.Field(secret, `.data.tls\.crt`))
}

func TestDriftNamesTheUserEverywhere(t *testing.T) {
	e := New(t)
	withAdmission(e)
	github := startGitHub(e)
	revision := e.Commit(Files{
		"holdfast.yaml":    Config("path: app", "path: strict, drift: revert", "path: guarded, drift: block"),
		"app/all.yaml":     Documents(ConfigMap("a", "git"), ConfigMap("b", "git"), Deployment("web", "web:1"), Service("web")),
		"strict/all.yaml":  ConfigMap("strict", "git"),
		"guarded/all.yaml": ConfigMap("guarded", "git"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	awaitSynced(e, "guarded", status.SyncActive)
	first, second := e.Person("first"), e.Person("second")

	// A quota is checked after admission webhooks.
	second.Do("patch", "configmap/a", "--dry-run=server", "-p", `{"data":{"value":"hand"}}`)
	e.Kubectl("create", "quota", "none", "--hard", "services.nodeports=0")
	e.AwaitField("resourcequota/none", `.status.used.services\.nodeports`, "0")
	assert.Contains(t, denial(second, "patch", "service/web", "-p", `{"spec":{"type":"NodePort"}}`), "quota")
	assert.Contains(t, first.Do("patch", "configmap/a", "-p", `{"data":{"value":"hand"}}`),
		"is managed from Git (app/all.yaml): this change will be reported as drift, and left")
	second.Do("patch", "configmap/a", "-p", `{"data":{"more":"hand"}}`)
	first.Do("delete", "configmap/b")
	second.Do("scale", "deployment/web", "--replicas", "3")
	assert.Contains(t, first.Do("label", "configmap/strict", "by=hand"), "this change will be reverted at once")

	assert.Contains(t, e.AwaitEvent(e.NS, "DriftReverted")[0], "by first (kubectl-label)")

	want := []string{
		"ConfigMap a: data.more: (unset) -> hand", "ConfigMap a: data.value: git -> hand", "ConfigMap b: deleted",
		"Deployment web: spec.replicas: 2 -> 3",
	}
	e.AwaitDrift("app", want...)
	awaitIssue(e, github, "open", "- User: `first`")
	assert.Contains(t, strings.Join(e.AwaitEvent(e.NS, "DriftDetected"), "\n"), "by first (kubectl-patch)")
	daemon.Stop()
	e.Start()
	e.AwaitReason("app", e.Commit(nil), status.Missing)
	drifted := e.AwaitDrift("app", want...).Drifted
	assert.Equal(t, []string{"second", "first", "first", "second"},
		[]string{drifted[0].Changes[0].User, drifted[0].Changes[1].User, drifted[1].User, drifted[2].User})
	assert.Contains(t, e.Succeed("status"), "changed by second (kubectl-patch)")
	var told []string
	for _, entry := range history(e, "--user", "first") {
		told = append(told, fmt.Sprint(entry.Type, " ", entry.Object.Name, " ", len(entry.Changes)))
	}
	assert.Equal(t, []string{"drift a 1", "drift b 0", "revert strict 1"}, told)
	assert.Empty(t, history(e, "--object", "service/web"))
	assert.Equal(t, audit.Drift, history(e, "app", "--object", "deployment/web")[0].Type)
}
