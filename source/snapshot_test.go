package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachView runs a test on the fixture's last commit and on its work tree.
func eachView(t *testing.T, f *fixture, limits Limits, test func(t *testing.T, s *Snapshot)) {
	t.Run("commit", func(t *testing.T) { test(t, fetch(t, open(t, Options{URL: f.URL(), Limits: limits}))) })
	t.Run("work tree", func(t *testing.T) {
		snapshot, err := WorkTree(f.Dir(), limits)
		require.NoError(t, err)
		test(t, snapshot)
	})
}

func (f *fixture) link(links contents) {
	for name, target := range links {
		link := filepath.Join(f.Dir(), name)
		require.NoError(f.t, os.MkdirAll(filepath.Dir(link), 0o755))
		require.NoError(f.t, os.Symlink(target, link))
	}
}

func TestASnapshotIsAFileSystemWithoutDotGit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.link(contents{"apps/link.yaml": "web/a.yaml"})
	// Git sorts the folder "apps/web" after the file "apps/web.yaml".
	f.commit("Add", contents{"apps/web/a.yaml": "a", "apps/web.yaml": "b", "empty": "", "größe und Ort.yml": "c"})
	eachView(t, f, Limits{}, func(t *testing.T, s *Snapshot) {
		require.NoError(t, fstest.TestFS(s, "apps/web/a.yaml", "apps/web.yaml", "apps/link.yaml", "empty", "größe und Ort.yml"))
		top, err := fs.Glob(s, "*")
		require.NoError(t, err)
		assert.Equal(t, []string{"apps", "empty", "größe und Ort.yml"}, top)
		for _, name := range []string{".git/config", "absent", "empty/below"} {
			_, err := s.ReadFile(name)
			assert.ErrorIs(t, err, fs.ErrNotExist, name)
		}
	})
}

func TestLinksAreFollowedOnlyInsideTheRepository(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, os.WriteFile(filepath.Join(f.Dir(), "..", "outside"), []byte("secret"), 0o600))
	f.link(contents{
		"apps/base": "../lib/base", "lib/base/up": "../shared",
		"absolute": tempFile(t, "secret"), "relative": "../outside",
		"out-and-back": "../shop/lib/shared", "indirect": "apps/base/../../../outside",
		"ping": "pong", "pong": "ping", "dangling": "absent", "config": ".git/config",
	})
	f.commit("Add", contents{"lib/base/a": "a", "lib/shared": "shared"})
	eachView(t, f, Limits{}, func(t *testing.T, s *Snapshot) {
		assert.Equal(t, "a", read(t, s, "apps/base/a"))
		assert.Equal(t, "shared", read(t, s, "apps/base/up"), ".. starts from where the link really is")
		target, err := s.ReadLink("relative")
		require.NoError(t, err)
		assert.Equal(t, "../outside", target)

		for name, problem := range (contents{
			"absolute": "leaves the repository", "relative": "leaves the repository", "out-and-back": "leaves the repository",
			"indirect": "leaves the repository", "ping": "loop", "dangling": "not exist", "config": "not exist",
		}) {
			_, err := s.ReadFile(name)
			assert.ErrorContains(t, err, problem, name)
			_, err = s.Stat(name)
			assert.ErrorContains(t, err, name)
		}
	})
}

func TestASubmoduleIsNeverAnEmptyFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	library, err := f.server.NewRepo("library")
	require.NoError(t, err)
	_, err = library.Commit("Add", contents{"a.yaml": "a"})
	require.NoError(t, err)
	f.git("submodule", "add", library.URL(), "vendor/checked-out")
	f.git("submodule", "add", library.URL(), "vendor/left-empty")
	f.commit("Add submodules", nil)
	f.git("submodule", "deinit", "vendor/left-empty")

	eachView(t, f, Limits{}, func(t *testing.T, s *Snapshot) {
		entries, err := s.ReadDir("vendor")
		require.NoError(t, err)
		require.Len(t, entries, 2)
		for _, e := range entries {
			assert.Equal(t, fs.ModeIrregular, e.Type())
			_, err = s.ReadDir("vendor/" + e.Name())
			assert.ErrorIs(t, err, ErrSubmodule)
			_, err = s.Open("vendor/" + e.Name())
			assert.ErrorIs(t, err, ErrSubmodule)
			_, err = s.Stat("vendor/" + e.Name() + "/a.yaml")
			assert.ErrorIs(t, err, ErrSubmodule)
		}
	})
}

func TestOnlyReadingALargeFileFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("Add", contents{"fits": strings.Repeat("a", 1024), "large": strings.Repeat("a", 1025)})
	eachView(t, f, Limits{FileBytes: 1024}, func(t *testing.T, s *Snapshot) {
		assert.Len(t, read(t, s, "fits"), 1024)
		info, err := s.Stat("large")
		require.NoError(t, err)
		assert.EqualValues(t, 1025, info.Size())
		_, err = s.ReadFile("large")
		assert.EqualError(t, err, "read large: the file is larger than 1 KiB; split it or raise --max-file-size")
	})
}

func TestHashesAreGits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.link(contents{"link": "apps"})
	f.commit("Add", contents{"apps/a": "a"})
	s := fetch(t, open(t, f.overHTTP()))
	for name, inGit := range (contents{".": "", "apps": "apps", "apps/a": "apps/a", "link": "link", "link/a": "apps/a"}) {
		assert.Equal(t, f.git("rev-parse", "HEAD:"+inGit), s.Hash(name), name)
	}
	assert.Empty(t, s.Hash("apps/absent"))
}

func TestAWorkTreeNeverLooksUnchangedAfterAnEdit(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("1"), 0o600))
	s, err := WorkTree(dir, Limits{})
	require.NoError(t, err)
	file, folder := s.Hash("a"), s.Hash(".")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("2"), 0o600))
	assert.NotEqual(t, file, s.Hash("a"))
	assert.NotEqual(t, folder, s.Hash("."))
	assert.Empty(t, s.Hash("absent"))
	assert.Empty(t, s.Revision())
}

func TestAWorkTreeHidesPipes(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe.yaml"), 0o600))
	s, err := WorkTree(dir, Limits{})
	require.NoError(t, err)
	_, err = s.ReadFile("pipe.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
