package pathplan

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Override returns all paths' overrides after a request, and the entries that tell of that. There are none if nothing changes.
// Asked has all that is known of the request: who made it, when, why, for which object, and until when or at which commit.
func Override(before state.Overrides, request state.Request, asked status.Override) (state.Overrides, []audit.Entry) {
	ends := func(o status.Override) bool {
		return o.Kind == asked.Kind && o.Object == asked.Object || o.Pins() && asked.Pins()
	}
	switch request.Action {
	case state.Unlock:
		asked.Kind = status.Unlocked
	case state.Suspend:
		asked.Kind = status.Suspended
	case state.Pause:
		asked.Kind = status.Paused
	case state.Pin:
		asked.Kind = status.Pinned
	case state.Rollback:
		asked.Kind = status.RolledBack
	case state.Lock:
		ends = func(o status.Override) bool {
			return o.Kind == status.Unlocked && (asked.Object.Kind == "" || o.Object == asked.Object)
		}
	default:
		return resume(before, request.Path, asked.User)
	}
	if request.For > 0 {
		asked.Until = asked.Since.Add(request.For)
	}
	after, entries := End(before, request.Path, ends, audit.Entry{Type: audit.Lock, User: asked.User})
	if asked.Kind == "" {
		return after, entries
	}
	after[request.Path] = append(after[request.Path], asked)
	return after, []audit.Entry{{
		Type: audit.Type(request.Action), Path: request.Path, Object: asked.Object,
		User: asked.User, Revision: asked.Revision, Message: asked.String(),
	}}
}

// End returns the overrides without those of the path that ends selects, and a copy of the entry for each.
func End(before state.Overrides, name string, ends func(status.Override) bool, entry audit.Entry) (state.Overrides, []audit.Entry) {
	var entries []audit.Entry
	for _, o := range before[name] {
		if ends(o) {
			told := entry
			told.Path, told.Object, told.Message = name, o.Object, entry.Message+"no longer "+o.String()
			entries = append(entries, told)
		}
	}
	return before.With(name, slices.DeleteFunc(slices.Clone(before[name]), ends)), entries
}

// resume ends all but a path's unlocks. For all paths it ends only pauses, so that it deploys no commit that was rolled back.
func resume(before state.Overrides, name, user string) (after state.Overrides, entries []audit.Entry) {
	entry := audit.Entry{Type: audit.Resume, User: user}
	if name == state.AllPaths {
		after = before
		for _, name := range slices.Sorted(maps.Keys(before)) {
			var more []audit.Entry
			after, more = End(after, name, func(o status.Override) bool { return o.Kind == status.Paused }, entry)
			entries = append(entries, more...)
		}
		return after, entries
	}
	after, entries = End(before, name, func(o status.Override) bool { return o.Kind != status.Unlocked }, entry)
	for _, o := range before[state.AllPaths] {
		if !slices.Contains(o.Resumed, name) {
			o.Resumed, entry.Path, entry.Message = append(slices.Clip(o.Resumed), name), name, "no longer "+o.String()
			after, entries = after.With(state.AllPaths, []status.Override{o}), append(entries, entry)
		}
	}
	return after, entries
}

// An unlock's last quarter, and at most warningTime, is when outstanding drift gets a warning.
const warningTime = 10 * time.Minute

// Expire returns the overrides without the path's unlocks and pause that have ended, and with a warning
// on unlocks that are about to while drift is outstanding. There are no entries if nothing changes.
func Expire(v *managed.View, name string, now time.Time) (_ state.Overrides, entries []audit.Entry) {
	var kept []status.Override
	hasDriftUnder := func(o status.Override) bool {
		p := v.Path(name)
		return p != nil && p.Count(func(obj managed.Object) bool { return obj.HasDrift() && o.Stops(obj.ID, now) }) > 0
	}
	for _, o := range v.Overrides[name] {
		switch {
		case o.HasEnded(now):
			o.Expiring = false
			entry := audit.Entry{Type: audit.Lock, Path: name, Object: o.Object, Message: "expired: " + o.String()}
			if o.Kind == status.Paused {
				entry.Type = audit.Resume
			}
			entries = append(entries, entry)
			continue
		case o.Kind == status.Unlocked && !o.Expiring && o.Until.Sub(now) < min(o.Until.Sub(o.Since)/4, warningTime) && hasDriftUnder(o):
			o.Expiring = true
			entries = append(entries, audit.Entry{
				Type: audit.Expiry, Path: name, Object: o.Object, User: o.User,
				Message: o.String() + "; to keep the changes, run `" + v.Command("accept", name) + "` or unlock again",
			})
		}
		kept = append(kept, o)
	}
	return v.Overrides.With(name, kept), entries
}
