package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const allowAll = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: allow-all, namespace: $NS}, " +
	"spec: {podSelector: {}, ingress: [{}]}}"

func awaitUnmanaged(e *Env, name string, want ...string) status.Path {
	e.T.Helper()
	return e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		var found []string
		for _, drift := range path.Drifted {
			assert.Equal(c, status.Unmanaged, drift.Cause)
			found = append(found, drift.Kind+" "+drift.Name)
		}
		assert.True(c, path.Checked)
		assert.Empty(c, path.Unknown)
		assert.Equal(c, SortedLines(want), SortedLines(found))
	})
}

func TestUnmanagedObjectsAreReportedLeftScannedAndAccepted(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	e.Kubectl("create", "serviceaccount", "early")
	revision := e.Commit(Files{
		"holdfast.yaml":          Config("path: app, drift: revert", "path: guest, unmanaged: report"),
		"app/kustomization.yaml": "resources:\n  - all.yaml\n",
		"app/all.yaml":           Documents(Namespace("$NS"), Deployment("web", "web:1"), Service("web")),
		"guest/all.yaml":         ConfigMap("guest", "git"),
	})
	daemon := e.Start()
	e.AwaitReady(revision)
	assert.Contains(t, strings.Join(e.Path("guest").Notes, ""), "declares no Namespace")
	e.Succeed("scan", "--repo", e.Repo.URL())
	scan := e.Holdfast("scan", "--repo", e.Repo.URL(), "--unmanaged")
	assert.Equal(t, 1, scan.Code, scan.Stderr)
	assert.Regexp(t, `(?s)app +drifted +3 +1 .*ServiceAccount \S+/early +unmanaged`, scan.Stdout)

	e.Deploy(Files{
		"holdfast.yaml":  Config("path: app, drift: revert, unmanaged: report", "path: guest"),
		"guest/crd.yaml": WidgetCRD("size: {type: integer}"),
	})
	e.KubectlWith(ConfigMap("operated", "1"), "create", "--field-manager", "an-operator", "-f", "-")
	e.Kubectl("label", "configmap/operated", "edited=by-hand")
	e.KubectlWith(Documents(allowAll, Widget("w", "size: 1")), "apply", "-f", "-")
	e.Kubectl("expose", "deployment/web", "--name", "open", "--port", "80")
	e.Kubectl("create", "secret", "generic", "token", "--from-literal", "key=not-for-git")
	want := []string{"NetworkPolicy allow-all", "Secret token", "Service open", "ServiceAccount early", "Widget w"}
	awaitUnmanaged(e, "app", want...)
	awaitIssue(e, github, "open", "allow-all")
	assert.NotZero(t, e.Holdfast("revert", "app").Code)
	e.Eventually(func(c *assert.CollectT) { assert.Equal(c, len(want), total(history(e, "--type", "drift"))) })
	daemon.Stop()
	e.Start()
	e.Deploy(nil)
	awaitUnmanaged(e, "app", want...)
	assert.Equal(t, len(want), total(history(e, "--type", "drift")), "a restart tells nothing again")

	assert.Contains(t, e.Holdfast("accept", "app").Stderr, "data.key is sensitive")
	p, uid := proposed(e, github), e.UID("networkpolicy/allow-all")
	assert.NotContains(t, git(e, "show", p.head+":app/service-open.yaml"), "clusterIP")
	e.AwaitReady(p.merge())
	awaitUnmanaged(e, "app", "Secret token")
	assert.Equal(t, []string{uid, "[{}]"}, []string{e.UID("networkpolicy/allow-all"), e.Field("networkpolicy/allow-all", ".spec.ingress")})
	e.Kubectl("delete", "secret/token")
	awaitIssue(e, github, "closed", "")
}

func TestUnmanagedBlockDeniesPeopleAndNoController(t *testing.T) {
	e := New(t)
	withAdmission(e)
	blocking(e, ", unmanaged: block", Namespace("$NS"), Deployment("web", "web:1"),
		Namespace("$NS-a"), Namespace("$NS-b"), Namespace("$NS-c"), Namespace("$NS-d"))
	user := e.Person("second")
	output, succeeded := user.Try(allowAll, "", "apply", "-f", "-")
	assert.False(t, succeeded)
	assertContainsAll(t, output, e.Expand("NetworkPolicy $NS/allow-all is not in Git"), "holdfast unlock app --for 1h")
	denial(user, "create", "serviceaccount", "bare")
	denial(user, "create", "rolebinding", "admin", "--clusterrole", "admin", "--user", "second",
		"--field-manager", "kube-controller-manager")
	robot := strings.Fields("--as system:serviceaccount:$NS:robot --as-group system:masters create configmap --from-literal a=1")
	denial(user, append(robot, "by-kubectl")...)
	user.Do(append(robot, "operated", "--field-manager", "an-operator")...)
	user.Do("auth", "can-i", "get", "pods")
	e.Deploy(Files{"app/more.yaml": ConfigMap("declared", "git")})

	e.Succeed("unlock", "app", "--for", "1h", "--reason", "incident")
	assert.Contains(t, user.Do("create", "configmap", "scripted", "--from-literal", "a=1", "--field-manager", "a-script"),
		"will be reported")
	e.Succeed("lock", "app")
	assert.Equal(t, "second", awaitUnmanaged(e, "app", "ConfigMap scripted").Drifted[0].User)
	user.Do("delete", "configmap/scripted")
	awaitUnmanaged(e, "app")
}

func TestSharedNamespaceIsGuardedAndNoTenantHidesWhatIsInIt(t *testing.T) {
	e := New(t)
	withAdmission(e)
	e.Kubectl("create", "serviceaccount", "team")
	e.KubectlWith(Documents(allowAll, ConfigMap("skipped", "1")), "create", "-f", "-")
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: base, drift: revert", "path: app, unmanaged: block", "path: chart, apply: never",
			"path: team, serviceAccount: $NS/team"),
		"base/a.yaml": Namespace("$NS"), "app/a.yaml": Namespace("$NS"), "chart/Chart.yaml": chartFile("chart", ""),
		"chart/templates/a.yaml": Documents(ConfigMap("a", "1"), annotated("helm.sh/hook: pre-install", ConfigMap("hook", "1"))),
		"team/a.yaml":            Documents(allowAll, annotated(argoMark+"hook: Skip", ConfigMap("skipped", "1"))),
	})
	e.Program("helm", "install", "chart", "chart", "-n", "$NS")
	e.Start()
	e.AwaitReason("team", revision, status.ApplyFailed)
	awaitUnmanaged(e, "app", "NetworkPolicy allow-all", "ConfigMap skipped", "ServiceAccount team")
	user := e.Person("second")
	e.Eventually(func(c *assert.CollectT) {
		output, _ := user.Try("", "", "create", "configmap", "stray", "--dry-run=server")
		assert.Contains(c, output, "unmanaged: block")
	})
}
