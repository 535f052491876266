package tests

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// awaitChecks waits until the named checks, as CLUSTER/NAME or NAME, end with a "result: message" that fits each pattern.
func awaitChecks(e *Env, code int, want map[string]string) {
	e.T.Helper()
	e.Eventually(func(c *assert.CollectT) {
		var report struct{ Checks []status.Check }
		result := e.Holdfast("doctor", "-o", "json")
		require.NoError(c, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
		found := map[string]string{}
		for _, check := range report.Checks {
			found[check.Name] = string(check.Result) + ": " + check.Message
			found[check.Cluster+"/"+check.Name] = found[check.Name]
			assert.True(c, check.Result != status.Failed || check.Next != "", "%s has a next step", check.Name)
		}
		for name, pattern := range want {
			assert.Regexp(c, pattern, found[name], name)
		}
		assert.Equal(c, code, result.Code, result.Stdout)
	})
}

func TestDoctorFindsEachFaultAndGivesItsNextStep(t *testing.T) {
	e := New(t)
	awaitChecks(e, 1, map[string]string{"daemon": "^failed: .* neither state nor a daemon"})
	startGitHub(e)
	daemon := running(e, "drift: revert", ConfigMap("a", "1"))
	awaitChecks(e, 0, map[string]string{
		"daemon": "^ok", "rights": "^ok", "git": "^ok", "webhook": "^warning: no delivery", "forge": "^ok", "admission": "^off",
		"keys": "^ok", "paths": "^ok",
	})
	daemon.Deliver("wrong")
	awaitChecks(e, 1, map[string]string{"webhook": "^failed: .*401"})
	daemon.Deliver(WebhookSecret)
	awaitChecks(e, 0, map[string]string{"webhook": "^ok: the last delivery was"})
	e.Kubectl("create", "serviceaccount", "team")
	e.Kubectl("create", "role", "team", "--verb", "get,list,watch,create,patch", "--resource", "configmaps")
	e.Kubectl("create", "rolebinding", "team", "--role", "team", "--serviceaccount", e.NS+":team")
	e.Commit(Files{"holdfast.yaml": Config("path: app, drift: revert, serviceAccount: $NS/team")})
	awaitChecks(e, 1, map[string]string{
		"rights": "^failed: system:serviceaccount:" + e.NS + ":team may not delete configmaps in namespace",
	})
	daemon.Stop()
	awaitChecks(e, 1, map[string]string{"daemon": "^failed: no daemon", "git": "^unknown: it was last fetched", "rights": "^unknown"})

	e.Commit(Files{
		"holdfast.yaml": Config("path: app, drift: block", "path: secret"),
		"secret/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: 'ENC[AES256_GCM,data:AA==]'}, " +
			"sops: {version: 3.9.0, mac: x}}",
	})
	e.Variables = append(e.Variables, "GITHUB_TOKEN=wrong")
	e.Start(asAccount(e, "weak", "*")...)
	awaitChecks(e, 1, map[string]string{
		"rights": "^failed: the daemon may not get, list, watch, create, patch, delete configmaps in namespace " + e.NS,
		"forge":  "^failed", "admission": "^failed: .* in app", "keys": "^failed: secret: .*SOPS", "paths": "^failed",
		"webhook": "^ok", // The lease has kept the last delivery.
	})
	e.Git.SetFault(gitserver.Fault{Status: http.StatusUnauthorized})
	awaitChecks(e, 1, map[string]string{"git": "^failed"})
}

func TestAHubsCommandsReachTheObjectsOfItsMembers(t *testing.T) {
	e := New(t)
	north, south := e.Members("north", "south")
	north.Join("env: prod")
	south.Join("env: prod")
	revision := e.Commit(Files{"holdfast.yaml": Config("path: app, clusters: env=prod"), "app/web.yaml": Deployment("web", "web:1")})
	e.Start("--hub")
	awaitAll(revision, north, south)
	north.Kubectl("set", "image", "deploy/web", "app=web:edited")
	assert.Regexp(t, `north +Deployment .* web:edited .*\nsouth +Deployment .* web:1 `, e.Succeed("status", "deploy/web"))
	assert.Regexp(t, `(?s)Cluster: +north.*Cluster: +south`, e.Succeed("why", "deploy/web"))
	assertRefused(e, 1, "add --cluster with one of north, south", "revert", "deploy/web")
	assertRefused(e, 1, `the nearest is "north"`, "status", "--cluster", "nort")
	assert.Equal(t, []string{"south"}, completions(e, "why", "--cluster", "s"))
	awaitChecks(e, 0, map[string]string{"default/git": "^ok", "north/rights": "^ok", "south/keys": "^ok", "north/git": "^$"})
}
