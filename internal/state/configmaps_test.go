package state

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStoreTracksOnlyTheConfigMapsThatItHas(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	store := c.store()
	require.NoError(t, store.put(ctx, blobConfigMap("kept", nil), commandsRecord))
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for i := range 50 {
				name := "passing-" + strconv.Itoa(i)
				assert.NoError(t, store.put(ctx, blobConfigMap(name, nil), commandsRecord))
				assert.NoError(t, store.remove(ctx, name))
				_, err := store.Repair(ctx, "request-"+strconv.Itoa(i), nil)
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	var tracked []any
	for name := range store.tracked.Range {
		tracked = append(tracked, name)
	}
	assert.Equal(t, []any{"kept"}, tracked)
	assert.Len(t, c.configMaps(), 1)
}
