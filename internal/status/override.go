package status

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Override is an unlock, a suspension, a pause, a pin or a rollback. Its JSON form is a stored format.
type Override struct {
	// Kind is Unlocked, Suspended, Paused, Pinned or RolledBack.
	Kind Reason `json:"kind"`
	// Object is what an unlock is limited to, if anything.
	Object resource.ID `json:"object,omitzero"`
	User   string      `json:"user,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Since  time.Time   `json:"since"`
	// Until is set for an unlock and may be for a pause. Revision is where a pin or a rollback holds the path.
	Until    time.Time `json:"until,omitzero"`
	Revision string    `json:"revision,omitempty"`
	// From is the commit that a rollback turned away from, and Automatic says that `onFailure` asked for it.
	From      string `json:"from,omitempty"`
	Automatic bool   `json:"automatic,omitempty"`
	// Rejected is a keyed digest of what the path was rendered from at From, if that is known. `diff` has no history to look that up in.
	Rejected string `json:"rejected,omitempty"`
	// Resumed lists the paths that a pause of all paths no longer covers.
	Resumed []string `json:"resumed,omitempty"`
	// Expiring says that an unlock is about to end with drift outstanding.
	Expiring bool `json:"expiring,omitempty"`
}

// Stops reports whether it keeps Holdfast from blocking, reverting and deploying the object.
func (o Override) Stops(id resource.ID, now time.Time) bool {
	return o.Kind == Suspended || o.Kind == Unlocked && now.Before(o.Until) && (o.Object.Kind == "" || o.Object == id)
}

// HasEnded reports whether it is an unlock or a pause whose time is up.
func (o Override) HasEnded(now time.Time) bool { return !o.Until.IsZero() && !now.Before(o.Until) }

// Pins reports whether it holds the path at Revision.
func (o Override) Pins() bool { return o.Kind == Pinned || o.Kind == RolledBack }

// Rollback returns the path's, or nil.
func (p Path) Rollback() *Override {
	for _, o := range p.Overrides {
		if o.Kind == RolledBack {
			return new(o)
		}
	}
	return nil
}

// String is such as "unlocked by alice until 2026-03-04 13:00:00 UTC: the outage".
func (o Override) String() string {
	text := "suspended"
	switch {
	case o.Kind == Pinned:
		text = "pinned at " + Abbreviate(o.Revision)
	case o.Kind == RolledBack:
		text = "rolled back to " + Abbreviate(o.Revision)
	case o.Kind == Paused:
		text = "paused"
	case o.Kind == Unlocked && o.Object.Kind != "":
		text = "unlocked for " + o.Object.String()
	case o.Kind == Unlocked:
		text = "unlocked"
	}
	if o.User != "" {
		text += " by " + o.User
	}
	if !o.Until.IsZero() {
		text += " until " + o.Until.UTC().Format(timeLayout)
	}
	if o.Expiring {
		text += ", which is soon, and drift is outstanding"
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}

const timeLayout = "2006-01-02 15:04:05 UTC"

// Freeze is a pause, or a time outside a path's windows. It keeps commits back and leaves drift to the policy. The zero value is none.
type Freeze struct {
	// Reason is Paused or OutsideWindow.
	Reason Reason
	// Until is zero where no end is known.
	Until time.Time
	// User and Why are those of a pause.
	User, Why string
}

// IsInForce is false for the zero value.
func (f Freeze) IsInForce() bool { return f.Reason != "" }

// String is such as "paused by alice until 2026-03-04 13:00:00 UTC: the sale".
func (f Freeze) String() string {
	if f.Reason == Paused {
		return Override{Kind: Paused, User: f.User, Until: f.Until, Reason: f.Why}.String()
	}
	return "outside its windows " + f.untilWhen()
}

func (f Freeze) untilWhen() string {
	switch {
	case !f.Until.IsZero():
		return "until " + f.Until.UTC().Format(timeLayout)
	case f.Reason == Paused:
		return "until it is resumed"
	}
	return "until they are changed"
}

// Condition is the Ready condition of a path whose commit it keeps back. The subject names the path that it is on.
func (f Freeze) Condition(subject string) Condition {
	cause := "outside its windows"
	if f.Reason == Paused {
		cause = Override{Kind: Paused, User: f.User, Reason: f.Why}.String()
	}
	return Progressing(f.Reason, f.untilWhen()+": "+subject+" is "+cause)
}
