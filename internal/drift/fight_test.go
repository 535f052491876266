package drift

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func scaledTo(replicas int) *status.Drift {
	return &status.Drift{
		Changes: []fields.Change{{Path: "spec.replicas", New: json.RawMessage(strconv.Itoa(replicas)), Manager: "operator"}},
	}
}

// revertsUntilFight returns how many edits are reverted at once, up to 100.
func revertsUntilFight(every time.Duration, edit func(round int) *status.Drift) int {
	var fight Fight
	now := time.Unix(0, 0)
	for round := range 100 {
		now = now.Add(every)
		if fight.Delay(now, edit(round)); fight.Report() != nil {
			return round
		}
		fight.Reverted(now, edit(round))
	}
	return 100
}

func TestWhatCountsAsAFight(t *testing.T) {
	same := func(int) *status.Drift { return scaledTo(5) }
	assert.Equal(t, 4, revertsUntilFight(time.Second, same))
	assert.Equal(t, 4, revertsUntilFight(30*time.Second, same), "a controller that resyncs slowly")
	assert.Equal(t, 100, revertsUntilFight(time.Minute, same))
	assert.Equal(t, 20, revertsUntilFight(time.Second, scaledTo), "a value that is never the same")
	assert.Equal(t, 100, revertsUntilFight(10*time.Second, scaledTo))
	assert.Equal(t, 4, revertsUntilFight(time.Second, func(int) *status.Drift { return &status.Drift{Deleted: true} }))
}

func TestFightBacksOffToAMinuteAndEndsWhenQuiet(t *testing.T) {
	var fight Fight
	now := time.Unix(0, 0)
	var pauses []time.Duration
	for range 11 {
		pause := fight.Delay(now, scaledTo(5))
		pauses, now = append(pauses, pause/time.Second), now.Add(pause)
		fight.Reverted(now, scaledTo(5))
	}
	assert.Equal(t, []time.Duration{0, 0, 0, 0, 2, 4, 8, 16, 32, 60, 60}, pauses)
	assert.Equal(t, 4*time.Second, fight.Calm(now.Add(time.Second)))
	assert.NotNil(t, fight.Report())
	assert.Zero(t, fight.Calm(now.Add(5*time.Second)))
	assert.Nil(t, fight.Report())
}
