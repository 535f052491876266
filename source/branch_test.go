package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fixture) onServer(args ...string) {
	f.t.Helper()
	f.git(append([]string{"-C", f.BareDir()}, args...)...)
}

func (f *fixture) makeDefault(branch string) { f.onServer("symbolic-ref", "HEAD", branchPrefix+branch) }

func TestAnotherDefaultBranchIsNotFollowed(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		first := f.commit("First", nil)
		remote := open(t, options)
		fetch(t, remote)
		f.git("checkout", "-b", "develop")
		f.commit("Unreviewed", nil)
		f.makeDefault("develop")
		assert.Equal(t, first, fetch(t, remote).Revision())

		f.git("checkout", "main")
		f.git("merge", "--ff-only", "develop")
		second := f.commit("Second", nil)
		f.git("checkout", "-B", "develop")
		unreviewed := f.commit("Unreviewed again", nil)
		restarted := open(t, options)
		restarted.Resume(remote.Position())
		_, err := restarted.Ancestor(t.Context(), unreviewed)
		require.ErrorIs(t, err, ErrNotAncestor)
		assert.Equal(t, second, fetch(t, restarted).Revision())
		assert.Equal(t, Position{Branch: "main", Revision: second, Default: "develop"}, restarted.Position())

		f.onServer("branch", "-D", "main")
		remote.Resume(restarted.Position())
		for _, r := range []*Remote{restarted, remote} {
			_, err = r.Fetch(t.Context())
			assert.ErrorContains(t, err, "--branch develop --change-source")
		}
	})
}

func TestRenamedDefaultBranchIsFollowed(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		last := f.commit("First", nil)
		remote := open(t, options)
		fetch(t, remote)
		sibling, err := remote.Sibling(options)
		require.NoError(t, err)
		defer func() { require.NoError(t, sibling.Close()) }()
		f.onServer("branch", "-m", "main", "trunk")
		assert.Equal(t, last, fetch(t, remote).Revision())
		assert.Equal(t, Position{Branch: "trunk", Revision: last}, sibling.Position())

		f.onServer("branch", "-m", "trunk", "live")
		f.git("checkout", "-b", "live")
		for range historyDepths[0] + 1 {
			last = f.commit("Later", nil)
		}
		restarted := open(t, options)
		restarted.Resume(remote.Position())
		assert.Equal(t, last, fetch(t, restarted).Revision())

		f.git("checkout", "--orphan", "pages")
		f.commit("Unrelated", nil)
		f.makeDefault("pages")
		f.onServer("branch", "-D", "live")
		_, err = restarted.Fetch(t.Context())
		assert.ErrorContains(t, err, `the branch "live" is gone`)
	})
}
