package tests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// awaitHeld waits for exactly these holds, such as "ConfigMap a: RemovesAll".
func awaitHeld(e *Env, name, revision string, want ...string) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		var held []string
		for _, hold := range path.Held {
			held = append(held, fmt.Sprintf("%s %s: %s", hold.Kind, strings.Replace(hold.Name, e.NS, "$NS", 1), hold.Reason))
		}
		assert.Equal(c, revision, path.AttemptedRevision, "%+v", path.Conditions)
		assert.Equal(c, SortedLines(want), SortedLines(held), "%+v", path.Conditions)
	})
}

func inNamespace(namespace, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
}

func annotated(annotation, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

func TestPruneDeletesOnlyWhatIsOursAndUnprotected(t *testing.T) {
	e := New(t)
	oddRole := func(name string) string {
		return strings.Replace(role, "name: reader", fmt.Sprintf("name: %q", name), 1)
	}
	odd := []string{"one_two", "one__two", "one:two", strings.Repeat("long", 62)}
	daemon := running(e, "prune: always", ConfigMap("stays", "1"), ConfigMap("goes", "1"), ConfigMap("taken", "1"),
		ConfigMap("replaced", "1"),
		annotated("cli-utils.sigs.k8s.io/on-remove: keep", ConfigMap("keep", "1")),
		annotated("client.lifecycle.config.k8s.io/deletion: detach", ConfigMap("detach", "1")),
		oddRole(odd[0]), oddRole(odd[1]), oddRole(odd[2]), oddRole(odd[3]), Namespace(e.Instance.Namespace))
	daemon.Stop()
	e.Kubectl("annotate", "--overwrite", "configmap/taken", "config.k8s.io/owning-inventory=someone-else")
	e.Kubectl("delete", "configmap/replaced")
	e.KubectlWith(ConfigMap("replaced", "by hand"), "create", "-f", "-")
	revision := e.Commit(Files{"app/all.yaml": ConfigMap("stays", "1")})
	e.Start()
	assert.Equal(t, 1, e.AwaitReady(revision).Paths[0].Objects)
	assert.False(t, e.Exists("configmap/goes"))
	for _, name := range odd {
		assert.False(t, e.Exists("role/"+name), name)
	}
	for _, object := range []string{
		"configmap/taken", "configmap/replaced", "configmap/keep", "configmap/detach", "namespace/" + e.Instance.Namespace,
	} {
		assert.True(t, e.Exists(object), object)
	}
	assert.Equal(t, `{"cli-utils.sigs.k8s.io/on-remove":"keep"}`, e.Field("configmap/keep", ".metadata.annotations"))
	assert.Empty(t, e.Field("configmap/keep", ".metadata.labels"))
}

func TestPruneNeverReleasesAlsoAfterThePathIsDropped(t *testing.T) {
	e := New(t)
	running(e, "prune: never", ConfigMap("a", "1")).Stop()
	revision := e.Commit(Files{"holdfast.yaml": Config("path: other"), "other/a.yaml": ConfigMap("b", "1")}, "app")
	e.Start()
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		require.Len(c, cluster.Paths, 1)
		assert.Equal(c, revision, cluster.Paths[0].Revision)
	})
	assert.True(t, e.Exists("configmap/a"))
	assert.NotContains(t, onState(e, "get", "configmaps", "-o", "name"), e.Instance.InventoryID("app"))
}

func TestRemovingAllOfAPathIsHeldUntilApproved(t *testing.T) {
	for name, change := range map[string]func(*Env) string{
		"empty render":    func(e *Env) string { return e.Commit(Files{"app/all.yaml": "# nothing\n"}) },
		"vanished folder": func(e *Env) string { return e.Commit(nil, "app") },
		"dropped path": func(e *Env) string {
			return e.Commit(Files{"holdfast.yaml": Config("path: other"), "other/a.yaml": ConfigMap("other", "1")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := New(t)
			daemon := running(e, "drift: revert", ConfigMaps("m", 2))
			awaitHeld(e, "app", change(e), "ConfigMap m0: RemovesAll", "ConfigMap m1: RemovesAll")
			daemon.Stop()
			e.Start()
			awaitHeld(e, "app", e.Commit(nil), "ConfigMap m0: RemovesAll", "ConfigMap m1: RemovesAll")
			assert.True(t, e.Exists("configmap/m0"))
			assert.Contains(t, e.Succeed("status"),
				"! hold    ConfigMap "+e.NS+"/m0  no longer in Git, but the path would be left with no object")
			assert.Contains(t, e.Succeed("approve", "app"), "approved and carried out 2 deletions")
			assert.False(t, e.Exists("configmap/m0"))
			e.Deploy(nil)
		})
	}
}

func TestLargeDeletionIsHeldWhileAppliesGoOn(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	running(e, "drift: revert", ConfigMaps("m", 16))
	e.Deploy(Files{"app/all.yaml": ConfigMaps("m", 10)})
	assert.False(t, e.Exists("configmap/m10"), "6 of 16 is within the limit")

	var held []string
	for i := 4; i < 10; i++ {
		held = append(held, fmt.Sprintf("ConfigMap m%d: OverPruneLimit", i))
	}
	revision := e.Commit(Files{"app/all.yaml": ConfigMaps("m", 4), "app/new.yaml": ConfigMaps("new", 20)})
	awaitHeld(e, "app", revision, held...)
	assert.True(t, e.Exists("configmap/new19"))
	assert.Contains(t, awaitCommitStatus(e, github, revision, "holdfast/default/app/sync", "failure").Description, "OverPruneLimit")
	awaitHeld(e, "app", e.Commit(Files{"app/new.yaml": ConfigMaps("new", 21)}), held...)

	uid := e.UID("configmap/m9")
	e.Deploy(Files{"app/all.yaml": ConfigMaps("m", 10)})
	assert.Equal(t, uid, e.UID("configmap/m9"), "to undo the commit ends the hold")
	setValue(e, "m9", "hand")
	e.AwaitField("configmap/m9", ".data.value", "1")
}

func TestApprovalReleasesExactlyTheListThatWasHeld(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", ConfigMap("a", "1"), Claim("first"), Claim("second"))
	awaitHeld(e, "app", e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "1"), Claim("second"))}),
		"PersistentVolumeClaim first: HoldsData")
	daemon.Stop()
	e.Succeed("approve", "app")
	revision := e.Commit(Files{"app/all.yaml": ConfigMap("a", "1")})
	e.Start()
	awaitHeld(e, "app", revision, "PersistentVolumeClaim second: HoldsData")
	e.AwaitGone("persistentvolumeclaim/first")
	assert.True(t, e.Exists("persistentvolumeclaim/second"))
}

func TestTrailerApprovesWhatItsOwnCommitRemoved(t *testing.T) {
	e := New(t)
	daemon := running(e, "drift: notify", ConfigMap("a", "1"), Claim("unreviewed"), Claim("reviewed"))
	daemon.Stop()
	git(e, "checkout", "-b", "change")
	e.Commit(Files{"app/all.yaml": Documents(ConfigMap("a", "1"), Claim("reviewed"))})
	e.CommitAs("Drop the claim\n\nHoldfast-Prune: ./app/", Files{"app/all.yaml": ConfigMap("a", "1")})
	git(e, "checkout", "main")
	e.Commit(Files{"README.md": "meanwhile"})
	git(e, "merge", "--no-ff", "change", "-m", "Merge the change")
	git(e, "push", "origin", "main")
	e.Start()
	awaitHeld(e, "app", git(e, "rev-parse", "HEAD"), "PersistentVolumeClaim unreviewed: HoldsData")
	assert.False(t, e.Exists("persistentvolumeclaim/reviewed"))
}

func TestNamespaceOrCRDThatWouldTakeOthersWithItIsHeld(t *testing.T) {
	e := New(t)
	revision := e.Commit(Files{
		"holdfast.yaml":  Config("path: app, pruneLimit: 100%", "path: other"),
		"app/stays.yaml": ConfigMap("a", "1"), "other/a.yaml": inNamespace("$NS-shared", ConfigMap("theirs", "1")),
		"app/goes.yaml": Documents(Namespace("$NS-ours"), inNamespace("$NS-ours", Service("web")),
			strings.Replace(Deployment("web", "web:1"), "  name: web\n", "  name: web\n  namespace: $NS-ours\n", 1),
			Namespace("$NS-data"), Namespace("$NS-shared"), WidgetCRD("size: {type: integer}"), Widget("ours", "size: 1")),
	})
	e.Start()
	e.AwaitReady(revision)
	e.KubectlWith(Widget("by-hand", "size: 1"), "create", "-f", "-")
	e.KubectlWith(Claim("by-hand"), "create", "-f", "-", "--namespace", "$NS-data")
	e.AwaitField("endpoints/$NS-ours/web", ".metadata.name", "web")
	path := awaitHeld(e, "app", e.Commit(nil, "app/goes.yaml"),
		"Namespace $NS-data: NotEmpty", "Namespace $NS-shared: NotEmpty", "CustomResourceDefinition widgets.$NS.example.com: NotEmpty")
	messages := path.Held[0].Message + path.Held[1].Message + path.Held[2].Message
	for _, named := range []string{"PersistentVolumeClaim $NS-data/by-hand", "ConfigMap $NS-shared/theirs", "Widget $NS/by-hand"} {
		assert.Contains(t, messages, e.Expand(named))
	}
	assert.False(t, e.Exists("namespace/$NS-ours"), "what Kubernetes puts into a namespace does not count")

	awaitHeld(e, "app", e.Commit(Files{"other/a.yaml": ConfigMap("theirs", "1")}),
		"Namespace $NS-data: NotEmpty", "CustomResourceDefinition widgets.$NS.example.com: NotEmpty")
}

func TestOldConfigMapStaysWhileTheNewPodsFail(t *testing.T) {
	e := New(t)
	kustomization := func(value string) string {
		return "resources: [deploy.yaml]\nconfigMapGenerator: [{name: settings, literals: [mode=" + value + "]}]\n"
	}
	good := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true"), "app/kustomization.yaml": kustomization("good"),
		"app/deploy.yaml": Deployment("web", "web:1") + "          envFrom: [{configMapRef: {name: settings}}]\n"})
	e.Start()
	e.AwaitReason("app", good, status.WaitingForHealth)
	e.FinishRollout("web")
	e.AwaitReady(good)
	const inUse = ".spec.template.spec.containers[0].envFrom[0].configMapRef.name"
	old := e.Field("deployment/web", inUse)
	uid := e.UID("configmap/" + old)

	awaitHeld(e, "app", e.Commit(Files{"app/kustomization.yaml": kustomization("bad")}), "ConfigMap "+old+": WaitingForHealth")
	bad := e.Field("deployment/web", inUse)
	_, err := e.Repo.Git("revert", "--no-commit", "HEAD")
	require.NoError(t, err)
	e.Deploy(nil)
	assert.Equal(t, uid, e.UID("configmap/"+old))
	assert.Equal(t, old, e.Field("deployment/web", inUse))
	assert.False(t, e.Exists("configmap/"+bad))
}

func TestNothingIsPrunedAfterAFailedRenderOrApply(t *testing.T) {
	e := New(t)
	running(e, "prune: always", Deployment("old", "web:1"))
	start := time.Now()
	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": "kind: [unclosed"}), status.RenderFailed)
	e.AwaitReason("app", e.Commit(Files{"app/all.yaml": Deployment("renamed", "")}), status.ApplyFailed)
	assert.NotContains(t, e.Writes(start), "delete deployments/old")
	e.Deploy(Files{"app/all.yaml": Deployment("renamed", "web:1")})
	assert.False(t, e.Exists("deployment/old"))
}
