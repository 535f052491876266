package source

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARelativeURLIsCompletedAsGitDoes(t *testing.T) {
	for _, c := range [][3]string{
		{"https://git.example/org/repo.git", "../base.git", "https://git.example/org/base.git"},
		{"https://user:token@git.example:8443/org/repo/", "../../other/base", "https://git.example:8443/other/base"},
		{"https://git.example/org/repo", "./base", "https://git.example/org/repo/base"},
		{"git@git.example:org/repo.git", "../base.git", "ssh://git@git.example/org/base.git"},
		{"/srv/repo", "../base", "file:///srv/base"},
	} {
		got, err := completeURL(c[0], c[1])
		require.NoError(t, err)
		assert.Equal(t, c[2], got)
	}
	_, err := completeURL("", "../base")
	assert.ErrorContains(t, err, "has no remote")
}

func TestAWorkTreeHasTheSubmoduleThatItsIndexRecords(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	library, err := f.server.NewRepo("library")
	require.NoError(t, err)
	first, err := library.Commit("Add", contents{"a.yaml": "a"})
	require.NoError(t, err)
	second, err := library.Commit("Change", contents{"a.yaml": "b"})
	require.NoError(t, err)
	f.git("config", "remote.origin.url", f.URL())
	f.git("submodule", "add", "../library.git", "vendor/library")
	f.git("commit", "--message=Add a submodule")

	expect := func(dir, revision string) {
		t.Helper()
		snapshot, err := WorkTree(dir, Limits{})
		require.NoError(t, err)
		submodule, err := snapshot.Submodule("vendor/library")
		require.NoError(t, err)
		assert.Equal(t, Submodule{URL: library.URL(), Revision: revision}, submodule)
	}
	f.git("-C", "vendor/library", "checkout", first)
	expect(f.Dir(), second)
	f.git("add", "vendor/library")
	expect(f.Dir(), first)
	f.git("-c", "index.skipHash=true", "update-index", "--index-version=4")
	expect(f.Dir(), first)

	linked := filepath.Join(t.TempDir(), "linked")
	f.git("worktree", "add", linked)
	expect(linked, second)
	f.git("-C", linked, "sparse-checkout", "set", "--sparse-index", "vendor")
	expect(linked, second)

	f.git("rm", "--cached", "--force", "vendor/library")
	snapshot, err := WorkTree(f.Dir(), Limits{})
	require.NoError(t, err)
	_, err = snapshot.Submodule("vendor/library")
	assert.ErrorContains(t, err, "records no commit")
}
