package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/install"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func installArgs(e *Env, more ...string) []string {
	return append([]string{"install", "--repo", e.Repo.URL(), "--image", "example.com/holdfast:1"}, more...)
}

func assertRefused(e *Env, code int, hint string, args ...string) Result {
	e.T.Helper()
	result := e.Holdfast(args...)
	assert.Equal(e.T, code, result.Code, "%v: %s", args, result.Stderr)
	assert.Contains(e.T, result.Stderr, hint)
	return result
}

func TestInstallPrintsWithoutAClusterAndRefusesCredentials(t *testing.T) {
	e := New(t)
	e.Kubeconfig = ""
	for _, component := range install.Components() {
		printed := e.Succeed(installArgs(e, "--component", component)...)
		assert.Equal(t, "Namespace", resource.Text(Objects(t, printed)[0], "kind"))
		assert.NotContains(t, printed, resource.DefaultNamespace, component)
	}
	assert.NotContains(t, e.Succeed(installArgs(e, "--component", "namespaced,read-only")...), "ClusterRole")
	assertContainsAll(t, e.Succeed("install", "--repo", "git@example.com:a/b.git", "--cluster", "prod",
		"--branch", "live", "--set", "poll=30s", "--set", "preview-forks", "--set", "ui-listen=off",
		"--component", "terraform", "--image", "holdfast-terraform=example.com/tf:1", "--namespace", resource.DefaultNamespace),
		"HOLDFAST_REPO: git@example.com:a/b.git", "HOLDFAST_CLUSTER: prod", "HOLDFAST_BRANCH: live",
		"HOLDFAST_POLL: 30s", `HOLDFAST_PREVIEW_FORKS: "true"`,
		`HOLDFAST_UI_LISTEN: "off"`, "image: example.com/tf:1", "name: holdfast-requests\n")
	for _, refusal := range [][]string{
		{"HOLDFAST_GIT_TOKEN", "--repo", "https://user:CANARY@example.com/a"},
		{"HOLDFAST_GIT_TOKEN", "--repo", "https://CANARY@example.com/a"},
		{"a pod can fetch", "--repo", "./clusters"},
		{"HOLDFAST_EVENTS_URL", "--set", "events-url=https://example.com/?token=CANARY"},
		{"has no flag", "--set", "GITHUB_TOKEN=CANARY"},
		{"type duration", "--set", "poll=often"},
		{"wins over --set listen", "--set", "listen=:1"},
		{"needs --hub", "--set", "cluster-selector=a=b"},
		{"registers no webhook", "--set", "read-only", "--component", "admission"},
		{"--poll must be above zero", "--set", "poll=0s"},
		{"need --admission-listen", "--set", "admission-fail-closed"},
		{"this pod's token", "--set", "terraform"},
		{"would not start", "--set", "log-level=loud"},
		{"--concurrency must", "--set", "concurrency=0"},
		{"--render-workers", "--set", "render-workers=0"},
		{"http or https URL", "--set", "events-url=example.com"},
		{"would not start", "--set", "github-repo=a"},
		{"a port of its own", "--set", "ui-listen=:8080"},
		{"Git allows", "--branch", "a..b"},
		{"NAME=SELECTOR", "--shard", "eu"},
		{"needs --hub", "--shard", "eu=region=eu"},
		{"add --set cluster-selector", "--set", "hub", "--shard", "eu=region=eu"},
		{"a selector of its own", "--set", "hub", "--set", "cluster-selector=a", "--shard", "rest=!a"},
		{"choose from admission", "--component", "admision"},
		{"leave one out", "--component", "admission,read-only"},
		{"a namespace of its own", "--namespace", "kube-system"},
		{"--image holdfast-terraform=IMAGE", "--component", "terraform", "--apply"},
	} {
		result := assertRefused(e, 2, refusal[0], installArgs(e, refusal[1:]...)...)
		assert.Empty(t, result.Stdout)
		assert.NotContains(t, result.Stderr, "CANARY")
	}
}

func TestUninstallWaitsForTheDaemonAndLeavesWorkloadsAndState(t *testing.T) {
	e := New(t)
	namespace, admin := e.Instance.Namespace, e.Kubeconfig
	binding, deployment := "clusterrolebinding/holdfast."+namespace, "deployment/"+namespace+"/holdfast"
	policy := "validatingadmissionpolicy/holdfast-requests." + namespace
	apply := installArgs(e, "--component", "admission", "--apply")
	e.Succeed(apply...)
	assert.NotContains(t, e.Succeed(apply...), "created")
	assert.Equal(t, "cluster-admin", e.Field(binding, ".roleRef.name"))
	assert.Equal(t, "holdfast-requests."+namespace,
		e.Field("validatingadmissionpolicybinding/holdfast-requests."+namespace, ".spec.policyName"))
	e.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, onState(e, "get", "pods", "-o", "name")) })

	// No kubelet runs, so the daemon runs here, with the pod's account and settings.
	webhook := withAdmission(e)
	var err error
	e.Kubeconfig, err = Cluster.TokenKubeconfig(onState(e, "create", "token", "holdfast"))
	require.NoError(t, err)
	e.Variables = append(e.Variables,
		strings.Fields(onState(e, "get", "configmap/holdfast", "-o", `go-template={{range $k, $v := .data}}{{$k}}={{$v}} {{end}}`))...)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: block"), "app/all.yaml": ConfigMap("a", "git")})
	daemon := e.StartExactly("run", "--listen", "127.0.0.1:0")
	e.AwaitReady(revision)
	e.AwaitField(webhook, ".webhooks[0].name", "block.holdfast.dev")
	uid := e.UID("configmap/a")
	e.Kubeconfig = admin
	onState(e, "create", "secret", "generic", "holdfast")
	onState(e, "create", "secret", "generic", "spoke-state")
	onState(e, "label", "secret", "spoke-state", resource.StateLabel+"=spoke")
	e.Kubectl("create", "clusterrolebinding", "$NS-own", "--clusterrole", "view", "--serviceaccount", namespace+":holdfast")

	assertRefused(e, 1, "leave out --cluster", "uninstall", "--cluster", "spoke")
	assertRefused(e, 1, "state of other clusters", "uninstall", "--cluster", "default", "--delete-state")
	assert.True(t, e.Exists(deployment))
	assertRefused(e, 1, "has not stopped", "uninstall", "--timeout", "2s")
	assert.False(t, e.Exists(deployment))
	assert.True(t, e.Exists(webhook) && e.Exists(binding), "nothing else goes while a daemon runs")

	daemon.Stop()
	result := e.Holdfast("uninstall")
	require.Zero(t, result.Code, result.Stderr)
	assertContainsAll(t, result.Stderr, "the state is kept", e.NS+"-own still names")
	for _, gone := range []string{
		webhook, binding, policy, "serviceaccount/" + namespace + "/holdfast", "configmap/" + namespace + "/holdfast",
	} {
		assert.Equal(t, Absent, e.UID(gone), gone)
	}
	assert.Empty(t, onState(e, "get", "pods,services,roles,rolebindings", "-o", "name"))
	assert.Equal(t, revision, e.Path("app").Revision)
	setValue(e, "a", "no longer blocked")
	assert.Contains(t, e.Succeed("uninstall"), "nothing to remove")

	e.Succeed("uninstall", "--delete-state")
	assert.Empty(t, onState(e, "get", "configmaps,secrets,leases", "-l", resource.StateLabel, "-o", "name"))
	assert.True(t, e.Exists("secret/"+namespace+"/holdfast"))
	assert.Equal(t, uid, e.UID("configmap/a"))
}

func TestInstallLetsAReadOnlyDaemonApplyOnlyIfToldTo(t *testing.T) {
	e := New(t)
	namespace := e.Instance.Namespace
	e.Succeed(installArgs(e, "--apply", "--component", "read-only")...)
	assertRefused(e, 1, "add --set read-only=false", installArgs(e, "--apply")...)
	e.Succeed(installArgs(e, "--apply", "--set", "read-only=false")...)
	assert.Equal(t, "cluster-admin", e.Field("clusterrolebinding/holdfast."+namespace, ".roleRef.name"))
	assert.NotContains(t, e.Field("deployment/"+namespace+"/holdfast", ".spec.template.spec.containers[0].args"), "read-only")
	assert.Equal(t, Absent, e.UID("clusterrole/holdfast-reader."+namespace))
}

func TestInstallAgainChangesSettingsAndNarrowsRights(t *testing.T) {
	e := New(t)
	namespace := e.Instance.Namespace
	binding, deployment := "clusterrolebinding/holdfast."+namespace, "deployment/"+namespace+"/holdfast"
	e.Kubectl("create", "namespace", namespace)
	e.Succeed(installArgs(e, "--apply", "--cluster", "prod", "--component", "read-only", "--set", "poll=5s")...)
	assert.NotContains(t, e.Field("namespace/"+namespace, ".metadata.labels"), "pod-security")
	assert.True(t, e.Exists("clusterrole/"+e.Field(binding, ".roleRef.name")))
	template := e.Field(deployment, ".spec.template.metadata.annotations")

	assert.Empty(t, assertRefused(e, 1, "pass --cluster prod", installArgs(e, "--apply", "--component", "read-only")...).Stdout)
	assert.Empty(t, assertRefused(e, 1, "would grant cluster-admin", installArgs(e, "--apply", "--cluster", "prod")...).Stdout)

	assert.Contains(t, e.Succeed(installArgs(e, "--apply", "--cluster", "prod", "--component", "namespaced,read-only")...),
		"HOLDFAST_POLL is no longer set")
	assert.NotEqual(t, template, e.Field(deployment, ".spec.template.metadata.annotations"), "new settings restart the pod")
	assert.Equal(t, Absent, e.UID(binding))
	assert.Equal(t, Absent, e.UID("clusterrole/holdfast-reader."+namespace))
}
