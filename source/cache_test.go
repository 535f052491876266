package source

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

var outage = gitserver.Fault{Status: http.StatusInternalServerError}

func segmentFiles(t *testing.T, cacheDir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(cacheDir, "*", "*.objects-v1"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func TestKeptCommitsOpenAfterARestartWhileGitIsDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := Options{URL: f.URL(), CacheDir: t.TempDir()}
	remote := open(t, options)
	revisions := f.importCommits(gitcache.MaxSegments+3, func(i int) contents { return contents{"a": fmt.Sprint("version ", i)} })
	kept, dropped, last := revisions[0], revisions[1], revisions[len(revisions)-1]
	f.publish(kept)
	fetch(t, remote)
	remote.Keep([]string{kept})
	f.publish(dropped)
	fetch(t, remote)
	require.NoError(t, remote.Close())

	// This process never calls Keep, and cleans up.
	remote = open(t, options)
	for _, revision := range revisions[2:] {
		f.publish(revision)
		fetch(t, remote)
	}
	require.NoError(t, remote.Close())

	f.server.SetFault(outage)
	before := f.server.Requests()
	remote = open(t, options)
	assert.Equal(t, "version 0", read(t, at(t, remote, kept), "a"))
	at(t, remote, last)
	assert.Equal(t, before, f.server.Requests())
	_, err := remote.At(t.Context(), dropped)
	assert.ErrorContains(t, err, "HTTP 500")
}

func TestADamagedCacheHeals(t *testing.T) {
	t.Parallel()
	damages := map[string]func(file string) error{
		"deleted":   func(file string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(file))) },
		"emptied":   func(file string) error { return os.Truncate(file, 0) },
		"truncated": func(file string) error { return os.Truncate(file, 100) },
		"altered": func(file string) error {
			data, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return os.WriteFile(file, []byte(strings.ReplaceAll(string(data), "genuine", "altered")), 0o600)
		},
	}
	for name, damage := range damages {
		for _, when := range []string{"while running", "between runs"} {
			t.Run(name+" "+when, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				options := Options{URL: f.URL(), CacheDir: t.TempDir()}
				f.commit("First", contents{"a": "genuine"})
				remote := open(t, options)
				held := fetch(t, remote)
				require.NoError(t, damage(segmentFiles(t, options.CacheDir)[0]))
				if data, err := held.ReadFile("a"); err == nil {
					assert.Equal(t, "genuine", string(data))
				}

				if when == "between runs" {
					remote = open(t, options)
				} else {
					assert.Same(t, held, fetch(t, remote))
				}
				assert.Equal(t, "genuine", read(t, fetch(t, remote), "a"))
				f.commit("Second", contents{"b": "new"})
				assert.Equal(t, "genuine", read(t, fetch(t, remote), "a"))
			})
		}
	}
}

func TestADeletedCacheIsWrittenBackWithoutTheServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := Options{URL: f.URL(), CacheDir: t.TempDir()}
	sha := f.commit("First", contents{"a": "1"})
	remote := open(t, options)
	fetch(t, remote)

	f.server.SetFault(outage)
	require.NoError(t, os.RemoveAll(options.CacheDir))
	_, err := remote.Fetch(t.Context())
	require.Error(t, err)
	assert.Equal(t, "1", read(t, at(t, open(t, options), sha), "a"))
}

func TestTwoProcessesCanShareACache(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := Options{URL: f.URL(), CacheDir: t.TempDir()}
	revisions := f.importCommits(gitcache.MaxSegments+4, func(i int) contents { return contents{"a": fmt.Sprint(i), "same": "same"} })
	daemon := open(t, options)
	for i, revision := range revisions {
		f.publish(revision)
		for _, remote := range []*Remote{daemon, open(t, options)} {
			snapshot := fetch(t, remote)
			require.Equal(t, fmt.Sprint(i), read(t, snapshot, "a"))
			require.Equal(t, "same", read(t, snapshot, "same"))
		}
	}
}
