// Package budget keeps requests within a Git host's rate limits.
package budget

import (
	"time"

	"golang.org/x/time/rate"
)

// minorReserve is the part of each bucket that minor requests leave to others.
const minorReserve = 0.25

// Budget is a set of token buckets, from each of which a request takes one token. It is safe for concurrent use.
type Budget []*rate.Limiter

// Writes keeps under GitHub's 80 writes a minute and, with hourly, 500 an hour: a full bucket and its refill add up to 75 and 490.
func Writes(hourly bool) Budget {
	b := Budget{rate.NewLimiter(rate.Every(time.Minute/25), 50)}
	if hourly {
		b = append(b, rate.NewLimiter(rate.Every(time.Hour/340), 150))
	}
	return b
}

// Reads leaves room for the writes, at 5 points each, in GitHub's 900 points a minute.
func Reads() Budget {
	return Budget{rate.NewLimiter(rate.Every(time.Minute/200), 300)}
}

// AvailableAt returns when every bucket has a token for the request.
func (b Budget) AvailableAt(now time.Time, minor bool) time.Time {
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

// Spend takes the tokens for one request.
func (b Budget) Spend(now time.Time) {
	for _, bucket := range b {
		bucket.ReserveN(now, 1)
	}
}
