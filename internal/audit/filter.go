package audit

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Filter selects entries. An empty field selects all.
type Filter struct {
	// Path is a path, or a folder with paths in it.
	Path string
	// Object is NAME, KIND/NAME or KIND/NAMESPACE/NAME.
	Object string
	// User is a user or a field manager.
	User         string
	Types        []Type
	Since, Until time.Time
	// Parts lets Path, Object and User match any part of a name, in either case.
	Parts bool
}

// Matches reports whether the entry meets every condition.
func (f Filter) Matches(e Entry) bool {
	return (len(f.Types) == 0 || slices.Contains(f.Types, e.Type)) &&
		!cmp.Or(e.Until, e.Time).Before(f.Since) && (f.Until.IsZero() || !e.Time.After(f.Until)) &&
		f.matchesPath(e.Path) && f.matchesObject(e.Object) && f.matchesUser(e)
}

func (f Filter) matchesPath(path string) bool {
	return f.Path == "" || f.Path == "." || f.names(f.Path, path) || strings.HasPrefix(path, f.Path+"/")
}

func (f Filter) matchesObject(id resource.ID) bool {
	return f.Object == "" || id.Name == f.Object || id.IsNamed(f.Object) || f.Parts && id.HasPart(f.Object)
}

func (f Filter) matchesUser(e Entry) bool {
	return f.User == "" || f.names(f.User, e.User) || f.names(f.User, e.Manager) ||
		slices.ContainsFunc(e.Changes, func(change fields.Change) bool { return f.names(f.User, change.User) })
}

func (f Filter) names(wanted, name string) bool {
	return name == wanted || f.Parts && strings.Contains(strings.ToLower(name), strings.ToLower(wanted))
}

// ParseTime reads an age such as 90m, 7d, 2w or 1d12h, a date, or a time. An empty text gives the zero time.
// A date or a time that names no zone is in that of now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, isAge := parseAge(text); isAge {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errors.New("write an age such as 90m or 7d, or a time such as 2026-03-04 or 2026-03-04T12:00:00Z")
}

func parseAge(text string) (time.Duration, bool) {
	var hours float64
	for _, unit := range []struct {
		name  string
		hours float64
	}{{"w", 7 * 24}, {"d", 24}} {
		if digits, rest, found := strings.Cut(text, unit.name); found {
			count, err := strconv.ParseFloat(digits, 64)
			if err != nil {
				return 0, false
			}
			hours, text = hours+count*unit.hours, rest
		}
	}
	age, err := time.ParseDuration(strconv.FormatFloat(hours, 'f', -1, 64) + "h" + text)
	return age, err == nil && age >= 0
}
