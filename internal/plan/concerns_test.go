package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestSetsOfFieldsAgreeWithTryingEveryPair(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	randomPath := func() fields.Path {
		keys := make([]string, 1+random.IntN(3))
		for i := range keys {
			keys[i] = []string{"a", "ab", "a.b", "a[0]"}[random.IntN(4)]
		}
		return fields.Keys(keys...)
	}
	for range 2000 {
		var paths []fields.Path
		var differences []fields.Difference
		var names []string
		for range random.IntN(4) {
			path := randomPath()
			paths, names = append(paths, path), append(names, path.String())
			differences = append(differences, fields.Difference{Path: path})
		}
		set, field := pathsOf(differences, func(fields.Difference) bool { return true }), randomPath()
		require.Equal(t, slices.ContainsFunc(paths, field.Is), set.has(field), "%s in %s", field, names)
		require.Equal(t, slices.ContainsFunc(paths, field.Within), set.covers(field), "%s in %s", field, names)
		require.Equal(t, slices.ContainsFunc(paths, field.Overlaps), namesOf(names).concerns(field), "%s in %s", field, names)
		require.True(t, namesOf([]string{everything}).concerns(field))
	}
}
