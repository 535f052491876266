package tests

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// noise is JSON text that does not compress.
func noise(words int) json.RawMessage {
	text := `"`
	for range words {
		text += rand.Text()
	}
	return json.RawMessage(text + `"`)
}

func TestStateLargerThanAConfigMapIsStoredWhole(t *testing.T) {
	e := New(t)
	ctx, store := t.Context(), e.Store()
	require.NoError(t, store.EnsureNamespace(ctx))
	sealer, err := store.Sealer(ctx, true)
	require.NoError(t, err)
	ids, records := make([]resource.ID, 20000), store.Records("app", sealer)
	for i := range ids {
		ids[i] = resource.ID{Group: "apps", Kind: "Deployment", Namespace: "a-rather-long-namespace", Name: fmt.Sprint("workload-", i)}
		if i%10 == 0 {
			records.Put(&plan.Record{ID: ids[i], Declared: noise(40), Baseline: noise(40)})
		}
	}
	require.NoError(t, records.Flush(ctx))
	require.NoError(t, store.Inventory("app").Write(ctx, ids, state.Notes{Settings: config.Defaults("app")}))

	reader, err := state.NewStore(Cluster.Config(), e.Instance)
	require.NoError(t, err)
	contents, err := reader.Load(ctx, sealer)
	require.NoError(t, err)
	path := contents.Paths["app"]
	assert.NoError(t, path.InventoryDamage)
	assert.NoError(t, path.RecordDamage)
	assert.Equal(t, len(ids), len(path.Listed))
	assert.Equal(t, len(ids)/10, len(path.Applied))
}

func TestStatusLargerThanAConfigMapLosesValuesFirst(t *testing.T) {
	e := New(t)
	require.NoError(t, e.Store().EnsureNamespace(t.Context()))
	drifted := make([]status.Drift, 2000)
	for i := range drifted {
		drifted[i] = status.Drift{
			ID:      resource.ID{Kind: "ConfigMap", Name: fmt.Sprint("c", i)},
			Changes: []fields.Change{{Path: "data.value", Op: fields.Added, New: noise(40)}},
		}
	}
	require.NoError(t, e.Store().WriteStatus(t.Context(), status.Cluster{Paths: []status.Path{{Path: "app", Drifted: drifted}}}))
	stored := e.Path("app").Drifted
	require.Equal(t, len(drifted), len(stored))
	assert.Equal(t, "data.value: added (value hidden)", stored[0].Changes[0].String())
	assert.NotEmpty(t, drifted[0].Changes[0].New, "the caller's status is not changed")
}
