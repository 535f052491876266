package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/forge/budget"
)

func TestWritesStayUnderTheSecondaryLimits(t *testing.T) {
	buckets, start := budget.Writes(true), time.Now()
	var sent []time.Time
	for now := start; len(sent) < 1500; sent = append(sent, now) {
		now = buckets.AvailableAt(now, false)
		buckets.Spend(now)
	}
	assert.Equal(t, start, sent[2*maxPathsPerCommit+1], "the largest unsummarised commit does not wait")
	for limit, window := range map[int]time.Duration{80: time.Minute, 500: time.Hour} {
		for i := limit - 1; i < len(sent); i++ {
			require.Greater(t, sent[i].Sub(sent[i-limit+1]), window)
		}
	}
}

func TestMinorWritesLeaveAReserve(t *testing.T) {
	buckets, now := budget.Writes(true), time.Now()
	for buckets.AvailableAt(now, true).Equal(now) {
		buckets.Spend(now)
	}
	assert.Equal(t, now, buckets.AvailableAt(now, false))
}

func TestADayOfFlappingCostsFewWrites(t *testing.T) {
	pacing, start := Pacing{}.withDefaults(), time.Now()
	var recent recentWrites
	total := 0
	for now := start; now.Sub(start) < 24*time.Hour; now = now.Add(time.Second) {
		if recent = recent.withinHour(now); !pacing.dampedUntil(recent, false).After(now) {
			recent = append(recent, now)
			total++
		}
	}
	assert.InDelta(t, 330, total, 30)
}

func TestBackoffGrowsToALimitWithJitter(t *testing.T) {
	pacing := Pacing{}.withDefaults()
	for failures, longest := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 1000: 64 * time.Second} {
		waits := map[time.Duration]bool{}
		for range 20 {
			wait := pacing.Backoff.After(failures)
			waits[wait] = true
			assert.LessOrEqual(t, wait, longest)
			assert.GreaterOrEqual(t, wait, longest/2)
		}
		assert.Greater(t, len(waits), 1)
	}
}
