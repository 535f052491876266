package config

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Window is a time that recurs. Exactly one of Allow and Deny holds the cron expression of its start.
type Window struct {
	Allow string `json:"allow,omitzero"`
	Deny  string `json:"deny,omitzero"`
	// For is elapsed time, whatever the clocks do meanwhile.
	For time.Duration `json:"for"`
	// TimeZone is empty for UTC.
	TimeZone string `json:"timeZone,omitzero"`
}

func (w Window) String() string {
	text := "deny " + w.Deny
	if w.Allow != "" {
		text = "allow " + w.Allow
	}
	return fmt.Sprintf("%s for %s (%s)", text, w.For, cmp.Or(w.TimeZone, "UTC"))
}

// IsValid reports whether it has a start that comes due, a length and a known time zone.
func (w Window) IsValid() bool {
	_, valid := w.recurrence()
	return valid && w.For > 0 && w.TimeZone != "Local"
}

// Windows say when a path takes commits: at no time that one denies and, if any allows, only at the times that one does.
type Windows []Window

// The search for a change ends after a good year, or after as many steps as that has hours.
const (
	windowHorizon  = 400 * 24 * time.Hour
	maxWindowSteps = int(windowHorizon / time.Hour)
)

// At reports whether commits are kept back at that time, and when that changes. The time is zero if no change is in sight.
func (ws Windows) At(now time.Time) (closed bool, until time.Time) {
	calendar := make(calendar, 0, len(ws))
	for _, w := range ws {
		if r, valid := w.recurrence(); valid {
			calendar = append(calendar, r)
		}
	}
	closed, until = calendar.at(now)
	for step := 0; step < maxWindowSteps && !until.IsZero(); step++ {
		closedThen, next := calendar.at(until)
		if closedThen != closed {
			return closed, until.UTC()
		} else if until.Sub(now) > windowHorizon {
			break
		}
		until = next
	}
	return closed, time.Time{}
}

type calendar []recurrence

// at also returns the next time at which the answer may be another.
func (c calendar) at(now time.Time) (closed bool, next time.Time) {
	denied, allowed, anyAllows := false, false, false
	for _, r := range c {
		anyAllows = anyAllows || r.allows
		if r.isEndless() {
			allowed, denied = allowed || r.allows, denied || !r.allows
			continue
		}
		boundary := r.startAfter(now.Add(-r.lasts))
		if !boundary.IsZero() && !boundary.After(now) {
			allowed, denied, boundary = allowed || r.allows, denied || !r.allows, boundary.Add(r.lasts)
		}
		next = earlier(next, boundary)
	}
	return denied || anyAllows && !allowed, next
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

type recurrence struct {
	allows   bool
	schedule *cron.SpecSchedule
	zone     *time.Location
	lasts    time.Duration
}

func (w Window) recurrence() (_ recurrence, valid bool) {
	schedule, valid := parseStart(w.Allow + w.Deny)
	zone, err := time.LoadLocation(w.TimeZone)
	if !valid || err != nil {
		return recurrence{}, false
	}
	return recurrence{allows: w.Allow != "", schedule: schedule, zone: zone, lasts: w.For}.joined(), true
}

// joined makes one window of those of an hour, if they leave no gap, so that a search need not go minute by minute.
func (r recurrence) joined() recurrence {
	first := bits.TrailingZeros64(r.schedule.Minute)
	last := first
	for minute := first; minute < 60; minute++ {
		if r.schedule.Minute&(1<<minute) == 0 {
			continue
		} else if time.Duration(minute-last)*time.Minute > r.lasts {
			return r
		}
		last = minute
	}
	hourly := *r.schedule
	hourly.Minute = 1 << first
	r.schedule, r.lasts = &hourly, r.lasts+time.Duration(last-first)*time.Minute
	return r
}

// isEndless reports whether it starts in every hour, and lasts until the next.
func (r recurrence) isEndless() bool {
	const star = 1 << 63 // Cron's mark on a field that was written as *.
	count := func(field uint64) int { return bits.OnesCount64(field &^ star) }
	s := r.schedule
	return r.lasts >= time.Hour && count(s.Hour) == 24 && count(s.Dom) == 31 && count(s.Month) == 12 && count(s.Dow) == 7
}

// startAfter returns the first start after that time. Cron passes over one in the hour that daylight saving time skips,
// which would cancel a whole window. So the schedule is also read at the offset from before the clocks went forward.
func (r recurrence) startAfter(after time.Time) time.Time {
	start := r.schedule.Next(after.In(r.zone))
	for period := after.Add(-2 * time.Hour).In(r.zone); !start.IsZero(); {
		_, offset := period.Zone()
		if _, period = period.ZoneBounds(); period.IsZero() || period.After(start) {
			break
		}
		_, newOffset := period.Zone()
		from := period.Add(-time.Second)
		if after.After(from) {
			from = after
		}
		skipped := r.schedule.Next(from.In(time.FixedZone("", offset)))
		if skipped.Sub(period) < time.Duration(newOffset-offset)*time.Second {
			return earlier(start, skipped)
		}
	}
	return start
}

func parseStart(text string) (_ *cron.SpecSchedule, valid bool) {
	if strings.Contains(text, "TZ=") {
		return nil, false
	}
	parsed, _ := cron.ParseStandard(text)
	schedule, valid := parsed.(*cron.SpecSchedule) // Neither an error nor @every gives one.
	return schedule, valid && !schedule.Next(time.Now().UTC()).IsZero()
}

func (f field) window() (w Window) {
	const example = `{deny: "0 16 * * FRI", for: 64h, timeZone: Europe/Berlin}`
	if f.node.Kind != yaml.MappingNode {
		f.parser.problemf(f.node.Line, "a window is a mapping; write it like %s", example)
		return w
	}
	starts, hasLength := 0, false
	for key, node := range yamldoc.Pairs(f.node) {
		switch value := (field{f.parser, key.Value, node}); key.Value {
		case "allow":
			w.Allow, starts = value.windowStart(), starts+1
		case "deny":
			w.Deny, starts = value.windowStart(), starts+1
		case "for":
			w.For, hasLength = value.timeout(), true
		case "timeZone":
			w.TimeZone = convert(value, "the name of a time zone, like Europe/Berlin or UTC", func(text string) (string, bool) {
				_, err := time.LoadLocation(text)
				return text, err == nil && text != "Local"
			})
		default:
			f.parser.unknownKey(key, []string{"allow", "deny", "for", "timeZone"})
		}
	}
	if starts != 1 || !hasLength {
		f.parser.problemf(f.node.Line, "a window needs one of allow and deny, and for; write it like %s", example)
	}
	return w
}

func (f field) windowStart() string {
	const want = `a cron expression of five fields that comes due, like "0 16 * * FRI", and put its zone under timeZone`
	return convert(f, want, func(text string) (string, bool) {
		_, valid := parseStart(text)
		return text, valid
	})
}
