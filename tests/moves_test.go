package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func twoPaths(e *Env, settingsOfB string) string {
	return e.Commit(Files{
		"holdfast.yaml":        Config("path: a", "path: b, "+settingsOfB),
		"a/all.yaml":           Documents(ConfigMap("stays", "1"), ConfigMap("moves", "1")),
		"b/kustomization.yaml": "resources: [one.yaml, two.yaml]",
		"b/one.yaml":           ConfigMap("one", "1"),
		"b/two.yaml":           ConfigMap("two", "1"),
	})
}

func TestObjectThatMovesToABrokenPathIsKept(t *testing.T) {
	const broken = "kind: [unclosed"
	arrived := Documents(ConfigMap("two", "1"), ConfigMap("moves", "1"))
	for name, commits := range map[string][2]Files{
		"a file that the render did not reach": {{"b/one.yaml": broken}, {"b/two.yaml": arrived}},
		"a broken kustomization":               {{"b/kustomization.yaml": broken}, {"b/two.yaml": arrived}},
		"added first, and removed later":       {{"b/one.yaml": broken, "b/two.yaml": arrived}, {}},
	} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			revision := twoPaths(e, "drift: notify")
			e.Start()
			e.AwaitReady(revision)
			revision = e.Commit(commits[0])
			e.AwaitReason("b", revision, status.RenderFailed)
			e.AwaitReason("a", revision, status.Applied)
			commits[1]["a/all.yaml"] = ConfigMap("stays", "1")
			awaitHeld(e, "a", e.Commit(commits[1]), "ConfigMap moves: WaitingForRender")
		})
	}
}

func TestPathThatWasBrokenBeforeARestartHoldsNoPrune(t *testing.T) {
	e := New(t)
	e.Commit(Files{"holdfast.yaml": Config("path: a", "path: b"), "a/all.yaml": ConfigMaps("m", 2), "b/all.yaml": "kind: [unclosed"})
	e.Sync()
	assert.True(t, e.Exists("configmap/m1"))
	e.Commit(Files{"a/all.yaml": ConfigMaps("m", 1)})
	e.Sync()
	assert.False(t, e.Exists("configmap/m1"))
}

func TestObjectThatMovesToAFrozenPathIsKeptAndUnknown(t *testing.T) {
	e := New(t)
	revision := twoPaths(e, "apply: once")
	e.Start()
	e.AwaitReady(revision)
	e.Deploy(Files{"a/all.yaml": ConfigMap("stays", "1"), "b/two.yaml": Documents(ConfigMap("two", "1"), ConfigMap("moves", "1"))})
	e.AwaitPath("a", func(c *assert.CollectT, path status.Path) {
		if assert.Len(c, path.Unknown, 1) {
			assert.Contains(c, path.Unknown[0].Message, "moved to b, which is frozen")
		}
	})
	uid := e.UID("configmap/moves")
	e.Deploy(Files{"holdfast.yaml": Config("path: a", "path: b")})
	e.AwaitDrift("a")
	e.AwaitDrift("b")
	assert.Equal(t, uid, e.UID("configmap/moves"))
}
