package status

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Override is an unlock, a suspension or a pin. Its JSON form is a stored format.
type Override struct {
	// Kind is Unlocked, Suspended or Pinned.
	Kind Reason `json:"kind"`
	// Object is what an unlock is limited to, if anything.
	Object resource.ID `json:"object,omitzero"`
	User   string      `json:"user,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Since  time.Time   `json:"since"`
	// Until is set for an unlock, and Revision for a pin.
	Until    time.Time `json:"until,omitzero"`
	Revision string    `json:"revision,omitempty"`
	// Expiring says that an unlock is about to end with drift outstanding.
	Expiring bool `json:"expiring,omitempty"`
}

// Stops reports whether it keeps Holdfast from blocking, reverting and deploying the object.
func (o Override) Stops(id resource.ID, now time.Time) bool {
	return o.Kind == Suspended || o.Kind == Unlocked && now.Before(o.Until) && (o.Object.Kind == "" || o.Object == id)
}

// HasEnded reports whether it is an unlock whose time is up.
func (o Override) HasEnded(now time.Time) bool { return o.Kind == Unlocked && !now.Before(o.Until) }

// String is such as "unlocked by alice until 2026-03-04 13:00:00 UTC: the outage".
func (o Override) String() string {
	text := "suspended"
	switch {
	case o.Kind == Pinned:
		text = "pinned at " + Abbreviate(o.Revision)
	case o.Kind == Unlocked && o.Object.Kind != "":
		text = "unlocked for " + o.Object.String()
	case o.Kind == Unlocked:
		text = "unlocked"
	}
	if o.User != "" {
		text += " by " + o.User
	}
	if !o.Until.IsZero() {
		text += " until " + o.Until.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	if o.Expiring {
		text += ", which is soon, and drift is outstanding"
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}
