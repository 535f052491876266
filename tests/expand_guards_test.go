package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestAChildIsPinnedAndItsDriftAcceptedWithoutItsSecrets(t *testing.T) {
	e := New(t)
	github, web := startGitHub(e), childName(e, "web")
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "PLAIN=hunter2-plain", "--from-literal", `QUOTED="hunter2-quoted"`,
		"--from-literal", "LIST=[hunter2-first, hunter2-second]")
	declared := func(name string) string {
		return childFor("web", "postBuild: {substitute: {NAME: "+name+"}, substituteFrom: [{kind: Secret, name: live}]}")
	}
	objects := Documents(ConfigMap("open", "git"), ConfigMap("named", "${NAME}"), ConfigMap("plain", "${PLAIN}"),
		ConfigMap("quoted", "${QUOTED}"), ConfigMap("cut", "${PLAIN:0:9}"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: list}, "+
			"rules: [{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: '${LIST}'}]}")
	daemon := e.Start()
	first := e.Deploy(Files{
		"holdfast.yaml": Config("path: root, expand: true", `path: "ks:*", drift: notify`),
		"root/all.yaml": declared("one"), "web/all.yaml": objects,
	})
	second := e.Deploy(Files{"root/all.yaml": declared("two")})

	e.Succeed("pin", web, "--revision", first)
	e.AwaitField("configmap/named", ".data.value", "one")
	e.Succeed("resume", web)
	e.AwaitField("configmap/named", ".data.value", "two")
	e.AwaitReady(second)

	for _, name := range []string{"open", "plain", "quoted", "cut"} {
		setValue(e, name, "hand")
	}
	e.Patch("role/list", "kubectl-patch",
		`{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": ["a"]}]}`)
	e.AwaitPath(web, func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, 5) })
	e.Succeed("accept", web, "configmap/open")
	committed := git(e, "show", proposed(e, github).head)
	assert.Contains(t, committed, "hand")
	for place, text := range map[string]string{
		"commit": committed, "log": daemon.Log(), "issues": fmt.Sprint(github.Issues()),
		"status": e.Holdfast("status", "-o", "json").Stdout,
		"state":  e.Kubectl("get", "configmaps", "--namespace", e.Instance.Namespace, "-o", "yaml"),
	} {
		assert.NotContains(t, strings.ToLower(text), "hunter2", place)
	}
}

func TestASourceThatFluxLeftBehindTakesNoChildBack(t *testing.T) {
	e := New(t)
	other, err := e.Git.NewRepo(e.NS + "-other")
	require.NoError(t, err)
	old, err := other.Commit("old", map[string]string{"far/all.yaml": ConfigMap("far", "old")})
	require.NoError(t, err)
	newer, err := other.Commit("new", map[string]string{"far/all.yaml": ConfigMap("far", "new")})
	require.NoError(t, err)
	source := func(commit string) string {
		return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: other, namespace: $NS, " +
			"labels: {kustomize.toolkit.fluxcd.io/name: sources, kustomize.toolkit.fluxcd.io/namespace: $NS}}, " +
			"spec: {ref: {branch: main, commit: '" + commit + "'}, url: '" + other.URL() + "'}}"
	}
	e.KubectlWith(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: gitrepositories.source.toolkit.fluxcd.io},
  spec: {group: source.toolkit.fluxcd.io, scope: Namespaced, names: {kind: GitRepository, plural: gitrepositories},
    versions: [{name: v1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, "apply", "-f", "-")
	e.Kubectl("wait", "--for", "condition=Established", "crd/gitrepositories.source.toolkit.fluxcd.io")
	e.KubectlWith(e.Expand(source(old)), "create", "-f", "-")

	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "sources/all.yaml": source(newer), "sources/broken.yaml": "kind: [",
		"root/all.yaml": Documents(childFor("far", "sourceRef: {kind: GitRepository, name: other}"), childFor("sources")),
	})
	e.Start("--allow-remote", other.URL())
	assert.Contains(t, failureOf(e, childName(e, "far"), revision, status.RenderFailed), "may be outdated")
	assert.False(t, e.Exists("configmap/far"))
	e.Commit(nil, "sources/broken.yaml")
	e.AwaitField("configmap/far", ".data.value", "new")
	e.Commit(Files{"sources/all.yaml": ConfigMap("none", "1")})
	e.AwaitField("configmap/far", ".data.value", "old")
}

func TestAReadOnlyInstallComparesTheChildrenOfTenants(t *testing.T) {
	e := New(t)
	e.Kubectl("create", "role", "team", "--verb", "*", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", "$NS:team")
	e.Kubectl("create", "clusterrolebinding", "$NS-admin", "--clusterrole", "cluster-admin", "--serviceaccount", "$NS:admin")
	e.Kubectl("create", "configmap", "values", "--from-literal", "V=live")
	e.Kubectl("create", "configmap", "web", "--from-literal", "value=hand")
	e.Kubectl("create", "secret", "generic", "live", "--from-literal", "V=hunter2")
	e.Start(e.Install("../manifests", "read-only")...)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "root/all.yaml": childFor("tenants", "serviceAccountName: admin"),
		"tenants/all.yaml": Documents(childFor("web", "serviceAccountName: team", variablesFrom("ConfigMap", "values")),
			childFor("prying", "serviceAccountName: team", variablesFrom("Secret", "live")), childFor("wide", "serviceAccountName: team")),
		"prying/all.yaml": ConfigMap("prying", "${V}"), "wide/all.yaml": Service("wide"),
		"web/all.yaml": ConfigMap("web", "${V}"),
	})
	e.AwaitDrift(childName(e, "web"), "ConfigMap web: data.value: live -> hand")
	assert.Contains(t, failureOf(e, childName(e, "prying"), revision, status.RenderFailed), `:team" cannot get`)
	e.AwaitPath(childName(e, "wide"), func(c *assert.CollectT, path status.Path) {
		assert.Contains(c, fmt.Sprint(path), `:team" cannot list`)
	})
	setValue(e, "web", "live")
	e.AwaitDrift(childName(e, "web"))
}

func TestAPreviewSaysThatItCannotCheckAChildWhichOnlyTheClusterReveals(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "secret", "generic", "here", "--from-literal", "name=prod",
		"--from-literal", "server=https://kubernetes.default.svc")
	e.Kubectl("label", "secret", "here", "argocd.argoproj.io/secret-type=cluster")
	application := func(name, folder string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + name + ", namespace: $NS}, spec: {" +
			"destination: {name: prod, namespace: $NS}, syncPolicy: {automated: {}}, " +
			"source: {repoURL: '" + e.Repo.URL() + "', path: " + folder + "}}}"
	}
	e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: root, expand: true"), "root/web.yaml": application("web", "web"),
		"root/db.yaml": application("db", "db"), "web/all.yaml": ConfigMap("web", "1"), "db/all.yaml": ConfigMap("db", "1"),
	})
	e.AwaitField("configmap/web", ".data.value", "1")
	_, comment := openPull(e, github, githubserver.Issue{}, Files{"root/web.yaml": application("web", "typo")}).awaitPreview("success")
	assert.Contains(t, comment, "only the cluster can tell what this makes of Application")
	assert.NotContains(t, comment, "/db")
}
