package source

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func memory() runtime.MemStats {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only demotes what sync.Pool holds
	runtime.ReadMemStats(&stats)
	return stats
}

// The tests that measure memory are not parallel. With -short, they move less data.

func TestOneLineInALargeRepositoryCostsOneLine(t *testing.T) {
	fileBytes := 50 << 20
	if testing.Short() {
		fileBytes = 4 << 20
	}
	f := newFixture(t)
	f.onServer("config", "core.compression", "0")
	f.onServer("config", "core.bigFileThreshold", "1m")
	revisions := f.importCommits(2, func(commit int) contents {
		files := contents{"apps/web.yaml": fmt.Sprint("replicas: ", commit+1)}
		for i := 0; commit == 0 && i < 4; i++ {
			files[fmt.Sprint("video-", i)] = noise(fileBytes)
		}
		return files
	})
	f.publish(revisions[0])
	options := Options{URL: f.URL(), CacheDir: t.TempDir()}
	remote := open(t, options)
	before := memory()
	fetch(t, remote)
	allocated := memory().TotalAlloc - before.TotalAlloc
	assert.Less(t, allocated, uint64(fileBytes/2), "no file is held in memory")

	f.publish(revisions[1])
	sent := f.server.BytesSent()
	assert.Equal(t, "replicas: 2", read(t, fetch(t, open(t, options)), "apps/web.yaml"), "after a restart")
	sent = f.server.BytesSent() - sent
	assert.Less(t, sent, int64(4<<10))
	t.Logf("the first fetch allocated %d bytes, and the second downloaded %d", allocated, sent)
}

func TestOnlyChangesAreCachedOverEveryTransport(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		f.commit("Large history", contents{"history": noise(1 << 20)})
		f.commit("First", contents{"large": noise(1 << 20)}, "history")
		options.CacheDir = t.TempDir()
		remote := open(t, options)
		fetch(t, remote)
		f.commit("Second", contents{"a": "2"})
		fetch(t, remote)
		assert.Less(t, f.server.BytesSent(), int64(1<<20+16<<10))
		assert.Less(t, diskUse(t, options.CacheDir), int64(1<<20+16<<10))
	})
}

func TestDiskAndMemoryStayFlatOver500Commits(t *testing.T) {
	const fileBytes = 32 << 10
	commits := 500
	if testing.Short() {
		commits = 100
	}
	f := newFixture(t)
	revisions := f.importCommits(commits, func(int) contents { return contents{"a": noise(fileBytes)} })

	options := Options{URL: f.URL(), CacheDir: t.TempDir()}
	remote := open(t, options)
	var earlyHeap uint64
	var mostDisk int64
	for i, sha := range revisions {
		f.publish(sha)
		require.Equal(t, sha, fetch(t, remote).Revision())
		mostDisk = max(mostDisk, diskUse(t, options.CacheDir))
		if i == 50 {
			earlyHeap = memory().HeapAlloc
		}
	}
	lateHeap := memory().HeapAlloc
	assert.Less(t, mostDisk, int64(50*fileBytes))
	assert.Less(t, lateHeap, earlyHeap+512<<10)
	t.Logf("at most %d bytes on disk; the heap went from %d to %d bytes", mostDisk, earlyHeap, lateHeap)
}

func TestARepositoryOverTheLimitIsRefusedOnce(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		// The limit is on what is unpacked, and this packs to a few KiB.
		f.commit("Large", contents{"large": strings.Repeat("0", 4<<20)})
		options.CacheDir, options.Limits.RepositoryBytes = t.TempDir(), 1<<20
		remote := open(t, options)
		for range 3 {
			_, err := remote.Fetch(t.Context())
			assert.ErrorContains(t, err, "more than 1 MiB; remove large files or raise --max-repo-size")
		}
		assert.LessOrEqual(t, f.server.Requests(), 4, "three listings and one download")
		assert.Zero(t, diskUse(t, options.CacheDir))

		small := f.commit("Small", contents{"a": noise(600 << 10)}, "large")
		assert.Equal(t, small, fetch(t, remote).Revision())
		f.commit("Too large in sum", contents{"b": noise(600 << 10)})
		_, err := remote.Fetch(t.Context())
		assert.ErrorContains(t, err, "--max-repo-size")
	})
}

func TestFoldersThatMultiplyAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", contents{"a": "a"})
	tree := f.git("rev-parse", "HEAD^{tree}")
	for range 40 { // a checkout would hold 2^40 files
		mktree := exec.Command("git", "-C", f.Dir(), "mktree")
		mktree.Stdin = strings.NewReader(fmt.Sprintf("040000 tree %[1]s\tleft\n040000 tree %[1]s\tright\n", tree))
		out, err := mktree.Output()
		require.NoError(t, err)
		tree = strings.TrimSpace(string(out))
	}
	f.git("push", "--force", "origin", f.git("commit-tree", "-m", "Multiply", tree)+":refs/heads/main")
	assert.ErrorContains(t, fetchError(t, f.overHTTP()), "--max-repo-size")
}
