package tests

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestUnlockStopsBlockingRevertingAndDeployingUntilLock(t *testing.T) {
	e := New(t)
	withAdmission(e)
	github := startGitHub(e)
	daemon := blocking(e, "", ConfigMap("a", "git"), ConfigMap("b", "git"), ConfigMap("old", "1"))
	user := e.Person("on-call")
	assert.Equal(t, 2, e.Holdfast("unlock", "app").Code, "it needs a reason")
	assert.Contains(t, e.Holdfast("unlock", "app", "configmap/nothing", "--reason", "x").Stderr, "has no object configmap/nothing")

	assert.Contains(t, user.Ask("unlock", "app", "configmap/a", "--reason", "the outage"),
		e.Expand("app is unlocked for ConfigMap $NS/a by on-call until "))
	assert.Contains(t, user.Do("patch", "configmap/a", "-p", `{"data":{"more":"hand"}}`), "reverted when the unlock ends")
	denial(user, "patch", "configmap/b", "-p", `{"data":{"more":"hand"}}`)
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--type", "unlock"), 1) })
	daemon.Kill()
	onState(e, "delete", "lease", "--all")
	e.Start()
	revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "new"), ConfigMap("b", "new"))})
	assert.Contains(t, e.AwaitReason("app", revision, status.Unlocked).Condition(status.Ready).Message,
		"Git has changed, and is not applied")
	assert.Equal(t, status.Unlocked, e.AwaitDrift("app", "ConfigMap a: data.more: (unset) -> hand").Drifted[0].Reason)
	assert.Equal(t, []string{"git", "new", "1"},
		[]string{e.Field("configmap/a", ".data.value"), e.Field("configmap/b", ".data.value"), e.Field("configmap/old", ".data.value")})
	assert.Contains(t, e.Succeed("status"), "the outage")
	assert.Contains(t, e.Holdfast("diff").Stdout, "would update, but unlocked")
	e.Eventually(func(c *assert.CollectT) {
		shown := github.LatestStatus(revision, "holdfast/default/app/sync")
		assert.Contains(c, shown.State+" "+shown.Description, "pending Unlocked: Git has changed, and is not applied until 2")
	})
	awaitIssue(e, github, "open", "the outage")

	assert.Contains(t, user.Ask("lock", "app"), "follows Git again")
	e.AwaitField("configmap/a", ".data", `{"value":"new"}`)
	e.AwaitGone("configmap/old")
	awaitIssue(e, github, "closed", "")
	denial(user, "delete", "configmap/a")
	assert.Contains(t, e.Holdfast("lock", "app").Stderr, "nothing to lock")
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--type", "unlock,lock", "--user", "on-call"), 2) })
}

func TestUnlockWarnsAndEndsByItself(t *testing.T) {
	e := New(t)
	running(e, "drift: revert", ConfigMap("a", "git")).Stop()
	assert.Contains(t, e.Succeed("unlock", "app", "--reason", "asked while no daemon ran"), "stored")
	setValue(e, "a", "hand")
	e.Start()
	e.AwaitDrift("app", "ConfigMap a: data.value: git -> hand")
	e.Succeed("unlock", "app", "--for", "20s", "--reason", "nearly done")
	assert.Contains(t, e.AwaitEvent(e.Instance.Namespace, "UnlockExpiring")[0], "drift is outstanding")
	e.AwaitField("configmap/a", ".data.value", "git")
	assert.Empty(t, awaitSynced(e, "app", status.SyncActive).Message)
	e.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "unlock unlock expiry lock revert", typesOf(history(e, "--type", "unlock,expiry,lock,revert")))
	})
}

func TestSuspendAndPinHoldAPathUntilItIsResumed(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert", "path: other"), "app/all.yaml": ConfigMap("a", "1"),
		"other/all.yaml": Documents(ConfigMap("moves", "1"), ConfigMap("stays", "1"))})
	git(e, "checkout", "-b", "unreviewed")
	unreviewed := e.Commit(Files{"app/all.yaml": ConfigMap("a", "unreviewed")})
	git(e, "checkout", "main")
	second := e.Commit(Files{"app/all.yaml": ConfigMap("a", "2")})
	daemon := e.Start()
	e.AwaitReady(second)

	assert.Contains(t, e.Holdfast("pin", "app", "--revision", unreviewed).Stderr, "not in the recent history")
	assert.Contains(t, e.Succeed("pin", "app", "--revision", first[:8]), "pinned at "+first[:7])
	e.AwaitField("configmap/a", ".data.value", "1")
	daemon.Stop()
	e.Start()
	third := e.Commit(Files{
		"app/all.yaml":   Documents(ConfigMap("a", "3"), ConfigMap("moves", "1")),
		"other/all.yaml": ConfigMap("stays", "1"),
	})
	path := e.AwaitReason("app", third, status.Pinned)
	assert.Equal(t, first, path.Revision)
	assert.Contains(t, path.Condition(status.Ready).Message, "Git has changed, and is not applied")
	awaitHeld(e, "other", third, "ConfigMap moves: WaitingForRender")
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "1")

	e.Succeed("suspend", "app", "--reason", "moving")
	setValue(e, "a", "hand")
	assert.Equal(t, status.Suspended, e.AwaitDrift("app", "ConfigMap a: data.value: 1 -> hand").Drifted[0].Reason)
	assertContainsAll(t, e.Succeed("status", "app"), "suspended by", "pinned at")
	uid := e.UID("configmap/moves")
	e.Succeed("resume", "app")
	e.AwaitField("configmap/a", ".data.value", "3")
	e.AwaitReady(third)
	assert.Equal(t, uid, e.UID("configmap/moves"))
}

func TestPinOutlastsAnOutageAndItsFolderAndHoldsNoOtherPrune(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{
		"holdfast.yaml":       Config("path: apps/*, prune: always"),
		"apps/web/all.yaml":   ConfigMap("a", "1"),
		"apps/other/all.yaml": ConfigMaps("m", 2),
	})
	e.Commit(Files{"apps/web/all.yaml": Documents(ConfigMap("a", "2"), ConfigMap("newer", "1"))})
	assert.Zero(t, e.Sync().Code)
	e.Succeed("pin", "apps/web", "--revision", first)
	e.Commit(Files{"apps/web/all.yaml": Documents(ConfigMap("a", "bad"), ConfigMap("newer", "1"))})
	e.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	e.Start().AwaitLog("cannot read the repository")
	start := time.Now()
	e.Git.SetFault(gitserver.Fault{})
	e.AwaitGone("configmap/newer")
	assert.Equal(t, []string{"patch configmaps/a", "delete configmaps/newer"}, e.Writes(start))

	e.Deploy(Files{"apps/other/all.yaml": ConfigMaps("m", 1)})
	assert.False(t, e.Exists("configmap/m1"))
	e.Deploy(nil, "apps/web")
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"))
	e.Succeed("resume", "apps/web")
	e.AwaitGone("configmap/a")
}

func TestObjectThatMovesToAPinnedPathOutlastsASlowRenderAfterResume(t *testing.T) {
	e := New(t)
	var resumed atomic.Bool
	released, release := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !resumed.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		<-released.Done()
		_, _ = io.WriteString(w, ConfigMap("moves", "1"))
	}))
	defer server.Close()
	defer release()
	first := e.Commit(Files{"holdfast.yaml": Config("path: app", "path: other"), "app/all.yaml": ConfigMap("a", "1"),
		"other/all.yaml": Documents(ConfigMap("moves", "1"), ConfigMap("stays", "1"))})
	e.Start("--allow-remote", server.URL)
	e.AwaitReady(first)
	uid := e.UID("configmap/moves")
	e.Succeed("pin", "app", "--revision", first)
	moved := e.Commit(Files{
		"app/kustomization.yaml": "resources: [all.yaml, '" + server.URL + "/moves.yaml']",
		"other/all.yaml":         ConfigMap("stays", "1"),
	})
	e.AwaitReason("other", moved, status.PruneHeld)

	resumed.Store(true)
	e.Succeed("resume", "app")
	waiting := e.AwaitPath("other", func(c *assert.CollectT, path status.Path) {
		assert.NotEqual(c, status.PruneHeld, path.Condition(status.Ready).Reason)
	})
	assert.Contains(t, waiting.Condition(status.Ready).Message, "waits for the other paths to render")
	release()
	e.AwaitReady(moved)
	assert.Equal(t, uid, e.UID("configmap/moves"))
}

func TestPinnedPathHoldsJustThePrunesOfWhatItWouldTake(t *testing.T) {
	e := New(t)
	first := e.Commit(Files{
		"holdfast.yaml":           Config("path: app", "path: other"),
		"app/kustomization.yaml":  "{namePrefix: app-, resources: [../base]}",
		"base/kustomization.yaml": "resources: [all.yaml]",
		"base/all.yaml":           ConfigMap("a", "1"),
		"other/all.yaml":          Documents(ConfigMap("app-moves", "1"), ConfigMap("goes", "1"), ConfigMap("stays", "1")),
	})
	e.Start()
	e.AwaitReady(first)
	uid := e.UID("configmap/app-moves")
	e.Succeed("pin", "app", "--revision", first)
	e.Deploy(Files{"base/all.yaml": ConfigMap("a", "2"), "other/all.yaml": Documents(ConfigMap("app-moves", "1"), ConfigMap("stays", "1"))})
	assert.False(t, e.Exists("configmap/goes"))

	moved := e.Commit(Files{
		"base/all.yaml":  Documents(ConfigMap("a", "2"), ConfigMap("moves", "1")),
		"other/all.yaml": ConfigMap("stays", "1"),
	})
	other := e.AwaitPath("other", func(c *assert.CollectT, path status.Path) { assert.Equal(c, moved, path.AttemptedRevision) })
	require.Len(t, other.Held, 1)
	assert.Equal(t, status.WaitingForRender, other.Held[0].Reason)
	e.Succeed("resume", "app")
	e.AwaitReady(moved)
	assert.Equal(t, uid, e.UID("configmap/app-moves"))
}

// checkRoles needs the installed manifests, with their daemon running on the path "app".
func checkRoles(e *Env) {
	as := func(role string) []string {
		onState(e, "create", "serviceaccount", role)
		onState(e, "create", "rolebinding", role, "--role", "holdfast-"+role, "--serviceaccount", e.Instance.Namespace+":"+role)
		kubeconfig, err := Cluster.TokenKubeconfig(onState(e, "create", "token", role))
		require.NoError(e.T, err)
		return []string{"--kubeconfig", kubeconfig}
	}
	viewer, operator := as("viewer"), as("operator")
	assert.Contains(e.T, e.Succeed(append(viewer, "history")...), "sync")
	assert.Contains(e.T, e.Holdfast(append(viewer, "unlock", "app", "--reason", "x")...).Stderr, "forbidden")
	assert.Contains(e.T, e.Succeed(append(operator, "unlock", "app", "--reason", "x")...),
		"by system:serviceaccount:holdfast-system:operator")
	for refusal, manifest := range map[string]string{
		"may only file requests": ConfigMap("holdfast-planted", "1"),
		"must name the user": annotated("holdfast.dev/user: admin",
			strings.Replace(ConfigMap("holdfast-x", "1"), "name:", "labels: {holdfast.dev/record: request}, name:", 1)),
	} {
		output, _ := e.Person("anyone").Try(manifest, "", append(operator, "create", "--namespace", e.Instance.Namespace, "-f", "-")...)
		assert.Contains(e.T, output, refusal)
	}
}
