package plan

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func wideConfigMap(value string) fields.Object {
	data := fields.Object{}
	for i := range 1500 {
		data["key-"+strconv.Itoa(i)] = value
	}
	return fields.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": fields.Object{"name": "a"}, "data": data}
}

// BenchmarkEditOfEveryKey does what a drift worker does for a hand edit. The second should cost at most twice the first.
func BenchmarkEditOfEveryKey(b *testing.B) {
	declare := func(value string) *Declared {
		id := resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: "a"}
		declared, err := Declare(wideConfigMap(value), id, instance, config.Defaults("app"), "a.yaml", fields.Sealer{}, fields.Taint{})
		require.NoError(b, err)
		return declared
	}
	applied, next := declare("git"), declare("newer")
	created, err := Decide(Input{Instance: instance, Declared: applied})
	require.NoError(b, err)
	record := created.Write.Record(wideConfigMap("git"), "1")
	edit := Input{Instance: instance, Declared: applied, Record: record, Live: wideConfigMap("first")}
	first, err := Decide(edit)
	require.NoError(b, err)
	edit.Live = wideConfigMap("second")
	superseded, overwritten := edit, edit
	superseded.Record, superseded.Revert = record.ReplacedBy(next, fields.Sealer{}), true
	overwritten.Declared = next
	reverted := edit
	reverted.Revert = true
	for _, c := range []struct {
		name    string
		in      Input
		earlier *status.Drift
	}{
		{"first", edit, nil},
		{"second", edit, first.Standing},
		{"reverted", reverted, nil},
		{"superseded", superseded, nil},
		{"overwritten", overwritten, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				decision, err := Decide(c.in)
				require.NoError(b, err)
				if found := decision.Standing; found != nil && !found.IsSameEdit(c.earlier) {
					require.NotEmpty(b, found.Summary())
					require.Len(b, found.NewSince(c.earlier).Changes, 1500)
				}
			}
		})
	}
}
