// Package audit describes what happened, for the log and for whoever is told.
package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Type says what kind of thing happened.
type Type string

// The types of entries.
const (
	// Sync is a commit's result for a path, or its write to one object.
	Sync     Type = "sync"
	Prune    Type = "prune"
	Hold     Type = "hold"
	Approval Type = "approval"
	Drift    Type = "drift"
	// Resolved is a drift that ended without a revert.
	Resolved Type = "resolved"
	Revert   Type = "revert"
	// Overwrite is a hand edit that a commit replaced.
	Overwrite Type = "overwrite"
	Fight     Type = "fight"
	// Edit is a change by hand that is not drift.
	Edit   Type = "edit"
	Accept Type = "accept"
	// Repair is the restoring of something of Holdfast's own.
	Repair Type = "repair"
	Denial Type = "denial"
	Scan   Type = "scan"
	// Failure and Recovery are the start and the end of a trouble, however many attempts lie between.
	Failure  Type = "failure"
	Recovery Type = "recovery"

	// These are spelt as the commands are. Expiry warns that an unlock is about to end with drift outstanding.
	Unlock   Type = "unlock"
	Lock     Type = "lock"
	Suspend  Type = "suspend"
	Pause    Type = "pause"
	Pin      Type = "pin"
	Rollback Type = "rollback"
	Resume   Type = "resume"
	Expiry   Type = "expiry"
)

// Types lists all of them.
var Types = []Type{
	Sync, Prune, Hold, Approval, Drift, Resolved, Revert, Overwrite, Fight, Edit, Accept, Repair, Denial, Scan,
	Failure, Recovery,
	Unlock, Lock, Suspend, Pause, Pin, Rollback, Resume, Expiry,
}

// Entry is one thing that happened. It holds no sensitive value. Its JSON form is a public and a stored format.
type Entry struct {
	Time    time.Time   `json:"time"`
	Cluster string      `json:"cluster"`
	Type    Type        `json:"type"`
	Path    string      `json:"path,omitempty"`
	Object  resource.ID `json:"object,omitzero"`
	// Revision is the commit that was in force, or being applied.
	Revision string `json:"revision,omitempty"`
	// User is who did it, where that is known. Manager is a field manager, which the client chose.
	User    string          `json:"user,omitempty"`
	Manager string          `json:"manager,omitempty"`
	Reason  status.Reason   `json:"reason,omitempty"`
	Message string          `json:"message"`
	Changes []fields.Change `json:"changes,omitempty"`
	// Failed marks what needs someone's attention.
	Failed bool `json:"failed,omitempty"`
	// Count, if set, says that the entry stands for that many like it, from Time to Until.
	Count int       `json:"count,omitempty"`
	Until time.Time `json:"until,omitzero"`

	// Rollout is set on a path's result.
	Rollout *Rollout `json:"rollout,omitempty"`

	// Notify and ShowValues are the path's.
	Notify     []config.Channel  `json:"-"`
	ShowValues config.ShowValues `json:"-"`
	// Fetched is when the commit was first seen. It is set on a path's result for a commit that touched the path.
	Fetched time.Time `json:"-"`
}

// Summary names the object, if there is one, and says what happened to it.
func (e Entry) Summary() string {
	text := e.Message
	if e.Object.Kind != "" {
		text = e.Object.String() + ": " + text
	}
	if e.Count > 0 {
		text += fmt.Sprintf(" (%d times)", e.Count)
	}
	return text
}

// Exposed returns what of the entry may go to a place outside the cluster, which is private or not.
func (e Entry) Exposed(private bool) Entry {
	x := e.ShowValues.Exposure(private)
	e.Message, e.Changes = x.Text(e.Message, e.Changes...), x.Changes(e.Changes)
	return e
}

// Log writes the entry as one line.
func (e Entry) Log(log *zap.Logger) {
	e = e.Exposed(true)
	level := zap.InfoLevel
	if e.Failed {
		level = zap.ErrorLevel
	} else if slices.Contains([]Type{Drift, Fight, Overwrite, Repair, Denial, Expiry}, e.Type) {
		level = zap.WarnLevel
	}
	line := log.Check(level, e.Message)
	if line == nil {
		return
	}
	var object string
	if e.Object.Kind != "" {
		object = e.Object.String()
	}
	changes := make([]string, len(e.Changes))
	for i, change := range e.Changes {
		changes[i] = change.String()
	}
	var details []zap.Field
	for _, detail := range [][2]string{
		{"type", string(e.Type)}, {"cluster", e.Cluster}, {"path", e.Path}, {"object", object}, {"revision", e.Revision},
		{"user", e.User}, {"manager", e.Manager}, {"reason", string(e.Reason)}, {"changes", strings.Join(changes, "; ")},
	} {
		if detail[1] != "" {
			details = append(details, zap.String(detail[0], detail[1]))
		}
	}
	if e.Count > 0 {
		details = append(details, zap.Int("count", e.Count))
	}
	line.Write(details...)
}
