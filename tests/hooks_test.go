package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// argoJob takes a name, or a generateName if that ends in a hyphen.
func argoJob(name, event, more string) string {
	job := strings.Replace(hookJob(name, event, more), "helm.sh/hook:", argoMark+"hook:", 1)
	if strings.HasSuffix(name, "-") {
		return strings.Replace(job, "  name: ", "  generateName: ", 1)
	}
	return job
}

func inWave(wave int, manifest string) string {
	return annotated(fmt.Sprintf("%ssync-wave: '%d'", argoMark, wave), manifest)
}

// jobsNamed lists those that start with the prefix.
func jobsNamed(e *Env, prefix string) (names []string) {
	for name := range strings.FieldsSeq(e.Kubectl("get", "jobs", "-o", "jsonpath={.items[*].metadata.name}")) {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// endGeneratedJob is endJob for a hook with a generateName. It returns the name.
func endGeneratedJob(e *Env, prefix, earlier, phase string) (name string) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		names := slices.DeleteFunc(jobsNamed(e, prefix), func(name string) bool { return name == earlier })
		require.Len(c, names, 1)
		name = names[0]
	})
	endJob(e, name, "", phase)
	return name
}

func awaitSaying(e *Env, text string) {
	e.T.Helper()
	e.AwaitPath("app", func(c *assert.CollectT, path status.Path) {
		assert.Contains(c, path.Condition(status.Ready).Message, text)
	})
}

func TestArgoHooksAndWavesRunInOrder(t *testing.T) {
	e := New(t)
	const succeeded = argoMark + "hook-delete-policy: HookSucceeded"
	hooks := Documents(
		argoJob("migrate-", "PreSync", ""), argoJob("seed", "Sync", argoMark+"sync-wave: '1', "+succeeded),
		argoJob("smoke", "PostSync", ""), argoJob("alarm-", "SyncFail", ""), argoJob("sweep", "PostDelete", ""),
		annotated(argoMark+"hook: PreSync, "+succeeded, ConfigMap("support", "1")),
	)
	objects := func(value string) string {
		return Documents(inWave(-1, ConfigMap("first", value)), inWave(2, ConfigMap("last", value)))
	}
	daemon := e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml":          Config("path: app, wait: true, prune: always"),
		"app/kustomization.yaml": "resources: [hooks.yaml, maps.yaml, web.yaml]",
		"app/hooks.yaml":         hooks, "app/maps.yaml": objects("one"), "app/web.yaml": Deployment("web", "web:1"),
	})
	e.AwaitReason("app", revision, status.WaitingForHook)
	daemon.Stop()
	daemon = e.Start()
	assert.False(t, e.Exists("configmap/first"))
	migration := endGeneratedJob(e, "migrate-", "", "Succeeded")
	awaitSaying(e, "before sync wave 1")
	assert.Equal(t, []bool{true, false}, []bool{e.Exists("configmap/first"), e.Exists("job/seed")})
	e.FinishRollout("web")
	awaitSaying(e, "the Sync hook")
	assert.False(t, e.Exists("configmap/last"))
	endJob(e, "seed", "", "Succeeded")
	awaitSaying(e, "the PostSync hook")
	assert.Equal(t, []bool{true, true, false}, []bool{e.Exists("configmap/last"), e.Exists("configmap/support"), e.Exists("job/seed")})
	endJob(e, "smoke", "", "Succeeded")
	assert.Equal(t, 3, e.AwaitReady(revision).Paths[0].Objects)
	assert.False(t, e.Exists("configmap/support"))
	assert.Equal(t, []string{migration, "smoke"}, jobsNamed(e, ""))

	daemon.Stop()
	restarted := time.Now()
	e.Start()
	e.Deploy(nil)
	assert.Empty(t, e.Writes(restarted))

	writeUncommitted(e, Files{"app/maps.yaml": objects("two")})
	assertContainsAll(t, e.Holdfast("diff").Stdout, "PreSync hook", "PostSync hook", "4 to run")
	revision = e.Commit(nil)
	endGeneratedJob(e, "migrate-", migration, "Failed")
	endGeneratedJob(e, "alarm-", "", "Succeeded")
	awaitSaying(e, "the PreSync hook")
	e.AwaitReason("app", revision, status.HookFailed)
	assert.Equal(t, "one", e.Field("configmap/first", ".data.value"))
	assert.Contains(t, e.Holdfast("revert", "cm/first").Stdout, "a hook of the path has failed")
	e.AwaitReason("app", revision, status.HookFailed) // The revert of one object runs no hook.

	e.Commit(Files{"holdfast.yaml": Config("path: other"), "other/a.yaml": ConfigMap("other", "1")}, "app")
	awaitSaying(e, "the PostDelete hook")
	assert.False(t, e.Exists("configmap/first") || e.Exists("deployment/web"))
	endJob(e, "sweep", "", "Succeeded")
	assert.Len(t, e.AwaitReady(e.Commit(nil)).Paths, 1)
	assert.Len(t, jobsNamed(e, "alarm-"), 1)
}

func TestDeleteHooksRunForARemovalAloneAndCanBeSkippedOnceFailed(t *testing.T) {
	e := New(t)
	chart := func(folder string) Files {
		return Files{
			"holdfast.yaml": Config("path: "+folder+", helm: {releaseName: web}", "path: other"), "other/a.yaml": ConfigMap("other", "1"),
			folder + "/Chart.yaml":         chartFile("web", ""),
			folder + "/templates/all.yaml": Documents(valueMap("a", "'{{ .Release.Revision }}'"), hookJob("farewell", "pre-delete", "")),
			folder + "/templates/hooks.yaml": Documents(annotated("helm.sh/hook: 'pre-install,pre-upgrade'", ConfigMap("of-helm", "1")),
				annotated(argoMark+"hook: PostSync", ConfigMap("of-argo", "1"))),
		}
	}
	e.Start()
	e.Deploy(chart("old"))
	runs := []string{e.UID("configmap/of-helm"), e.UID("configmap/of-argo")}
	e.Deploy(chart("app"), "old")
	assert.Equal(t, runs, []string{e.UID("configmap/of-helm"), e.UID("configmap/of-argo")}, "a new path runs no hook")
	assert.Equal(t, "1", e.Field("configmap/a", ".data.value"), "a new path is no upgrade")
	assert.False(t, e.Exists("job/farewell"))

	writeUncommitted(e, Files{"holdfast.yaml": Config("path: other")})
	assert.Contains(t, e.Holdfast("diff").Stdout, "pre-delete hook")
	revision := e.Commit(nil, "app")
	awaitHeld(e, "app", revision, "ConfigMap a: RemovesAll")
	e.Succeed("approve", "app")
	run := endJob(e, "farewell", "", "Failed")
	awaitHeld(e, "app", revision, "ConfigMap a: HookFailed")
	e.Succeed("revert", "app")
	awaitSaying(e, "it waits for the pre-delete hook")
	endJob(e, "farewell", run, "Failed")
	awaitHeld(e, "app", revision, "ConfigMap a: HookFailed")
	assert.True(t, e.Exists("configmap/a"))
	e.Succeed("approve", "app")
	e.AwaitGone("configmap/a")
}

func TestPostInstallHookRunsBeforeThePodsAreReadyUnlessAskedToWait(t *testing.T) {
	e := New(t)
	fleeting := strings.Replace(hookJob("schema", "post-install,post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"), "600", "0", 1)
	// Server-side apply refuses a repeated name, and helm does not.
	fleeting = strings.Replace(fleeting, "image: job", "image: job, env: [{name: A, value: a}, {name: A, value: b}]", 1)
	e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true"), "app/Chart.yaml": chartFile("app", ""),
		"app/templates/web.yaml": Deployment("web", "web:1"), "app/templates/hook.yaml": fleeting,
	})
	run := endJob(e, "schema", "", "Succeeded")
	e.AwaitGone("job/schema")
	e.FinishRollout("web")
	e.AwaitReady(revision)

	revision = e.Commit(Files{
		"holdfast.yaml": Config("path: app, wait: true, helm: {wait: true}"), "app/templates/web.yaml": Deployment("web", "web:2"),
	})
	e.AwaitReason("app", revision, status.WaitingForHealth)
	assert.False(t, e.Exists("job/schema"))
	e.FinishRollout("web")
	endJob(e, "schema", run, "Succeeded")
	e.AwaitReady(revision)
	assert.NotContains(t, e.Succeed("history", "-o", "json"), "HookFailed")
}

func TestReleaseOfHelmIsComparedWithoutDriftAndAdoptedAsAnUpgrade(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: app, apply: never"), "app/Chart.yaml": chartFile("app", ""), "app/crds/widget.yaml": WidgetCRD(""),
		"app/values.yaml": "text: one", "app/templates/objects.yaml": differentialObjects,
		"app/templates/hook.yaml": "{{ if .Release.IsUpgrade }}\n" +
			annotated("helm.sh/hook: pre-upgrade", ConfigMap(`"migrated-{{ .Release.Revision }}"`, "1")) + "\n{{ end }}",
	})
	e.Program("helm", "install", "app", "app", "-n", "$NS")
	e.Start()
	e.Deploy(nil)
	e.AwaitDrift("app")
	e.Program("helm", "upgrade", "app", "app", "-n", "$NS")
	e.Kubectl("scale", "deployment/web", "--replicas", "1")
	e.AwaitDrift("app", "Deployment web: spec.replicas: 0 -> 1")

	roll := e.Field("deployment/web", ".spec.template.metadata.annotations.roll")
	writeUncommitted(e, Files{"holdfast.yaml": Config("path: app, adopt: true")})
	assertContainsAll(t, e.Holdfast("diff").Stdout, "migrated-3", "pre-upgrade hook", "3 false true one")
	e.Deploy(nil)
	assert.Equal(t, "3 false true one", e.Field("configmap/main", ".data.value"))
	assert.True(t, e.Exists("configmap/migrated-3"))
	assert.Equal(t, roll, e.Field("deployment/web", ".spec.template.metadata.annotations.roll"), "adoption restarts no pod")
}

func TestExpiredCertificateIsToldAndRenewedByAnUpgradeAlone(t *testing.T) {
	e := New(t)
	daemon := e.Start()
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: app"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "text: one",
		"app/templates/all.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: tls}\ndata:\n" +
			`  cert: {{ (genSelfSignedCert "web" nil nil 0).Cert | b64enc }}` + "\n  password: {{ randAlphaNum 20 | b64enc }}\n",
	})
	assert.Contains(t, e.AwaitReason("app", revision, status.Unhealthy).Condition(status.Ready).Message, "certificate that expired")
	cert, password := e.Field("secret/tls", ".data.cert"), e.Field("secret/tls", ".data.password")
	daemon.Stop()
	e.Start()
	e.AwaitReason("app", e.Commit(nil), status.Unhealthy)
	assert.Equal(t, cert, e.Field("secret/tls", ".data.cert"))
	e.AwaitReason("app", e.Commit(Files{"app/values.yaml": "text: two"}), status.Unhealthy)
	assert.NotEqual(t, cert, e.Field("secret/tls", ".data.cert"))
	assert.Equal(t, password, e.Field("secret/tls", ".data.password"))
}

func TestCommitsThatAreNeverDeployedTakeNoRevision(t *testing.T) {
	e := New(t)
	site := func(text string) Files {
		return Files{"app/kustomization.yaml": "resources: [a.yaml]\nhelmCharts: [{name: web, valuesInline: {text: " + text + "}}]"}
	}
	daemon := e.Start()
	e.Deploy(Files{
		"holdfast.yaml": Config("path: app"), "app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": ConfigMap("a", "1"),
		"app/charts/web/Chart.yaml": chartFile("web", ""),
		"app/charts/web/templates/all.yaml": Documents(valueMap("main", releaseFacts),
			annotated("helm.sh/hook: pre-install", ConfigMap("installing", "1"))),
	})
	for _, want := range []string{"1 true false second", "2 false true second"} {
		e.Succeed("pause", "app", "--reason", "test")
		e.AwaitReason("app", e.Commit(site("first")), status.Paused)
		revision := e.Commit(site("second" + want[:1]))
		e.AwaitReason("app", revision, status.Paused)
		daemon.Stop()
		daemon = e.Start()
		e.AwaitReason("app", e.Commit(nil), status.Paused)
		e.Succeed("resume", "app")
		e.AwaitField("configmap/main", ".data.value", want+want[:1])
	}
	assert.True(t, e.Exists("configmap/installing"))

	// The revision outlasts the inventory.
	e.Deploy(nil)
	daemon.Stop()
	onState(e, "delete", "configmap", e.Instance.InventoryID("app"))
	e.Start()
	e.Deploy(nil)
	assert.Equal(t, "2 false true second2", e.Field("configmap/main", ".data.value"))
}

func TestStateWithoutRevisionsIsTakenOverWithoutAnUpgrade(t *testing.T) {
	e := New(t)
	e.Commit(Files{
		"holdfast.yaml": Config("path: app"), "app/Chart.yaml": chartFile("app", ""), "app/values.yaml": "text: one",
		"app/templates/objects.yaml": differentialObjects,
		"app/templates/hook.yaml":    annotated("helm.sh/hook: pre-upgrade", ConfigMap("migrated", "1")),
	})
	require.Zero(t, e.Sync().Code)
	store := e.Store()
	contents, err := store.Load(t.Context(), fields.Sealer{})
	require.NoError(t, err)
	stored, answers := contents.Paths["app"], store.Answers("app")
	stored.Notes.Releases, answers.Releases = nil, nil
	require.NoError(t, stored.Inventory.Write(t.Context(), stored.Listed, *stored.Notes))
	require.NoError(t, store.WriteGenerated(t.Context(), state.Generated{Path: "app"}, *answers))

	e.Commit(Files{"README.md": "A commit that does not touch the chart."})
	start := time.Now()
	require.Zero(t, e.Sync().Code)
	assert.Empty(t, e.Writes(start))
	e.Commit(Files{"app/values.yaml": "text: two"})
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, "2 false true two", e.Field("configmap/main", ".data.value"))
	assert.True(t, e.Exists("configmap/migrated"))
}

func TestSyncFailHooksRunBeforeAnAutomaticRollback(t *testing.T) {
	e := New(t)
	alarm := argoJob("alarm", "SyncFail", "")
	good := e.Commit(Files{
		"holdfast.yaml": Config("path: app, onFailure: rollback"), "app/alarm.yaml": alarm, "app/a.yaml": ConfigMap("a", "good"),
	})
	e.Start()
	e.AwaitReady(good)
	bad := e.Commit(Files{
		"app/a.yaml": Documents(ConfigMap("a", "bad"), inWave(1, ConfigMap("No_Name", "1")), inWave(2, ConfigMap("b", "1"))),
	})
	awaitSaying(e, "it waits for the SyncFail hook")
	assert.Equal(t, "bad", e.Field("configmap/a", ".data.value"))
	assert.False(t, e.Exists("configmap/b"))
	endJob(e, "alarm", "", "Succeeded")
	awaitRolledBack(e, bad, good)
	assert.Equal(t, "good", e.Field("configmap/a", ".data.value"))
}

func TestPostDeleteHookWaitsForFinalizers(t *testing.T) {
	e := New(t)
	running(e, "prune: always", ConfigMap("a", "1"), annotated(argoMark+"hook: PostDelete", ConfigMap("sweep", "1")))
	e.Patch("configmap/a", "operator", addFinalizer)
	revision := e.Commit(Files{"holdfast.yaml": Config("path: other"), "other/a.yaml": ConfigMap("other", "1")}, "app")
	awaitSaying(e, "the PostDelete hooks wait until ConfigMap")
	assert.False(t, e.Exists("configmap/sweep"))
	e.Patch("configmap/a", "operator", endFinalizer)
	e.AwaitReady(revision)
	assert.True(t, e.Exists("configmap/sweep"))
}

func TestHookWithAGeneratedNameWaitsForItsEarlierRun(t *testing.T) {
	e := New(t)
	commit := func(value string) string {
		revision := e.Commit(Files{
			"holdfast.yaml": Config("path: app"), "app/a.yaml": Documents(argoJob("migrate-", "PreSync", ""), ConfigMap("a", value)),
		})
		e.AwaitReason("app", revision, status.WaitingForHook)
		return revision
	}
	e.Start()
	commit("one")
	revision := commit("two")
	require.Len(t, jobsNamed(e, "migrate-"), 1)
	endGeneratedJob(e, "migrate-", endGeneratedJob(e, "migrate-", "", "Succeeded"), "Succeeded")
	e.AwaitReady(revision)
}

func TestReleaseThatSharesAnObjectIsStillInstalled(t *testing.T) {
	e := New(t)
	e.Commit(Files{"holdfast.yaml": Config("path: base"), "base/a.yaml": ConfigMap("shared", "1")})
	require.Zero(t, e.Sync().Code)
	e.Commit(Files{
		"holdfast.yaml": Config("path: base", "path: app"), "app/Chart.yaml": chartFile("app", ""),
		"app/templates/all.yaml": Documents(ConfigMap("shared", "1"), valueMap("own", "'{{ .Release.IsInstall }}'"),
			annotated("helm.sh/hook: pre-install", ConfigMap("installed", "1"))),
	})
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, "true", e.Field("configmap/own", ".data.value"))
	assert.True(t, e.Exists("configmap/installed"))
}
