package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestHealthCommandJudgesObjectsInOrderWithoutACluster(t *testing.T) {
	e := New(t)
	e.Kubeconfig = "absent"
	database := func(rest string) string {
		return "{apiVersion: shop.example.com/v1, kind: Database, metadata: {name: orders}, " + rest + "}"
	}
	result := e.Pipe(Documents(
		database("status: {phase: Failed, message: no space}"), ConfigMap("settings", "1"), database("status: {phase: Ready}"),
		database("spec: {paused: true}"), database("spec: {}"),
	), "health", "-f", "-", "-o", "json")
	require.Zero(t, result.Code, result.Stderr)
	assert.JSONEq(t, `{"objects": [
		{"kind": "Database", "name": "orders", "health": "Degraded", "message": "status.phase is Failed: no space"},
		{"kind": "ConfigMap", "name": "settings", "health": "Healthy", "message": ""},
		{"kind": "Database", "name": "orders", "health": "Healthy", "message": ""},
		{"kind": "Database", "name": "orders", "health": "Suspended", "message": "spec.paused is true"},
		{"kind": "Database", "name": "orders", "health": "Progressing",
		 "message": "it has no status yet; if its kind never gets one, it counts as healthy after a short wait"}
	]}`, result.Stdout)

	assert.JSONEq(t, `{"objects": []}`, e.Succeed("health", "-f", "-", "-o", "json"))
	result = e.Pipe("NAME READY\nweb 1/1\n", "health", "-f", "-")
	assert.NotZero(t, result.Code)
	assert.Contains(t, result.Stderr, "standard input:1: this is not a Kubernetes object")
}

func TestHealthCommandTakesTheRulesOfTheConfiguration(t *testing.T) {
	e := New(t)
	writeUncommitted(e, Files{
		"holdfast.yaml": `version: 1
health:
  - {apiVersion: v1, kind: ConfigMap, failed: data.mode == 'off', current: data.mode == 'on'}
paths:
  - path: app
    health: [{apiVersion: v1, kind: ConfigMap, current: data.absent == 'on'}]
`,
		"bad.yaml":     "version: 1\nhealth:\n  - apiVersion: v1\n    current: data.mode ==\n",
		"app/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: switch}, data: {mode: 'off'}}",
	})
	assert.Regexp(t, `ConfigMap +switch +Degraded +its rule's failed is true`, e.Succeed("health", "-f", "app/all.yaml"))
	assert.Regexp(t, `Progressing +its rule's current cannot be evaluated: .*absent`,
		e.Succeed("health", "-f", "app/all.yaml", "--path", "app"))

	result := e.Holdfast("health", "-f", "app/all.yaml", "--config", "bad.yaml")
	assert.NotZero(t, result.Code)
	assert.Contains(t, result.Stderr, "bad.yaml:4: current cannot be used: it is not valid CEL")
}

func TestPathIsJudgedByItsHealthRule(t *testing.T) {
	e := New(t)
	const rule = `{apiVersion: v1, kind: ConfigMap, failed: "data.mode == 'bad'", current: "true"}`
	mode := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: switch}, data: {mode: " + value + "}}"
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, health: [" + rule + "]"), "app/all.yaml": mode("bad"),
	})
	e.Start()
	assert.Contains(t, e.AwaitReason("app", revision, status.Unhealthy).Condition(status.Ready).Message, "its rule's failed is true")
	e.Deploy(Files{"app/all.yaml": mode("good")})
}
