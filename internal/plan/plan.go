// Package plan turns declared, last-applied and live state into steps. It does no I/O.
package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Action is what happens to an object.
type Action string

// The actions, in the order that a summary counts them.
const (
	Create   Action = "create"
	Update   Action = "update"
	Recreate Action = "recreate"
	Revert   Action = "revert"
	Delete   Action = "delete"
	// Release stops managing an object and leaves it in the cluster.
	Release Action = "release"
	// Hold is a deletion that waits.
	Hold Action = "hold"
	// Drift is a difference that is reported and left.
	Drift Action = "drift"
	// Skip is a change in Git that is not applied.
	Skip Action = "skip"
	// Run is a chart's hook.
	Run Action = "run"
	// Unknown is for what cannot be compared.
	Unknown   Action = "unknown"
	Fail      Action = "fail"
	Unchanged Action = "unchanged"
)

// CreateOrUpdate is the action for an object that is not read, by whether it has a record.
func CreateOrUpdate(record *Record) Action {
	if record == nil {
		return Create
	}
	return Update
}

// Step is one object's part of a plan. It holds no sensitive value. A step
// that concerns a whole path has no kind.
type Step struct {
	Path string `json:"path"`
	resource.ID
	Action Action `json:"action"`
	File   string `json:"file,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Cause is set for the drift of an unmanaged object.
	Cause status.Cause `json:"cause,omitempty"`
	// Changes run from the live value to the one that will be written, or, for
	// Drift, from the applied value to the live one.
	Changes []fields.Change `json:"changes,omitempty"`
	// Overwrites lists the hand edits that the step replaces, from the applied value to the live one.
	Overwrites []fields.Change `json:"overwrites,omitempty"`
	// User, Manager and Time describe the hand edit that the step reports or undoes.
	User    string    `json:"user,omitempty"`
	Manager string    `json:"manager,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// Plan is the steps of a sync, done or foreseen. Unchanged objects are only counted.
type Plan struct {
	Steps     []Step `json:"steps"`
	Unchanged int    `json:"unchanged"`
}

// Add appends a step.
func (p *Plan) Add(step Step) {
	if step.Action == Unchanged {
		p.Unchanged++
		return
	}
	p.Steps = append(p.Steps, step)
}

// Sort orders the steps by path and object.
func (p *Plan) Sort() {
	slices.SortStableFunc(p.Steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), resource.Compare(a.ID, b.ID))
	})
}

// Within returns a plan whose steps take about that many bytes as JSON at most, and how many steps that leaves out.
// A step whose field changes do not fit goes without them, since it matters more that each object is named.
func Within(p Plan, limit int) (_ Plan, omitted int) {
	size := func(step Step) int {
		encoded, _ := json.Marshal(step) // Its values came from JSON.
		return len(encoded)
	}
	fitted := Plan{Unchanged: p.Unchanged}
	for _, step := range p.Steps {
		if step.Changes != nil {
			step.Reason = strings.TrimPrefix(step.Reason+"; its fields are too many to show", "; ")
		}
		step.Changes, step.Overwrites = nil, nil
		if size(step) > limit {
			break
		}
		fitted.Steps, limit = append(fitted.Steps, step), limit-size(step)
	}
	for i, bare := range fitted.Steps {
		if more := size(p.Steps[i]) - size(bare); more <= limit {
			fitted.Steps[i], limit = p.Steps[i], limit-more
		}
	}
	return fitted, len(p.Steps) - len(fitted.Steps)
}

// Count returns the number of steps with the action.
func (p Plan) Count(action Action) int {
	count := 0
	for _, step := range p.Steps {
		if step.Action == action {
			count++
		}
	}
	return count
}
