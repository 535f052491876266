package tests

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestRollbackPullRequestRestoresTheFolderAndWhatItReads(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	inRepo := func(name string) string { return filepath.Join(e.Repo.Dir(), name) }
	e.Commit(Files{
		"holdfast.yaml":          Config("path: app", "path: app/nested", "path: twin"),
		"app/kustomization.yaml": "resources: [../base, linked.yaml, gone.yaml]", "app/gone.yaml": ConfigMap("gone", "1"),
		"app/run.sh": "true", "app/empty": "", "app/logo": "\xff\x00\xfe", "app/swap": "a file",
		"app/nested/n.yaml":       ConfigMap("inner", "1"),
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": ConfigMap("a", "good"), "base/README": "old",
		"app/one.yaml": ConfigMap("linked", "1"), "app/two.yaml": ConfigMap("linked", "2"),
		"twin/kustomization.yaml": "{namePrefix: twin-, resources: [../base]}",
	})
	require.NoError(t, os.Chmod(inRepo("app/run.sh"), 0o755))
	require.NoError(t, os.Symlink("one.yaml", inRepo("app/linked.yaml")))
	good := e.Commit(nil)
	e.Start()
	e.AwaitReady(good)
	require.NoError(t, os.Chmod(inRepo("app/run.sh"), 0o644))
	require.NoError(t, os.Remove(inRepo("app/linked.yaml")))
	require.NoError(t, os.Symlink("two.yaml", inRepo("app/linked.yaml")))
	e.Deploy(Files{
		"app/kustomization.yaml": "resources: [../base, linked.yaml, swap/new.yaml]", "app/swap/new.yaml": ConfigMap("new", "1"),
		"app/nested/n.yaml": ConfigMap("inner", "2"), "base/a.yaml": ConfigMap("a", "bad"), "base/README": "new",
	}, "app/gone.yaml", "app/empty", "app/logo", "app/swap")

	assertContainsAll(t, e.Succeed("rollback", "app", "--pr"), "data.value: bad -> good", "/pull/", "live and healthy at "+good[:7])
	var p *pull
	for _, issue := range github.Issues() {
		if issue.PullRequest {
			git(e, "fetch", "origin")
			p = &pull{Env: e, github: github, number: issue.Number, branch: issue.Head}
			assert.Equal(t, "Roll back to "+good[:7]+" in app on cluster default", issue.Title)
			assertContainsAll(t, issue.Body, good, "renders as that commit does", "folder\n\n- `base/a.yaml`\n\n", "change\n\n- `twin`")
		}
	}
	require.NotNil(t, p)
	assert.Equal(t, "app/nested/n.yaml\nbase/README", git(e, "diff", "--name-only", good, "origin/"+p.branch))

	awaitRolledBack(e, e.Commit(Files{"README": "1"}), good)
	assert.Contains(t, e.Succeed("rollback", "app", "--pr"), "/pull/"+strconv.Itoa(p.number)+"\n", "to ask again gives the same one")
	version := e.Field("configmap/a", ".metadata.resourceVersion")
	assert.Empty(t, e.AwaitReady(p.merge()).Paths[0].Overrides)
	assert.Equal(t, version, e.Field("configmap/a", ".metadata.resourceVersion"))
}

func TestRollbackPullRequestRestoresRenderSettingsOrSaysThatItCannot(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	const good = `# The shop.
version: 1
defaults: {namespace: $NS, wait: false, notify: [status]}
paths:
  - path: other   # Not ours.
    drift: notify

  - path: app
    drift: notify # The policy.
    helm:
      values:
        text: good # What it says.
        kept: [1, 2]
`
	first := e.Commit(Files{
		"holdfast.yaml": good, "app/Chart.yaml": chartFile("app", ""), "other/b.yaml": ConfigMap("b", "1"),
		"app/templates/map.yaml": valueMap("a", `"{{ .Values.text }} {{ .Release.Name }}"`),
	})
	e.Start()
	e.AwaitReady(first)
	guarded := strings.ReplaceAll(good, "drift: notify", "drift: revert")
	const added = "        added: true\n      releaseName: next\n"
	e.Deploy(Files{"holdfast.yaml": strings.Replace(guarded, "text: good", "text: bad", 1) + added})
	e.Succeed("rollback", "app", "--pr")
	p := proposed(e, github)
	assert.Equal(t, e.Expand(guarded), git(e, "show", p.head+":holdfast.yaml")+"\n")
	assert.Empty(t, e.AwaitReady(p.merge()).Paths[0].Overrides)

	e.Deploy(Files{
		"holdfast.yaml":   guarded + "  - {path: ap*, helm: {releaseName: inherited}}\n",
		"app/values.yaml": "unused: 1",
	})
	result := assertRefused(e, 1, "settings in holdfast.yaml cannot be put back", "rollback", "app", "--pr")
	assertContainsAll(t, result.Stdout+result.Stderr, "/pull/2", "live and healthy", "differs from commit", "ConfigMap "+e.NS+"/a")
	assertContainsAll(t, github.Issues()[1].Body, "Left out", "cannot be put back")
	assert.NotContains(t, github.Issues()[1].Body, "renders as that commit does")
}

func TestRollbackPullRequestForTheRootTouchesOnlyWhatIsRendered(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	good := e.Commit(Files{"holdfast.yaml": Config("path: ., notify: [status]"), "a.yaml": ConfigMap("a", "good"), "README": "old"})
	daemon := e.Start()
	e.AwaitReady(good)
	e.Deploy(Files{"a.yaml": ConfigMap("a", "bad"), "more/b.yaml": ConfigMap("b", "1"), "more/README": "new", "README": "new"})
	e.Succeed("rollback", ".", "--pr")
	assert.Equal(t, "README\nmore/README", git(e, "diff", "--name-only", good, proposed(e, github).head))

	daemon.Stop()
	e.Variables = nil
	e.Start().AwaitLog("rendered")
	result := assertRefused(e, 1, "no access to GitHub", "rollback", ".", "--pr")
	assert.Contains(t, result.Stdout, "live and healthy at "+good[:7])
}
