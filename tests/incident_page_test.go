package tests

import (
	"encoding/csv"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// runbook holds the blocks of commands in docs/incidents.md that have yet to be run, by heading.
type runbook struct {
	*Env
	blocks map[string][]string
}

func readRunbook(e *Env) runbook {
	page, err := os.ReadFile("../docs/incidents.md")
	require.NoError(e.T, err)
	text := strings.NewReplacer(
		"-n shop", "-n "+e.NS, "holdfast-system", e.Instance.Namespace, "https://github.com/example/clusters", e.Repo.URL(),
		"holdfast-admission-default-1a2b3c4d", e.Instance.Name("admission"),
	).Replace(string(page))
	r := runbook{e, map[string][]string{}}
	for section := range strings.SplitSeq(text, "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
			r.blocks[heading] = append(r.blocks[heading], block[1])
		}
	}
	return r
}

// next runs the section's next block, and returns what it prints. A command succeeds unless its comment says otherwise.
func (r runbook) next(heading string) (output string) {
	r.T.Helper()
	require.NotEmpty(r.T, r.blocks[heading], heading)
	for line := range strings.Lines(r.blocks[heading][0]) {
		command, comment, _ := strings.Cut(strings.ReplaceAll(line, "$(git rev-parse HEAD)", git(r.Env, "rev-parse", "HEAD")), "#")
		reader := csv.NewReader(strings.NewReader(strings.TrimSpace(command)))
		reader.Comma = ' '
		words, err := reader.Read()
		require.NoError(r.T, err)
		if words[0] == "kubectl" {
			output += r.Kubectl(words[1:]...)
			continue
		}
		want := 0
		if strings.Contains(comment, "exits with 1") {
			want = 1
		}
		result := r.Holdfast(words[1:]...)
		require.Equal(r.T, []any{"holdfast", want}, []any{words[0], result.Code}, "%s%s%s", line, result.Stdout, result.Stderr)
		output += result.Stdout
	}
	if r.blocks[heading] = r.blocks[heading][1:]; len(r.blocks[heading]) == 0 {
		delete(r.blocks, heading)
	}
	return output
}

func TestEveryCommandOfTheIncidentPageDoesWhatItSays(t *testing.T) {
	e := New(t)
	const image = ".spec.template.spec.containers[0].image"
	github, configuration := startGitHub(e), withAdmission(e)
	release := func(tag string) string {
		revision := e.CommitAs("Release "+tag, Files{"apps/web/web.yaml": Deployment("web", "web:"+tag)})
		e.AwaitReason("apps/web", revision, status.WaitingForHealth)
		return revision
	}
	e.Commit(Files{
		"holdfast.yaml":     Config("path: apps/web, drift: block, wait: true", "path: apps/db"),
		"apps/db/data.yaml": Claim("data"), "apps/db/settings.yaml": ConfigMap("settings", "1"),
		"apps/web/svc.yaml": Service("web"),
	})
	daemon := e.Start("--admission-fail-closed")
	first := release("1.4")
	e.FinishRollout("web")
	e.AwaitReady(first)
	awaitSynced(e, "apps/web", status.SyncActive)
	page := readRunbook(e)
	assertContainsAll(t, page.next("# Incidents"), "Release 1.4", "apps/web/web.yaml", "the API server reaches the webhook")

	release("1.5")
	assert.Regexp(t, `(?s)Last healthy: .*Release 1.4.*web +Progressing +web:1.5`, page.next("A deploy is stuck"))
	e.FinishRollout("web")
	page.next("A deploy is stuck")

	release("1.6")
	assert.Contains(t, page.next("Roll back"), "web:1.6 -> web:1.5")
	page.next("Roll back")
	agreement := proposed(e, github)
	page.next("Roll back")
	e.AwaitField("deployment/web", image, "web:1.6")
	e.AwaitReady(agreement.merge())

	page.next("Make a hotfix and keep it")
	e.AwaitDrift("apps/web", "Deployment web: spec.template.spec.containers[app].image: web:1.5 -> web:1.5.1")
	e.FinishRollout("web")
	page.next("Make a hotfix and keep it")
	hotfix := proposed(e, github).merge()
	page.next("Make a hotfix and keep it")
	e.AwaitReason("apps/web", hotfix, status.Applied)
	assert.Equal(t, "web:1.5.1", e.Field("deployment/web", image))

	page.next("Freeze everything")
	removal := e.Commit(Files{"apps/db/settings.yaml": ConfigMap("settings", "2")}, "apps/db/data.yaml")
	e.AwaitReason("apps/db", removal, status.Paused)
	page.next("Freeze everything")

	e.AwaitReason("apps/db", removal, status.PruneHeld)
	assert.Contains(t, page.next("A deletion is held"), "holdfast approve apps/db")
	page.next("A deletion is held")
	e.AwaitGone("pvc/data")
	e.AwaitReady(removal)

	e.Git.SetFault(gitserver.Fault{Status: http.StatusServiceUnavailable})
	e.AwaitStatus(func(c *assert.CollectT, cluster status.Cluster) { assert.NotEmpty(c, cluster.FetchError) })
	assert.Regexp(t, `(?s)last fetched .* ago.*The repository cannot be read.*git +failed`, page.next("Git is down"))
	// The rollback needs pods, and the command waits for them.
	rolledBack := make(chan struct{})
	go func() {
		defer close(rolledBack)
		page.next("Git is down")
	}()
	e.AwaitField("deployment/web", image, "web:1.5")
	e.FinishRollout("web")
	<-rolledBack
	e.Git.SetFault(gitserver.Fault{})
	page.next("Git is down")

	fixed := release("1.7")
	e.FinishRollout("web")
	e.AwaitReady(fixed)
	daemon.Stop()
	e.KubectlWith(Deployment("holdfast", "holdfast:1"), "create", "--namespace", e.Instance.Namespace, "-f", "-")
	e.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, onState(e, "get", "pods", "-o", "name")) })
	assert.Contains(t, page.next("Holdfast is down"), "no daemon is running")
	denial(e.Person("alice"), "set", "image", "deploy/web", "app=web:1.8")
	page.next("Holdfast is down")
	e.Commit(Files{"apps/db/settings.yaml": ConfigMap("settings", "3")})
	page.next("Holdfast is down")
	assert.Equal(t, "3", e.Field("configmap/settings", ".data.value"))
	e.Kubectl("set", "image", "deploy/web", "app=web:1.8")
	page.next("Holdfast is down")
	e.Start()
	e.AwaitDrift("apps/web", "Deployment web: spec.template.spec.containers[app].image: web:1.7 -> web:1.8")
	awaitSynced(e, "apps/web", status.Suspended)
	e.Eventually(func(c *assert.CollectT) { assert.True(c, e.Exists(configuration)) })
	assert.Equal(t, "web:1.8", e.Field("deployment/web", image))
	assert.Empty(t, page.blocks, "all of the page has been run")
}
