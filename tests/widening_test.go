package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func exampleMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS}}"
}

func TestCommitWithoutTheConfigurationDeploysNothing(t *testing.T) {
	e := New(t)
	const missing = "the configuration file is missing"
	daemon := e.Start()
	e.Deploy(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": exampleMap("app"), "examples/a.yaml": exampleMap("example")})
	assert.Contains(t, e.AwaitReason("app", e.Commit(nil, "holdfast.yaml"), status.ConfigInvalid).Condition(status.Ready).Message, missing)
	daemon.Stop()
	for _, loss := range []string{"none", "holdfast.dev/record=status", resource.StateLabel} {
		onState(e, "delete", "configmaps", "-l", loss)
		assertRefused(e, 2, missing, "diff")
		assertRefused(e, 2, missing, "scan", "--repo", e.Repo.URL())
		assertRefused(e, 1, missing, "sync", "--repo", e.Repo.URL(), "--change-source")
	}
	assert.False(t, e.Exists("configmap/example"))

	e.Commit(Files{"holdfast.yaml": Config("path: ."), "prod.yaml": Config("path: app")})
	e.Succeed("sync", "--repo", e.Repo.URL(), "--config", "prod.yaml")
	assertRefused(e, 1, "--config prod.yaml", "sync", "--repo", e.Repo.URL())
	assert.False(t, e.Exists("configmap/example"))
	e.Succeed("sync", "--repo", e.Repo.URL(), "--change-source")
	assert.True(t, e.Exists("configmap/example"))
}

func TestFolderThatLosesItsKustomizationIsNotAppliedAsItLies(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: app", "path: other"), "other/a.yaml": ConfigMap("other", "1"),
		"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": exampleMap("app"), "app/unlisted.yaml": exampleMap("example"),
	})
	e.Succeed("sync", "--repo", e.Repo.URL())
	e.Commit(Files{"other/a.yaml": ConfigMap("other", "2")}, "app/kustomization.yaml")
	assert.Contains(t, e.Holdfast("diff").Stdout, "`type: plain`")
	assert.Contains(t, e.Sync().Stdout, "`type: plain`")
	assert.False(t, e.Exists("configmap/example"))
	assert.Equal(t, "2", e.Field("configmap/other", ".data.value"))
	e.Commit(Files{"holdfast.yaml": Config("path: app, type: plain", "path: other")})
	e.Succeed("sync", "--repo", e.Repo.URL())
	assert.True(t, e.Exists("configmap/example"))
}

func TestAnotherDefaultBranchIsNotDeployed(t *testing.T) {
	e := New(t)
	daemon := running(e, "prune: always", ConfigMap("a", "main"))
	git(e, "checkout", "-b", "develop")
	e.Commit(Files{"app/all.yaml": ConfigMap("a", "develop")})
	git(e, "-C", e.Repo.BareDir(), "symbolic-ref", "HEAD", "refs/heads/develop")
	const way = "--branch develop --change-source"
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) {
		assert.Contains(c, strings.Join(cluster.Notes, ""), way)
	})
	daemon.Stop()

	git(e, "checkout", "main")
	e.Commit(Files{"app/all.yaml": ConfigMap("a", "main again")})
	assert.Contains(t, e.Sync().Stderr, way)
	assert.Equal(t, "main again", e.Field("configmap/a", ".data.value"))
	assert.Contains(t, e.Succeed("status"), way)
	e.Succeed("scan", "--repo", e.Repo.URL())

	git(e, "push", "origin", ":main")
	assertRefused(e, 1, `the branch "main" is gone`, "sync", "--repo", e.Repo.URL())
	e.Succeed(append([]string{"sync", "--repo", e.Repo.URL()}, strings.Fields(way)...)...)
	assert.Equal(t, "develop", e.Field("configmap/a", ".data.value"))
	assert.NotContains(t, e.Succeed("status"), way)
}

func TestNoSecondInstallationStartsByAccident(t *testing.T) {
	e := New(t)
	e.Instance.Cluster = "prod"
	e.Start("--cluster", "prod")
	e.Deploy(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "1")})
	acting := "), namespace " + e.Instance.Namespace + ", cluster prod"
	assertContainsAll(t, e.Holdfast("suspend", "app").Stderr, "Acting on context ", acting)
	e.Commit(Files{"app/b.yaml": ConfigMap("b", "1")})

	assertContainsAll(t, e.Sync().Stderr, acting, "asking it to sync")
	way, elsewhere := "--namespace "+e.Instance.Namespace+" --cluster prod", e.NS+"-elsewhere"
	assertRefused(e, 1, way, "sync", "--repo", e.Repo.URL(), "--cluster", "prdo")
	assertRefused(e, 1, way, "sync", "--repo", ".", "--cluster", "prdo")
	assertRefused(e, 1, way, "sync", "--repo", e.Repo.URL(), "--namespace", elsewhere, "--branch", "main")
	assertRefused(e, 1, "--cluster prod", "run", "--repo", e.Repo.URL())
	assertRefused(e, 1, way, "run", "--repo", e.Repo.URL(), "--cluster", "prdo")
	assert.False(t, e.Exists("configmap/b"))
	assert.False(t, e.Exists("namespace/"+elsewhere))
	clusters, err := e.Store().ReadFleet(t.Context())
	require.NoError(t, err)
	assert.Len(t, clusters, 1)

	e.Commit(Files{"other.yaml": Config("path: other"), "other/a.yaml": ConfigMap("other", "1")})
	e.Succeed("sync", "--repo", e.Repo.URL(), "--cluster", "other", "--config", "other.yaml")
	assertRefused(e, 1, "one of other, prod", "sync", "--repo", e.Repo.URL())
	assert.Contains(t, e.Sync("--cluster", "twin", "--second-installation").Stdout, "ConfigMap "+e.NS+"/a")
}

func TestPreviewsKeepToTheBranchAndTheLayoutInForce(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Commit(Files{
		"holdfast.yaml":          Config("path: app"),
		"app/kustomization.yaml": "resources: [a.yaml]",
		"app/a.yaml":             ConfigMap("a", "1"),
	})
	// GitHub's default is main throughout.
	git(e, "-C", e.Repo.BareDir(), "branch", "-m", "main", "live")
	e.Start()
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assert.Equal(c, "live", cluster.Branch) })
	issue := githubserver.Issue{Base: "live"}
	unconfigured := openPull(e, github, issue, nil, "holdfast.yaml")
	unbuilt := openPull(e, github, issue, nil, "app/kustomization.yaml")
	plain := openPull(e, github, issue, Files{"holdfast.yaml": Config("path: app, type: plain")}, "app/kustomization.yaml")
	_, comment := unconfigured.awaitPreview("failure")
	assert.Contains(t, comment, "the configuration file is missing")
	_, comment = unbuilt.awaitPreview("failure")
	assert.Contains(t, comment, "Chart.yaml is gone")
	plain.awaitPreview("success")
}

func TestHubsMembersKeepToTheBranchAndTheConfiguration(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	north.Join("env: prod")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, clusters: env"), "app/a.yaml": exampleMap("app")})
	daemon := e.Start("--hub")
	e.AwaitReady(revision)
	north.AwaitReady(revision)
	daemon.Stop()
	revision = e.Commit(nil, "holdfast.yaml")
	git(e, "checkout", "-b", "develop")
	e.Commit(Files{"holdfast.yaml": Config("path: app")})
	git(e, "-C", e.Repo.BareDir(), "symbolic-ref", "HEAD", "refs/heads/develop")

	// Under a selector that leaves out its own cluster, the hub has no state of its own to go by.
	daemon = e.Start("--hub", "--cluster-selector", "env")
	assert.Equal(t, "develop", north.AwaitStatus(isRefused(revision)).DefaultBranch)
	daemon.Stop()
	e.Start("--hub")
	e.AwaitStatus(isRefused(revision))
	assert.True(t, north.Exists("configmap/app"))
	assert.False(t, e.Exists("configmap/app"))
}

func isRefused(revision string) func(*assert.CollectT, status.Cluster) {
	return func(c *assert.CollectT, cluster status.Cluster) {
		assert.Equal(c, revision, cluster.Revision)
		assert.Contains(c, cluster.ConfigError, "the configuration file is missing")
	}
}
