package source

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

func TestAShallowCacheFollowsSeveralCommitsAtOnce(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		long := strings.Repeat("a line that stays the same\n", 500) // so that changes travel as deltas
		first := f.commit("First", contents{"a": long + "1", "copy": long + "copy", "gone": "x"})
		remote := open(t, options)
		old := fetch(t, remote)
		assert.Equal(t, first, old.Revision())

		f.commit("Second", contents{"a": long + "2"}, "gone")
		third := f.commit("Third", contents{"a": long + "3"})
		tip := fetch(t, remote)
		assert.Equal(t, third, tip.Revision())
		assert.Equal(t, long+"3", read(t, tip, "a"))
		assert.Equal(t, long+"copy", read(t, tip, "copy"))
		assert.Empty(t, tip.Hash("gone"))
		assert.Equal(t, long+"1", read(t, old, "a"))

		before := f.server.Requests()
		assert.Same(t, tip, fetch(t, remote))
		assert.LessOrEqual(t, f.server.Requests()-before, 1)
	})
}

func TestAForcePushIsFollowed(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		older := f.commit("Older", contents{"a": "older"})
		f.commit("Newer", contents{"a": "newer"})
		remote := open(t, options)
		fetch(t, remote)

		f.git("reset", "--hard", older)
		f.git("push", "--force")
		assert.Equal(t, "older", read(t, fetch(t, remote), "a"))

		// The server then forgets every commit that the cache has.
		f.git("checkout", "--orphan", "unrelated")
		f.git("branch", "-M", "main")
		f.commit("Unrelated", contents{"a": "unrelated"})
		f.git("-C", f.BareDir(), "gc", "--prune=now")
		assert.Equal(t, "unrelated", read(t, fetch(t, remote), "a"))
	})
}

func TestBranchesAndTagsAreFollowed(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		tagged := f.commit("Tagged", contents{"a": "1"})
		f.git("tag", "light")
		f.git("tag", "-m", "Release", "annotated")
		f.git("push", "--tags")
		main := f.commit("Main", contents{"a": "2"})
		f.git("checkout", "-b", "release/next")
		next := f.commit("Next", contents{"a": "3"})

		for _, c := range []struct{ branch, tag, ref, revision string }{
			{ref: "HEAD", revision: main},
			{branch: "release/next", ref: "refs/heads/release/next", revision: next},
			{tag: "light", ref: "refs/tags/light", revision: tagged},
			{tag: "annotated", ref: "refs/tags/annotated", revision: tagged},
		} {
			options.Branch, options.Tag = c.branch, c.tag
			remote := open(t, options)
			assert.Equal(t, c.ref, remote.Ref())
			assert.Equal(t, c.revision, fetch(t, remote).Revision(), c.ref)
		}
	})
}

func TestAMissingRepositoryOrRefNamesTheNextStep(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		assert.ErrorContains(t, fetchError(t, options), "the repository is empty: push a first commit")
		f.git("checkout", "-b", "trunk")
		f.commit("First", nil)
		assert.ErrorContains(t, fetchError(t, options), "name a branch with --branch")
		options.Branch = "absent"
		assert.ErrorContains(t, fetchError(t, options), `there is no branch "absent"`)
		options.Branch, options.Tag = "", "trunk"
		assert.ErrorContains(t, fetchError(t, options), `there is no tag "trunk"`)
		options.URL += "x"
		assert.ErrorContains(t, fetchError(t, options), "--repo")
	})
}

func TestAnEarlierCommitIsFetchedOnRequest(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		revisions := f.importCommits(7, func(i int) contents { return contents{"a": fmt.Sprint("version ", i), "same": "same"} })
		first := revisions[0]
		f.publish(revisions[6])
		remote := open(t, options)
		fetch(t, remote)
		old := at(t, remote, first)
		assert.Equal(t, "version 0", read(t, old, "a"))
		assert.Equal(t, "same", read(t, old, "same"))

		_, err := remote.At(t.Context(), strings.Repeat("1", 40))
		assert.ErrorContains(t, err, "not in the recent history")
		_, err = remote.At(t.Context(), first[:7])
		assert.ErrorContains(t, err, "not a full commit hash")
	})
}

func TestTheClientNeedsNoGitProgram(t *testing.T) {
	f := newFixture(t)
	f.commit("First", contents{"a": "1"})
	t.Setenv("PATH", t.TempDir()) // the server has git's full path
	for name, options := range transports {
		assert.Equal(t, "1", read(t, fetch(t, open(t, options(f))), "a"), name)
	}
}

func TestLocalRepositoriesOfEveryLayoutAreRead(t *testing.T) {
	f := newFixture(t)
	f.commit("First", contents{"a": "1"})
	linked, borrowing := filepath.Join(t.TempDir(), "linked"), filepath.Join(t.TempDir(), "borrowing")
	f.git("worktree", "add", linked)
	f.git("clone", "--shared", f.BareDir(), borrowing)
	require.NoError(t, os.WriteFile(filepath.Join(f.Dir(), "a"), []byte("not committed"), 0o600))
	t.Chdir(f.Dir())
	for _, url := range []string{".", f.Dir(), "file://" + f.BareDir(), linked, borrowing} {
		assert.Equal(t, "1", read(t, fetch(t, open(t, Options{URL: url})), "a"), url)
	}

	remote := open(t, Options{URL: f.Dir()})
	old := fetch(t, remote)
	f.commit("Second", contents{"a": "2"})
	f.git("gc", "--prune=now")
	assert.Equal(t, "2", read(t, fetch(t, remote), "a"))
	assert.Equal(t, "1", read(t, old, "a"))
}

func TestAFailingOrSilentServerEndsTheFetch(t *testing.T) {
	t.Parallel()
	for name, transport := range map[string]func(*fixture) Options{"http": (*fixture).overHTTP, "ssh": (*fixture).overSSH} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			sha := f.commit("First", nil)
			options := transport(f)
			remote := open(t, options)
			fetch(t, remote)

			f.server.SetFault(gitserver.Fault{Status: http.StatusTooManyRequests})
			_, err := remote.Fetch(t.Context())
			assert.Regexp(t, "(?i)too many requests", err)

			f.server.SetFault(gitserver.Fault{Delay: time.Hour})
			ctx, cancel := context.WithCancel(t.Context())
			before, stuck := f.server.Requests(), make(chan error)
			go func() {
				_, err := remote.Fetch(ctx)
				stuck <- err
			}()
			require.Eventually(t, func() bool { return f.server.Requests() > before }, 4*time.Minute, time.Millisecond)
			at(t, remote, sha) // does not wait for the fetch
			cancel()
			assert.ErrorIs(t, <-stuck, context.Canceled)

			options.Timeout = 50 * time.Millisecond
			assert.ErrorContains(t, fetchError(t, options), "--git-timeout")

			f.server.SetFault(gitserver.Fault{})
			assert.Equal(t, sha, fetch(t, remote).Revision())
		})
	}
}

func TestSnapshotsStayReadableWhileFetchesGoOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	revisions := f.importCommits(gitcache.MaxSegments+3, func(i int) contents { return contents{"dir/a": fmt.Sprint("version ", i)} })
	f.publish(revisions[0])
	remote := open(t, f.overHTTP())
	first := fetch(t, remote)

	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				data, err := first.ReadFile("dir/a")
				assert.NoError(t, err)
				assert.Equal(t, "version 0", string(data))
				remote.Keep(revisions[:1])
			}
		})
	}
	for _, revision := range revisions[1:] {
		f.publish(revision)
		fetch(t, remote)
	}
	stop()
	readers.Wait()

	require.DirExists(t, remote.temporaryDir)
	require.NoError(t, remote.Close())
	assert.NoDirExists(t, remote.temporaryDir)
	assert.Equal(t, "version 0", read(t, first, "dir/a"))
	_, err := remote.Fetch(t.Context())
	assert.ErrorIs(t, err, errClosed)
}
