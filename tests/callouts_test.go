package tests

import (
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestGuardsThatAreLiftedByADetourAreCalledOut(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "rolebinding", "team", "--clusterrole", "cluster-admin", "--serviceaccount", "$NS:team")
	const team = ", serviceAccount: $NS/team"
	kept := strings.Replace(ConfigMap("kept", "1"), "metadata: {", "metadata: {annotations: {helm.sh/resource-policy: keep}, ", 1)
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: old, prune: never"+team, "path: app"+team), "old/a.yaml": ConfigMap("a", "1"), "app/b.yaml": kept,
	})
	e.Start()
	e.AwaitReady(revision)

	p := openPull(e, github, githubserver.Issue{}, Files{
		"holdfast.yaml":  Config("path: renamed"+team, "path: app"+team, "path: new, serviceAccount: kube-system/admin"),
		"renamed/a.yaml": ConfigMap("a", "1"), "app/b.yaml": ConfigMap("kept", "1"), "new/c.yaml": ConfigMap("c", "1"),
	}, "old/a.yaml")
	p.awaitPreview("success")
	top, _, _ := strings.Cut(p.awaitComment(""), " is merged into ")
	assertContainsAll(t, top, "added to act as kube-system/admin", "prune: never -> guarded", "objects that move from old to renamed",
		"helm.sh/resource-policy: keep is taken off")
}
