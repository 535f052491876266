package tests

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// writeUncommitted changes the work tree only.
func writeUncommitted(e *Env, files Files) {
	for name, content := range files {
		file := filepath.Join(e.Repo.Dir(), name)
		require.NoError(e.T, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(e.T, os.WriteFile(file, []byte(e.Expand(content)), 0o644))
	}
}

func TestDiffPrintsThePlanAndChangesNothing(t *testing.T) {
	e := New(t)
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: one}}"
	config := func(line string) string { return ConfigMap("proxy", "listen 80\n"+line+"\ngzip on\n") }
	e.Commit(Files{
		"holdfast.yaml": Config("path: apps/web, drift: revert", "path: apps/api"), "apps/api/all.yaml": ConfigMap("api", "1"),
		"apps/web/deploy.yaml": Documents(Deployment("web", "web:1.4"), Service("web"), config("workers 2")),
		"apps/web/db.yaml":     secret, "apps/web/old.yaml": Documents(cronJob, Claim("data")),
	})
	assert.Contains(t, e.Holdfast("diff").Stdout, "7 to create, 0 unchanged")
	assert.False(t, e.Exists("namespace/"+e.Instance.Namespace), "diff creates no state")
	require.Zero(t, e.Sync().Code)
	assert.Equal(t, Result{Stdout: "7 unchanged\n"}, e.Holdfast("diff"))

	e.Edit("service/web", "s/port: 80$/port: 8081/")
	setValue(e, "api", "hand")
	writeUncommitted(e, Files{
		"apps/web/deploy.yaml": Documents(Deployment("web", "web:1.5"), Service("web"), config("workers 4")),
		"apps/web/db.yaml":     strings.Replace(secret, "one", "two", 1), "apps/web/old.yaml": ConfigMap("new", "1"),
	})
	start := time.Now()
	result := e.Holdfast("diff")
	assert.Equal(t, 1, result.Code, result.Stderr)
	golden, err := os.ReadFile("testdata/diff.golden")
	require.NoError(t, err)
	printed := regexp.MustCompile(`\d+[sm] ago`).ReplaceAllString(strings.ReplaceAll(result.Stdout, e.NS+"/", "shop/"), "2m ago")
	assert.Equal(t, string(golden), printed)
	for _, request := range e.Requests(start) {
		assert.True(t, request.Verb != "patch" && request.Verb != "create" && request.Verb != "update" && request.Verb != "delete" ||
			strings.Contains(request.URI, "dryRun=All"), "%+v", request)
	}

	var one struct {
		Steps []struct {
			Path, Action, Kind, Name string
			Changes                  []struct{ Path, Old, New string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(e.Holdfast("diff", "apps/api", "-o", "json").Stdout), &one))
	require.Len(t, one.Steps, 1)
	assert.Equal(t, "apps/api drift ConfigMap api",
		strings.Join([]string{one.Steps[0].Path, one.Steps[0].Action, one.Steps[0].Kind, one.Steps[0].Name}, " "))
	assert.Equal(t, "hand", one.Steps[0].Changes[0].New)

	writeUncommitted(e, Files{"apps/web/old.yaml": "{apiVersion: v1, kind: Service, metadata: {name: empty}}"})
	result = e.Holdfast("diff")
	assert.Equal(t, 2, result.Code)
	assert.Contains(t, result.Stdout, "spec.ports: Required value")
}

func TestValidateNamesEveryProblemWithoutACluster(t *testing.T) {
	e := New(t)
	e.Kubeconfig = filepath.Join(t.TempDir(), "none")
	writeUncommitted(e, Files{
		"holdfast.yaml":   Config("path: 'apps/*'"),
		"apps/a/all.yaml": Documents(ConfigMap("a", "1"), Deployment("web", "web:1")),
	})
	assert.Equal(t, "valid: 2 objects in 1 path\n", e.Succeed("validate"))
	assert.Contains(t, e.Succeed("render", "apps/a"), "---\n# apps/a/all.yaml\napiVersion: apps/v1\n")

	writeUncommitted(e, Files{
		"apps/b/typo.yaml":  "\n" + strings.Replace(Deployment("api", "api:1"), "replicas", "replicass", 1),
		"apps/b/twice.yaml": ConfigMap("a", "2"),
		"apps/c/cycle.yaml": Documents(
			annotated("config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/y1", ConfigMap("x1", "1")),
			annotated("config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/x1", ConfigMap("y1", "1"))),
		"apps/d/broken.yaml": "apiVersion: v1\nkind: [unclosed\n",
	})
	result := e.Holdfast("validate")
	assert.Equal(t, 1, result.Code)
	for _, problem := range []string{
		`apps/b/typo.yaml:2: Deployment api: strict decoding error: unknown field "spec.replicass"`,
		"apps/b/twice.yaml: ConfigMap $NS/a: path apps/a declares it too, in apps/a/all.yaml",
		"apps/c/cycle.yaml: depends-on forms a cycle", "apps/d/broken.yaml:",
	} {
		assert.Contains(t, result.Stderr, e.Expand(problem))
	}
	assert.Contains(t, e.Holdfast("validate", "-o", "json").Stdout, `"valid": false`)
	assert.Equal(t, 2, e.Holdfast("diff").Code)
}

func TestCommandLine(t *testing.T) {
	e := New(t)
	for _, command := range []string{"run", "sync", "render", "validate", "diff", "status", "approve", "revert", "version", "completion"} {
		assert.Contains(t, e.Succeed(command, "--help"), "Examples:", command)
	}
	assert.Contains(t, e.Succeed("completion", "bash"), "complete -o default")
	assert.Contains(t, e.Succeed("version"), "holdfast ")
	assert.JSONEq(t, `{"paths":[]}`, e.Succeed("status", "-o", "json"))
	for hint, args := range map[string][]string{
		"--repo":               {"run"},
		"unknown flag":         {"sync", "--rpeo", "x"},
		"choose text or json":  {"status", "-o", "xml"},
		"such as 500Mi":        {"sync", "--max-repo-size", "big"},
		"--poll must be above": {"run", "--repo", ".", "--poll", "0"},
	} {
		result := e.Holdfast(args...)
		assert.Equal(t, 2, result.Code, args)
		assert.Contains(t, result.Stderr, hint)
		assert.Empty(t, result.Stdout)
	}
	e.Variables = []string{"HOLDFAST_POLL=often"}
	assert.Contains(t, e.Holdfast("run").Stderr, "HOLDFAST_POLL")
}

func TestDaemonLogsJSONAndServesItsRoutes(t *testing.T) {
	e := New(t)
	e.Variables = []string{"HOLDFAST_WEBHOOK_SECRET="}
	daemon := running(e, "drift: notify", ConfigMap("a", "1"))
	for _, route := range []string{"/healthz", "/readyz", "/metrics"} {
		code, _ := daemon.Get(route)
		assert.Equal(t, http.StatusOK, code, route)
	}
	assert.Equal(t, http.StatusNotFound, daemon.Deliver(""), "without a secret, the route is off")
	daemon.Stop()
	assert.Empty(t, onState(e, "get", "leases", "-o", "jsonpath={.items[0].spec.holderIdentity}"), "the lease is released")
	loggers := map[string]bool{}
	for line := range strings.Lines(daemon.Log()) {
		var entry struct{ Logger string }
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		loggers[entry.Logger] = true
	}
	assert.True(t, loggers["client-go"])
}

func TestEveryKindOfSourceSyncsWithoutGit(t *testing.T) {
	e := New(t)
	dir := t.TempDir()
	file := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	e.Commit(Files{"holdfast.yaml": Config("path: app"), "app/a.yaml": ConfigMap("a", "tagged")})
	for _, args := range [][]string{{"tag", "-a", "v1", "-m", "Release"}, {"push", "origin", "v1"}} {
		_, err := e.Repo.Git(args...)
		require.NoError(t, err)
	}
	for name, source := range map[string]struct{ variables, args []string }{
		"http": {nil, []string{"--repo", e.Repo.URL(), "--branch", "main"}},
		"https": {
			[]string{"HOLDFAST_GIT_TOKEN_FILE=" + file("token", []byte(e.Git.Token()+"\n"))},
			[]string{"--repo", e.Repo.HTTPSURL(), "--git-ca-file", file("ca", e.Git.CABundle())},
		},
		"ssh": {
			[]string{"HOLDFAST_SSH_KEY=" + string(e.Git.SSHKey())},
			[]string{"--repo", e.Repo.SSHURL(), "--known-hosts-file", file("hosts", []byte(e.Git.KnownHosts()[1]))},
		},
		"local": {nil, []string{"--repo", "."}},
	} {
		e.Commit(Files{"app/a.yaml": ConfigMap("a", name)})
		e.Variables = source.variables
		e.Succeed(append([]string{"sync", "--change-source"}, source.args...)...)
		assert.Equal(t, name, e.Field("configmap/a", ".data.value"))
	}
	e.Variables = []string{"GITHUB_TOKEN=" + e.Git.Token()}
	assert.Equal(t, 1, e.Holdfast("sync", "--change-source", "--repo", e.Repo.HTTPSURL(), "--git-ca-file", filepath.Join(dir, "ca")).Code,
		"GitHub's token goes to no other host")
	e.Variables = nil
	require.Zero(t, e.Sync("--tag", "v1", "--change-source").Code)
	assert.Equal(t, "tagged", e.Field("configmap/a", ".data.value"))
}
