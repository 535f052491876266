package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBetweenFindsWhatAFetchSkipped(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		f.commit("First", contents{"a": "1"})
		f.git("checkout", "-b", "review")
		reviewed := f.commit("On a branch", contents{"b": "1"})
		f.git("checkout", "main")
		since := f.commit("Applied", contents{"a": "2"})
		remote := open(t, options)
		fetch(t, remote)
		skipped := f.commit("Skipped", contents{"a": "3"})
		f.git("merge", "--no-ff", "-m", "Merge", "review")
		merge := f.git("rev-parse", "HEAD")
		tip := f.commit("Last", contents{"a": "4"})
		fetch(t, remote)
		between := func(since, until string) []string {
			found, err := remote.Between(t.Context(), since, until)
			require.NoError(t, err)
			return found
		}
		assert.Equal(t, []string{merge, skipped, reviewed}, between(since, tip))
		assert.Empty(t, between(merge, tip))
		assert.Empty(t, between(tip, since))
		assert.Empty(t, between(reviewed, skipped))
	})
}
