package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestRollbackAndPinTakeAChartsVersionAndValuesAndKeepItsPassword(t *testing.T) {
	e, published := New(t), t.TempDir()
	writeUncommitted(e, Files{
		"part/Chart.yaml":         chartFile("part", ""),
		"part/templates/map.yaml": valueMap("a", `"{{ .Chart.Version }} {{ .Values.text }}"`),
		"part/templates/db.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n" +
			"stringData:\n  password: {{ randAlphaNum 20 | quote }}\n",
	})
	for _, version := range []string{"1.0.0", "2.0.0"} {
		e.Program("helm", "package", "part", "--version", version, "-d", published)
	}
	e.Program("helm", "repo", "index", published)
	web := httptest.NewServer(http.FileServer(http.Dir(published)))
	defer web.Close()
	chart := func(version, text, more string) Files {
		return Files{"holdfast.yaml": Config(fmt.Sprintf("path: app, %s, helm: {chart: part, repo: %q, version: %s, values: {text: %s}}",
			more, web.URL, version, text))}
	}
	good := e.Commit(chart("1.0.0", "good", "drift: notify"))
	e.Start("--allow-remote", web.URL)
	e.AwaitReady(good)
	password := e.Field("secret/db", ".data.password")
	bad := e.Deploy(chart("2.0.0", "bad", "drift: revert"))

	e.Succeed("pin", "app", "--revision", good)
	e.AwaitField("configmap/a", ".data.value", "1.0.0 good")
	path := e.AwaitReason("app", bad, status.Pinned)
	assert.Contains(t, path.Condition(status.Ready).Message, "Git has changed, and is not applied")
	assert.EqualValues(t, "revert", path.Drift, "the policy is that of the newest commit")
	e.Succeed("resume", "app")
	e.AwaitField("configmap/a", ".data.value", "2.0.0 bad")
	e.AwaitReason("app", bad, status.Applied)

	assertContainsAll(t, e.Succeed("rollback", "app"), "2.0.0 bad -> 1.0.0 good", "1 to update, 1 unchanged")
	assert.Equal(t, "1.0.0 good", e.Field("configmap/a", ".data.value"))
	awaitRolledBack(e, e.Commit(chart("2.0.0", "bad", "drift: notify")), good)
	e.Deploy(chart("2.0.0", "mended", "drift: notify"))
	assert.Equal(t, "2.0.0 mended", e.Field("configmap/a", ".data.value"))
	assert.Equal(t, password, e.Field("secret/db", ".data.password"))
}

func TestRollbackRunsAChartsRollbackHooksAndNotItsMigration(t *testing.T) {
	e := New(t)
	good := e.Commit(Files{
		"holdfast.yaml": Config("path: app, onFailure: rollback"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "text: good",
		"app/templates/map.yaml": valueMap("a", "{{ .Values.text }}"),
		"app/templates/hooks.yaml": Documents(hookJob("migrate", "post-upgrade", ""), hookJob("undo", "pre-rollback", ""),
			annotated("helm.sh/hook: post-rollback", ConfigMap("undone", "1"))),
	})
	e.Start()
	e.AwaitReady(good)
	assert.False(t, e.Exists("job/undo"))
	bad := e.Commit(Files{"app/values.yaml": "text: bad"})
	migration := endJob(e, "migrate", "", "Failed")
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Equal(c, status.RollingBack, path.Condition(status.Ready).Reason)
		assert.Contains(c, path.Condition(status.Ready).Message, "pre-rollback hook")
	})
	assert.Equal(t, "bad", e.Field("configmap/a", ".data.value"))
	undo := endJob(e, "undo", "", "Succeeded")
	assert.Contains(t, awaitRolledBack(e, bad, good).Condition(status.Ready).Message, "the post-upgrade hook")
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
	assert.True(t, e.Exists("configmap/undone"))

	e.Deploy(Files{"app/values.yaml": "text: good"})
	assert.Equal(t, migration, e.UID("job/migrate"), "neither the rollback nor the commit that agrees with it migrates")
	next := e.Commit(Files{"app/values.yaml": "text: next"})
	endJob(e, "migrate", migration, "Succeeded")
	e.AwaitReady(next)
	command := e.StartExactly("rollback", "app")
	command.AwaitLog("2 to run")
	assertContainsAll(t, command.Log(), "pre-rollback hook", "post-rollback hook")
	assert.NotContains(t, command.Log(), "migrate")
	assertRefused(e, 1, "is not live after 1s, and goes on", "rollback", "app", "--pr", "--timeout", "1s")
	endJob(e, "undo", undo, "Succeeded")
	assert.Zero(t, command.Wait())
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
}
