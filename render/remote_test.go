package render

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

// webServer serves a ConfigMap named after the request's count, and follows ?to= as a redirect.
func webServer(t *testing.T) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count := requests.Add(1)
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case strings.Contains(r.URL.Path, "missing"):
			http.NotFound(w, r)
		case strings.Contains(r.URL.Path, "huge"):
			_, _ = w.Write(make([]byte, remoteFileBytes+1))
		default:
			_, _ = io.WriteString(w, configMap(fmt.Sprint("fetch-", count)))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func gitRepo(t *testing.T) (*gitserver.Server, *gitserver.Repo) {
	server, err := gitserver.Start(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	repo, err := server.NewRepo("base")
	require.NoError(t, err)
	return server, repo
}

func including(url string) files {
	return files{"app/kustomization.yaml": fmt.Sprintf("resources:\n- %q", url)}
}

func expireCache(r *Renderer) {
	r.remotes.now = func() time.Time { return time.Now().Add(remoteLifetime) }
}

func TestURLsAreNotFetchedByDefault(t *testing.T) {
	url, requests := webServer(t)
	host := strings.TrimPrefix(url, "http://")
	for _, text := range []string{
		"resources: [" + url + "/a.yaml]",
		"resources: [" + url + "/org/repo/folder]",
		"components: [" + url + "/repo.git//folder]",
		"bases: ['ssh://git@" + host + "/org/repo']",
		"resources: ['file://" + t.TempDir() + "']",
		"patches: [{path: " + url + "/a.yaml}]",
		"configMapGenerator: [{name: a, files: [a=" + url + "/a]}]",
		"openapi: {path: " + url + "/a.json}",
		"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: " + url + "/a.yaml}']",
	} {
		_, err := files{"app/kustomization.yaml": text}.render(t, shared)
		assert.ErrorContains(t, err, "--allow-remote", text)
	}
	assert.Zero(t, requests.Load())
}

func TestPrefixesMatchWholeHostsAndSegments(t *testing.T) {
	list := newAllowlist([]string{"https://git.example/org/repo", "files.example", "", "file:///srv"})
	for url, want := range map[string]bool{
		"https://git.example/org/repo":              true,
		"https://GIT.example:443/org/repo.git":      true,
		"https://git.example/org/repo/a.yaml?x=1":   true,
		"https://files.example/a":                   true,
		"http://files.example/a":                    false,
		"https://files.example:8443/a":              false,
		"https://files.example.other.example/a":     false,
		"https://files.example@other.example/a":     false,
		"https://git.example/org/repo-two":          false,
		"https://git.example/org":                   false,
		"https://git.example/org/repo/../other":     false,
		"https://git.example/org/repo/%2e%2e/other": false,
		"https://git.example/org/repo/..%2fother":   false,
		"file:///srv/a":                             false,
	} {
		assert.Equal(t, want, list.allows(url), url)
	}
}

func TestGitURLsAreSplitAsKustomizeSplitsThem(t *testing.T) {
	for url, want := range map[string]gitBase{
		"github.com/org/repo/a/b?ref=v1":            {"https://github.com/org/repo", "v1", "a/b"},
		"https://git.example/a/b/c//d?version=v1":   {"https://git.example/a/b/c", "v1", "d"},
		"git::https://git.example/repo.git/d":       {"https://git.example/repo.git", "", "d"},
		"https://git.example/org/project/_git/repo": {"https://git.example/org/project/_git/repo", "", "."},
	} {
		base, ok := parseGitBase(url)
		assert.True(t, ok, url)
		assert.Equal(t, want, base)
	}
	for _, url := range []string{"git@git.example:org/repo", "https://git.example/repo.git//../x"} {
		_, ok := parseGitBase(url)
		assert.False(t, ok, url)
	}
}

func TestARemoteFileIsCachedUntilItExpires(t *testing.T) {
	url, _ := webServer(t)
	r := newRenderer(t, Options{AllowRemote: []string{url}, CacheDir: t.TempDir()})
	f := including(url + "/a.yaml")
	for range 2 {
		result, err := f.render(t, r)
		require.NoError(t, err)
		assert.Equal(t, []string{"fetch-1 app/kustomization.yaml:2"}, places(result))
		assert.False(t, result.Inputs.record.expires.IsZero())
	}
	expireCache(r)
	result, err := f.render(t, r)
	require.NoError(t, err)
	assert.Equal(t, "fetch-2", result.Objects[0].Name)

	for _, s := range r.remotes.cache.entries {
		require.NoError(t, os.Truncate(s.path, 0))
	}
	result, err = f.render(t, r)
	require.NoError(t, err)
	assert.Equal(t, []string{"fetch-3 app/kustomization.yaml:2"}, places(result), "a damaged copy is fetched again")
}

func TestFailedFetchesAreExplainedAndTriedAgain(t *testing.T) {
	url, _ := webServer(t)
	other, otherRequests := webServer(t)
	r := newRenderer(t, Options{AllowRemote: []string{url + "/ok/x/y"}})
	for reference, want := range map[string]string{
		"/ok/x/y/a.yaml?to=" + other + "/ok/x/y/a.yaml": "which --allow-remote does not list",
		"/ok/x/y/a.yaml?to=/private/a.yaml":             "which --allow-remote does not list",
		"/ok/x/y/missing.yaml?token=hunter2":            "the server answered 404",
		"/ok/x/y/missing":                               "the server answered 404",
		"/ok/x/y/huge.yaml":                             "larger than 64 MiB",
		"/ok/x/y/repo.git":                              "does not answer as a Git repository",
	} {
		result, err := including(url+reference).render(t, r)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Zero(t, result.Inputs)
	}
	assert.Zero(t, otherRequests.Load())

	_, err := including(url+"/ok/x/y/a.yaml?to=/ok/x/y/b.yaml").render(t, r)
	assert.NoError(t, err)
}

func TestGitBasesFollowTheirRef(t *testing.T) {
	server, repo := gitRepo(t)
	first, err := repo.Commit("first", files{
		"overlay/kustomization.yaml": "resources: [../base]",
		"base/kustomization.yaml":    "resources: [a.yaml]",
		"base/a.yaml":                configMap("first"),
	})
	require.NoError(t, err)
	_, err = repo.Git("push", "origin", "HEAD:refs/tags/v1")
	require.NoError(t, err)

	r := newRenderer(t, Options{AllowRemote: []string{repo.URL()}, CacheDir: t.TempDir()})
	expect := func(want map[string]string) {
		t.Helper()
		for query, name := range want {
			result, err := including(repo.URL()+"//overlay"+query).render(t, r)
			require.NoError(t, err)
			assert.Equal(t, []string{name + " app/kustomization.yaml:2"}, places(result), query)
			assert.Equal(t, query == "?ref="+first, result.Inputs.record.expires.IsZero())
		}
	}
	want := map[string]string{"": "first", "?ref=main": "first", "?ref=v1": "first", "?ref=" + first: "first"}
	expect(want)

	_, err = repo.Commit("second", files{"base/a.yaml": configMap("second")})
	require.NoError(t, err)
	requests := server.Requests()
	expect(want)
	assert.Equal(t, requests, server.Requests())

	expireCache(r)
	want[""], want["?ref=main"] = "second", "second"
	expect(want)
}

func TestAGitBaseIsConfined(t *testing.T) {
	_, repo := gitRepo(t)
	_, err := repo.Commit("first", files{
		"escape/kustomization.yaml": "resources: [../../tree0/app]",
		"plugin/kustomization.yaml": "generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, " +
			"files: [../../tree0/app/kustomization.yaml]}']",
		"loop/kustomization.yaml": "resources: [" + repo.URL() + "//loop]",
	})
	require.NoError(t, err)
	moved := httptest.NewServer(http.RedirectHandler(repo.URL()+"/info/refs?service=git-upload-pack", http.StatusMovedPermanently))
	defer moved.Close()

	r := newRenderer(t, Options{AllowRemote: []string{repo.URL(), moved.URL}})
	for url, want := range map[string]string{
		repo.URL() + "//escape":       "leaves the repository",
		repo.URL() + "//plugin":       "kustomize cannot build this",
		repo.URL() + "//loop":         "includes itself",
		repo.URL() + "//gone":         "no such folder",
		repo.URL() + "?ref=gone":      "no tag, branch or full commit hash",
		moved.URL + "/old.git/escape": "leaves the repository",
	} {
		_, err := including(url).render(t, r)
		assert.ErrorContains(t, err, want)
	}

	_, err = including(moved.URL+"/old.git").render(t, newRenderer(t, Options{AllowRemote: []string{moved.URL}}))
	assert.ErrorContains(t, err, "which --allow-remote does not list")
}
