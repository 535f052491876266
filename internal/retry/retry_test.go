package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var tenSeconds = Backoff{First: time.Second, Last: 10 * time.Second}

func assertPause(t *testing.T, seconds int, got time.Duration) {
	t.Helper()
	assert.GreaterOrEqual(t, got.Seconds(), float64(seconds))
	assert.LessOrEqual(t, got.Seconds(), float64(seconds)*(1+jitter))
}

func TestPausesDoubleUpToTheLast(t *testing.T) {
	for failures, seconds := range map[int]int{1: 1, 2: 2, 4: 8, 5: 10, 100_000: 10} {
		assertPause(t, seconds, tenSeconds.After(failures))
	}
}

func TestUntilGoesOnAtTheLastPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []time.Time
		assert.NoError(t, tenSeconds.Until(t.Context(), func(context.Context) (bool, error) {
			attempts = append(attempts, time.Now())
			return len(attempts) == 8, nil
		}))
		for i, seconds := range []int{1, 2, 4, 8, 10, 10, 10} {
			assertPause(t, seconds, attempts[i+1].Sub(attempts[i]))
		}
	})
}

func TestEarlyFailureKeepsTheSchedule(t *testing.T) {
	start := time.Unix(1000, 0)
	first := Schedule{}.Failed(tenSeconds, start)
	assert.Equal(t, first, first.Failed(tenSeconds, start.Add(time.Millisecond)))
	second := first.Failed(tenSeconds, first.At)
	assert.Equal(t, start, second.Since)
	assertPause(t, 2, second.At.Sub(first.At))
}
