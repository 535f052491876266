package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// childFor declares the child ks:$NS/NAME, which renders the folder of that name. More adds keys to its spec.
func childFor(name string, more ...string) string {
	spec := append([]string{"interval: 1s", "prune: true", "targetNamespace: $NS", "path: ./" + name}, more...)
	if !strings.Contains(strings.Join(more, ""), "sourceRef") {
		spec = append(spec, "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}")
	}
	return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: $NS}, "+
		"spec: {%s}}", name, strings.Join(spec, ", "))
}

func childName(e *Env, name string) string { return "ks:" + e.NS + "/" + name }

func variablesFrom(kind, name string) string {
	return fmt.Sprintf("postBuild: {substituteFrom: [{kind: %s, name: %s}]}", kind, name)
}

func failureOf(e *Env, name, revision string, reason status.Reason) string {
	e.T.Helper()
	return e.AwaitReason(name, revision, reason).Condition(status.Ready).Message
}

func TestChildrenAreOrdinaryPaths(t *testing.T) {
	e := New(t)
	apps, web, db := childName(e, "apps"), childName(e, "web"), childName(e, "db")
	first := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true", `path: "ks:$NS/d*", drift: notify`), "root/apps.yaml": childFor("apps"),
		"apps/web.yaml": childFor("web", "dependsOn: [{name: db}]", "postBuild: {substitute: {NAME: one}}"), "apps/db.yaml": childFor("db"),
		"web/all.yaml": Documents(ConfigMap("web", "1"), ConfigMap("named", "${NAME}")), "db/all.yaml": ConfigMap("db", "1"),
	})
	assert.JSONEq(t, fmt.Sprintf(`{"paths": [{"path": %q, "parent": "root", "objects": 0, "needs": []},
		{"path": %q, "parent": %[1]q, "objects": 1, "needs": []}, {"path": %[3]q, "parent": %[1]q, "objects": 2, "needs": []},
		{"path": "root", "parent": "", "objects": 0, "needs": []}]}`, apps, db, web), e.Succeed("paths", "-o", "json"))
	assert.Contains(t, e.Succeed("validate"), "3 objects in 4 paths")
	assert.NotContains(t, e.Succeed("render"), "fluxcd")
	assert.Contains(t, e.Succeed("health", "-f", "db/all.yaml", "--path", db), "ConfigMap")
	assert.NotContains(t, e.Succeed("render", "db"), "web")
	assert.Contains(t, e.Holdfast("diff", "web").Stdout, "ConfigMap "+e.NS+"/named")

	daemon := e.Start()
	e.AwaitReady(first)
	assert.Equal(t, []string{"root", apps, "revert", "notify"},
		[]string{e.Path(apps).Parent, e.Path(web).Parent, string(e.Path(web).Drift), string(e.Path(db).Drift)})
	assert.Contains(t, e.Succeed("status", "root"), db)
	e.Patch("configmap/db", "kubectl-edit", `{"data": {"value": "by hand"}}`)
	assert.Contains(t, e.Holdfast("scan", "--repo", e.Repo.URL(), db).Stdout, "ConfigMap "+e.NS+"/db")

	renders := func() [3]int {
		return [3]int{rendersOf(daemon, "root"), rendersOf(daemon, apps), rendersOf(daemon, db)}
	}
	before := renders()
	e.Deploy(Files{"web/all.yaml": Documents(ConfigMap("web", "2"), ConfigMap("named", "${NAME}"))})
	assert.Equal(t, before, renders())
	e.Deploy(Files{"apps/web.yaml": childFor("web", "dependsOn: [{name: db}]", "postBuild: {substitute: {NAME: two}}")})
	assert.Equal(t, "two", e.Field("configmap/named", ".data.value"))
	assert.Equal(t, []int{before[0], before[2]}, []int{renders()[0], renders()[2]})

	// A rollback takes the object that declares the child back too, and lasts until that or the child's files change.
	e.Succeed("rollback", web, "--to", first)
	e.AwaitField("configmap/named", ".data.value", "one")
	e.AwaitField("configmap/web", ".data.value", "1")
	unrelated := e.Commit(Files{"db/all.yaml": ConfigMap("db", "2")})
	e.AwaitReason(web, unrelated, status.RolledBack)
	e.Deploy(Files{"apps/web.yaml": childFor("web", "postBuild: {substitute: {NAME: three}}")})
	assert.Equal(t, "three", e.Field("configmap/named", ".data.value"))
}

func TestAChildFailsAloneAndIsHeldWhenItVanishes(t *testing.T) {
	e := New(t)
	apps, web, odd := childName(e, "apps"), childName(e, "web"), childName(e, "odd")
	daemon := e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "root/apps.yaml": childFor("apps"), "apps/web.yaml": childFor("web"),
		"root/odd.yaml": childFor("odd", "kubeConfig: {secretRef: {name: far}}"), "odd/all.yaml": ConfigMap("odd", "1"),
		"web/all.yaml": ConfigMaps("web", 4),
	})
	assert.Contains(t, failureOf(e, odd, revision, status.RenderFailed), "spec.kubeConfig is not supported")
	e.AwaitReason(web, revision, status.Applied)
	e.AwaitReason(web, e.Commit(Files{"web/all.yaml": ConfigMaps("web", 3)}), status.Applied)
	assert.False(t, e.Exists("configmap/web3") || e.Exists("configmap/odd"))

	// The children of a parent that fails go on as it last declared them, or stand still where that is not known.
	revision = e.Commit(Files{"apps/web.yaml": "kind: [", "web/more.yaml": ConfigMap("more", "1")})
	assert.Contains(t, failureOf(e, apps, revision, status.RenderFailed), "apps/web.yaml")
	e.AwaitField("configmap/more", ".data.value", "1")
	daemon.Stop()
	revision = e.Commit(Files{"root/apps.yaml": "kind: ["})
	e.Start()
	assert.Contains(t, failureOf(e, web, revision, status.RenderFailed), "since root cannot be read")

	revision = e.Commit(Files{"root/apps.yaml": childFor("apps"), "apps/web.yaml": ConfigMap("apps", "1")}, "root/odd.yaml")
	held := e.AwaitReason(web, revision, status.PruneHeld)
	assert.Len(t, held.Held, 4)
	assert.Equal(t, apps, held.Parent)
	assert.True(t, e.Exists("configmap/web0"))
	e.Succeed("approve", web)
	e.AwaitGone("configmap/web0")
}

func TestARootNeitherWidensByAccidentNorDeletesTheObjectsThatItNowReads(t *testing.T) {
	e := New(t)
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "root/kustomization.yaml": "resources: [web.yaml]",
		"root/web.yaml": childFor("web"), "root/draft.yaml": childFor("draft"),
		"web/all.yaml": ConfigMap("web", "1"), "draft/all.yaml": ConfigMap("draft", "1"),
	})
	revision := e.Commit(nil, "root/kustomization.yaml")
	assert.Contains(t, failureOf(e, "root", revision, status.RenderFailed), "its kustomization.yaml or Chart.yaml is gone")
	e.AwaitReason(childName(e, "web"), revision, status.Applied)
	assert.False(t, e.Exists("configmap/draft"))

	alert := "{apiVersion: $NS.toolkit.fluxcd.io/v1, kind: Alert, metadata: {name: a}}"
	e.KubectlWith(e.Expand(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: alerts.$NS.toolkit.fluxcd.io},
  spec: {group: $NS.toolkit.fluxcd.io, scope: Namespaced, names: {kind: Alert, plural: alerts},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`), "create", "-f", "-")
	e.Deploy(Files{
		"holdfast.yaml": Config("path: root, expand: true", "path: old"), "root/kustomization.yaml": "resources: [web.yaml]",
		"old/all.yaml": alert,
	})
	e.Deploy(Files{"holdfast.yaml": Config("path: root, expand: true", "path: old, expand: true, prune: always")})
	assert.Zero(t, e.Path("old").Objects)
	e.Kubectl("get", "alerts.$NS.toolkit.fluxcd.io", "a")
}

func TestOneSyncDeploysAChildWhoseValuesComeLate(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true", "path: values"), "values/all.yaml": ConfigMap("values", "late"),
		"root/all.yaml": Documents(childFor("web", variablesFrom("ConfigMap", "values")),
			"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: own}, spec: {url: '"+e.Repo.URL()+"', "+
				"ref: {branch: main}}}",
			"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: chart}, spec: {targetNamespace: $NS-new, "+
				"install: {createNamespace: true}, chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: own}}}}}"),
		"web/all.yaml": ConfigMap("web", "${value}"), "chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/all.yaml": ConfigMap("chart", "1"),
	})
	result := e.Sync()
	require.Zero(t, result.Code, result.Stderr)
	assert.Equal(t, "late", e.Field("configmap/web", ".data.value"))
	e.Kubectl("get", "configmap/chart", "--namespace", "$NS-new")
}

func TestAChildHasNoMoreRightsThanItsParent(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	e.Kubectl("create", "clusterrolebinding", "$NS-admin", "--clusterrole", "cluster-admin", "--serviceaccount", "$NS:admin")
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "V=hunter2-live")
	e.Kubectl("create", "configmap", "open", "--from-literal", "V=open")
	const admin = "serviceAccountName: admin"
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true", `path: "ks:$NS/lowered", serviceAccount: $NS/team`),
		"root/all.yaml": Documents(childFor("team", "serviceAccountName: team"), childFor("lowered", variablesFrom("Secret", "live")),
			childFor("trusting", variablesFrom("Secret", "planted")), childFor("free", variablesFrom("Secret", "live")),
			"{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {V: hunter2-git}}"),
		"team/all.yaml": Documents(childFor("writes", admin), childFor("live", admin, variablesFrom("Secret", "live")),
			childFor("git", admin, variablesFrom("Secret", "git")), childFor("open", variablesFrom("ConfigMap", "open")),
			childFor("other", "serviceAccountName: other"),
			"{apiVersion: v1, kind: Secret, metadata: {name: planted}, stringData: {V: x}}"),
		"writes/all.yaml": Service("denied"), "live/all.yaml": ConfigMap("stolen", "${V}"), "git/all.yaml": ConfigMap("stolen", "${V}"),
		"lowered/all.yaml": ConfigMap("stolen", "${V}"), "trusting/all.yaml": ConfigMap("stolen", "${V}"),
		"other/all.yaml": ConfigMap("stolen", "1"), "open/all.yaml": ConfigMap("read", "${V}"), "free/all.yaml": ConfigMap("free", "${V}"),
	})
	daemon := e.Start()
	assert.Contains(t, failureOf(e, childName(e, "writes"), revision, status.ApplyFailed), ":team")
	for name, why := range map[string]string{
		"live": "forbidden", "lowered": "forbidden", "git": "may not read it", "trusting": "neither declared", "other": "names the account",
	} {
		assert.Contains(t, failureOf(e, childName(e, name), revision, status.RenderFailed), why)
	}
	e.AwaitField("configmap/read", ".data.value", "open")
	e.AwaitField("configmap/free", ".data.value", "hunter2-live")
	assert.False(t, e.Exists("service/denied") || e.Exists("configmap/stolen"))
	assert.NotContains(t, daemon.Log()+e.Kubectl("get", "configmaps", "--namespace", e.Instance.Namespace, "-o", "yaml"), "hunter2")
}

func TestOtherSourcesAndValuesInTheClusterAreFollowedWithoutACommit(t *testing.T) {
	e := New(t)
	other, err := e.Git.NewRepo(e.NS + "-other")
	require.NoError(t, err)
	publish := func(value string) string {
		revision, err := other.Commit(value, map[string]string{"far/all.yaml": ConfigMap("far", value)})
		require.NoError(t, err)
		return revision
	}
	publish("1")
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "near/all.yaml": ConfigMap("near", "v${V}"),
		"root/all.yaml": Documents(childFor("far", "sourceRef: {kind: GitRepository, name: other}"), childFor("sources"),
			childFor("near", variablesFrom("ConfigMap", "values"))),
		"sources/all.yaml": "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: other}, " +
			"spec: {interval: 1s, ref: {branch: main}, url: '" + other.URL() + "'}}",
	})
	var listed struct{ Paths []struct{ Needs []string } }
	require.NoError(t, json.Unmarshal([]byte(e.Succeed("paths", "-o", "json")), &listed))
	assert.Equal(t, []string{other.URL()}, listed.Paths[0].Needs)

	e.Start("--poll", "1h", "--allow-remote", other.URL())
	e.AwaitField("configmap/far", ".data.value", "1")
	e.AwaitReason(childName(e, "near"), revision, status.RenderFailed)
	e.Kubectl("create", "configmap", "values", "--from-literal", "V=1")
	e.AwaitField("configmap/near", ".data.value", "v1")
	e.Patch("configmap/values", "kubectl-edit", `{"data": {"V": "2"}}`)
	second := publish("2")
	e.AwaitField("configmap/near", ".data.value", "v2")
	e.AwaitField("configmap/far", ".data.value", "2")
	e.AwaitPath(childName(e, "far"), func(c *assert.CollectT, path status.Path) {
		require.Len(c, path.Sources, 1)
		assert.Contains(c, path.Sources[0].Revision, second)
	})
}

func TestAChartRepositoryThatHangsDelaysNoOtherChild(t *testing.T) {
	e := New(t)
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
			http.NotFound(w, r)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	e.Start("--allow-remote", server.URL)
	e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "web/all.yaml": ConfigMap("web", "1"),
		"root/all.yaml": Documents(childFor("web"),
			"{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: slow}, spec: {url: '"+server.URL+"'}}",
			"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: slow}, "+
				"spec: {chart: {spec: {chart: slow, sourceRef: {kind: HelmRepository, name: slow}}}}}"),
	})
	e.AwaitField("configmap/web", ".data.value", "1")
	revision := e.Commit(Files{"web/all.yaml": ConfigMap("web", "2")})
	e.AwaitField("configmap/web", ".data.value", "2")
	slow := "hr:" + e.NS + "/slow"
	assert.Empty(t, e.Path(slow).AttemptedRevision)
	close(answer)
	assert.Contains(t, failureOf(e, slow, revision, status.RenderFailed), server.URL)
}

func TestAPreviewOfChildrenShowsOnlyTheChangeAndNoSecret(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "V=hunter2-live")
	secretive := childFor("secretive", variablesFrom("Secret", "live"))
	e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "secretive/all.yaml": ConfigMap("secretive", "${V}"),
		"secretive/plain.yaml": ConfigMap("plain", "before"),
		"root/all.yaml":        Documents(secretive, childFor("web", "postBuild: {substitute: {NAME: one}}")),
		"web/all.yaml":         ConfigMap("web", "${NAME}"),
	})
	require.Zero(t, e.Sync().Code)
	e.Start()
	changed := openPull(e, github, githubserver.Issue{}, Files{
		"root/all.yaml": Documents(secretive, childFor("web", "postBuild: {substitute: {NAME: two}}"), childFor("new")),
		"new/all.yaml":  ConfigMap("new", "1"),
	})
	prying := openPull(e, github, githubserver.Issue{}, Files{
		"secretive/more.yaml": ConfigMap("copy", "is-${V}"), "secretive/plain.yaml": ConfigMap("plain", "after"),
	})

	description, comment := changed.awaitPreview("success")
	assert.Contains(t, description, "1 to create, 1 to update")
	assert.Contains(t, comment, "one -> two")
	assert.NotContains(t, comment, "secretive")
	description, comment = prying.awaitPreview("success")
	assert.Contains(t, description, "1 to create, 1 to update")
	assert.Contains(t, comment, "before -> after")
	assert.NotContains(t, comment, "hunter2")
}
