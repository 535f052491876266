package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	finalized    = "widget.$NS.example.com/w"
	addFinalizer = `{"metadata":{"finalizers":["example.com/cleanup"]}}`
	endFinalizer = `{"metadata":{"finalizers":null}}`
)

func TestOperatorOutlastsTheResourceThatItMustFinalize(t *testing.T) {
	e := New(t)
	operator := Documents(workload("Deployment", "operator", "", "", ""), ConfigMap("settings", "1"))
	e.Commit(Files{
		"holdfast.yaml": Config("path: crds", "path: app, dependsOn: [crds]"), "crds/crd.yaml": WidgetCRD("size: {type: integer}"),
		"app/stays.yaml": ConfigMap("stays", "1"), "app/operator.yaml": operator, "app/w.yaml": Widget("w", ""),
	})
	daemon := e.Start()
	e.Deploy(nil)
	e.Patch(finalized, "operator", addFinalizer)

	// The order holds over two commits and a restart.
	e.AwaitReason("app", e.Commit(nil, "app/w.yaml"), status.WaitingForDeletion)
	daemon.Stop()
	revision := e.Commit(nil, "app/operator.yaml")
	e.Start()
	path := e.AwaitReason("app", revision, status.WaitingForDeletion)
	assert.Contains(t, path.Condition(status.Ready).Message, "waits for example.com/cleanup")
	assert.Len(t, path.Held, 3)
	assert.True(t, e.Exists("deployment/operator"))

	e.Patch(finalized, "operator", endFinalizer)
	e.AwaitReady(revision)
	assert.False(t, e.Exists("deployment/operator") || e.Exists("configmap/settings"))
}

func TestPrunesGoBackwardsThroughDependsOnAndAStuckFinalizerCanBePassed(t *testing.T) {
	e := New(t)
	crds := "path: crds"
	e.Commit(Files{
		"holdfast.yaml": Config(crds, "path: operator, dependsOn: [crds]", "path: middle, dependsOn: [operator]",
			"path: app, dependsOn: [middle], timeout: 2s"),
		"crds/crd.yaml": WidgetCRD("size: {type: integer}"), "operator/all.yaml": workload("Deployment", "operator", "", "", ""),
		"middle/all.yaml": ConfigMap("middle", "1"), "app/w.yaml": Widget("w", ""),
	})
	e.Start()
	e.Deploy(nil)
	e.Patch(finalized, "operator", addFinalizer)

	revision := e.Commit(Files{"holdfast.yaml": Config(crds)})
	for _, path := range []string{"operator", "middle", "app"} {
		e.AwaitReason(path, revision, status.PruneHeld)
		e.Succeed("approve", path)
	}
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Contains(c, path.Condition(status.Ready).Message, "to go on without it, run `holdfast approve")
	})
	assert.True(t, e.Exists("deployment/operator"), "an approval does not undo the order")

	e.Succeed("approve", "app")
	e.AwaitGone("deployment/operator")
	e.Patch(finalized, "operator", endFinalizer)
}

func TestRenamedServiceGetsItsNodePortOnceThatIsApproved(t *testing.T) {
	e := New(t)
	service := func(name string) string {
		return strings.Replace(strings.Replace(Service(name), "spec: {", "spec: {type: NodePort, ", 1), "port: 80",
			"port: 80, nodePort: 30015", 1)
	}
	running(e, "drift: revert", service("old"), Service("unrelated"), ConfigMap("stays", "1"))
	revision := e.Commit(Files{"app/all.yaml": Documents(service("new"), ConfigMap("stays", "1"))})
	path := e.AwaitPath("app", func(c *assert.CollectT, path status.Path) { assert.NotEmpty(c, path.Held) })
	if assert.Len(t, path.Held, 1) {
		assert.Equal(t, "old", path.Held[0].Name)
		assert.Equal(t, status.InTheWay, path.Held[0].Reason)
	}
	assert.Contains(t, path.Condition(status.Ready).Message, "to delete that first, run `holdfast approve")
	assert.True(t, e.Exists("service/old"))

	e.Succeed("approve", "app")
	e.AwaitReady(revision)
	assert.Equal(t, "30015", e.Field("service/new", ".spec.ports[0].nodePort"))
	assert.False(t, e.Exists("service/old") || e.Exists("service/unrelated"))
}
