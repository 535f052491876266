package drift

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	// A fight starts when a field comes back with the same value this often within the window,
	sameValueReturns = 4
	sameValueWindow  = 3 * time.Minute
	// or with any value this often within a minute.
	anyValueReturns = 20

	firstPause = 2 * time.Second
	maxPause   = time.Minute
	minQuiet   = 5 * time.Second
)

// Fight notices that something keeps undoing the reverts of one object, and
// spaces them out. Its zero value is at peace.
type Fight struct {
	reverts []revert
	// report is the drift that started the fight. It stays as it is, so it is told once.
	report *status.Drift
	pause  time.Duration
	// lastHeld is how long the last revert held, or zero while it does.
	lastHeld, quiet time.Duration
}

type revert struct {
	at     time.Time
	values map[string]string
}

// deletion stands for the whole object in place of a field path.
const deletion = ""

func valuesOf(d *status.Drift) map[string]string {
	if d.Deleted {
		return map[string]string{deletion: ""}
	}
	values := make(map[string]string, len(d.Changes))
	for _, change := range d.Changes {
		values[change.Path] = change.Manager + "\x00" + string(change.New)
	}
	return values
}

// Delay returns how long the revert of the drift has to wait.
func (f *Fight) Delay(now time.Time, d *status.Drift) time.Duration {
	if len(f.reverts) == 0 {
		return 0
	}
	last := f.reverts[len(f.reverts)-1].at
	if f.lastHeld == 0 {
		f.lastHeld = max(now.Sub(last), time.Nanosecond)
		f.quiet = max(minQuiet, 3*f.lastHeld)
	}
	if f.report == nil {
		field, found := f.contestedField(now, d)
		if !found {
			return 0
		}
		f.report, f.pause = describeFight(*d, field), firstPause
	}
	return max(last.Add(f.pause).Sub(now), 0)
}

func (f *Fight) contestedField(now time.Time, d *status.Drift) (field string, found bool) {
	for path, value := range valuesOf(d) {
		same, all := 0, 0
		for _, earlier := range f.reverts {
			before, reverted := earlier.values[path]
			if reverted && before == value && now.Sub(earlier.at) < sameValueWindow {
				same++
			}
			if reverted && now.Sub(earlier.at) < time.Minute {
				all++
			}
		}
		if (same >= sameValueReturns || all >= anyValueReturns) && (!found || path < field) {
			field, found = path, true
		}
	}
	return field, found
}

func describeFight(d status.Drift, field string) *status.Drift {
	d.Reason = status.Fight
	if field == deletion {
		d.Message = "something keeps deleting it, so reverts are spaced out; stop that, or remove the object from Git"
		return &d
	}
	line := fmt.Sprintf("`ignoreFields: [{kind: %s, name: %s, fields: ['%s']}]`", d.Kind, d.Name, field)
	who := "something"
	for _, change := range d.Changes {
		if change.Path == field && change.Manager != "" {
			who = fmt.Sprintf("field manager %q", change.Manager)
			line += fmt.Sprintf(" or `ignoreManagers: [%q]`", change.Manager)
		}
	}
	d.Message = fmt.Sprintf("%s keeps changing %s back, so reverts are spaced out; to leave it, add %s to the path", who, field, line)
	return &d
}

// Reverted notes a revert.
func (f *Fight) Reverted(now time.Time, d *status.Drift) {
	f.reverts = slices.DeleteFunc(f.reverts, func(r revert) bool { return now.Sub(r.at) >= sameValueWindow })
	f.reverts = append(f.reverts[max(len(f.reverts)-2*anyValueReturns, 0):], revert{at: now, values: valuesOf(d)})
	f.lastHeld = 0
	if f.report != nil {
		f.pause = min(2*f.pause, maxPause)
	}
}

// Calm is told that the object has no drift. It ends a fight that has been quiet
// for long enough, and otherwise returns when to ask again.
func (f *Fight) Calm(now time.Time) time.Duration {
	if f.report == nil {
		return 0
	}
	left := f.reverts[len(f.reverts)-1].at.Add(f.quiet).Sub(now)
	if left <= 0 {
		*f = Fight{}
	}
	return max(left, 0)
}

// Report returns the drift to show for as long as a fight lasts, or nil.
func (f *Fight) Report() *status.Drift { return f.report }
