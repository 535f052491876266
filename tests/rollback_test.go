package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const refusedMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: refused}, data: {'no key': x}}"

// valueOfA is the file of the path that running deploys.
func valueOfA(value string, more ...string) Files {
	return Files{"app/all.yaml": Documents(append(more, ConfigMap("a", value))...)}
}

// awaitRolledBack waits until the path "app" has seen the head, and rests at an earlier commit.
func awaitRolledBack(e *Env, head, to string) status.Path {
	e.T.Helper()
	return e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, status.RolledBack, path.Condition(status.Ready).Reason, "%+v", path.Conditions)
		assert.Equal(c, []string{head, to, to}, []string{path.AttemptedRevision, path.Revision, path.LastHealthyRevision})
	})
}

func TestRollbackShowsItsChangesAndReturnsWhenTheyAreLive(t *testing.T) {
	e := New(t)
	good := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, drift: revert"),
		"app/web.yaml":  Deployment("web", "web:1"), "app/secret.yaml": secret("db", "password: "+canary+"-old"),
	})
	e.Start()
	e.AwaitField("deployment/web", Image, "web:1")
	assertRefused(e, 1, "no earlier commit is known", "rollback", "app")
	e.FinishRollout("web")
	assert.Equal(t, good, e.AwaitReady(good).Paths[0].LastHealthyRevision)
	uid := e.UID("secret/db")

	bad := e.Commit(Files{
		"app/web.yaml": Deployment("web", "web:2"), "app/secret.yaml": secret("db", "password: "+canary+"-new"),
		"app/new.yaml": ConfigMap("new", "1"),
	})
	assert.Equal(t, good, e.AwaitReason("app", bad, status.WaitingForHealth).LastHealthyRevision)
	output := e.Person("alice").Ask("rollback", "app", "--reason", "2 never starts")
	assertContainsAll(t, output, "web:2 -> web:1", "Secret "+e.NS+"/db", "2 to update, 1 to delete", "live and healthy at "+good[:7])
	assert.NotContains(t, output+storedState(e), canary)
	assert.Equal(t, "web:1", e.Field("deployment/web", Image))
	assert.False(t, e.Exists("configmap/new"))
	assert.Equal(t, uid, e.UID("secret/db"))
	assert.Equal(t, canary+"-old", e.Kubectl("get", "secret/db", "-o", "go-template={{base64decode .data.password}}"))
	path := awaitRolledBack(e, bad, good)
	assert.Equal(t, bad, path.ChangedRevision)
	assertContainsAll(t, path.Condition(status.Ready).Message, "alice", "2 never starts")
	assert.Equal(t, "rollback", typesOf(history(e, "--type", "rollback")))
	assert.Equal(t, 1, e.Holdfast("status", "--wait", "--revision", bad).Code)

	e.Kubectl("set", "image", "deployment/web", "app=web:hand")
	e.AwaitField("deployment/web", Image, "web:1")
	e.Succeed("resume", "app")
	e.AwaitField("deployment/web", Image, "web:2")
}

func TestRollbackGoesBackOneHealthyVersionAtATimeOrWhereItIsTold(t *testing.T) {
	e := New(t)
	unrenderable := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": "kind: [unclosed"})
	empty := e.Commit(Files{"README": "app is gone"}, "app")
	refused := e.Commit(valueOfA("0", refusedMap))
	first := e.Commit(valueOfA("1"))
	git(e, "checkout", "-b", "unreviewed")
	unreviewed := e.Commit(valueOfA("unreviewed"))
	git(e, "checkout", "main")
	e.Start()
	e.AwaitReady(first)
	second := e.Deploy(valueOfA("2"))
	third := e.Deploy(valueOfA("3"))

	for to, why := range map[string]string{
		unrenderable: "does not render", empty: "declares nothing", unreviewed: "not in the recent history", third: "is the newest",
	} {
		assertRefused(e, 1, why, "rollback", "app", "--to", to)
	}
	e.Succeed("suspend", "app", "--reason", "moving")
	assertRefused(e, 1, "it is suspended", "rollback", "app")
	e.Succeed("resume", "app")
	assert.Empty(t, history(e, "--type", "rollback"))

	e.Succeed("pause", "app", "--reason", "the sale")
	assert.Contains(t, e.Succeed("rollback", "app"), "data.value: 3 -> 2")
	awaitRolledBack(e, third, second)
	assert.Contains(t, e.Succeed("rollback", "app"), "data.value: 2 -> 1")
	awaitRolledBack(e, third, first)
	assertRefused(e, 1, "no earlier commit is known", "rollback", "app")
	assert.Contains(t, e.Succeed("rollback", "app", "--to", second[:7]), "data.value: 1 -> 2")
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))

	assertRefused(e, 1, "the rollback has failed (ApplyFailed)", "rollback", "app", "--to", refused)
	assert.Contains(t, e.Succeed("rollback", "app"), "live and healthy at "+second[:7])
}

func TestRollbackHoldsUntilACommitChangesThePath(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	good := e.Commit(Files{
		"holdfast.yaml":          Config("path: app", "path: other"),
		"app/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [a.yaml]",
		"base/a.yaml": ConfigMap("a", "good"), "other/b.yaml": ConfigMap("b", "1"),
	})
	daemon := e.Start()
	e.AwaitReady(good)
	bad := e.Deploy(Files{"base/a.yaml": ConfigMap("a", "bad")})
	e.Succeed("rollback", "app")
	assert.Contains(t, awaitCommitStatus(e, github, bad, "holdfast/default/app/sync", "failure").Description, "rolled back")

	start := time.Now()
	unrelated := e.Commit(Files{"other/b.yaml": ConfigMap("b", "2"), "base/README": "nothing reads this"})
	assert.Equal(t, bad, awaitRolledBack(e, unrelated, good).ChangedRevision)
	e.AwaitReason("other", unrelated, status.Applied)
	assertContainsAll(t, e.Holdfast("diff", "app").Stdout, "would update, but rolled back to "+good[:7])
	daemon.Stop()
	assert.Equal(t, 1, e.Sync().Code)
	daemon = e.Start()
	awaitRolledBack(e, e.Commit(Files{"README": "1"}), good)
	assert.Equal(t, []string{"patch configmaps/b"}, e.Writes(start))

	mending := openPull(e, github, githubserver.Issue{}, Files{"base/a.yaml": ConfigMap("a", "mended")})
	mending.deliver(daemon, "opened")
	_, comment := mending.awaitPreview("success")
	assert.Contains(t, comment, "1 to update")
	assert.NotContains(t, comment, "rolled back")
	git(e, "checkout", mending.branch)
	assertContainsAll(t, e.Holdfast("diff", "app").Stdout, "data.value: good -> mended", "1 to update")
	git(e, "checkout", "main")
	assert.Empty(t, e.AwaitReady(mending.merge()).Paths[0].Overrides)
	assert.Equal(t, "mended", e.Field("configmap/a", ".data.value"))
	assert.Equal(t, "failure", github.LatestStatus(bad, "holdfast/default/app/sync").State)

	e.Succeed("rollback", "app")
	daemon.Stop()
	e.Commit(Files{"app/kustomization.yaml": "{resources: [../base], commonAnnotations: {by: folder}}"})
	assert.Zero(t, e.Sync().Code)
	assert.Equal(t, "folder", e.Field("configmap/a", ".metadata.annotations.by"))
}

func TestRollbackOfAFailedCommitIsAutomaticAndHappensOnce(t *testing.T) {
	for name, c := range map[string]struct {
		manifest, timeout, cause string
		fail                     func(*Env)
	}{
		"a timeout":       {manifest: Deployment("web", "web:1"), timeout: "2s", cause: "Deployment"},
		"a refused write": {manifest: refusedMap, timeout: "5m", cause: "refused"},
		"a failed Job": {
			manifest: job("task:1", "backoffLimit: 0,"), timeout: "5m", cause: "Job",
			fail: func(e *Env) { endJob(e, "once", "", "Failed") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			github, chat := startGitHub(e), startChat(e)
			good := e.Commit(Files{
				"holdfast.yaml": Config("path: app, wait: true, onFailure: rollback, notify: [issue, chat], timeout: "+c.timeout,
					"path: user, dependsOn: [app]"),
				"app/all.yaml": ConfigMap("a", "good"), "user/b.yaml": ConfigMap("b", "good"),
			})
			daemon := e.Start()
			e.AwaitReady(good)
			bad := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "bad"), c.manifest), "user/b.yaml": ConfigMap("b", "bad")})
			if c.fail != nil {
				c.fail(e)
			}
			path := awaitRolledBack(e, bad, good)
			assertContainsAll(t, path.Condition(status.Ready).Message, "commit "+bad[:7]+" failed", c.cause)
			assert.Equal(t, 1, path.Objects)
			assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
			e.AwaitReason("user", bad, status.WaitingForDependency)
			awaitIssue(e, github, "open", "The path was rolled back")
			awaitChat(e, chat, "app: failed at commit "+bad[:7]+" (RolledBack)")
			e.Eventually(func(c *assert.CollectT) {
				assert.Contains(c, github.LatestStatus(bad, "holdfast/default/app/sync").Description, "rolled back to "+good[:7])
				assert.Contains(c, github.LatestStatus(bad, "holdfast/default").Description, "1 rolled back")
			})
			awaitMetrics(e, daemon, map[string]float64{`holdfast_paths{state="failed"}`: 2})

			start := time.Now()
			daemon.Stop()
			e.Start()
			unrelated := e.Commit(Files{"README": "1"})
			awaitRolledBack(e, unrelated, good)
			e.AwaitReason("user", unrelated, status.WaitingForDependency)
			assert.Empty(t, e.Writes(start))
			assert.Equal(t, "good", e.Field("configmap/b", ".data.value"))

			mended := e.Deploy(valueOfA("mended"))
			assert.Equal(t, "bad", e.Field("configmap/b", ".data.value"))
			awaitCommitStatus(e, github, mended, "holdfast/default", "success")
			awaitIssue(e, github, "closed", "ready again")
			awaitChat(e, chat, "app: ready again")
			assert.Equal(t, 1, strings.Count(chat(), "(RolledBack)"), chat())
			assert.Equal(t, "rollback", typesOf(history(e, "--type", "rollback")))
			told := chat() + daemon.Log() + fmt.Sprint(github.Statuses(bad), github.Issues())
			assert.NotContains(t, told, "no key", "the server's words stay in the cluster")
			for _, shown := range github.Statuses(bad) {
				assert.NotEqual(t, "success", shown.State, "%+v", shown)
			}
			assert.Contains(t, github.LatestStatus(bad, "holdfast/default/app/sync").Description, "rolled back")
		})
	}
}

func TestRollbackAfterATimeoutHasATimeoutOfItsOwn(t *testing.T) {
	e := New(t)
	web := func(image string) Files {
		return Files{"app/web.yaml": strings.Replace(Deployment("web", image), "spec:\n", "spec:\n  strategy: {type: Recreate}\n", 1)}
	}
	e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true, onFailure: rollback, timeout: 20s")})
	good := e.Commit(web("web:1"))
	e.Start()
	e.AwaitField("deployment/web", Image, "web:1")
	e.FinishRollout("web")
	e.AwaitReady(good)
	bad := e.Commit(web("web:2"))
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, status.RollingBack, path.Condition(status.Ready).Reason)
		assert.Equal(c, good, path.Revision)
		assert.False(c, path.Healthy)
	})
	assert.Equal(t, "web:1", e.Field("deployment/web", Image))
	e.FinishRollout("web")
	assert.True(t, awaitRolledBack(e, bad, good).Healthy)
}

func TestRollbackLeavesAVersionThatWasHealthyAndAPathThatStays(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, onFailure: rollback, timeout: 2s", "path: stays"),
		"app/all.yaml":  ConfigMap("a", "1"), "stays/all.yaml": ConfigMap("b", "1"),
	})
	e.Start()
	e.AwaitReady(first)
	second := e.Commit(Files{"app/all.yaml": ConfigMap("a", "2"), "stays/all.yaml": Documents(ConfigMap("b", "2"), refusedMap)})
	e.AwaitReason("app", second, status.Applied)
	assert.Equal(t, first, e.AwaitReason("stays", second, status.ApplyFailed).LastHealthyRevision)
	e.Kubectl("delete", "configmap/a")
	e.AwaitReason("app", second, status.Missing)
	e.AwaitReason("app", e.Commit(Files{"README": "1"}), status.Missing)
	assert.Empty(t, history(e, "--type", "rollback"))
}

func TestRollbackWithinASyncFailsThatSync(t *testing.T) {
	e := New(t)
	good := e.Commit(Files{"holdfast.yaml": Config("path: app, onFailure: rollback"), "app/all.yaml": ConfigMap("a", "good")})
	require.Zero(t, e.Sync().Code)
	bad := e.Commit(valueOfA("bad", refusedMap))
	result := e.Sync()
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stdout+result.Stderr, "rolled back to "+good[:7])
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
	awaitRolledBack(e, bad, good)

	start := time.Now()
	assert.Equal(t, 1, e.Sync().Code)
	assert.Empty(t, e.Writes(start))
	assertRefused(e, 1, "no daemon is running", "rollback", "app")
	e.Succeed("resume", "app")
	assert.Equal(t, 1, e.Sync().Code)
	assert.Equal(t, "rollback rollback", typesOf(history(e, "--type", "rollback")), "to resume tries the commit once more")
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))

	worse := e.Commit(valueOfA("worse", refusedMap))
	assert.Equal(t, 1, e.Sync().Code)
	assert.Equal(t, worse, awaitRolledBack(e, worse, good).ChangedRevision)
	assert.Contains(t, e.Holdfast("diff").Stdout, "would update, but rolled back")
	e.Commit(Files{"holdfast.yaml": Config("path: app, onFailure: stay")})
	assert.NotContains(t, e.Holdfast("diff").Stdout, "rolled back")
	assert.Equal(t, 1, e.Sync().Code)
	assert.Equal(t, "worse", e.Field("configmap/a", ".data.value"), "after a failure, any new setting is worth another try")
}

func TestRollbackKeepsThePruneGuards(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "1"), ConfigMap("b", "1"))
	good := e.Path("app").Revision
	bad := e.Deploy(valueOfA("2", ConfigMap("b", "1"), Claim("data")))
	result := assertRefused(e, 1, "holdfast approve app", "rollback", "app")
	assertContainsAll(t, result.Stdout, "1 to update", "1 held")
	awaitHeld(e, "app", bad, "PersistentVolumeClaim data: HoldsData")
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
	assert.True(t, e.Exists("persistentvolumeclaim/data"))
	e.Succeed("approve", "app")
	awaitRolledBack(e, bad, good)
	assert.False(t, e.Exists("persistentvolumeclaim/data"))
}

func TestRollbackWorksWhileGitIsDown(t *testing.T) {
	e, cache := New(t), t.TempDir()
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: revert", "path: other", "path: pinned"), "other/all.yaml": ConfigMap("other", "1"),
		"app/all.yaml": Documents(ConfigMap("a", "1"), ConfigMap("b", "1")), "pinned/all.yaml": ConfigMap("pinned", "1"),
	})
	daemon := e.Start("--cache-dir", cache)
	e.AwaitReady(first)
	second := e.Deploy(valueOfA("2", ConfigMap("b", "1"), ConfigMap("c", "1")))
	third := e.Deploy(valueOfA("3", ConfigMap("b", "1"), ConfigMap("c", "1"), ConfigMap("d", "1")))
	e.Succeed("pin", "pinned", "--revision", first)
	e.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	daemon.AwaitLog("cannot read the repository")
	assert.Contains(t, e.Succeed("rollback", "app"), "data.value: 3 -> 2")
	awaitRolledBack(e, third, second)
	assert.False(t, e.Exists("configmap/d"))

	daemon.Stop()
	daemon = e.Start("--cache-dir", cache)
	daemon.AwaitLog("cannot read the repository")
	assert.Contains(t, e.Succeed("rollback", "app"), "data.value: 2 -> 1")
	awaitRolledBack(e, third, first)
	assert.False(t, e.Exists("configmap/c"))
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "1")

	daemon.Stop()
	e.Start("--cache-dir", t.TempDir()).AwaitLog("cannot read the repository")
	assert.Equal(t, 1, e.Holdfast("rollback", "app", "--to", second).Code, "without the cache there is nothing to render")
	e.Git.SetFault(gitserver.Fault{})
	awaitRolledBack(e, e.Commit(Files{"README": "1"}), first)
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
}

func TestRollbackAndPinDoNotWaitForAFailedDependency(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: db", "path: app, dependsOn: [db]"),
		"db/all.yaml":   ConfigMap("db", "1"), "app/all.yaml": ConfigMap("a", "1"),
	})
	e.Start()
	e.AwaitReady(first)
	second := e.Deploy(valueOfA("2"))
	e.Deploy(valueOfA("3"))
	broken := e.Commit(Files{"db/refused.yaml": refusedMap})
	e.AwaitReason("db", broken, status.ApplyFailed)
	e.Succeed("rollback", "app", "--to", second)
	assert.Equal(t, "2", e.Field("configmap/a", ".data.value"))
	e.Succeed("pin", "app", "--revision", first)
	e.AwaitField("configmap/a", ".data.value", "1")
	assert.Len(t, e.AwaitReason("app", broken, status.Pinned).Overrides, 1)
	assert.Contains(t, e.Succeed("rollback", "app", "--to", first), "1 unchanged", "a rollback takes the place of a pin")
}

func TestRollbackWorksWhileTheNewestCommitIsUnusable(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "1"))
	first := e.Path("app").Revision
	second := e.Deploy(valueOfA("2"))
	broken := e.Commit(Files{"app/all.yaml": "kind: [unclosed"})
	e.AwaitReason("app", broken, status.RenderFailed)
	assert.Contains(t, e.Succeed("rollback", "app"), "live and healthy at "+second[:7])
	awaitRolledBack(e, e.Commit(Files{"README": "1"}), second)

	e.AwaitReason("app", e.Commit(Files{"holdfast.yaml": "version: none\n"}), status.ConfigInvalid)
	assert.Contains(t, e.Succeed("rollback", "app"), "live and healthy at "+first[:7])
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
}

func TestRollbackRunsTheEarlierVersionOfAJobAgain(t *testing.T) {
	e := New(t)
	good := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, onFailure: rollback, recreate: true"),
		"app/job.yaml":  job("task:1", "backoffLimit: 0,"),
	})
	e.Start()
	first := endJob(e, "once", "", "Succeeded")
	e.AwaitReady(good)
	bad := e.Commit(Files{"app/job.yaml": job("task:2", "backoffLimit: 0,")})
	failed := endJob(e, "once", first, "Failed")
	endJob(e, "once", failed, "Succeeded")
	awaitRolledBack(e, bad, good)
	assert.Equal(t, "task:1", e.Field("job/once", Image))
}

func TestRollbackHasTheRightsOfTheNewestCommit(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	running(e, "prune: always", ConfigMap("a", "1"), Service("web"))
	first := e.Path("app").Revision
	e.Deploy(valueOfA("2"))
	e.Deploy(Files{"holdfast.yaml": Config("path: app, serviceAccount: $NS/team")})
	assertRefused(e, 1, "the rollback has failed (ApplyFailed)", "rollback", "app", "--to", first)
	assert.False(t, e.Exists("service/web"))
}

func TestRollbackInAWaveKeepsTheCommitFromLaterOnes(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("ring: canary")
	south.Join("ring: main")
	good := e.Commit(Files{
		"holdfast.yaml": Config("path: app, clusters: ring, waves: [ring=canary], onFailure: rollback"),
		"app/all.yaml":  ConfigMap("a", "good"),
	})
	e.Start("--hub")
	awaitAll(good, north, south)
	start := time.Now()
	for _, files := range []Files{valueOfA("bad", refusedMap), {"README": "1"}} {
		head := e.Commit(files)
		awaitRolledBack(north.Env, head, good)
		south.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
			assert.Equal(c, head, path.AttemptedRevision)
			assert.Contains(c, path.Condition(status.Ready).Message, "the rollout has stopped in the wave ring=canary, at cluster north")
		})
	}
	assert.Empty(t, south.Writes(start))
	assert.Equal(t, "good", north.Field("configmap/a", ".data.value"))
	awaitAll(e.Commit(valueOfA("mended")), north, south)
	e.Succeed("rollback", "app", "--cluster", "south")
	assert.Equal(t, "good", south.Field("configmap/a", ".data.value"))
	assert.Equal(t, "mended", north.Field("configmap/a", ".data.value"))
}

func TestRollbackAfterAnAutomaticOneGoesNoFurther(t *testing.T) {
	e := New(t)
	e.Commit(Files{"holdfast.yaml": Config("path: app, onFailure: rollback"), "app/all.yaml": ConfigMap("a", "old")})
	e.Start()
	e.Deploy(Files{"README": "1"})
	good := e.Deploy(valueOfA("good"))
	bad := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "bad"), refusedMap)})
	awaitRolledBack(e, bad, good)
	assert.Contains(t, e.Succeed("rollback", "app"), "live and healthy at "+good[:7])
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
}
