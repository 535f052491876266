package source

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func contentsOf(t *testing.T, snapshot *Snapshot) contents {
	found := contents{}
	require.NoError(t, fs.WalkDir(snapshot, ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			found[name] = read(t, snapshot, name)
		}
		return err
	}))
	return found
}

func TestMergeGivesWhatGitDoes(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		f.commit("First", contents{"both": "a\nb\nc\nd\n", "gone/x": "x", "file": "file", "same/y": "y"})
		f.git("checkout", "-b", "change")
		f.commit("Change", contents{"both": "A\nb\nc\nd\n", "new/deep/z": "z"}, "gone")
		f.git("checkout", "main")
		f.commit("Taken in", contents{"early": "1"})
		f.git("checkout", "change")
		f.git("merge", "--no-ff", "-m", "Update the branch", "main")
		head := f.commit("More", contents{"file/inside": "folder"}, "file")
		f.git("checkout", "main")
		var base string
		for i := range 6 {
			base = f.commit("Meanwhile", contents{"both": "a\nb\nc\nD\n", "early": fmt.Sprint("later", i)})
		}
		remote := open(t, options)
		merged, conflicts, err := remote.Merge(t.Context(), base, head)
		require.NoError(t, err)
		assert.Empty(t, conflicts)
		assert.Equal(t, head, merged.Revision())
		assert.Empty(t, merged.Hash("gone"))

		f.git("merge", "--no-ff", "-m", "Merge", "change")
		f.commit("Push", nil)
		byGit := fetch(t, remote)
		assert.Equal(t, contentsOf(t, byGit), contentsOf(t, merged))
		assert.Equal(t, byGit.Hash("both"), merged.Hash("both"))
		assert.Equal(t, byGit.Hash("same"), merged.Hash("same"))
	})
}

func TestMergeListsConflictsAndTakesTheHeadThere(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", contents{"a": "1\n"})
	f.git("checkout", "-b", "change")
	head := f.commit("Change", contents{"a": "head\n"})
	f.git("checkout", "main")
	merged, conflicts, err := open(t, f.overHTTP()).Merge(t.Context(), f.commit("Meanwhile", contents{"a": "base\n"}), head)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, conflicts)
	assert.Equal(t, "head\n", read(t, merged, "a"))
}

func TestWithLeavesTheSnapshotAsItWas(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", contents{"a/b": "1", "c/d": "2"})
	snapshot := fetch(t, open(t, f.overHTTP()))
	changed, err := snapshot.With(map[string][]byte{"a/b": nil, "c/e/f": []byte("3")})
	require.NoError(t, err)
	assert.Equal(t, contents{"c/d": "2", "c/e/f": "3"}, contentsOf(t, changed))
	assert.Equal(t, contents{"a/b": "1", "c/d": "2"}, contentsOf(t, snapshot))
	_, err = snapshot.With(map[string][]byte{"a/b/c": {}})
	assert.ErrorContains(t, err, "a/b is a link or a file")
}

func TestMergeFollowsRenamesAsGitDoes(t *testing.T) {
	text := func(name string, edited ...int) (content string) {
		for i := range 12 {
			content += fmt.Sprintln(name, "line", i, slices.Contains(edited, i))
		}
		return content
	}
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		first := contents{}
		for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
			first["old/"+name] = text(name)
		}
		f.commit("First", first)
		f.git("checkout", "-b", "change")
		head := f.commit("Change", contents{
			"old/a": text("a", 0), "old/b": text("b", 0), "theirs/c": text("c"), "theirs/renamed": text("d", 0), "both/e": text("e", 0),
		}, "old/c", "old/d", "old/e")
		f.git("checkout", "main")
		base := f.commit("Meanwhile", contents{
			"ours/a": text("a"), "ours/other": text("b", 9), "old/c": text("c", 9), "old/d": text("d", 9), "both/e": text("e", 9),
		}, "old/a", "old/b", "old/e")
		remote := open(t, options)
		merged, conflicts, err := remote.Merge(t.Context(), base, head)
		require.NoError(t, err)
		assert.Empty(t, conflicts)

		f.git("merge", "--no-ff", "-m", "Merge", "change")
		f.commit("Push", nil)
		assert.Equal(t, contentsOf(t, fetch(t, remote)), contentsOf(t, merged))

		f.git("checkout", "-b", "queue/apart")
		head = f.commit("Rename", contents{"here": text("f")}, "old/f")
		f.git("checkout", "main")
		merged, conflicts, err = remote.Merge(t.Context(), f.commit("Rename too", contents{"there": text("f")}, "old/f"), head)
		require.NoError(t, err)
		assert.Equal(t, []string{"old/f"}, conflicts)
		assert.Contains(t, contentsOf(t, merged), "here")
		assert.NotContains(t, contentsOf(t, merged), "there")

		tips, err := remote.Tips(t.Context(), "queue/")
		require.NoError(t, err)
		assert.Equal(t, []string{head}, tips)
	})
}
