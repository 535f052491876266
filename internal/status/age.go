package status

import (
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Ago says how long before now a time was, as in "5m ago".
func Ago(then, now time.Time) string {
	return duration.ShortHumanDuration(max(now.Sub(then), 0)) + " ago"
}
