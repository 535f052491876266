package config

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const berlin, newYork = "Europe/Berlin", "America/New_York"

// utc reads a time of 2026, when Berlin's clocks change on 29 March and 25 October, and New York's on 8 March and 1 November.
func utc(t *testing.T, text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	parsed, err := time.Parse("2006-01-02 15:04", "2026-"+text)
	require.NoError(t, err)
	return parsed
}

func TestWindowsSayWhetherAndUntilWhenCommitsAreKeptBack(t *testing.T) {
	deny := func(start string, lasts time.Duration, zone string) Windows {
		return Windows{{Deny: start, For: lasts, TimeZone: zone}}
	}
	weekend := func(zone string) Windows { return deny("0 16 * * FRI", 64*time.Hour, zone) }
	office := Window{Allow: "0 9 * * MON-FRI", For: 8 * time.Hour, TimeZone: berlin}
	lunch := Window{Deny: "0 12 * * *", For: time.Hour, TimeZone: berlin}
	for name, c := range map[string]struct {
		windows    Windows
		now, until string
		closed     bool
	}{
		"none":                             {nil, "03-04 12:00", "", false},
		"just before":                      {weekend(berlin), "03-06 14:59", "03-06 15:00", false},
		"at the start":                     {weekend(berlin), "03-06 15:00", "03-09 07:00", true},
		"at the end":                       {weekend(berlin), "03-09 07:00", "03-13 15:00", false},
		"UTC without a zone":               {weekend(""), "03-07 00:00", "03-09 08:00", true},
		"over Berlin's spring change":      {weekend(berlin), "03-29 12:00", "03-30 07:00", true},
		"the start after it":               {weekend(berlin), "03-30 07:00", "04-03 14:00", false},
		"over Berlin's autumn change":      {weekend(berlin), "10-25 12:00", "10-26 06:00", true},
		"over New York's spring change":    {weekend(newYork), "03-08 12:00", "03-09 13:00", true},
		"over New York's autumn change":    {weekend(newYork), "11-01 12:00", "11-02 12:00", true},
		"before a skipped start":           {deny("30 2 * * SUN", 4*time.Hour, berlin), "03-28 12:00", "03-29 01:30", false},
		"after a skipped start":            {deny("30 2 * * SUN", 4*time.Hour, berlin), "03-29 05:15", "03-29 05:30", true},
		"a skipped start in New York":      {deny("0 2 * * *", time.Hour, newYork), "03-08 07:00", "03-08 08:00", true},
		"a start that comes twice":         {deny("30 2 * * *", 2*time.Hour, berlin), "10-25 00:30", "10-25 03:30", true},
		"inside what is allowed":           {Windows{office}, "03-04 09:00", "03-04 16:00", false},
		"outside it, into summer time":     {Windows{office}, "03-27 16:00", "03-30 07:00", true},
		"a denial cuts an allowance":       {Windows{office, lunch}, "03-04 09:00", "03-04 11:00", false},
		"a denial wins":                    {Windows{office, lunch}, "03-04 11:30", "03-04 12:00", true},
		"a denial ends outside allowance":  {Windows{office, lunch}, "03-07 11:30", "03-09 08:00", true},
		"either allowance":                 {Windows{office, {Allow: "0 16 * * WED", For: time.Hour}}, "03-04 09:00", "03-04 17:00", false},
		"denials that overlap":             {deny("0 0 1-3 * *", 30*time.Hour, ""), "03-01 12:00", "03-04 06:00", true},
		"every minute of three months":     {deny("* * * 3-5 *", time.Minute, berlin), "03-04 12:00", "05-31 22:00", true},
		"minutes without a gap":            {deny("10,20,30 12 * * *", 10*time.Minute, ""), "03-04 12:15", "03-04 12:40", true},
		"minutes with gaps":                {deny("*/10 * * * *", 9*time.Minute, ""), "03-04 12:15", "03-04 12:19", true},
		"a denial in an endless allowance": {Windows{{Allow: "* * * * *", For: time.Minute}, lunch}, "03-04 09:00", "03-04 11:00", false},
		"always denied":                    {deny("* * * * *", time.Hour, ""), "03-04 12:00", "", true},
		"always allowed":                   {Windows{{Allow: "@daily", For: 24 * time.Hour}}, "03-04 12:00", "", false},
	} {
		closed, until := c.windows.At(utc(t, c.now))
		assert.Equal(t, c.closed, closed, name)
		assert.Equal(t, utc(t, c.until), until, name)
	}
}

// isCovered tries each half hour that may have started a daily window.
func isCovered(w Window, minutes int, zone *time.Location, now time.Time) bool {
	for start := now; now.Sub(start) < w.For; start = start.Add(-30 * time.Minute) {
		_, before := start.Add(-time.Hour).In(zone).Zone()
		_, offset := start.In(zone).Zone()
		for _, offset := range []int{offset, min(offset, before)} {
			if clock := start.In(time.FixedZone("", offset)); clock.Hour()*60+clock.Minute() == minutes {
				return true
			}
		}
	}
	return false
}

func TestWindowsAgreeWithReadingTheClockAroundItsChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	halfHours := func(most int) time.Duration { return time.Duration(random.IntN(most)+1) * 30 * time.Minute }
	changes := []struct{ zone, day string }{{berlin, "03-28"}, {berlin, "10-24"}, {newYork, "03-07"}, {newYork, "10-31"}}
	for i := range 400 {
		change := changes[i%len(changes)]
		zone, err := time.LoadLocation(change.zone)
		require.NoError(t, err)
		minutes := random.IntN(10) * 30
		w := Window{Deny: strconv.Itoa(minutes%60) + " " + strconv.Itoa(minutes/60) + " * * *", For: halfHours(44), TimeZone: change.zone}
		now := utc(t, change.day+" 12:00").Add(halfHours(72))
		want, wantUntil := isCovered(w, minutes, zone, now), now
		for isCovered(w, minutes, zone, wantUntil) == want {
			wantUntil = wantUntil.Add(30 * time.Minute)
		}
		closed, until := Windows{w}.At(now)
		require.Equal(t, want, closed, "%s at %s", w, now)
		require.Equal(t, wantUntil, until, "%s at %s", w, now)
	}
}

func TestWindowsAreInheritedOrReplaced(t *testing.T) {
	config, err := loadAlone(`
defaults:
  windows: [{deny: 0 16 * * FRI, for: 64h, timeZone: Europe/Berlin}]
paths:
  - a
  - {path: b, windows: []}
  - {path: c, windows: {allow: "@daily", for: 1h30m}}
`)
	require.NoError(t, err)
	assert.Equal(t, Windows{{Deny: "0 16 * * FRI", For: 64 * time.Hour, TimeZone: berlin}}, config.Paths[0].Windows)
	assert.True(t, Defaults("b").Equal(config.Paths[1]))
	assert.Equal(t, Windows{{Allow: "@daily", For: 90 * time.Minute}}, config.Paths[2].Windows)
}

func TestABadWindowIsRefusedWithItsLine(t *testing.T) {
	const head, then = "paths:\n  - path: a\n    windows:\n      - ", "\n        "
	for window, want := range map[string]string{
		"friday":         ":4: a window is a mapping",
		"deny: '@daily'": ":4: a window needs one of allow and deny, and for",
		"for: 1h":        ":4: a window needs one of allow and deny",
		"{deny: '@daily', allow: '@daily', for: 1h}":         ":4: a window needs one of allow and deny",
		"for: 1h" + then + "deny: 0 16 * *":                  ":5: deny cannot be",
		"for: 1h" + then + "allow: 0 0 30 2 *":               ":5: allow cannot be",
		"for: 1h" + then + "deny: '@every 1h'":               ":5: deny cannot be",
		"for: 1h" + then + "deny: CRON_TZ=UTC 0 0 * * *":     "put its zone under timeZone",
		"for: 1h" + then + "deny: ''":                        ":5: deny ",
		"deny: '@daily'" + then + "for: 0s":                  ":5: for cannot be",
		"deny: '@daily'" + then + "for: 3 days":              ":5: for cannot be",
		"deny: '@daily'" + then + "timezone: UTC":            `:5: unknown key "timezone"; the nearest known key is "timeZone"`,
		"deny: '@daily'" + then + "timeZone: Europe/Berlino": ":5: timeZone cannot be",
		"deny: '@daily'" + then + "timeZone: Local":          ":5: timeZone cannot be",
	} {
		_, err := loadAlone(head + window)
		assert.ErrorContains(t, err, want, window)
	}
}
