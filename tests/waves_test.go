package tests

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestWavesStopAtAnUnhealthyClusterAcrossHubsThatSplitTheFleet(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("ring: canary, shard: a")
	south.Join("ring: main, shard: b")
	// Whoever answers for a Widget says whether it is healthy.
	widget := func(size int) Files { return Files{"app/w.yaml": Widget("w", fmt.Sprint("size: ", size))} }
	const object, size = "widget.$NS.example.com/w", ".spec.size"
	setHealth := func(m Member, condition string) {
		m.Kubectl("patch", object, "--subresource", "status", "--type", "merge", "--patch",
			fmt.Sprintf(`{"status": {"observedGeneration": %s, "conditions": [{"type": %q, "status": "True"}]}}`,
				m.Field(object, ".metadata.generation"), condition))
	}
	for _, m := range []Member{north, south} {
		m.KubectlWith(WidgetCRD("size: {type: integer}")+
			"            status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n"+
			"      subresources: {status: {}}\n", "apply", "--filename", "-")
		m.Kubectl("wait", "--for", "condition=Established", "crd/widgets.$NS.example.com")
	}
	e.KubectlWith(WidgetCRD("size: {type: integer}"), "apply", "--filename", "-")
	e.Commit(Files{
		"holdfast.yaml": Config("path: app, clusters: ring, wait: true, waves: [ring=canary]", "path: hub"),
		"hub/a.yaml":    ConfigMap("hub", "1"),
	})
	first := e.Commit(widget(1))
	one, other := e.Start("--hub", "--cluster-selector", "shard=a"), e.Start("--hub", "--cluster-selector", "shard!=a")
	awaitAll(first, north, south)
	e.AwaitReady(first)
	assert.NotContains(t, one.Log(), `"member":"south"`)
	assert.NotContains(t, one.Log(), `"path":"hub"`)
	assert.NotContains(t, other.Log(), `"member":"north"`)

	setHealth(north, "Ready")
	second := e.Commit(widget(2))
	north.AwaitField(object, size, "2")
	awaitWave := func(text string) {
		south.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
			assert.Contains(c, path.Condition(status.Ready).Message, text)
		})
		assert.Equal(t, "1", south.Field(object, size))
	}
	awaitWave("it waits for the wave ring=canary: north")
	setHealth(north, "Stalled")
	awaitWave("the rollout has stopped in the wave ring=canary, at cluster north")
	assert.Equal(t, 1, e.Holdfast("status", "--wait", "--revision", second).Code)
	north.Link.Stall()
	awaitUnreachable(north, "")
	e.Succeed("sync", "--repo", e.Repo.URL())
	awaitWave("the rollout has stopped")
	north.Link.Restore()

	third := e.Commit(widget(3))
	north.AwaitField(object, size, "3")
	assert.Equal(t, "1", south.Field(object, size))
	setHealth(north, "Ready")
	south.AwaitReady(third)
	assert.Equal(t, "3", south.Field(object, size))
}

func TestRemovalOfAPathGoesInWavesAndASecondSecretOpensNone(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("ring: canary")
	south.Join("ring: main")
	first := e.Commit(Files{"holdfast.yaml": Config("path: apps/*, clusters: ring, prune: always, waves: [ring=canary]"),
		"apps/a/a.yaml": ConfigMap("a", "1"), "apps/b/b.yaml": ConfigMap("b", "1")})
	e.Start("--hub")
	awaitAll(first, north, south)
	e.KubectlWith("{apiVersion: v1, kind: Secret, metadata: {name: twin, labels: {holdfast.dev/cluster: north}}}",
		"apply", "--namespace", e.Instance.Namespace, "--filename", "-")
	awaitUnreachable(north, "several Secrets")
	second := e.Commit(nil, "apps/b")
	south.AwaitPath("apps/b", func(c *assert.CollectT, path status.Path) {
		assert.Contains(c, path.Condition(status.Ready).Message, "none of whose clusters can be reached")
	})
	assert.True(t, south.Exists("configmap/b"))
	e.Kubectl("delete", "secret", "twin", "--namespace", e.Instance.Namespace)
	south.AwaitGone("configmap/b")
	assert.False(t, north.Exists("configmap/b"))
	awaitAll(second, north, south)
}
