package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pruneKey = "Holdfast-Prune"

func pruning(path string) string { return "Remove\n\n" + pruneKey + ": " + path }

func trailers(t *testing.T, remote *Remote, since, until string) []Trailer {
	t.Helper()
	found, err := remote.Trailers(t.Context(), pruneKey, since, until)
	require.NoError(t, err)
	return found
}

func TestTrailersAreFoundBehindAMergeAndOnlyOnce(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"false", "true"} {
		t.Run("server filters "+filter, func(t *testing.T) {
			eachTransport(t, func(t *testing.T, f *fixture, options Options) {
				f.git("-C", f.BareDir(), "config", "uploadpack.allowFilter", filter)
				f.commit("First", contents{"web": "web"})
				fork := f.commit(pruning("spent"), nil)
				f.git("checkout", "-b", "review")
				removal := f.commit(pruning("apps/web"), nil, "web")
				f.git("checkout", "main")
				var since string
				for i := range 6 {
					since = f.commit("Meanwhile", contents{"a": fmt.Sprint(i)})
				}
				remote := open(t, options)
				fetch(t, remote)
				f.git("merge", "--no-ff", "-m", "Merge", "review")
				merge := f.git("rev-parse", "HEAD")
				until := f.commit("After", nil)
				fetch(t, remote)

				assert.Equal(t, []Trailer{{Revision: removal, Parent: fork, Value: "apps/web", Later: []string{merge, until}}},
					trailers(t, remote, since, until))
				assert.Empty(t, at(t, remote, removal).Hash("web"))
				assert.Equal(t, "web", read(t, at(t, remote, fork), "web"))
				assert.Empty(t, trailers(t, remote, until, until))
				assert.Empty(t, trailers(t, remote, "", until))
			})
		})
	}
}

func TestTheTrailerOfTheNextCommitCostsNoRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	remote := open(t, f.overHTTP())
	since := f.commit("First", nil)
	fetch(t, remote)
	until := f.commit(pruning("a"), nil)
	fetch(t, remote)
	f.server.SetFault(outage)
	assert.Len(t, trailers(t, remote, since, until), 1)

	_, err := remote.Trailers(t.Context(), pruneKey, strings.Repeat("1", 40), until)
	assert.ErrorContains(t, err, "HTTP 500", "an outage is not an absence of trailers")
}

func TestAForcePushDoesNotReviveOldTrailers(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		f.commit("First", nil)
		spent := f.commit(pruning("spent"), nil)
		since := f.commit("To be replaced", nil)
		remote := open(t, options)
		fetch(t, remote)
		f.git("reset", "--hard", spent)
		until := f.commit(pruning("new"), nil)
		f.git("-C", f.BareDir(), "gc", "--prune=now")
		fetch(t, remote)

		assert.Equal(t, []Trailer{{Revision: until, Parent: spent, Value: "new"}}, trailers(t, remote, since, until))
		assert.Empty(t, trailers(t, remote, since, spent), "going back")
		assert.Empty(t, trailers(t, open(t, options), since, until), "nobody knows any more what since descended from")
	})
}

func TestOnlyTheLastParagraphHoldsTrailers(t *testing.T) {
	for message, want := range map[string][]string{
		"Remove\n\nholdfast-prune:  a \nSigned-off-by: x\nHOLDFAST-PRUNE: b c\n": {"a", "b c"},
		"Remove\r\n\r\nHoldfast-Prune: a\r\n":                                    {"a"},
		"Remove\n\n\nHoldfast-Prune: a\n(cherry picked from commit 1)":           {"a"},
		"Holdfast-Prune: a":                                  nil,
		"Remove\n\nHoldfast-Prune: a\n\nMore prose.":         nil,
		"Remove\n\nDo not yet add\nHoldfast-Prune: a":        nil,
		"Remove\n\nNote: an example is\n  Holdfast-Prune: a": nil,
		"Remove\n\nHoldfast-Prune:\nNot-Holdfast-Prune: a\n": nil,
	} {
		assert.Equal(t, want, trailerValues(message, pruneKey), message)
	}
}

func FuzzTrailerValues(f *testing.F) {
	f.Add(pruning("apps/web"))
	f.Fuzz(func(t *testing.T, message string) {
		for _, value := range trailerValues(message, pruneKey) {
			require.NotEmpty(t, value)
			require.NotContains(t, value, "\n")
		}
	})
}
