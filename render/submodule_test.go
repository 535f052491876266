package render

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	"github.com/holdfast-gitops/holdfast/source"
)

// recordSubmodule commits files, with the commit as a submodule in the folder.
func recordSubmodule(t *testing.T, repo *gitserver.Repo, folder, url, commit string, f files) string {
	f = maps.Clone(f)
	f[".gitmodules"] = "[submodule \"any name\"]\n\tpath = " + folder + "\n\turl = " + url + "\n"
	f.write(t, repo.Dir())
	for _, args := range [][]string{
		{"add", "--all"}, {"update-index", "--add", "--cacheinfo", "160000," + commit + "," + folder},
		{"commit", "--message=Record"}, {"checkout", "HEAD", "--", folder}, {"push", repo.BareDir(), "HEAD"},
	} {
		_, err := repo.Git(args...)
		require.NoError(t, err)
	}
	revision, err := repo.Git("rev-parse", "HEAD")
	require.NoError(t, err)
	return revision
}

func tip(t *testing.T, repo *gitserver.Repo) *source.Snapshot {
	remote, err := source.Open(source.Options{URL: repo.URL(), CacheDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, remote.Close()) })
	snapshot, err := remote.Fetch(t.Context())
	require.NoError(t, err)
	return snapshot
}

func TestASubmoduleIsReadAtItsRecordedCommit(t *testing.T) {
	t.Parallel()
	server, inner := gitRepo(t)
	library, err := server.NewRepo("library")
	require.NoError(t, err)
	repo, err := server.NewRepo("clusters")
	require.NoError(t, err)
	nested, err := inner.Commit("first", files{"a.yaml": configMap("nested")})
	require.NoError(t, err)
	first := recordSubmodule(t, library, "inner", "../base.git", nested, files{
		"base/kustomization.yaml": "resources: [a.yaml, ../inner/a.yaml]", "base/a.yaml": configMap("first"),
		"chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "chart/templates/a.yaml": configMap("charted"),
		"out": "-> ../../own.yaml",
	})
	unrelated, err := library.Commit("unrelated", files{"README.md": ""})
	require.NoError(t, err)
	second, err := library.Commit("second", files{"base/a.yaml": configMap("second")})
	require.NoError(t, err)
	recordSubmodule(t, repo, "vendor/library", "../library.git", first, files{
		"app/kustomization.yaml":  "resources: [../vendor/library/base]",
		"file/kustomization.yaml": "resources: [../vendor/library/base/a.yaml]",
		"plain/linked":            "-> ../vendor/library/inner", "own.yaml": configMap("own"),
		"gone/kustomization.yaml": "resources: [../vendor/library/gone]", "out/kustomization.yaml": "resources: [../vendor/library/out]",
	})

	r, snapshot := newRenderer(t, Options{AllowRemote: []string{library.URL(), inner.URL()}}), tip(t, repo)
	for path, want := range map[string][]string{
		"app":                  {"first vendor/library/base/a.yaml:1", "nested vendor/library/inner/a.yaml:1"},
		"file":                 {"first vendor/library/base/a.yaml:1"},
		"plain":                {"nested vendor/library/inner/a.yaml:1"},
		"vendor/library/chart": {"charted vendor/library/chart/templates/a.yaml:0"},
	} {
		result, err := r.Render(t.Context(), snapshot, Request{Path: path})
		require.NoError(t, err, path)
		assert.Equal(t, want, places(result), path)
		assert.True(t, result.Inputs.Unchanged(snapshot), path)
	}
	for path, want := range map[string]string{
		"gone": "../vendor/library/gone does not exist",
		"out":  "in the submodule vendor/library, the symbolic link out leaves the repository",
	} {
		_, err := r.Render(t.Context(), snapshot, Request{Path: path})
		assert.ErrorContains(t, err, want)
	}
	_, err = newRenderer(t, Options{AllowRemote: []string{library.URL()}}).Render(t.Context(), snapshot, Request{Path: "app"})
	assert.ErrorContains(t, err, "vendor/library/inner is a Git submodule: "+inner.URL()+": the URL is not fetched")

	before, err := r.Render(t.Context(), snapshot, Request{Path: "file"})
	require.NoError(t, err)
	for _, c := range []struct{ commit, url, want string }{
		{unrelated, "../library.git", "first"}, {first, library.URL() + "/", "first"}, {second, "../library.git", "second"},
	} {
		recordSubmodule(t, repo, "vendor/library", c.url, c.commit, files{})
		snapshot = tip(t, repo)
		assert.False(t, before.Inputs.Unchanged(snapshot))
		after, err := r.Render(t.Context(), snapshot, Request{Path: "file"})
		require.NoError(t, err)
		assert.Equal(t, c.want, after.Objects[0].Name)
		assert.Equal(t, c.want == "first", before.Inputs.Digest() == after.Inputs.Digest(), "the digest follows the files that were read")
	}
}

func TestASubmoduleIsFetchedOnlyOverTheWeb(t *testing.T) {
	for url, want := range map[string]string{
		"http://git.example:3000/org/repo.git/":   "http://git.example:3000/org/repo.git",
		"git@git.example:org/repo.git":            "https://git.example/org/repo.git",
		"ssh://git@git.example:2222/org/repo.git": "https://git.example/org/repo.git",
		"git://git.example/repo":                  "https://git.example/repo",
		"file:///srv/repo":                        "",
		"/srv/repo":                               "",
	} {
		address, ok := webAddress(url)
		if assert.Equal(t, want != "", ok, url); ok {
			assert.Equal(t, want, address)
		}
	}
}
