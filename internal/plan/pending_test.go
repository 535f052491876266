package plan

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// For random commits and hand edits, a revert restores exactly the keys that the newer commit leaves as they were.
func TestRevertNeverWritesWhatACommitHasReplaced(t *testing.T) {
	random, id, keys := rand.New(rand.NewPCG(1, 2)), resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, []string{"a", "b", "c"}
	declare := func() (*Declared, fields.Object) {
		data := fields.Object{}
		for _, key := range keys {
			data[key] = fmt.Sprint(random.IntN(2))
		}
		manifest := fields.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": fields.Object{"name": "a"}, "data": data}
		declared, err := Declare(manifest, id, instance, config.Defaults("app"), "a.yaml", fields.Sealer{}, fields.Taint{})
		require.NoError(t, err)
		return declared, manifest
	}
	for range 500 {
		applied, old := declare()
		next, newer := declare()
		_, live := declare()
		created, err := Decide(Input{Instance: instance, Declared: applied})
		require.NoError(t, err)
		record := created.Write.Record(old, "1").ReplacedBy(next, fields.Sealer{})
		decision, err := Decide(Input{Instance: instance, Declared: applied, Record: record, Live: live, Revert: true})
		require.NoError(t, err)
		after := live
		if decision.Write != nil {
			after = decision.Write.Payload
		}
		for _, key := range keys {
			want := resource.Text(old, "data", key)
			if want != resource.Text(newer, "data", key) {
				want = resource.Text(live, "data", key)
			}
			require.Equal(t, want, resource.Text(after, "data", key),
				"applied %v, newer %v, live %v", old["data"], newer["data"], live["data"])
		}
		recreated, err := Decide(Input{Instance: instance, Declared: applied, Record: record, Revert: true})
		require.NoError(t, err)
		require.Equal(t, applied.Digest == next.Digest, recreated.Write != nil)
	}
}
