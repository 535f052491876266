package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// asAccount returns the flags of a new service account that may only do that in Holdfast's namespace.
func asAccount(e *Env, name string, verbs string) []string {
	onState(e, "create", "serviceaccount", name)
	onState(e, "create", "role", name, "--verb", verbs, "--resource", "configmaps,secrets,leases")
	onState(e, "create", "rolebinding", name, "--role", name, "--serviceaccount", e.Instance.Namespace+":"+name)
	kubeconfig, err := Cluster.TokenKubeconfig(onState(e, "create", "token", name))
	require.NoError(e.T, err)
	return []string{"--kubeconfig", kubeconfig}
}

func completions(e *Env, args ...string) []string {
	offers, _, _ := strings.Cut(e.Succeed(append([]string{"__complete"}, args...)...), ":4\n")
	return strings.Fields(offers)
}

func TestAnObjectLeadsToItsPathInEveryCommand(t *testing.T) {
	e := New(t)
	revision := e.CommitAs("Open the shop \x1b[31m\n\nWith a body.", Files{
		"holdfast.yaml": Config("path: apps/web, drift: notify", "path: other, namespace: $NS-b", "path: seen, apply: never", "path: cm/a"),
		"apps/web/web.yaml": Documents(Deployment("web", "web:1"), ConfigMap("twin", "1"), ConfigMap("a", "1"), ConfigMap("b", "1"),
			strings.Replace(WidgetCRD("size: {type: integer}"), "plural:", "shortNames: [w$NS], plural:", 1), Widget("w", "size: 1")),
		"other/all.yaml": Documents(Namespace("$NS-b"), ConfigMap("twin", "1")),
		"seen/api.yaml":  Deployment("api", "api:1"),
		"cm/a/c.yaml":    ConfigMap("c", "1"),
	})
	e.KubectlWith(Deployment("api", "api:0"), "apply", "-f", "-")
	e.Start("--cluster", e.Instance.Cluster)
	e.AwaitReady(revision)
	e.FinishRollout("web")

	e.Eventually(func(c *assert.CollectT) {
		assert.Regexp(c, `^Context: .*\nCluster: +default\nCommit: +`+revision[:7]+` Open the shop .* \(.* ago\)\n`+
			`Git: .*, last fetched \w+ ago\n`, e.Succeed("status"))
		assert.Regexp(c, `Deployment +\S+ +api +Progressing +api:0`, e.Holdfast("status", "deploy/api").Stdout, "it is only compared")
	})
	start := time.Now()
	text := e.Succeed("status", "deployments.apps/web")
	assert.Regexp(t, `Deployment +\S+ +web +Healthy +web:1`, text)
	assert.NotContains(t, text, "\x1b")
	assert.NotContains(t, text, "\nother")
	assert.Contains(t, e.Succeed("why", "w"+e.NS+"/w"), "Widget "+e.NS+"/w", "a custom kind's short name")
	pods := strings.Fields(e.Kubectl("get", "pods", "-l", "app=web", "-o", "name"))
	assert.Contains(t, e.Succeed("why", pods[0]), "Deployment "+e.NS+"/web")
	assert.Regexp(t, `Path: +cm/a,`, e.Succeed("why", "cm/a"), "a path counts before an object")
	assert.Regexp(t, `Path: +other,`, e.Succeed("why", "cm/"+e.NS+"-b/twin"))
	assert.Empty(t, e.Writes(start))

	assertRefused(e, 1, "is not held itself", "approve", pods[0])
	assertRefused(e, 1, "cm/"+e.NS+"-b/twin, in path other", "suspend", "cm/twin")
	assertRefused(e, 1, `the nearest is "deploy/web"`, "status", "deploy/wbe")
	assertRefused(e, 1, `the nearest path is "apps/web"`, "revert", "apps/wbe")
	// What a newer release has stored in another namespace hides no installation.
	e.KubectlWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: newer, labels: {holdfast.dev/record: inventory}, "+
		"annotations: {holdfast.dev/format: '99'}}}", "create", "--namespace", "$NS-b", "-f", "-")
	for _, args := range [][]string{
		{"status"}, {"history"}, {"why", "deploy/web"}, {"doctor"}, {"pause", "--all", "--reason", "x"}, {"sync"},
	} {
		assertRefused(e, 1, `the nearest is "default"`, append(args, "--cluster", "defaulx")...)
		assertRefused(e, 1, "-n means Holdfast's own namespace", append(args, "-n", e.NS)...)
	}
	assertRefused(e, 2, `the nearest is "default"`, "diff", "--cluster", "defaulx")
	assertRefused(e, 2, `the nearest is "default"`, "scan", "--cluster", "defaulx")

	assert.Equal(t, []string{"apps/web"}, completions(e, "rollback", "ap"))
	assert.Equal(t, []string{"deploy/api", "deploy/web"}, completions(e, "why", "deploy/"))
	assert.Equal(t, []string{"deployment/web"}, completions(e, "unlock", "apps/web", "dep"))
	assert.Equal(t, []string{"default"}, completions(e, "status", "--cluster", ""))
	assert.Empty(t, completions(e, "revert", "apps/web", ""))

	checkNarrowing(e)
	checkViewer(e)
}

// checkNarrowing shows that a command which is given one object leaves the others of its path alone.
func checkNarrowing(e *Env) {
	setValue(e, "a", "edited")
	setValue(e, "b", "edited")
	e.AwaitDrift("apps/web", "ConfigMap a: data.value: 1 -> edited", "ConfigMap b: data.value: 1 -> edited")
	e.Eventually(func(c *assert.CollectT) {
		why := e.Succeed("why", "cm/b")
		assert.Regexp(c, `(?s)File: +apps/web/web.yaml.*Open the shop.*1 -> edited.*Recent history:.* drift `, why)
		assert.NotContains(c, why, "ConfigMap "+e.NS+"/a")
	})
	assert.NotContains(e.T, e.Succeed("history", "cm/b"), "ConfigMap "+e.NS+"/a")
	assert.Contains(e.T, e.Holdfast("scan", "cm/b").Stdout, "apps/web")
	assert.Contains(e.T, e.Holdfast("diff", "cm/b").Stdout, "ConfigMap "+e.NS+"/b")
	e.Succeed("revert", "cm/b")
	e.AwaitDrift("apps/web", "ConfigMap a: data.value: 1 -> edited")
	e.Succeed("unlock", "apps/web", "--reason", "a hotfix")
	assertRefused(e, 1, "other objects have edits", "lock", "cm/b")
	assert.Contains(e.T, e.Succeed("lock", "configmap/a"), "follows Git again")

	const password = "c0rrect-h0rse-battery"
	e.AwaitReady(e.CommitAs("Set "+password, Files{
		"other/claims.yaml": Documents(Claim("one"), Claim("two")),
		"other/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: " + password + "}}",
	}))
	assert.NotContains(e.T, e.Succeed("status", "-o", "json")+e.Succeed("why", "secret/db"), password, "nor in a commit's subject")
	e.AwaitReason("other", e.Commit(nil, "other/claims.yaml"), status.PruneHeld)
	assertRefused(e, 1, "is not held", "approve", "ns/"+e.NS+"-b")
	e.Succeed("approve", "pvc/one")
	e.AwaitPath("other", func(c *assert.CollectT, path status.Path) {
		if assert.Len(c, path.Held, 1) {
			assert.Equal(c, "two", path.Held[0].Name)
		}
	})
}

// checkViewer shows what is left to someone who may read the state, and no workload.
func checkViewer(e *Env) {
	viewer := asAccount(e, "viewer", "get,list")
	e.Eventually(func(c *assert.CollectT) {
		var listing struct{ Objects []lookup.Object }
		result := e.Holdfast(append(viewer, "status", "deploy/web", "-o", "json")...)
		require.NoError(c, json.Unmarshal([]byte(result.Stdout), &listing), result.Stderr)
		web := listing.Objects[len(listing.Objects)-2]
		assert.Equal(c, []any{"web", []string{"web:1"}, "Healthy"}, []any{web.Name, web.Images, string(web.Health)})
		assert.Contains(c, web.Unread, "forbidden")
	})
	result := assertRefused(e, 1, "not all checks have passed", append(viewer, "doctor")...)
	assert.Regexp(e.T, `daemon +unknown .*\n +next: .*holdfast-operator`, result.Stdout)
}

func TestWatchFollowsARolloutAndEndsWhenInterrupted(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true"), "app/web.yaml": Deployment("web", "web:1")})
	daemon := e.Start()
	e.AwaitReason("app", first, status.WaitingForHealth)
	link, linked := NewLink(t, Cluster.Config().Host), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*link.Kubeconfig(e.Kubeconfig), linked))
	watch := e.StartExactly("status", "deploy/web", "--watch", "--kubeconfig", linked)
	watch.AwaitLog("WaitingForHealth")
	e.FinishRollout("web")
	watch.AwaitLog("app: Applied, and ready at " + first[:7])
	link.Stall()
	second := e.CommitAs("Release 2", Files{"app/web.yaml": Deployment("web", "web:2")})
	watch.AwaitLog("the status cannot be read")
	link.Restore()
	watch.AwaitLog("the status can be read again")
	watch.AwaitLog("commit " + second[:7] + " Release 2")
	watch.AwaitLog("/web is Progressing with web:2")
	e.FinishRollout("web")
	watch.AwaitLog("/web is Healthy with web:2")
	daemon.Stop()
	watch.AwaitLog("no daemon is running")
	assert.Contains(t, e.Succeed("why", "deploy/web"), "No daemon is running")

	// The paths are still followed while their objects cannot be listed.
	e.KubectlWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+e.Instance.Name("compared")+"}}",
		"create", "-n", e.Instance.Namespace, "-f", "-")
	watch.AwaitLog("the objects cannot be listed")
	stored, err := e.Store().ReadStatus(t.Context())
	require.NoError(t, err)
	stored.FetchError = "timeout"
	require.NoError(t, e.Store().WriteStatus(t.Context(), stored))
	watch.AwaitLog("the repository cannot be read: timeout")
	watch.Signal(syscall.SIGINT)
	assert.Zero(t, watch.Wait())
}

func TestTheStoredRepositoryStandsInForTheFlagAndGetsOnlyTheCredentialsForItsHost(t *testing.T) {
	e := New(t)
	assertRefused(e, 2, "name the repository with --repo", "sync")
	e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "1")})
	daemon := e.Start("--poll", "1h")
	e.AwaitField("configmap/a", ".data.value", "1")
	e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")})
	assert.Contains(t, e.Holdfast("scan").Stdout, "1 -> 2")
	// Without these, the folder that the commands run in is no work tree of the repository.
	git(e, "rm", "-rq", "holdfast.yaml", "app")
	assert.Contains(t, e.Holdfast("diff").Stdout, "1 -> 2")
	assert.Contains(t, e.Holdfast("diff", "cm/a").Stdout, "1 -> 2")
	assertRefused(e, 2, "nowhere is not a folder", "diff", "nowhere")
	e.Succeed("sync")
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))
	daemon.Stop()
	assertRefused(e, 2, "add --repo "+e.Repo.URL(), "sync")

	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, e.Git.CABundle(), 0o600))
	e.Variables = append(e.Variables, "HOLDFAST_GIT_TOKEN="+e.Git.Token(), "HOLDFAST_GIT_CA_FILE="+authority)
	withPassword := strings.Replace(e.Repo.HTTPSURL(), "://", "://bot:"+e.Git.Token()+"@", 1)
	stored, err := e.Store().ReadStatus(t.Context())
	require.NoError(t, err)
	stored.Source.Repo = withPassword
	require.NoError(t, e.Store().WriteStatus(t.Context(), stored))
	for _, command := range []string{"scan", "diff"} {
		result := assertRefused(e, 2, "to use them, add --repo "+e.Repo.HTTPSURL(), command)
		assert.NotContains(t, result.Stderr, e.Git.Token())
	}
	assert.NotContains(t, e.Succeed("status")+e.Succeed("status", "-o", "json"), e.Git.Token())
	stored.Source.Repo = e.Repo.HTTPSURL()
	require.NoError(t, e.Store().WriteStatus(t.Context(), stored))
	e.Succeed("diff", "--repo", e.Repo.HTTPSURL())
	git(e, "remote", "add", "upstream", e.Repo.HTTPSURL())
	e.Succeed("scan", "--record=false")

	key, hosts := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "known_hosts")
	require.NoError(t, os.WriteFile(key, e.Git.SSHKey(), 0o600))
	require.NoError(t, os.WriteFile(hosts, nil, 0o600))
	stored.Source.Repo = e.Repo.SSHURL()
	require.NoError(t, e.Store().WriteStatus(t.Context(), stored))
	assertRefused(e, 2, "known", "diff", "--ssh-key-file", key, "--known-hosts-file", hosts)
	require.NoError(t, os.WriteFile(hosts, []byte(strings.Join(e.Git.KnownHosts(), "\n")), 0o600))
	e.Succeed("diff", "--ssh-key-file", key, "--known-hosts-file", hosts)
}

func TestDiffTakesTheWorkTreeOfARepositoryWithoutAConfiguration(t *testing.T) {
	e := New(t)
	e.Commit(Files{"maps/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}, data: {value: one}}"})
	require.Zero(t, e.Sync().Code)
	writeUncommitted(e, Files{"maps/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}, data: {value: two}}"})
	assert.Contains(t, e.Holdfast("diff").Stdout, "one -> two")
}
