package audit

import (
	"slices"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Of the entries of one series, the first few in a window stand alone, and the rest are counted.
const (
	burst  = 10
	window = 10 * time.Minute
)

var aggregated = []Type{Denial, Fight, Drift, Revert, Resolved, Edit, Repair}

// seriesKey is what entries must share to be counted together.
type seriesKey struct {
	kind       Type
	path, user string
	object     resource.ID
}

func (e Entry) key() seriesKey { return seriesKey{e.Type, e.Path, e.User, e.Object} }

// IsNoise reports whether outsiders can make as many such entries as they like.
func (e Entry) IsNoise() bool { return e.Type == Denial || e.Type == Fight || e.Count > 0 }

// Absorb adds a later count to this one if it is of the same series and window, and reports whether it did.
func (e *Entry) Absorb(later Entry) bool {
	if e.Count == 0 || e.key() != later.key() || later.Time.Sub(e.Time) > window {
		return false
	}
	later.Time, later.Count = e.Time, e.Count+later.Count
	*e = later
	return true
}

// Aggregator folds entries that keep coming into counts. The zero value is ready, and safe for concurrent use.
type Aggregator struct {
	mu     sync.Mutex
	recent map[seriesKey]*series
}

type series struct {
	since   time.Time
	entries int
	// counted is the latest entry, with the number that Counts has not yet returned.
	counted Entry
}

// Admit reports whether the entry stands alone. If not, it is in the next Counts.
func (a *Aggregator) Admit(entry Entry) bool {
	if !slices.Contains(aggregated, entry.Type) {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.recent == nil {
		a.recent = map[seriesKey]*series{}
	}
	current := a.recent[entry.key()]
	if current == nil {
		current = &series{since: entry.Time}
		a.recent[entry.key()] = current
	}
	if current.entries++; current.entries <= burst {
		return true
	}
	if entry.Count, entry.Until = 1, entry.Time; !current.counted.Absorb(entry) {
		current.counted = entry
	}
	return false
}

// Counts returns an entry for each series that was counted since the last call.
func (a *Aggregator) Counts(now time.Time) (counts []Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, current := range a.recent {
		if current.counted.Count > 0 {
			counts, current.counted = append(counts, current.counted), Entry{}
		}
		if now.Sub(current.since) > window {
			delete(a.recent, key)
		}
	}
	return counts
}
