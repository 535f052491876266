package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func applyArgs(e *Env, flags string) []string {
	return installArgs(e, strings.Fields("--apply "+flags)...)
}

func TestUpgradeThatForgetsAFlagNeverWidensTheInstall(t *testing.T) {
	for _, c := range []struct{ before, after, hint string }{
		{"--component namespaced,read-only", "", "is read-only"},
		{"--component namespaced,read-only", "--component read-only", "would grant holdfast-reader"},
		{"--component read-only", "--component namespaced", "is read-only"},
		{"--set read-only", "", "is read-only"},
		{"--component namespaced", "", "would grant cluster-admin"},
	} {
		t.Run(c.before+" to "+c.after, func(t *testing.T) {
			e := New(t)
			e.Succeed(applyArgs(e, c.before)...)
			assert.Empty(t, assertRefused(e, 1, c.hint, applyArgs(e, c.after)...).Stdout)
			e.Succeed(applyArgs(e, c.before)...)
		})
	}
}

func TestUpgradeAddsAndDropsFailover(t *testing.T) {
	e := New(t)
	deployment := "deployment/" + e.Instance.Namespace + "/holdfast"
	e.Succeed(applyArgs(e, "")...)
	e.Succeed(applyArgs(e, "--component failover,admission,terraform --image holdfast-terraform=example.com/tf:1")...)
	assert.Equal(t, "2", e.Field(deployment, ".spec.replicas"))
	// A standby asks the leader at its pod's address.
	assert.Contains(t, e.Field(deployment, ".spec.template.spec.containers[0].args"), "--admission-listen=:10250")
	assert.Equal(t, `{"matchLabels":{"app.kubernetes.io/name":"holdfast-terraform"}}`,
		strings.TrimSpace(onState(e, "get", "networkpolicies", "-o", "jsonpath={.items[*].spec.podSelector}")))

	e.Succeed(applyArgs(e, "")...)
	assert.Equal(t, "Recreate", e.Field(deployment, ".spec.strategy.type"))
	assert.Empty(t, onState(e, "get", "poddisruptionbudgets", "-o", "name"))
}

func TestInstallRunsShardsSideBySideAndUninstallRemovesThem(t *testing.T) {
	e := New(t)
	north, _ := e.Members("north", "south")
	north.Join("region: eu")
	const hub = "--component admission,failover --set admission-fail-closed --set hub --set cluster-selector="
	e.Succeed(applyArgs(e, hub+"region!=us --shard us=region=us")...)
	assertContainsAll(t, e.Succeed(applyArgs(e, hub+"region!=eu --shard eu=region=eu")...),
		"HOLDFAST_CLUSTER_SELECTOR is now region!=eu", "replaces the selector region!=us")
	assert.Empty(t, onState(e, "get", "deployments,services,poddisruptionbudgets", "-l", "holdfast.dev/shard=us", "-o", "name"))
	for _, name := range []string{"holdfast", "holdfast-shard-eu"} {
		selector := onState(e, "get", "service", name, "-o", `go-template={{range $k, $v := .spec.selector}}{{$k}}={{$v}},{{end}}`)
		e.Eventually(func(c *assert.CollectT) {
			pods := onState(e, "get", "pods", "-l", strings.Trim(selector, ",\n"), "-o", "name")
			assert.Regexp(c, `^(pod/`+name+`-\w+-\w+\s*){2,}$`, pods, "a Service leads to its own pods")
		})
	}

	// No kubelet runs, so the shard runs here, with its pod's arguments and settings.
	var args []string
	shardArgs := onState(e, "get", "deployment/holdfast-shard-eu", "-o", "jsonpath={.spec.template.spec.containers[0].args}")
	require.NoError(t, json.Unmarshal([]byte(shardArgs), &args))
	e.Variables = strings.Fields(onState(e, "get", "configmap/holdfast",
		"-o", `go-template={{range $k, $v := .data}}{{$k}}={{$v}} {{end}}`))
	revision := e.Commit(Files{"holdfast.yaml": Config(`path: app, clusters: "*"`), "app/a.yaml": ConfigMap("a", "1")})
	shard := e.StartExactly(append(args, "--listen", "127.0.0.1:0", "--cache-dir", t.TempDir())...)
	north.AwaitReady(revision)
	shard.Stop()
	assert.False(t, e.Exists("configmap/a"))

	e.Succeed("uninstall")
	assert.Empty(t, onState(e, "get", "deployments,pods,services,poddisruptionbudgets", "-o", "name"))
}

func TestInstallAndUninstallWithRightsInTheNamespaceOnly(t *testing.T) {
	e := New(t)
	namespace, admin := e.Instance.Namespace, e.Kubeconfig
	e.Succeed(applyArgs(e, "")...)
	onState(e, "create", "serviceaccount", "owner")
	onState(e, "create", "rolebinding", "owner", "--clusterrole", "admin", "--serviceaccount", namespace+":owner")
	owner, err := Cluster.TokenKubeconfig(onState(e, "create", "token", "owner"))
	require.NoError(t, err)

	// Either would leave the cluster-admin binding behind.
	e.Kubeconfig = owner
	assert.Empty(t, assertRefused(e, 1, "forbidden", "uninstall").Stdout)
	assert.Empty(t, assertRefused(e, 1, "forbidden", applyArgs(e, "--component namespaced")...).Stdout)
	e.Kubeconfig = admin
	e.Succeed("uninstall")

	e.Kubeconfig = owner
	e.Succeed(applyArgs(e, "--component namespaced")...)
	assert.Contains(t, e.Succeed(applyArgs(e, "--component namespaced --set poll=5s")...), "HOLDFAST_POLL is now 5s")
	e.Succeed("uninstall", "--delete-state")
	assert.Empty(t, onState(e, "get", "deployments,services,roles", "-o", "name"))

	// The manual's commands grant what grant.yaml does.
	e.Kubectl("create", "role", "holdfast-workloads", "--verb", "list,watch,get,create,patch,delete", "--resource", "*.*")
	var role map[string]any
	require.NoError(t, json.Unmarshal([]byte(e.Kubectl("get", "role/holdfast-workloads", "-o", "json")), &role))
	grant := Objects(t, filesIn(t, "../manifests/components/namespaced")["grant.yaml"])[0]
	assert.JSONEq(t, string(resource.Encode(map[string]any{"rules": grant["rules"]})),
		string(resource.Encode(map[string]any{"rules": role["rules"]})))
}
