package report

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/holdfast-gitops/holdfast/internal/retry"
)

// Pacing holds the waits that tests shorten. Zero fields take their defaults.
type Pacing struct {
	// Backoff spaces out the attempts after a failure, from just under a second to about a minute.
	Backoff retry.Backoff
	// Damping is the first wait between writes of an item that flaps, 2s. It
	// doubles up to 256 times that.
	Damping time.Duration
	// Recheck is the wait before trying again with a token that was turned
	// away, or with issues that were disabled, 10m.
	Recheck time.Duration
	// VisibilityTTL is how long the repository is trusted to be still private, 1m.
	VisibilityTTL time.Duration
}

func (p Pacing) withDefaults() Pacing {
	return Pacing{
		Backoff:       cmp.Or(p.Backoff, retry.Backoff{First: 750 * time.Millisecond, Last: 48 * time.Second}),
		Damping:       cmp.Or(p.Damping, 2*time.Second),
		Recheck:       cmp.Or(p.Recheck, 10*time.Minute),
		VisibilityTTL: cmp.Or(p.VisibilityTTL, time.Minute),
	}
}

const (
	// undampedWrites is how often an item may be written in an hour without a wait.
	undampedWrites = 6
	// minorHandicap damps minor writes that much earlier, so that they cannot
	// use up what a change of state needs.
	minorHandicap = 2
	// minorReserve is the part of each bucket that minor writes leave to others.
	minorReserve = 0.25
)

// recentWrites holds the times at which one status or issue was written.
type recentWrites []time.Time

func (w recentWrites) withinHour(now time.Time) recentWrites {
	return slices.DeleteFunc(w, func(t time.Time) bool { return now.Sub(t) > time.Hour })
}

// dampedUntil returns when the item may be written again.
func (p Pacing) dampedUntil(writes recentWrites, minor bool) time.Time {
	excess := len(writes) - undampedWrites
	if minor {
		excess += minorHandicap
	}
	if excess < 0 {
		return time.Time{}
	}
	return writes[len(writes)-1].Add(p.Damping << min(excess, 8))
}

// budget is a set of token buckets, from each of which a request takes one token.
type budget []*rate.Limiter

// writeBudget keeps under GitHub's 80 writes a minute and 500 an hour: a full
// bucket and its refill add up to 75 and 490.
func writeBudget() budget {
	return budget{rate.NewLimiter(rate.Every(time.Minute/25), 50), rate.NewLimiter(rate.Every(time.Hour/340), 150)}
}

// withoutHourly leaves of a writeBudget what paces the writes of a minute.
func (b budget) withoutHourly() budget { return b[:1] }

// readBudget leaves room for the writes, at 5 points each, in GitHub's 900 points a minute.
func readBudget() budget {
	return budget{rate.NewLimiter(rate.Every(time.Minute/200), 300)}
}

// availableAt returns when every bucket has a token for the request.
func (b budget) availableAt(now time.Time, minor bool) time.Time {
	var wait time.Duration
	for _, bucket := range b {
		missing := 1 - bucket.TokensAt(now)
		if minor {
			missing += minorReserve * float64(bucket.Burst())
		}
		wait = max(wait, time.Duration(missing/float64(bucket.Limit())*float64(time.Second)))
	}
	return now.Add(wait)
}

func (b budget) spend(now time.Time) {
	for _, bucket := range b {
		bucket.ReserveN(now, 1)
	}
}
