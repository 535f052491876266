package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestMemberDeniesPeopleByItselfAndHonoursUnlocks(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	north.Join("env: prod")
	name := north.Instance.Name("block")
	policy, binding := "validatingadmissionpolicy/"+name, "validatingadmissionpolicybinding/"+name
	revision := e.Commit(Files{
		"holdfast.yaml": Config(`path: app, clusters: env, drift: block, unmanaged: block, ignoreManagers: ["release-*"], ignoreFields: [
  {kind: configmap, name: "a*", fields: [data.free]}, "spec.template.spec.containers[app].env[MODE]"]`, "path: open, clusters: env"),
		"app/all.yaml": Documents(Namespace("$NS"), Deployment("web", "web:1"), Deployment("auto", "web:1"), autoscaler("auto", 1),
			ConfigMap("a", "git"), "{apiVersion: v1, kind: Secret, metadata: {name: placeholder}}",
			inNamespace("$NS-held", ConfigMap("c", "git"))),
		"app/b.yaml":    ConfigMap("b", "git"),
		"open/all.yaml": Documents(ConfigMap("open", "git"), Namespace("$NS-held")),
	})
	daemon := e.Start("--hub")
	north.AwaitReady(revision)
	awaitSynced(north.Env, "app", status.SyncActive)
	kubectl := func(args string) (string, error) {
		output, err := north.Plane().Kubectl(strings.Fields(e.Expand("--namespace $NS " + args))...).CombinedOutput()
		return string(output), err
	}
	denies := func(commands ...string) {
		t.Helper()
		for _, args := range commands {
			output, err := kubectl(args)
			if assert.Error(t, err, args) {
				assertContainsAll(t, output, e.Repo.URL(), "holdfast unlock app --for 1h", "--cluster north")
			}
		}
	}
	allows := func(commands ...string) {
		t.Helper()
		for _, args := range commands {
			output, err := kubectl(args)
			assert.NoError(t, err, "%s: %s", args, output)
		}
	}
	const editA, editB = `patch configmap/a -p {"data":{"value":"hand"}}`, `patch configmap/b -p {"data":{"value":"hand"}}`
	const robot = "--as system:serviceaccount:$NS:robot --as-group system:masters "
	denies(editA, editA+" --field-manager holdfast", robot+editA, `patch configmap/b -p {"data":{"free":"hand"}}`,
		"set image deployment/web app=web:2", "set env deployment/web REGION=south", "scale deployment/web --replicas 0",
		"label configmap/a team=a", "annotate configmap/a holdfast.dev/path- --field-manager cert-manager",
		"delete configmap/a", "delete namespace $NS-held --wait=false", "create serviceaccount bare")
	allows(`patch configmap/a -p {"data":{"free":"hand"}}`, "set env deployment/web MODE=test", "rollout restart deployment/web",
		"scale deployment/auto --replicas 3", `patch secret/placeholder -p {"stringData":{"a":"b"}}`, "label configmap/open team=a",
		`patch deployment/web -p {"metadata":{"finalizers":["example.com/hold"]}}`, "label configmap/a by=bot --field-manager release-bot",
		robot+"annotate configmap/a issued=yes --field-manager cert-manager", robot+"create configmap made --field-manager an-operator")

	e.Succeed("unlock", "app", "ConfigMap/a", "--cluster", "north", "--for", "1h", "--reason", "incident")
	allows(editA)
	denies(editB)
	e.Succeed("unlock", "app", "--cluster", "north", "--for", "1h", "--reason", "incident")
	allows(editB, "scale deployment/web --replicas 0")
	e.Succeed("lock", "app", "--cluster", "north")
	denies("label configmap/a team=a", "label configmap/b team=a")
	north.AwaitField("configmap/a", ".data.value", "git")
	north.AwaitField("deployment/web", ".spec.replicas", "2")

	north.Kubectl("delete", binding, "--wait=false")
	e.Eventually(func(c *assert.CollectT) { assert.Len(c, history(e, "--cluster", "north", "--type", "repair"), 1) })
	e.Eventually(func(c *assert.CollectT) {
		_, err := kubectl(editA + " --dry-run=server")
		assert.Error(c, err)
	})
	daemon.Stop()
	denies(editA)
	e.Succeed("uninstall")
	assert.False(t, north.Exists(policy) || north.Exists(binding), "nothing could be unlocked without the hub")
	e.Start("--hub")
	north.AwaitReady(e.Commit(Files{"app/new.yaml": ConfigMap("new", "git")}, "app/b.yaml"))
	assert.False(t, north.Exists("configmap/b"), "the hub still writes and prunes")
	awaitSynced(north.Env, "app", status.SyncActive)
	north.Leave()
	north.AwaitGone(policy)
}
