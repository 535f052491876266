package tests

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const fleetContext = "holdfast/fleet:default"

func awaitUnreachable(m Member, text string) {
	m.T.Helper()
	m.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		assert.NotEmpty(c, cluster.Unreachable)
		assert.Contains(c, cluster.Unreachable, text)
	})
}

func awaitAll(revision string, members ...Member) {
	for _, m := range members {
		m.T.Helper()
		m.AwaitReady(revision)
	}
}

func rendersOf(daemon *Daemon, path string) int {
	return len(regexp.MustCompile(`"msg":"rendered".*"path":"`+path+`"`).FindAllString(daemon.Log(), -1))
}

func TestHubServesThreeClustersFromOneFetchAndOneRenderPerInput(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("env: prod, region: eu")
	south.Join("env: test, region: eu")
	first := e.Commit(Files{
		"holdfast.yaml": Config(`path: base, clusters: "*", substitute: true, drift: block`,
			`path: literal, clusters: "*"`, "path: hub", "path: prod, clusters: env=prod",
			`path: "envs/${cluster.labels.env}", clusters: env`,
			`path: chart, clusters: "*", helm: {values: {region: "${cluster.labels.region}"}}`),
		"base/a.yaml":            ConfigMap("base", "${cluster.name} $${cluster.name} ${HOME}"),
		"literal/a.yaml":         ConfigMap("literal", "${cluster.name}"),
		"hub/a.yaml":             ConfigMap("hub", "1"),
		"prod/a.yaml":            ConfigMap("prod", "1"),
		"envs/prod/a.yaml":       ConfigMap("env", "prod"),
		"envs/test/a.yaml":       ConfigMap("env", "test"),
		"chart/Chart.yaml":       "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/a.yaml": ConfigMap("chart", "{{ .Values.region }}"),
	})
	daemon := e.Start("--hub", "--cluster-labels", "region=us", "--poll", "1h")
	e.AwaitReady(first)
	awaitAll(first, north, south)
	for object, want := range map[string][]string{
		"base":    {"default ${cluster.name} ${HOME}", "north ${cluster.name} ${HOME}", "south ${cluster.name} ${HOME}"},
		"literal": {"${cluster.name}", "${cluster.name}", "${cluster.name}"},
		"hub":     {"1", Absent, Absent}, "prod": {Absent, "1", Absent}, "env": {Absent, "prod", "test"}, "chart": {"us", "eu", "eu"},
	} {
		object = "configmap/" + object
		assert.Equal(t, want,
			[]string{e.Field(object, ".data.value"), north.Field(object, ".data.value"), south.Field(object, ".data.value")}, object)
	}

	start := e.Git.Requests()
	daemon.Deliver(WebhookSecret)
	e.Eventually(func(c *assert.CollectT) { assert.Greater(c, e.Git.Requests(), start) })
	before := []int{rendersOf(daemon, "base"), rendersOf(daemon, "chart"), rendersOf(daemon, "literal")}
	second := e.Commit(Files{
		"base/a.yaml":            ConfigMap("base", "${cluster.name} 2"),
		"chart/templates/a.yaml": ConfigMap("chart", "{{ .Values.region }} 2"),
	})
	start = e.Git.Requests()
	daemon.Deliver(WebhookSecret)
	e.AwaitReady(second)
	awaitAll(second, north, south)
	assert.LessOrEqual(t, e.Git.Requests()-start, 3, "one fetch")
	assert.Equal(t, []int{before[0] + 1, before[1] + 2, before[2]},
		[]int{rendersOf(daemon, "base"), rendersOf(daemon, "chart"), rendersOf(daemon, "literal")})

	awaitSynced(north.Env, "base", status.SyncActive)
	north.Kubectl("patch", "configmap/base", "--as", "system:robot", "--as-group", "system:masters", "--field-manager", "robot",
		"-p", `{"data":{"value":"edited"}}`)
	north.AwaitField("configmap/base", ".data.value", "north 2")
	north.AwaitEvent(e.NS, "DriftReverted")
	setValue(south.Env, "literal", "edited")
	south.AwaitDrift("literal", "ConfigMap literal: data.value: ${cluster.name} -> edited")

	assert.Regexp(t, `(?s)CLUSTER +PATH.*default +hub .*north +envs/prod .*south +envs/test .*south: literal:`, e.Succeed("status"))
	assert.NotContains(t, e.Succeed("status", "--cluster", "north"), "envs/test")
	var all struct{ Paths []status.Path }
	require.NoError(t, json.Unmarshal([]byte(e.Succeed("status", "base", "--wait", "-o", "json")), &all))
	assert.Len(t, all.Paths, 3)
	e.Eventually(func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)north: base.*south: literal`, e.Succeed("history", "--type", "revert,drift"))
	})
	scan := e.Holdfast("scan", "--repo", e.Repo.URL())
	assert.Equal(t, 1, scan.Code, scan.Stderr)
	assert.Regexp(t, `(?s)default: hub +clean.*north: literal +clean.*south: literal +drifted`, scan.Stdout)
	assert.NotContains(t, e.Succeed("scan", "--repo", e.Repo.URL(), "--cluster", "north"), "south")

	assert.Contains(t, e.Holdfast("suspend", "prod").Stderr, "add --cluster with one of north")
	e.Succeed("suspend", "literal", "--cluster", "north")
	e.Succeed("pin", "base", "--cluster", "south", "--revision", first)
	e.Succeed("unlock", "base", "--cluster", "north", "--for", "1h", "--reason", "an outage")
	south.AwaitField("configmap/base", ".data.value", "south ${cluster.name} ${HOME}")
	setValue(north.Env, "base", "unlocked")
	north.AwaitDrift("base", "ConfigMap base: data.value: north 2 -> unlocked")
	e.Commit(Files{"literal/a.yaml": ConfigMap("literal", "3")})
	daemon.Deliver(WebhookSecret)
	south.AwaitField("configmap/literal", ".data.value", "3")
	e.AwaitField("configmap/literal", ".data.value", "3")
	assert.Equal(t, []string{"${cluster.name}", "default 2"},
		[]string{north.Field("configmap/literal", ".data.value"), e.Field("configmap/base", ".data.value")})
}

func TestClustersJoinRotateStopMatchingAndLeaveWithoutLosingAnything(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: app, clusters: env=prod, drift: revert, prune: always",
			`path: "envs/${cluster.labels.env}", clusters: env, prune: always`),
		"app/a.yaml":       ConfigMap("a", "1"),
		"envs/prod/a.yaml": ConfigMap("prod", "1"),
		"envs/test/a.yaml": ConfigMap("test", "1"),
	})
	daemon := e.Start("--hub")
	e.AwaitReady(first)
	north.Join("env: prod")
	north.AwaitReady(first)
	uid := north.UID("configmap/a")
	require.NotEqual(t, Absent, uid)

	rotated := time.Now()
	north.JoinWith("env: prod", north.Credentials(e.User+"-next"))
	e.Eventually(func(c *assert.CollectT) {
		requests, err := north.Plane().Requests(e.User+"-next", rotated)
		require.NoError(c, err)
		assert.NotEmpty(c, requests)
	})
	setValue(north.Env, "a", "edited")
	north.AwaitField("configmap/a", ".data.value", "1")

	north.Join("env: test")
	for _, path := range []string{"app", "envs/prod"} {
		north.AwaitPath(path, func(c *assert.CollectT, path status.Path) {
			require.Len(c, path.Held, 1)
			assert.Equal(c, status.NotSelected, path.Held[0].Reason)
		})
	}
	north.AwaitField("configmap/test", ".data.value", "1")
	assert.Contains(t, north.Path("app").Condition(status.Ready).Message,
		"holdfast approve app --namespace "+e.Instance.Namespace+" --cluster north")
	e.Succeed("approve", "envs/prod", "--cluster", "north")
	north.AwaitGone("configmap/prod")

	north.Leave()
	daemon.AwaitLog("a cluster has left")
	second := e.Deploy(Files{"envs/test/a.yaml": ConfigMap("test", "2")})
	assert.Contains(t, e.Succeed("status", "--wait", "--revision", second), "north: The cluster has left")
	assert.Equal(t, "1", north.Field("configmap/test", ".data.value"))

	north.Join("env: prod")
	north.AwaitReason("app", second, status.Applied)
	assert.Equal(t, uid, north.UID("configmap/a"))
	assert.True(t, north.Exists("configmap/test"))
	assert.NotContains(t, e.Succeed("status"), "has left")

	daemon.Stop()
	assert.Contains(t, e.Holdfast("status", "--wait", "--revision", e.Commit(nil), "--timeout", "1s").Stderr,
		"no result", "a hub that is down is no success")
}

func TestKubeconfigsThatRunCommandsOrReadFilesAreRefused(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	revision := e.Commit(Files{"holdfast.yaml": Config(`path: app, clusters: "*"`), "app/a.yaml": ConfigMap("a", "1")})
	daemon := e.Start("--hub")
	marker := filepath.Join(t.TempDir(), "ran")
	for _, c := range []struct {
		says   string
		change func(*clientcmdapi.AuthInfo)
	}{
		{"runs a command", func(user *clientcmdapi.AuthInfo) {
			*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				Command:         "/bin/sh",
				Args:            []string{"-c", "> " + marker},
				APIVersion:      "client.authentication.k8s.io/v1",
				InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}}
		}},
		{"reads a local file", func(user *clientcmdapi.AuthInfo) { user.TokenFile = e.Kubeconfig }},
		{"Unauthorized", func(user *clientcmdapi.AuthInfo) { *user = clientcmdapi.AuthInfo{Token: "an-expired-token"} }},
	} {
		kubeconfig := north.Credentials(e.User)
		for _, user := range kubeconfig.AuthInfos {
			c.change(user)
		}
		north.JoinWith("", kubeconfig)
		awaitUnreachable(north, c.says)
	}
	assert.NoFileExists(t, marker)
	assert.NotContains(t, daemon.Log(), "an-expired-token")
	assert.Contains(t, e.Succeed("status"), "north: The cluster cannot be reached")
	assert.False(t, north.Exists("configmap/a"))
	north.Join("")
	assert.Empty(t, north.AwaitReady(revision).Unreachable)
}

func TestStalledClusterDelaysNoOtherAndFailsNoCheck(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	north, south := e.Members("north", "south")
	north.Join("")
	south.Join("")
	files := func(value string) Files {
		return Files{
			"app/a.yaml":             ConfigMap("a", value),
			"chart/templates/a.yaml": ConfigMap("chart", value+" {{ .Capabilities.KubeVersion.Major }}"),
		}
	}
	e.Commit(Files{
		"holdfast.yaml":    Config(`path: app, clusters: "*"`, `path: chart, clusters: "*"`),
		"chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
	})
	first := e.Commit(files("1"))
	e.Start("--hub")
	awaitAll(first, north, south)
	assert.Equal(t, "3 clusters ready", awaitCommitStatus(e, github, first, fleetContext, "success").Description)

	north.Link.Stall()
	second := e.Deploy(files("2"))
	south.AwaitReady(second)
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, githubserver.Status{Context: fleetContext, State: "pending", Description: "2 clusters ready; 1 unreachable: north"},
			github.LatestStatus(second, fleetContext))
	})
	awaitIssue(e, github, "open", "the cluster cannot be reached")
	e.Succeed("status", "--wait")
	description, comment := openPull(e, github, githubserver.Issue{}, Files{"app/a.yaml": ConfigMap("a", "3")}).awaitPreview("success")
	assertContainsAll(t, description, "2 to update", "north")
	assertContainsAll(t, comment, "default", "south", "data.value: 2 -> 3")
	scan := e.Holdfast("scan", "--repo", e.Repo.URL(), "app")
	assert.Equal(t, 2, scan.Code)
	assertContainsAll(t, scan.Stdout, "cluster north cannot be reached", "south: app")

	north.Link.Restore()
	north.AwaitReady(second)
	assert.Equal(t, "2 1", north.Field("configmap/chart", ".data.value"))
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "3 clusters ready", github.LatestStatus(second, fleetContext).Description)
	})
	awaitIssue(e, github, "closed", "the cluster cannot be reached")
}

func TestFleetReportsDriftPerClusterAndAcceptsOnlyWhatIsMeant(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	north, south := e.Members("north", "south")
	north.Join("")
	south.Join("")
	first := e.Commit(Files{
		"holdfast.yaml": Config(`path: app, clusters: "*"`,
			`path: "own/${cluster.name}", clusters: holdfast.dev/cluster!=default, notify: []`),
		"app/a.yaml":       ConfigMap("a", "1"),
		"own/north/a.yaml": ConfigMap("own", "1"),
		"own/south/a.yaml": ConfigMap("own", "1"),
	})
	daemon := e.Start("--hub")
	awaitAll(first, north, south)
	setValue(south.Env, "a", "2")
	assert.Contains(t, awaitIssue(e, github, "open", "data.value").Title, "south")
	assert.Equal(t, "Drift in 1 cluster: south", awaitCommitStatus(e, github, first, fleetContext+"/drift", "failure").Description)
	assert.Contains(t, e.Holdfast("accept", "app", "--cluster", "south").Stderr, "--all-clusters")
	assert.Contains(t, command(e, github, daemon, "writer", "/holdfast accept"), "--all-clusters")
	assert.Contains(t, command(e, github, daemon, "writer", "/holdfast accept --all-clusters"), "puts the drift into Git")
	merged := proposed(e, github).merge()
	north.AwaitField("configmap/a", ".data.value", "2")
	awaitIssue(e, github, "closed", "")
	awaitAll(merged, north, south)

	setValue(north.Env, "own", "2")
	north.AwaitDrift("own/north", "ConfigMap own: data.value: 1 -> 2")
	e.Succeed("accept", "own/north", "--cluster", "north")
	assert.Equal(t, "own/north/a.yaml", git(e, "diff", "--name-only", merged, proposed(e, github).head))

	broken := e.Commit(Files{"own/south/a.yaml": "kind: [unclosed"})
	assert.Equal(t, "1 of 3 failed: south (RenderFailed)", awaitCommitStatus(e, github, broken, fleetContext, "failure").Description)
}

func TestNoCheckPassesForMembersThatItDidNotCover(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Instance.Cluster = "hub"
	north, _ := e.Members("north", "south")
	north.Join("")
	first := e.Commit(Files{"holdfast.yaml": Config("path: app, clusters: holdfast.dev/cluster!=hub"), "app/a.yaml": ConfigMap("a", "1")})
	p := openPull(e, github, githubserver.Issue{}, Files{"app/a.yaml": ConfigMap("a", "2")})
	daemon := e.Start("--hub", "--cluster", "hub")
	assert.Contains(t, awaitCommitStatus(e, github, p.head, "holdfast/hub/preview", "success").Description, "1 to")
	north.AwaitReady(first)
	scanned := e.Succeed("scan", "--repo", e.Repo.URL())
	assert.Contains(t, scanned, "north: app")
	assert.NotContains(t, scanned, "default")

	e.Kubectl("create", "serviceaccount", "reader")
	e.Kubectl("create", "rolebinding", "reader", "--namespace", e.Instance.Namespace, "--role", "reader", "--serviceaccount", "$NS:reader")
	e.Kubectl("create", "role", "reader", "--namespace", e.Instance.Namespace, "--verb", "get,list", "--resource", "configmaps")
	reader, err := Cluster.TokenKubeconfig(e.Kubectl("create", "token", "reader"))
	require.NoError(t, err)
	scan := e.Holdfast("scan", "--repo", e.Repo.URL(), "--kubeconfig", reader)
	assert.Equal(t, 2, scan.Code)
	assert.Contains(t, scan.Stdout, "cluster north cannot be reached")

	daemon.Stop()
	e.Start("--hub", "--cluster", "hub", "--branch", p.branch)
	assert.Equal(t, "1 of 2 failed: north (not served)", awaitCommitStatus(e, github, p.head, "holdfast/fleet:hub", "failure").Description)
	waited := e.Holdfast("status", "--wait")
	assert.Equal(t, 1, waited.Code)
	assert.Contains(t, waited.Stdout, "--change-source")
}
