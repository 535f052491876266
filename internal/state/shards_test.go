package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// requireFit fails for a ConfigMap that the API server would refuse as too large.
func (c *cluster) requireFit() {
	for _, configMap := range c.configMaps() {
		require.Less(c.t, configMap.Size(), 1<<20, configMap.Name)
	}
}

// failWrite has one write fail: the first after so many others. It returns what calls that off.
func (c *cluster) failWrite(after int) (cancel func()) {
	c.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetVerb() == "get" || action.GetVerb() == "list" {
			return false, nil, nil
		}
		after--
		return after == -1, nil, errors.New("the server is down")
	})
	return func() { after = -1 }
}

func appliedIn(contents Contents) map[resource.ID]*plan.Record {
	applied := map[resource.ID]*plan.Record{}
	if app := contents.Paths["app"]; app != nil {
		for _, record := range app.Applied {
			applied[record.ID] = record
		}
	}
	return applied
}

func TestRecordsSurviveRandomChangesFailuresAndRestarts(t *testing.T) {
	c, random := newCluster(t), seeded(t)
	text := noise(random, 4<<20)
	records, want := c.store().Records("app", testSealer), map[resource.ID]*plan.Record{}
	mostShards := 0
	for round := range 20 {
		for range 20 {
			// Records grow where they are, so that shards have to be split.
			i, size := random.IntN(30), random.IntN(1+min(round, 5)*40<<10)
			if start := random.IntN(len(text) - size); random.IntN(5) > 0 {
				want[idOf(i)] = recordOf(i, text[start:start+size])
				records.Put(want[idOf(i)])
			} else {
				delete(want, idOf(i))
				records.Remove(idOf(i))
			}
		}
		cancel := c.failWrite(random.IntN(6))
		if records.Flush(t.Context()) != nil {
			require.NoError(t, records.Flush(t.Context()), "what failed is written the next time")
		}
		cancel()
		c.requireFit()
		mostShards = max(mostShards, len(c.configMaps()))
		_, contents := c.load()
		require.True(t, assert.ObjectsAreEqual(want, appliedIn(contents)), "round %d reads other records than were put", round)
		if len(want) > 0 && random.IntN(3) == 0 {
			records = contents.Paths["app"].Records
		}
	}
	assert.Greater(t, mostShards, 2)
	for id := range want {
		records.Remove(id)
	}
	require.NoError(t, records.Flush(t.Context()))
	assert.Empty(t, c.configMaps())
}

func TestAChangeToOneRecordRewritesOneShard(t *testing.T) {
	c := newCluster(t)
	records := c.store().Records("app", testSealer)
	for i := range 120 {
		records.Put(recordOf(i, strings.Repeat("x", shardBytes/11)))
	}
	require.Len(t, c.writes(func() { require.NoError(t, records.Flush(t.Context())) }), 12)
	_, contents := c.load()
	records = contents.Paths["app"].Records
	records.Put(recordOf(115, "changed"))
	assert.Equal(t, []string{"update"}, c.writes(func() { require.NoError(t, records.Flush(t.Context())) }))
}

func TestAShardThatOutgrowsAConfigMapIsSplitWithoutAMomentOfLoss(t *testing.T) {
	random := seeded(t)
	for failAfter := range 3 {
		c := newCluster(t)
		records := c.store().Records("app", testSealer)
		for _, size := range []int{0, 400 << 10} {
			require.NoError(t, records.Flush(t.Context()))
			for i := range 4 {
				records.Put(recordOf(i, noise(random, size)))
			}
		}
		c.failWrite(failAfter)
		assert.Equal(t, failAfter == 2, records.Flush(t.Context()) == nil, "a split takes two writes")
		c.requireFit()
		_, contents := c.load()
		assert.Len(t, contents.Paths["app"].Applied, 4)
	}
}

func TestARecordThatFitsNoConfigMapIsNamed(t *testing.T) {
	records := newCluster(t).store().Records("app", testSealer)
	records.Put(recordOf(1, noise(seeded(t), 2<<20)))
	assert.ErrorContains(t, records.Flush(t.Context()), "ConfigMap shop/object-1 is too large to record")
}

func TestALargeInventoryContinuesInFurtherParts(t *testing.T) {
	c := newCluster(t)
	// The first ID cannot be a key of cli-utils' format.
	ids := []resource.ID{{Group: "example.com", Kind: "Thing", Name: "größe_1"}}
	for i := range 4000 {
		ids = append(ids, resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprintf("%0200d", i)})
	}
	slices.SortFunc(ids, resource.Compare)
	inventory := c.store().Inventory("app")
	for _, step := range []struct{ objects, parts int }{{10, 1}, {len(ids), 3}, {10, 1}, {len(ids), 3}} {
		require.NoError(t, inventory.Write(t.Context(), ids[:step.objects], Notes{}))
		require.Len(t, c.configMaps(), step.parts)
		c.requireFit()
		_, contents := c.load()
		require.NoError(t, contents.Paths["app"].InventoryDamage)
		require.True(t, slices.Equal(ids[:step.objects], slices.SortedFunc(slices.Values(contents.Paths["app"].Listed), resource.Compare)))
		inventory = contents.Paths["app"].Inventory
	}
	c.delete(c.instance.InventoryID("app") + "-1")
	_, contents := c.load()
	assert.ErrorContains(t, contents.Paths["app"].InventoryDamage, "only 2 of its ConfigMaps exist")
	assert.NotEmpty(t, contents.Paths["app"].Listed)
}

func TestAStatusThatDoesNotFitLosesValuesAndThenEntries(t *testing.T) {
	random := seeded(t)
	for name, c := range map[string]struct {
		valueBytes, messageBytes int
		hidden, cut              bool
	}{
		"small":         {valueBytes: 4, messageBytes: 4},
		"long values":   {valueBytes: 8 << 10, messageBytes: 4, hidden: true},
		"long messages": {valueBytes: 4, messageBytes: 4 << 10, hidden: true, cut: true},
	} {
		t.Run(name, func(t *testing.T) {
			path := status.Path{Path: "app"}
			for i := range 400 {
				change := fields.Change{Path: "data.a", Op: fields.Added, New: fmt.Appendf(nil, "%q", noise(random, c.valueBytes))}
				path.Drifted = append(path.Drifted,
					status.Drift{ID: idOf(i), Message: noise(random, c.messageBytes), Changes: []fields.Change{change}})
			}
			cluster := newCluster(t)
			require.NoError(t, cluster.store().WriteStatus(t.Context(), status.Cluster{Paths: []status.Path{path}}))
			cluster.requireFit()
			stored, err := cluster.store().ReadStatus(t.Context())
			require.NoError(t, err)
			got := stored.Paths[0]
			assert.Equal(t, c.hidden, got.Drifted[0].Changes[0].Hidden)
			assert.Equal(t, c.cut, got.Omitted > 0)
			assert.Equal(t, len(path.Drifted), len(got.Drifted)+got.Omitted)
			assert.False(t, path.Drifted[0].Changes[0].Hidden, "the caller's status stays whole")
		})
	}
}

func TestTheHistoryKeepsItsNewestEntriesWithinItsSize(t *testing.T) {
	const limit = 64 << 10
	c, random, start := newCluster(t), seeded(t), time.Now().UTC().Truncate(time.Second)
	var added []audit.Entry
	for round := range 20 {
		// Only the first process is told the limit. The others read it.
		history, err := c.store().History(t.Context(), map[int]Retention{0: {Bytes: limit}}[round])
		require.NoError(t, err)
		for range 5 + random.IntN(10) {
			added = append(added, audit.Entry{Time: start.Add(time.Duration(len(added)) * time.Second), Message: noise(random, 1<<10)})
			history.Add(added[len(added)-1])
		}
		require.NoError(t, history.Flush(t.Context()))
		assert.Empty(t, c.writes(func() { require.NoError(t, history.Flush(t.Context())) }))
	}
	size := 0
	for _, configMap := range c.configMaps() {
		size += len(configMap.BinaryData[blobKey])
	}
	assert.LessOrEqual(t, size, limit)
	assert.Greater(t, size, limit/4)
	kept, _, err := c.store().ReadHistory(t.Context())
	require.NoError(t, err)
	assert.Equal(t, added[len(added)-len(kept):], kept)
}
