package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// deniedUntil returns the setting for a yearly window that began an hour ago.
func deniedUntil(end time.Time) string {
	start := time.Now().UTC().Add(-time.Hour).Truncate(time.Minute)
	return fmt.Sprintf(`windows: [{deny: "%s *", for: %s}]`, start.Format("4 15 2 1"), end.Sub(start))
}

func until(end time.Time) string { return "until " + end.UTC().Format("2006-01-02 15:04:05 UTC") }

func TestAPauseKeepsCommitsBackAndRevertsToWhatWasApplied(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: revert",
		ConfigMap("a", "1"), secret("db", "password: first"), ConfigMap("old", "1"), secret("gone", "k: v"))
	assert.Equal(t, 2, e.Holdfast("pause", "app").Code, "it needs a reason")
	assert.Equal(t, 2, e.Holdfast("pause", "--reason", "x").Code, "it needs a path")
	assert.Contains(t, e.Holdfast("pause", "app", "nothing", "--reason", "x").Stderr, `no path "nothing"`)
	assert.Empty(t, e.Path("app").Overrides)
	assert.Contains(t, e.Person("on-call").Ask("pause", "app", "--reason", "the sale"), "app is paused by on-call: the sale")
	live := e.Deploy(Files{"README.md": "This does not change the path, which stays ready."})

	revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "2"), secret("db", "password: second"), ConfigMap("new", "1"))})
	assertProtected := func() {
		t.Helper()
		path := e.AwaitReason("app", revision, status.Paused)
		assert.Equal(t, "until it is resumed: the path is paused by on-call: the sale", path.Condition(status.Ready).Message)
		assert.Equal(t, live, path.Revision)
		setValue(e, "a", "hand")
		e.Patch("secret/db", "kubectl-patch", `{"stringData":{"password":"hand"}}`)
		e.Kubectl("delete", "configmap/old", "secret/gone")
		e.AwaitField("configmap/a", ".data.value", "1")
		e.AwaitField("secret/db", ".data.password", "Zmlyc3Q=")
		e.AwaitField("configmap/old", ".data.value", "1")
		e.AwaitField("secret/gone", ".data.k", "dg==")
		e.AwaitDrift("app")
		awaitSynced(e, "app", status.SyncActive)
		assert.False(t, e.Exists("configmap/new"))
	}
	assertProtected()
	daemon.Stop()
	e.Start()
	assertProtected()
	awaitIdle(e)
	assertStops(e, revision)
	assertArrives(e, live)

	assert.Contains(t, e.Succeed("resume", "app"), "follows Git again")
	assertArrives(e, revision)
	assert.Equal(t, []string{"2", "c2Vjb25k", Absent, "1"}, []string{
		e.Field("configmap/a", ".data.value"), e.Field("secret/db", ".data.password"), e.UID("configmap/old"),
		e.Field("configmap/new", ".data.value"),
	})
}

func TestAWindowKeepsCommitsBackWhileEditsAreBlocked(t *testing.T) {
	e := New(t)
	withAdmission(e)
	daemon := blocking(e, "", ConfigMap("a", "1"), ConfigMap("old", "1"), secret("db", "password: first"))
	user := e.Person("second")
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: block, " + deniedUntil(time.Now().Add(time.Hour).Truncate(time.Second))),
		"app/all.yaml":  Documents(ConfigMap("a", "2"), secret("db", "password: second")),
	})
	assertBlocked := func() {
		t.Helper()
		e.AwaitReason("app", revision, status.OutsideWindow)
		awaitSynced(e, "app", status.SyncActive)
		denial(user, "patch", "configmap/a", "-p", `{"data":{"value":"hand"}}`)
		denial(user, "patch", "configmap/a", "-p", `{"data":{"value":"2"}}`)
		denial(user, "patch", "secret/db", "-p", `{"stringData":{"password":"hand"}}`)
		denial(user, "delete", "configmap/old")
	}
	assertBlocked()
	daemon.Stop()
	e.Start()
	revision = e.Commit(Files{"README.md": "The next daemon is at work once it has seen this."})
	assertBlocked()

	opens := time.Now().Add(8 * time.Second).Truncate(time.Second)
	revision = e.Commit(Files{"holdfast.yaml": Config("path: app, drift: block, " + deniedUntil(opens))})
	e.AwaitField("configmap/a", ".data.value", "2")
	assert.False(t, time.Now().Before(opens))
	assert.Empty(t, e.AwaitReady(revision).Paths[0].Notes)
	assert.False(t, e.Exists("configmap/old"))
}

func TestEveryReportOfAFreezeSaysUntilWhen(t *testing.T) {
	t.Parallel()
	for _, reason := range []status.Reason{status.Paused, status.OutsideWindow} {
		t.Run(string(reason), func(t *testing.T) {
			e := New(t)
			github := startGitHub(e)
			daemon := running(e, "drift: revert", ConfigMap("a", "1"), ConfigMap("b", "1"))
			end := time.Now().Add(2 * time.Hour).Truncate(time.Second)
			if reason == status.Paused {
				assert.Contains(t, e.Succeed("pause", "app", "--reason", "the sale", "--for", "2h"), " until 2")
				end = e.Path("app").Overrides[0].Until
				assert.WithinDuration(t, time.Now().Add(2*time.Hour), end, Patience)
			} else {
				e.Deploy(Files{"holdfast.yaml": Config("path: app, drift: revert, " + deniedUntil(end))})
			}
			assert.Contains(t, e.Succeed("status"), until(end), "even while nothing is kept back")

			p := openPull(e, github, githubserver.Issue{}, Files{"app/all.yaml": Documents(ConfigMap("a", "2"), ConfigMap("b", "1"))})
			description, comment := p.awaitPreview("success")
			assertContainsAll(t, comment, "would update, but", until(end))
			assert.Contains(t, description, until(end))
			revision := p.merge()
			for _, context := range []string{"holdfast/default/app/sync", "holdfast/default"} {
				e.Eventually(func(c *assert.CollectT) {
					shown := github.LatestStatus(revision, context)
					assert.Contains(c, shown.State+" "+shown.Description, "pending "+string(reason)+": "+until(end))
				})
			}
			assertContainsAll(t, assertStops(e, revision), string(reason), until(end))
			assertContainsAll(t, e.Holdfast("diff").Stdout, "would update, but", until(end))
			assertSyncSaysSo := func() {
				t.Helper()
				result := e.Sync()
				assert.Equal(t, 1, result.Code, result.Stderr)
				assertContainsAll(t, result.Stdout, "1 skipped", until(end))
			}
			assertSyncSaysSo()
			daemon.Stop()
			assertSyncSaysSo()
			assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
			assert.Len(t, github.Issues(), 1, "a freeze is no failure, so there is only the pull request")
		})
	}
}

func TestAPauseHoldsDependantsAndEndsByItself(t *testing.T) {
	e := New(t)
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: base", "path: app, dependsOn: [base]", "path: top, dependsOn: [app]"),
		"base/a.yaml":   ConfigMap("base", "1"), "app/a.yaml": ConfigMap("app", "1"), "top/a.yaml": ConfigMap("top", "1"),
	})
	e.Succeed("pause", "base", "--reason", "the sale")
	e.Deploy(Files{"app/a.yaml": ConfigMap("app", "2")})

	revision := e.Commit(Files{"base/a.yaml": ConfigMap("base", "2"), "top/a.yaml": ConfigMap("top", "2")})
	awaitMessage(e, "top", status.Paused, "until it is resumed: it depends on base, which is paused")
	assertStops(e, revision, "top")
	assertArrives(e, revision, "app")
	assert.Equal(t, "1", e.Field("configmap/top", ".data.value"))

	e.Succeed("pause", "base", "--reason", "not so long", "--for", "1h")
	awaitMessage(e, "top", status.Paused, "not so long")
	e.Succeed("pause", "base", "--reason", "nearly over", "--for", "3s")
	assert.Empty(t, e.AwaitReady(revision).Paths[1].Overrides)
	assert.Equal(t, "2", e.Field("configmap/top", ".data.value"))
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "pause pause pause resume", typesOf(history(e, "--type", "pause,resume")))
	})
}

func TestAPauseOfAllPathsCoversThoseThatComeAndGo(t *testing.T) {
	e := New(t)
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml":    Config("path: apps/*, prune: always, drift: revert"),
		"apps/free/a.yaml": ConfigMap("free", "1"), "apps/goes/a.yaml": ConfigMap("goes", "1"), "apps/held/a.yaml": ConfigMap("held", "1"),
	})
	e.Succeed("suspend", "apps/held")
	assert.Contains(t, e.Succeed("pause", "--all", "--reason", "the quarter ends"), "all paths are paused")
	revision := e.Commit(Files{"apps/free/a.yaml": ConfigMap("free", "2"), "apps/new/a.yaml": ConfigMap("new", "1")}, "apps/goes")
	for _, name := range []string{"apps/free", "apps/goes", "apps/new"} {
		e.AwaitReason(name, revision, status.Paused)
	}
	e.Succeed("resume", "apps/free")
	e.AwaitField("configmap/free", ".data.value", "2")

	daemon.Stop()
	e.Start()
	revision = e.Commit(Files{"apps/free/a.yaml": ConfigMap("free", "3")})
	assertArrives(e, revision, "apps/free")
	e.AwaitReason("apps/goes", revision, status.Paused)
	e.AwaitReason("apps/new", revision, status.Paused)
	setValue(e, "goes", "hand")
	e.AwaitField("configmap/goes", ".data.value", "1")
	assert.False(t, e.Exists("configmap/new"))

	assert.Contains(t, e.Succeed("resume", "--all"), "no path is paused")
	e.AwaitGone("configmap/goes")
	e.AwaitField("configmap/new", ".data.value", "1")
	overrides := e.AwaitReason("apps/held", revision, status.Suspended).Overrides
	require.Len(t, overrides, 1)
	assert.Equal(t, status.Suspended, overrides[0].Kind)
}

func TestAPauseOfAllPathsCoversAHubsClusters(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("env: prod")
	south.Join("env: prod")
	first := e.Commit(Files{"holdfast.yaml": Config(`path: app, clusters: "*"`), "app/a.yaml": ConfigMap("a", "1")})
	e.Start("--hub")
	awaitAll(first, north, south)
	e.AwaitReady(first)
	e.Succeed("pause", "--all", "--reason", "the quarter ends")
	revision := e.Commit(Files{"app/a.yaml": ConfigMap("a", "2")})
	for _, cluster := range []*Env{e, north.Env, south.Env} {
		cluster.AwaitReason("app", revision, status.Paused)
		assert.Equal(t, "1", cluster.Field("configmap/a", ".data.value"))
	}
	e.Succeed("resume", "--all", "--cluster", "north")
	north.AwaitReady(revision)
	assertStops(e, revision)
	e.Succeed("resume", "--all")
	assertArrives(e, revision)
}

func TestARolloutThatHasBegunOutlastsAWindowButNotAPause(t *testing.T) {
	t.Parallel()
	begin := func(e *Env) string {
		after := annotated("config.kubernetes.io/depends-on: apps/namespaces/$NS/Deployment/web", ConfigMap("after", "1"))
		revision := e.Commit(Files{
			"holdfast.yaml": Config("path: app, wait: true"), "app/all.yaml": Documents(Deployment("web", "web:1"), after),
		})
		e.Start()
		e.AwaitReason("app", revision, status.WaitingForDependency)
		return revision
	}
	t.Run("window", func(t *testing.T) {
		e := New(t)
		begin(e)
		revision := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true, " + deniedUntil(time.Now().Add(time.Hour)))})
		e.AwaitReason("app", revision, status.WaitingForDependency)
		setPods(e, "web", podReady)
		e.AwaitReady(revision)
		assert.True(t, e.Exists("configmap/after"))
		e.AwaitReason("app", e.Commit(Files{"app/more.yaml": ConfigMap("more", "1")}), status.OutsideWindow)
	})
	t.Run("pause", func(t *testing.T) {
		e := New(t)
		revision := begin(e)
		e.Succeed("pause", "app", "--reason", "stop")
		setPods(e, "web", podReady)
		e.AwaitField("deployment/web", ".status.availableReplicas", "2")
		awaitIdle(e)
		e.AwaitReason("app", revision, status.Paused)
		assert.False(t, e.Exists("configmap/after"))
		e.Succeed("resume", "app")
		e.AwaitReady(revision)
	})
}

func TestAFrozenPathStaysProtectedAndTellsOfItsHealthWhateverIsCommitted(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, timeout: 2s, drift: revert"),
		"app/all.yaml":  Documents(Deployment("web", "web:1"), ConfigMap("a", "1")),
	})
	e.Start()
	setPods(e, "web", podReady)
	e.AwaitReady(first)
	e.Succeed("pause", "app", "--reason", "the sale")
	revision := e.Commit(Files{"app/all.yaml": ConfigMap("a", "2")})
	e.AwaitReason("app", revision, status.Paused)
	setPods(e, "web", podNotReady)
	e.AwaitReason("app", revision, status.Unhealthy)
	setPods(e, "web", podReady)
	e.AwaitReason("app", revision, status.Paused)

	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": "kind: ["}), status.RenderFailed)
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "1")
	e.Deploy(Files{"app/all.yaml": Documents(Deployment("web", "web:1"), ConfigMap("a", "1"))})
}

func TestAFrozenChartRunsNoHookAndKeepsItsGeneratedValues(t *testing.T) {
	e := New(t)
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: app, drift: revert"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "value: a",
		"app/templates/all.yaml":  lookingUpTemplates,
		"app/templates/hook.yaml": annotated("helm.sh/hook: pre-upgrade", ConfigMap("hook", "1")),
	})
	password := e.Field("secret/kept", ".data.password")
	e.Succeed("pause", "app", "--reason", "the sale")
	revision := e.Commit(Files{"app/values.yaml": "value: b"})
	e.AwaitReason("app", revision, status.Paused)
	daemon.Stop()
	e.Start()
	e.Patch("secret/kept", "kubectl-patch", `{"stringData":{"password":"hand"}}`)
	e.AwaitField("secret/kept", ".data.password", password)
	e.AwaitReason("app", revision, status.Paused)
	assert.False(t, e.Exists("configmap/hook"))

	e.Succeed("resume", "app")
	e.AwaitReady(revision)
	assert.True(t, e.Exists("configmap/hook"))
	assert.Equal(t, []string{"b", password}, []string{e.Field("configmap/sums", ".data.value"), e.Field("secret/kept", ".data.password")})
}

func TestARollbackGoesThroughAFreezeAndWhatFollowsItDoesNot(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("a", "1"))
	e.Deploy(Files{"app/all.yaml": ConfigMap("a", "2")})
	e.Succeed("pause", "app", "--reason", "the sale")
	e.Succeed("rollback", "app")
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))

	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": ConfigMap("a", "3")}), status.Paused)
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "1")
}
