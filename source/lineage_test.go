package source

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

func lineage(t *testing.T, remote *Remote, revision string, limit int) map[string][]string {
	t.Helper()
	parents, err := remote.Lineage(t.Context(), revision, limit)
	require.NoError(t, err)
	return parents
}

func TestLineageHasBothSidesOfAMergeFromBeforeTheFirstFetch(t *testing.T) {
	eachTransport(t, func(t *testing.T, f *fixture, options Options) {
		root := f.commit("First", contents{"a": "1"})
		f.git("checkout", "-b", "review")
		side := f.commit("On a branch", contents{"b": "1"})
		f.git("checkout", "main")
		own := f.commit("On main", contents{"a": "2"})
		f.git("merge", "--no-ff", "-m", "Merge", "review")
		merge := f.git("rev-parse", "HEAD")
		tip := f.commit("Last", contents{"a": "3"})
		remote := open(t, options)
		fetch(t, remote)
		all := map[string][]string{tip: {merge}, merge: {own, side}, own: {root}, side: {root}, root: nil}
		assert.Equal(t, all, lineage(t, remote, tip, 9))
		assert.Equal(t, map[string][]string{tip: {merge}, merge: {own, side}}, lineage(t, remote, tip, 2))
	})
}

func TestLineageDownloadsOnlyWhatItLacksOfTheNearestGenerations(t *testing.T) {
	f := newFixture(t)
	commits := f.importCommits(49, func(i int) contents { return contents{"a": fmt.Sprint(i)} })
	f.publish(commits[47])
	remote := open(t, f.overHTTP())
	fetch(t, remote)
	f.server.SetFault(gitserver.Fault{Status: http.StatusBadGateway})
	cached, err := remote.Lineage(t.Context(), commits[47], 100)
	require.Error(t, err)
	assert.Equal(t, map[string][]string{commits[47]: {commits[46]}}, cached)

	f.server.SetFault(gitserver.Fault{})
	assert.Len(t, lineage(t, remote, commits[47], 100), lineageDepth)
	f.publish(commits[48])
	fetch(t, remote)
	before := f.server.Requests()
	assert.Len(t, lineage(t, remote, commits[48], 100), lineageDepth+1)
	assert.Equal(t, before, f.server.Requests())
}
