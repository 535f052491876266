package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestEachMemberOfAHubExpandsItsOwnRootWithItsOwnValues(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("env: prod")
	south.Join("env: test")
	north.Kubectl("create", "configmap", "settings", "--from-literal", "zone=cold")
	south.Kubectl("create", "configmap", "settings", "--from-literal", "zone=warm")
	web := childFor("web", variablesFrom("ConfigMap", "settings"))
	revision := e.Commit(Files{
		"holdfast.yaml":        Config(`path: "clusters/${cluster.labels.env}", clusters: env, expand: true`),
		"clusters/prod/a.yaml": Documents(web, childFor("db")),
		"clusters/test/a.yaml": web,
		"web/a.yaml":           ConfigMap("web", "${zone}"),
		"db/a.yaml":            ConfigMap("db", "1"),
	})
	e.Start("--hub")
	awaitAll(revision, north, south)
	assert.Equal(t, "cold", north.Field("configmap/web", ".data.value"))
	assert.Equal(t, "warm", south.Field("configmap/web", ".data.value"))
	assert.True(t, north.Exists("configmap/db"))
	assert.False(t, south.Exists("configmap/db") || e.Exists("configmap/web"))

	south.Patch("configmap/settings", "kubectl-patch", `{"data":{"zone":"hot"}}`)
	south.AwaitField("configmap/web", ".data.value", "hot")
	assert.Equal(t, "cold", north.Field("configmap/web", ".data.value"))
}
