package report

import (
	"cmp"
	"slices"
	"time"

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
