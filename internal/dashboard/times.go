package dashboard

import (
	"fmt"
	"time"
)

const timeLayout = "2006-01-02 15:04:05 UTC"

// ago counts no seconds, so that a page stays the same from one request to the next and need not be sent again.
func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < -time.Minute:
		return "at " + t.UTC().Format(timeLayout)
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", since/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", since/(24*time.Hour))
	}
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return "under 1 s"
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}
