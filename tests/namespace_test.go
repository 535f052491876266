package tests

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestDaemonOutlivesTheDeletionOfItsNamespace(t *testing.T) {
	e := New(t)
	leader := e.Start()
	pinned := e.Deploy(Files{
		"holdfast.yaml": Config("path: '*', drift: revert"), "app/a.yaml": ConfigMap("a", "first"), "held/b.yaml": ConfigMap("b", "first"),
	})
	e.Succeed("pin", "held", "--revision", pinned, "--reason", "a test")
	standby := e.Start()
	standby.AwaitLog("standing by")
	awaitReadiness := func(want int) {
		e.Eventually(func(c *assert.CollectT) {
			for _, daemon := range []*Daemon{leader, standby} {
				code, _ := daemon.Get("/readyz")
				require.Equal(c, want, code)
			}
		})
	}

	onState(e, "create", "configmap", "slow")
	onState(e, "patch", "configmap", "slow", "--patch", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	e.Kubectl("delete", "namespace", e.Instance.Namespace, "--wait=false")
	awaitReadiness(http.StatusServiceUnavailable)
	leader.AwaitLog("the lease is refused")
	e.Kubectl("delete", "configmap/a")
	e.AwaitField("configmap/a", ".metadata.name", "a")

	onState(e, "patch", "configmap", "slow", "--patch", `{"metadata": {"finalizers": null}}`)
	awaitReadiness(http.StatusOK)
	revision := e.Commit(Files{"app/a.yaml": ConfigMap("a", "second"), "held/b.yaml": ConfigMap("b", "second")})
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.Equal(c, revision, path.Revision) })
	e.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, e.Succeed("history"), "a test")
		assert.Contains(c, onState(e, "get", "secrets"), "holdfast-key")
	})
	assert.Equal(t, pinned, e.Path("held").Revision)
	assert.NotContains(t, leader.Log(), "stopped writing")
}
