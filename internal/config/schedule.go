package config

import (
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones of its own.

	"github.com/robfig/cron/v3"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

func (f field) schedule() string {
	if yamldoc.IsNull(f.node) {
		return "" // It clears an inherited one.
	}
	const want = `a cron expression that comes due, like "0 3 * * *", "@hourly" or "CRON_TZ=Europe/Berlin 0 3 * * *"`
	return convert(f, want, func(text string) (string, bool) { return text, !Path{Schedule: text}.NextScan(time.Now()).IsZero() })
}

// NextScan returns when the schedule is next due, or zero for never. Without a zone, it is in UTC.
func (p Path) NextScan(after time.Time) time.Time {
	// The parser panics at a zone with nothing after it.
	if p.Schedule == "" || strings.Contains(p.Schedule, "TZ=") && !strings.Contains(p.Schedule, " ") {
		return time.Time{}
	}
	schedule, err := cron.ParseStandard(p.Schedule)
	if err != nil {
		return time.Time{}
	}
	return schedule.Next(after.UTC()).UTC()
}
