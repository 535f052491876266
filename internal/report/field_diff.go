package report

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/linediff"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	maxDiffLines = 40
	// maxDiffBytes leaves room for several fields in an object's budget.
	maxDiffBytes = 4000
)

// fieldDiff shows one change as lines of a diff. It names who made it
// only where that is not who the object's section names.
func fieldDiff(change fields.Change, object status.Drift) string {
	heading := "# " + change.Path
	if change.Hidden {
		heading = "# " + change.String()
	}
	if actor := fields.Actor(change.User, change.Manager); actor != "" && actor != fields.Actor(object.User, object.Manager) {
		heading += " (" + actor + ")"
	}
	lines := []string{heading}
	if !change.Hidden {
		lines = append(lines, linediff.Of(change.Old, change.New, maxLine)...)
	}
	shown := withinBudget(lines[:min(len(lines), maxDiffLines)], maxDiffBytes, fitLine)
	if len(shown) < len(lines) {
		shown = append(shown, "# the rest of this value is left out")
	}
	return strings.Join(shown, "\n")
}
