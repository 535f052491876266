package status

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// Summary says in one line what was changed, and by whom.
func (d *Drift) Summary() string {
	text := Truncate(Describe(d.Changes))
	if d.Deleted {
		text = "the object was deleted"
	}
	if d.Cause == Lost || d.Cause == Unmanaged {
		text = d.Message
	}
	if actor := fields.Actor(d.User, d.Manager); actor != "" {
		text += ", by " + actor
	}
	return text
}

// Describe gives the same text for the same changes, in whatever order they come.
func Describe(changes []fields.Change) string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		lines[i] = change.String()
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// Dated returns a copy that has a time, if only that of first sight.
func (d Drift) Dated(now time.Time) *Drift {
	if d.Time.IsZero() {
		d.Time = now.UTC().Truncate(time.Second)
	}
	return &d
}

// IsSameEdit reports whether nobody has edited the object since the earlier drift, which may be nil, was found.
func (d *Drift) IsSameEdit(earlier *Drift) bool {
	if earlier == nil || earlier.Deleted != d.Deleted || earlier.User != d.User || len(earlier.Changes) != len(d.Changes) {
		return false
	}
	told := make(map[string]time.Time, len(earlier.Changes))
	for _, change := range earlier.Changes {
		told[gist(change)] = change.Time
	}
	return !slices.ContainsFunc(d.Changes, func(change fields.Change) bool {
		made, known := told[gist(change)]
		// Only its time tells that a hidden value was edited again.
		return !known || change.Hidden && !change.Left && change.Time.After(made)
	})
}

// gist is what makes a change news.
func gist(change fields.Change) string {
	if change.Left {
		return change.Path + " by " + change.Manager
	}
	return change.String()
}

// NewSince leaves out the changes that the earlier drift had, unless those are all.
func (d *Drift) NewSince(earlier *Drift) *Drift {
	if earlier == nil {
		earlier = &Drift{}
	}
	type edit struct{ user, gist string }
	told := make(map[edit]bool, len(earlier.Changes))
	for _, change := range earlier.Changes {
		told[edit{change.User, gist(change)}] = true
	}
	news := *d
	news.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(change fields.Change) bool {
		return len(told) > 0 && told[edit{change.User, gist(change)}]
	})
	if len(news.Changes) == 0 {
		return d
	}
	latest := slices.MaxFunc(news.Changes, func(a, b fields.Change) int { return a.Time.Compare(b.Time) })
	news.User, news.Manager = latest.User, latest.Manager
	return &news
}

// Masked returns a copy without the values of known Secrets, or nil for nil.
func (d *Drift) Masked(secrets *fields.KnownSecrets) *Drift {
	if d == nil {
		return nil
	}
	masked := *d
	masked.Changes, masked.Message = secrets.MaskChanges(d.Changes), secrets.MaskQuotes(d.Message)
	return &masked
}
