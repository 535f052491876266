package state

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestARequestCoversWhatItsAuthorSaw(t *testing.T) {
	id := resource.ID{Kind: "Namespace", Name: "shop"}
	drift := status.Drift{ID: id, Time: time.Unix(1000, 0), Changes: []fields.Change{{Path: "a", Op: fields.Added}}}
	hold := status.Hold{ID: id, Reason: status.NotEmpty, Message: "would take with it one volume"}
	filed := func(covers Coverage) Coverage {
		var stored Request
		data, _ := json.Marshal(Request{Covers: covers})
		require.NoError(t, json.Unmarshal(data, &stored))
		return stored.Covers
	}
	answers := func(c Coverage) []bool { return []bool{c.HasDrift(drift), c.HasHold(hold), c.HasFailedHook()} }
	seen := filed(CoverageOf(status.Path{Drifted: []status.Drift{drift}, Held: []status.Hold{hold}}))
	assert.Equal(t, []bool{true, true, false}, answers(seen))
	assert.Equal(t, []bool{false, false, false}, answers(filed(CoverageOf(status.Path{}))))
	assert.Equal(t, []bool{true, true, true}, answers(filed(nil)))

	drift.Time, hold.Message = drift.Time.Add(time.Second), "would take with it two volumes"
	assert.Equal(t, []bool{false, false, false}, answers(seen))
}

func TestNoCommandIsTakenTwiceHoweverManyFollow(t *testing.T) {
	var taken takenCommands
	for comment := range int64(2 * maxCommands) {
		require.True(t, taken.add(comment^1+1), "they come out of order")
	}
	for comment := range int64(2 * maxCommands) {
		require.False(t, taken.add(comment+1))
	}
	assert.Len(t, taken.Comments, maxCommands)
}
