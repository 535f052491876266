package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/githubserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const terraformToken = "HOLDFAST_TERRAFORM_TOKEN=a token of the tests"

// providers returns a folder for -plugin-dir.
func providers(e *Env) string {
	dir := e.T.TempDir()
	for _, name := range []string{"local", "kubernetes"} {
		folder := filepath.Join(dir, "registry.terraform.io/hashicorp", name, "1.0.0", runtime.GOOS+"_"+runtime.GOARCH)
		require.NoError(e.T, os.MkdirAll(folder, 0o700))
		require.NoError(e.T, os.Symlink(e.Tool("terraform-provider-"+name), filepath.Join(folder, "terraform-provider-"+name)))
	}
	return dir
}

func module(outside, provider, body string) string {
	return fmt.Sprintf(`terraform {
  backend "local" { path = "%s/state" }
  required_providers {
    %s = { source = "registry.terraform.io/hashicorp/%[2]s" }
  }
}
`, outside, provider) + strings.ReplaceAll(body, "$OUT", outside)
}

func localFile(name, content string) string {
	return fmt.Sprintf("resource \"local_file\" %q {\n  filename = \"$OUT/%[1]s\"\n  content = %s\n}\n", name, content)
}

func tofu(e *Env, args ...string) { e.Program("tofu", append([]string{"-chdir=infra"}, args...)...) }

func TestTerraformReportsAttributesApartFromWhatGitChanges(t *testing.T) {
	e, outside := New(t), t.TempDir()
	plugins := providers(e)
	e.Variables = []string{
		`TF_VAR_word={"key": "plaintext-1"}`, "TF_VAR_value=loses to the file", "KUBE_CONFIG_PATH=" + Cluster.Kubeconfig(),
	}
	files := func(size string) Files {
		return Files{
			"holdfast.yaml": Config("path: infra, type: terraform"),
			".gitignore":    ".terraform*",
			"infra/main.tf": module(outside, "kubernetes", `variable "word" { sensitive = true }
variable "value" {}
module "shared" { source = "../modules/shared" }
resource "kubernetes_config_map_v1" "a" {
  metadata {
    name      = "a"
    namespace = "$NS"
  }
  data = { value = var.value, size = module.shared.size, word = var.word }
}`),
			"infra/terraform.tfvars": `value = "git"`,
			"modules/shared/main.tf": `output "size" { value = "` + size + `" }`,
		}
	}
	e.Commit(files("small"))
	tofu(e, "init", "-plugin-dir", plugins)
	tofu(e, "apply", "-auto-approve")
	e.Patch("configmap/a", "hand", `{"data":{"value":"hand","word":"plaintext-2"}}`)
	e.Commit(files("large"))
	before := filesIn(t, outside)
	args := []string{
		"scan", "--repo", e.Repo.URL(), "--terraform", "--terraform-binary", e.Tool("tofu"),
		"--terraform-plugin-dir", plugins, "--terraform-env",
	}
	result := e.Holdfast(append(args, "KUBE_*,TF_VAR_*")...)
	assert.Equal(t, 1, result.Code, result.Stderr)
	drifted, pending, _ := strings.Cut(result.Stdout, "not applied: update")
	assertContainsAll(t, drifted, "Resource kubernetes_config_map_v1.a", "data.value: git -> hand", "data.word: changed (value hidden)")
	assert.Equal(t, "data.size: small -> large", strings.TrimSpace(pending))
	assert.NotRegexp(t, "plaintext|resource_version", result.Stdout+storedState(e))
	assert.Equal(t, before, filesIn(t, outside), "the state is not written")
	assert.Equal(t, "hand", e.Field("configmap/a", ".data.value"))

	result = e.Holdfast(append(args, "KUBE_*")...)
	assert.Equal(t, 2, result.Code)
	assert.Contains(t, result.Stdout, "No value for required variable", "what is not listed is not passed on")
	assert.Contains(t, e.Holdfast("scan", "--repo", e.Repo.URL()).Stdout, "it is not planned")
}

func TestRunnerFindsDeletionsAndLostStateAndNeverPlansAProposal(t *testing.T) {
	e, outside := New(t), t.TempDir()
	plugins := providers(e)
	e.Variables = []string{terraformToken}
	runner := e.StartExactly("runner", "--listen", "127.0.0.1:0", "--terraform-binary", e.Tool("tofu"), "--terraform-plugin-dir", plugins)
	main := module(outside, "local", localFile("a", `"git"`)+localFile("b", `"git"`))
	e.Commit(Files{"holdfast.yaml": Config("path: infra, type: terraform"), ".gitignore": ".terraform*", "infra/main.tf": main})
	tofu(e, "init", "-plugin-dir", plugins)
	tofu(e, "apply", "-auto-approve")
	github := startGitHub(e)
	e.Variables = append(e.Variables, terraformToken)
	args := []string{"--terraform-runner", "http://" + runner.Address()}
	daemon := e.Start(args...)
	assert.Equal(t, 2, e.AwaitDrift("infra").Objects)
	_, comment := openPull(e, github, githubserver.Issue{}, Files{"infra/main.tf": main + "# proposed"}).awaitPreview("success")
	assert.Contains(t, comment, "not planned")
	e.Deploy(Files{"README.md": "elsewhere"})
	assert.Equal(t, 1, strings.Count(runner.Log(), `"planned"`))

	daemon.Stop()
	require.NoError(t, os.Remove(filepath.Join(outside, "a")))
	tofu(e, "state", "rm", "local_file.b")
	e.Commit(Files{"infra/more.tf": strings.ReplaceAll(localFile("c", `"git"`), "$OUT", outside)})
	e.Start(args...)
	path := e.AwaitDrift("infra", "Resource local_file.a: deleted", "Resource local_file.b: lost")
	require.Len(t, path.Pending, 1)
	assert.Equal(t, "local_file.c create", path.Pending[0].Name+" "+path.Pending[0].Action)
	awaitIssue(e, github, "open", "dropped out of the state")

	require.NoError(t, os.Remove(filepath.Join(outside, "state")))
	e.Deploy(Files{"infra/main.tf": main + "# plan again"})
	lostState := e.AwaitDrift("infra", "State infra: lost", "Resource local_file.a: lost", "Resource local_file.b: lost").Drifted
	assert.Contains(t, lostState[2].Message, "missing")
	tofu(e, "apply", "-auto-approve")
	e.Deploy(Files{"infra/main.tf": main})
	assert.Contains(t, e.AwaitDrift("infra", "State infra: lost").Drifted[0].Message, "another lineage")

	// To read a pipe that nobody writes to never ends.
	require.NoError(t, syscall.Mkfifo(filepath.Join(outside, "pipe"), 0o600))
	e.Deploy(Files{
		"holdfast.yaml":  Config("path: infra, type: terraform, timeout: 3s"),
		"infra/stuck.tf": `data "local_file" "stuck" { filename = "` + outside + `/pipe" }`,
	})
	assert.Contains(t, awaitSynced(e, "infra", status.DriftUnknown).Message, "took longer than 3s")
	assert.Len(t, e.Path("infra").Drifted, 1, "what was known stands")
	e.Deploy(Files{"holdfast.yaml": Config("path: infra, type: terraform")}, "infra/stuck.tf")
	assert.Contains(t, e.Succeed("approve", "infra"), "accepted")
	e.AwaitDrift("infra")
	awaitIssue(e, github, "closed", "")

	e.Variables = []string{terraformToken + ", but another"}
	assert.Contains(t, e.Holdfast(append([]string{"scan", "--repo", e.Repo.URL()}, args...)...).Stdout, "refuses the token")
	e.Variables = []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
	assert.Contains(t, e.Holdfast("run", "--repo", e.Repo.URL(), "--terraform").Stderr, "could read this pod's token")
}

func TestTerraformDriftIsWhatThePlanWouldUndoAndAScanPutsItIntoTheStatus(t *testing.T) {
	e, outside := New(t), t.TempDir()
	plugins := providers(e)
	e.Variables = []string{"KUBE_CONFIG_PATH=" + Cluster.Kubeconfig()}
	commit := func(value string) {
		e.Commit(Files{
			"holdfast.yaml": Config("path: infra, type: terraform"), ".gitignore": ".terraform*",
			"infra/main.tf": module(outside, "kubernetes", `resource "kubernetes_config_map_v1" "a" {
  metadata {
    name      = "a"
    namespace = "$NS"
  }
  data = { value = "`+value+`", free = "git" }
  lifecycle { ignore_changes = [data["free"], metadata[0].labels] }
}`),
		})
	}
	commit("git")
	tofu(e, "init", "-plugin-dir", plugins)
	tofu(e, "apply", "-auto-approve")
	planning := []string{
		"--terraform", "--terraform-binary", e.Tool("tofu"), "--terraform-plugin-dir", plugins, "--terraform-env", "KUBE_*",
	}
	// expect has tofu say whether there is drift, then scans, and looks at the status at once.
	expect := func(change string) {
		t.Helper()
		unchanged := strings.Contains(e.Program("tofu", "-chdir=infra", "plan"), "No changes.")
		require.Equal(t, change == "", unchanged)
		scan := e.Holdfast(append([]string{"scan", "--repo", e.Repo.URL()}, planning...)...)
		assert.Equal(t, unchanged, scan.Code == 0, scan.Stdout+scan.Stderr)
		var shown status.Cluster
		require.NoError(t, json.Unmarshal([]byte(e.Succeed("status", "-o", "json")), &shown))
		require.Len(t, shown.Paths, 1)
		if assert.Empty(t, shown.Paths[0].Pending); unchanged {
			assert.Empty(t, shown.Paths[0].Drifted)
		} else {
			assert.Equal(t, []string{"Resource kubernetes_config_map_v1.a: " + change}, Lines(shown.Paths[0].Drifted))
		}
	}
	edit := func(value string) {
		e.Patch("configmap/a", "hand", `{"metadata": {"labels": {"by": "hand"}}, "data": {"free": "hand", "value": "`+value+`"}}`)
	}

	edit("git")
	expect("")
	edit("first")
	expect("data.value: git -> first")
	assert.Empty(t, e.AwaitStatus(func(*assert.CollectT, status.Cluster) {}).Cluster, "a scan makes no installation")

	daemon := e.Start(planning...)
	e.AwaitDrift("infra", "Resource kubernetes_config_map_v1.a: data.value: git -> first")
	edit("second")
	expect("data.value: git -> second")
	daemon.Stop()
	commit("second")
	expect("")

	commit("git")
	e.Start()
	awaitSynced(e, "infra", status.DriftUnknown)
	edit("third")
	expect("data.value: git -> third")
	assert.Equal(t, status.DriftUnknown, e.Path("infra").Condition(status.Synced).Reason, "this daemon does not plan")
}

func TestTerraformComponentGivesTheRunnerNoRights(t *testing.T) {
	e := New(t)
	assert.Equal(t, []string{"--terraform-runner=http://holdfast-terraform:8090"}, e.Install("../manifests", "terraform"))
	var volumes string
	e.Eventually(func(c *assert.CollectT) {
		volumes = onState(e, "get", "pods", "-l", "app.kubernetes.io/name=holdfast-terraform",
			"-o", "jsonpath={.items[*].spec.volumes[*].name}")
		assert.NotEmpty(c, volumes, "Pod Security admits the pod")
	})
	assert.Equal(t, "tmp", volumes, "it has no token")
	assert.NotContains(t, e.Kubectl("get", "clusterrolebindings,rolebindings", "--all-namespaces", "-o", "wide"), "holdfast-terraform")
}
