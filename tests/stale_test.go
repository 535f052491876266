package tests

import (
	"fmt"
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

func TestLockDoesNotUndoWhatGitHasTakenOver(t *testing.T) {
	for name, poll := range map[string]string{"commit known": "300ms", "commit not yet fetched": "1h"} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			revision := e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert"), "app/web.yaml": Deployment("web", "web:1")})
			e.Start("--poll", poll)
			e.AwaitReady(revision)
			e.Succeed("unlock", "app", "--for", "1h", "--reason", "an incident")
			e.Kubectl("scale", "deployment/web", "--replicas", "8")
			generation := e.Field("deployment/web", ".metadata.generation")
			revision = e.Commit(Files{"app/web.yaml": strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: 8", 1)})
			if poll != "1h" {
				e.AwaitReason("app", revision, status.Unlocked)
			}
			e.Succeed("lock", "app")
			e.AwaitReason("app", revision, status.Applied)
			assert.Nil(t, e.AwaitDrift("app").LastRevert)
			assert.Equal(t, generation, e.Field("deployment/web", ".metadata.generation"))
		})
	}
}

func TestStartDoesNotUndoWhatGitHasTakenOver(t *testing.T) {
	const count = 60
	e := New(t)
	running(e, "drift: revert", ConfigMaps("m", count)).Stop()
	edited := strings.ReplaceAll(ConfigMaps("m", count), `"1"`, `"2"`)
	e.KubectlWith("---\n"+edited, "apply", "--server-side", "--force-conflicts", "--field-manager", "by-hand", "-f", "-")
	revision, start := e.Commit(Files{"app/all.yaml": edited}), time.Now()
	e.Start()
	e.AwaitReady(revision)
	assert.Nil(t, e.AwaitDrift("app").LastRevert)
	assert.Len(t, e.Writes(start), count, "each object is written once")
}

func TestRevertLeavesWhatAWaitingCommitChangesAlsoWithoutGit(t *testing.T) {
	e := New(t)
	pair := func(name, value string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s, other: git}}", name, value)
	}
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: base", "path: app, drift: revert, dependsOn: [base]"),
		"base/a.yaml":   ConfigMap("base", "1"), "app/a.yaml": Documents(pair("a", "old"), pair("b", "old"), pair("c", "old")),
	})
	revision := e.Commit(Files{"base/a.yaml": "kind: [", "app/a.yaml": Documents(pair("a", "new"), pair("b", "new"))})
	e.AwaitReason("app", revision, status.WaitingForDependency)
	daemon.Stop()
	e.Git.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	e.Patch("configmap/a", "kubectl-patch", `{"data":{"value":"new","other":"hand"}}`)
	e.Kubectl("delete", "configmap/b", "configmap/c")
	e.Start()
	drifted := e.AwaitDrift("app", "ConfigMap a: data.value: old -> new", "ConfigMap b: deleted", "ConfigMap c: deleted").Drifted
	for _, found := range drifted {
		assert.Equal(t, status.Superseded, found.Reason)
	}
	assert.Equal(t, `{"other":"git","value":"new"}`, e.Field("configmap/a", ".data"))

	e.Git.SetFault(gitserver.Fault{})
	e.Deploy(Files{"base/a.yaml": ConfigMap("base", "1")})
	e.AwaitDrift("app")
	setValue(e, "b", "hand")
	e.AwaitField("configmap/b", ".data.value", "new")

	e.AwaitReason("app", e.Commit(Files{"base/a.yaml": "kind: [", "app/a.yaml": Documents(pair("a", "new"), pair("b", "newer"))}),
		status.WaitingForDependency)
	setValue(e, "b", "hand")
	e.AwaitDrift("app", "ConfigMap b: data.value: new -> hand")
	e.Commit(Files{"app/a.yaml": Documents(pair("a", "new"), pair("b", "new"))})
	e.AwaitField("configmap/b", ".data.value", "new")
}

func TestRevertWaitsForACommitThatAnOutageKeepsFromRendering(t *testing.T) {
	e := New(t)
	var up atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, ConfigMap("remote", "1"))
	}))
	defer server.Close()
	e.Start("--allow-remote", server.URL)
	e.Deploy(Files{
		"holdfast.yaml":          Config("path: app, drift: revert"),
		"app/kustomization.yaml": "resources: [a.yaml]",
		"app/a.yaml":             ConfigMaps("m", 2),
	})
	revision := e.Commit(Files{
		"app/kustomization.yaml": "resources: [a.yaml, " + server.URL + "/b.yaml]",
		"app/a.yaml":             Documents(ConfigMap("m0", "hand"), ConfigMap("m1", "1")),
	})
	e.AwaitReason("app", revision, status.RenderFailed)
	setValue(e, "m0", "hand")
	setValue(e, "m1", "hand")
	drifted := e.AwaitDrift("app", "ConfigMap m0: data.value: 1 -> hand", "ConfigMap m1: data.value: 1 -> hand").Drifted
	assert.Equal(t, status.Superseded, drifted[0].Reason)
	up.Store(true)
	e.AwaitReady(revision)
	assert.Equal(t, "m1", e.AwaitDrift("app").LastRevert.Name)
}

func TestPinnedDependencyVouchesForNoNewerCommit(t *testing.T) {
	e := New(t)
	e.Start()
	good := e.Deploy(Files{
		"holdfast.yaml": Config("path: stage", "path: between, dependsOn: [stage]", "path: prod, dependsOn: [between]",
			"path: near, dependsOn: [stage]"),
		"stage/a.yaml": ConfigMap("stage", "good"), "between/a.yaml": ConfigMap("between", "1"),
		"prod/a.yaml": ConfigMap("prod", "good"), "near/a.yaml": ConfigMap("near", "good"),
	})
	bad := e.Commit(Files{"stage/a.yaml": ConfigMap("not_a_name", "bad"), "near/a.yaml": ConfigMap("near", "bad")})
	e.AwaitReason("near", bad, status.WaitingForDependency)
	e.Succeed("pin", "stage", "--revision", good)
	e.AwaitReason("stage", bad, status.Pinned)
	later := e.Commit(Files{"prod/a.yaml": ConfigMap("prod", "bad")})
	for _, name := range []string{"near", "prod"} {
		require.Contains(t, e.AwaitReason(name, later, status.WaitingForDependency).Condition(status.Ready).Message,
			"stage, whose changes are not applied (Pinned)")
		assert.Equal(t, "good", e.Field("configmap/"+name, ".data.value"))
	}

	e.Succeed("pin", "prod", "--revision", later)
	e.AwaitField("configmap/prod", ".data.value", "bad")
	e.Commit(Files{"stage/a.yaml": ConfigMap("stage", "mended"), "near/a.yaml": ConfigMap("near", "mended")})
	e.Succeed("resume", "stage")
	e.AwaitField("configmap/near", ".data.value", "mended")
}
