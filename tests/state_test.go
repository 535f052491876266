package tests

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cliinventory "sigs.k8s.io/cli-utils/pkg/inventory"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func inventoryOf(e *Env, path string) string {
	return "configmap/" + e.Instance.InventoryID(path)
}

func onState(e *Env, args ...string) string {
	e.T.Helper()
	return e.Kubectl(append(args, "--namespace", e.Instance.Namespace)...)
}

func TestCliUtilsReadsTheInventory(t *testing.T) {
	e := New(t)
	running(e, "drift: notify", ConfigMap("a", "1"), role)
	id := e.Field("configmap/a", `.metadata.annotations.config\.k8s\.io/owning-inventory`)
	list, err := resource.Decode([]byte(onState(e, "get", "configmaps", "-l", "cli-utils.sigs.k8s.io/inventory-id="+id, "-o", "json")))
	require.NoError(t, err)
	items, _ := list["items"].([]any)
	require.Len(t, items, 1)
	content, _ := items[0].(map[string]any)
	objects, err := cliinventory.WrapInventoryObj(&unstructured.Unstructured{Object: content}).Load()
	require.NoError(t, err)
	require.Len(t, objects, 2)
	assert.ElementsMatch(t, []string{e.NS + "_a__ConfigMap", e.NS + "_reader_rbac.authorization.k8s.io_Role"},
		[]string{objects[0].String(), objects[1].String()})
}

func TestLostStateIsRebuiltAndNothingIsPrunedOnItsWord(t *testing.T) {
	for name, damage := range map[string]func(*Env){
		"inventory deleted": func(e *Env) { onState(e, "delete", inventoryOf(e, "app")) },
		"inventory damaged": func(e *Env) { onState(e, "patch", inventoryOf(e, "app"), "--patch", `{"data":{"nonsense":""}}`) },
		"everything deleted": func(e *Env) {
			onState(e, "delete", "configmaps,secrets", "-l", resource.StateLabel)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			secret := "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: git}}"
			running(e, "prune: always", ConfigMap("kept", "git"), secret, Service("dropped")).Stop()
			setValue(e, "kept", "hand")
			damage(e)
			revision := e.Commit(Files{"app/all.yaml": Documents(ConfigMap("kept", "git"), secret)})
			for range 2 {
				daemon := e.Start()
				assert.Equal(t, status.LostState, e.AwaitReason("app", revision, status.PruneHeld).Held[0].Reason)
				e.AwaitDrift("app", "ConfigMap kept: data.value: git -> hand", "Service dropped: lost")
				daemon.Stop()
				revision = e.Commit(nil)
			}
			assert.Contains(t, e.AwaitEvent(e.Instance.Namespace, "StateLost")[0], "rebuilt")
			assert.True(t, e.Exists("service/dropped"))
			assert.Contains(t, e.Succeed("approve", "app"), "the next sync carries it out")
			result := e.Sync()
			assert.Zero(t, result.Code, result.Stdout+result.Stderr)
			assert.False(t, e.Exists("service/dropped"))
			assert.Equal(t, "hand", e.Field("configmap/kept", ".data.value"))
		})
	}
}

func TestStateDeletedUnderTheDaemonIsRestored(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", ConfigMap("a", "git"))
	before := onState(e, "get", inventoryOf(e, "app"), "-o", "jsonpath={.data}")
	onState(e, "delete", "configmaps", "-l", resource.StateLabel, "--wait=false")
	e.AwaitField("configmap/"+e.Instance.Namespace+"/"+e.Instance.InventoryID("app"), ".data", before)
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Contains(c, strings.Join(path.Notes, ""), "rebuilt")
	})
	// The status may be written anew before its loss is noticed.
	e.Eventually(func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, len(e.Events(e.Instance.Namespace, "StateLost")), 2)
	})
	assertNoDrift(e, daemon, time.Now())
}

func TestStateOfAnotherSourceOrANewerFormatIsRefused(t *testing.T) {
	e := New(t)
	running(e, "prune: always", ConfigMap("a", "git")).Stop()
	_, err := e.Repo.Git("push", "origin", "main:other")
	require.NoError(t, err)
	refused := e.Sync("--branch", "other")
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "--change-source")
	assert.Equal(t, 1, e.Start("--branch", "other").Wait())
	assert.Zero(t, e.Sync("--branch", "other", "--change-source").Code)

	onState(e, "annotate", "--overwrite", inventoryOf(e, "app"), "holdfast.dev/format=2")
	start := time.Now()
	refused = e.Sync("--branch", "other")
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "upgrade holdfast")
	for _, request := range e.Requests(start) {
		assert.Contains(t, []string{"get", "list"}, request.Verb)
	}
}

func TestDriftIsHandledWhileGitIsDownAlsoAcrossARestart(t *testing.T) {
	e := New(t)
	cache := t.TempDir()
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert"),
		"app/all.yaml": Documents(ConfigMap("a", "git"), "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: git}}")})
	daemon := e.Start("--cache-dir", cache)
	e.AwaitReady(revision)
	e.Git.SetFault(gitserver.Fault{Status: http.StatusInternalServerError})
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assert.Contains(c, cluster.FetchError, "500") })
	setValue(e, "a", "hand")
	e.AwaitField("configmap/a", ".data.value", "git")

	daemon.Stop()
	e.Kubectl("delete", "secret/s", "configmap/a")
	daemon = e.Start("--cache-dir", cache)
	e.AwaitField("secret/s", ".data.a", "Z2l0")
	e.AwaitField("configmap/a", ".data.value", "git")

	daemon.Stop()
	e.Kubectl("delete", "secret/s", "configmap/a")
	e.Start()
	assert.Equal(t, status.NotRestorable, e.AwaitDrift("app", "Secret s: deleted").Drifted[0].Reason,
		"without the cache, only a Secret's values are missing")
	e.Git.SetFault(gitserver.Fault{})
	e.AwaitField("secret/s", ".data.a", "Z2l0")
}

func TestOneWriterAtATime(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/all.yaml": ConfigMap("a", "1")})
	leader := e.Start("--poll", "1h")
	e.AwaitReady(revision)
	standby := e.Start("--poll", "1h")
	standby.AwaitLog("standing by")

	revision = e.Commit(Files{"app/all.yaml": ConfigMap("a", "2")})
	standby.Deliver(WebhookSecret)
	e.AwaitReady(revision)

	e.Commit(Files{"app/all.yaml": ConfigMap("a", "3")})
	beside := e.Sync()
	assert.Zero(t, beside.Code, beside.Stderr)
	assert.Contains(t, beside.Stderr, "asking it to sync")
	assert.Equal(t, "3", e.Field("configmap/a", ".data.value"))
	assert.NotContains(t, standby.Log(), `"syncing"`)

	revision = e.Commit(Files{"app/all.yaml": ConfigMap("a", "4")})
	leader.Stop()
	e.AwaitReady(revision)
}

func TestKeyDeletedUnderTheDaemonIsRestored(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", twoKeys("one"))
	removeKey(e)
	secret := "secret/" + e.Instance.Namespace + "/" + e.Store().KeyName()
	key := e.Field(secret, ".data.key")
	onState(e, "delete", "secret", e.Store().KeyName(), "--wait=false")
	e.AwaitField(secret, ".data.key", key)
	daemon.Stop()
	e.Start()
	e.Deploy(nil)
	e.AwaitDrift("app", removedKey)
}

func TestFrozenPathWithoutRecordsIsUnknown(t *testing.T) {
	e := New(t)
	running(e, "drift: revert, apply: once", ConfigMap("c", "git")).Stop()
	onState(e, "delete", "secret", e.Store().KeyName())
	e.Start()
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Len(c, path.Unknown, 1)
		assert.Contains(c, strings.Join(path.Notes, ""), "applied records were lost")
	})
}

func TestShutdownDuringTheFirstRenderIsClean(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml":        Config("path: app"),
		"app/Chart.yaml":       chartFile("app", ""),
		"app/templates/a.yaml": "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}",
	})
	daemon := e.Start()
	daemon.AwaitLog(`"syncing"`)
	daemon.Stop()
}
