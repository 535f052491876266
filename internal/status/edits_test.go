package status

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestNewsOfASecondEditCostsAlikeForEachKey(t *testing.T) {
	edit := func(keys int, value string) *Drift {
		d := &Drift{}
		for i := range keys {
			d.Changes = append(d.Changes, fields.Change{Path: "data.k" + strconv.Itoa(i), Op: fields.Added, New: json.RawMessage(value)})
		}
		return d
	}
	allocations := func(keys int) float64 {
		first, second := edit(keys, `"a"`), edit(keys, `"b"`)
		return testing.AllocsPerRun(1, func() { second.NewSince(first) })
	}
	require.Less(t, allocations(500), 20*allocations(50))

	first, second := edit(3, `"a"`), edit(3, `"a"`)
	second.Changes[1].New, second.Changes[2].User = json.RawMessage(`"b"`), "another"
	require.Equal(t, second.Changes[1:], second.NewSince(first).Changes)
}
