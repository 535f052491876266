package pathplan

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Override returns a path's overrides after a request, and the entries that tell of that. There are none if nothing changes.
// Asked has all that is known of the request: who made it, when, why, for which object, and until when or at which commit.
func Override(now []status.Override, request state.Request, asked status.Override) ([]status.Override, []audit.Entry) {
	ends := func(o status.Override) bool { return o.Kind == asked.Kind && o.Object == asked.Object }
	switch request.Action {
	case state.Unlock:
		asked.Kind, asked.Until = status.Unlocked, asked.Since.Add(request.For)
	case state.Suspend:
		asked.Kind = status.Suspended
	case state.Pin:
		asked.Kind = status.Pinned
	case state.Lock:
		ends = func(o status.Override) bool {
			return o.Kind == status.Unlocked && (asked.Object.Kind == "" || o.Object == asked.Object)
		}
	default:
		ends = func(o status.Override) bool { return o.Kind != status.Unlocked }
	}
	entry := audit.Entry{Type: audit.Type(request.Action), Object: asked.Object, User: asked.User, Revision: asked.Revision}
	kept := slices.DeleteFunc(slices.Clone(now), ends)
	if asked.Kind != "" {
		entry.Message = asked.String()
		return append(kept, asked), []audit.Entry{entry}
	}
	var entries []audit.Entry
	for _, o := range now {
		if entry.Object, entry.Message = o.Object, "no longer "+o.String(); ends(o) {
			entries = append(entries, entry)
		}
	}
	return kept, entries
}

// An unlock's last quarter, and at most warningTime, is when outstanding drift gets a warning.
const warningTime = 10 * time.Minute

// Expire returns a path's overrides without the unlocks that have ended, and with a warning
// on those that are about to while drift is outstanding. There are no entries if nothing changes.
func Expire(v *managed.View, name string, now time.Time) (kept []status.Override, entries []audit.Entry) {
	hasDriftUnder := func(o status.Override) bool {
		p := v.Path(name)
		return p != nil && p.Count(func(obj managed.Object) bool { return obj.HasDrift() && o.Stops(obj.ID, now) }) > 0
	}
	for _, o := range v.Overrides[name] {
		switch {
		case o.HasEnded(now):
			o.Expiring = false
			entries = append(entries, audit.Entry{Type: audit.Lock, Object: o.Object, Message: "expired: " + o.String()})
			continue
		case o.Kind == status.Unlocked && !o.Expiring && o.Until.Sub(now) < min(o.Until.Sub(o.Since)/4, warningTime) && hasDriftUnder(o):
			o.Expiring = true
			entries = append(entries, audit.Entry{
				Type: audit.Expiry, Object: o.Object, User: o.User,
				Message: o.String() + "; to keep the changes, run `" + v.Command("accept", name) + "` or unlock again",
			})
		}
		kept = append(kept, o)
	}
	return kept, entries
}
