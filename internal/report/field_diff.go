package report

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	maxDiffLines = 40
	// maxDiffBytes leaves room for several fields in an object's budget.
	maxDiffBytes = 4000
	contextLines = 2
	// maxComparedLines bounds the work of a diff, which is quadratic.
	maxComparedLines = 400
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
		lines = append(lines, valueDiff(change.Old, change.New)...)
	}
	shown := withinBudget(lines[:min(len(lines), maxDiffLines)], maxDiffBytes, fitLine)
	if len(shown) < len(lines) {
		shown = append(shown, "# the rest of this value is left out")
	}
	return strings.Join(shown, "\n")
}

func valueDiff(applied, live json.RawMessage) []string {
	before, after := valueLines(applied), valueLines(live)
	if len(before) == 1 && len(after) == 1 {
		before[0], after[0] = skipCommonStart(before[0], after[0])
	}
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	skipped := max(0, same-contextLines)
	before = before[skipped:min(len(before), skipped+maxComparedLines)]
	after = after[skipped:min(len(after), skipped+maxComparedLines)]

	var lines []string
	add := func(sign string, texts []string) {
		for _, text := range texts {
			lines = append(lines, sign+text)
		}
	}
	for i, hunk := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		if i > 0 || skipped > 0 {
			lines = append(lines, "  …")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				add("  ", before[op.I1:op.I2])
				continue
			}
			add("- ", before[op.I1:op.I2])
			add("+ ", after[op.J1:op.J2])
		}
	}
	return lines
}

// valueLines gives a string of several lines as those lines, and all else as
// JSON, which tells "80" from 80.
func valueLines(value json.RawMessage) []string {
	if len(value) == 0 {
		return nil
	}
	var text string
	if bytes.Contains(value, []byte(`\n`)) && json.Unmarshal(value, &text) == nil && strings.Contains(text, "\n") {
		return strings.Split(text, "\n")
	}
	var indented bytes.Buffer
	if value[0] == '"' || json.Indent(&indented, value, "", "  ") != nil {
		return []string{string(value)}
	}
	return strings.Split(indented.String(), "\n")
}

// skipCommonStart keeps the difference between two long lines in view when they are cut.
func skipCommonStart(before, after string) (string, string) {
	const kept = 20
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < maxLine-2*kept {
		return before, after
	}
	return "…" + string(a[same-kept:]), "…" + string(b[same-kept:])
}
