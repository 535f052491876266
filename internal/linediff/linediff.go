// Package linediff shows how two JSON values differ, line by line.
package linediff

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

const (
	contextLines = 2
	// maxComparedLines bounds the work of a diff, which is quadratic.
	maxComparedLines = 400
)

// Of returns the lines that differ, with some around them. Each begins with "-", "+" or a space. Width is where the caller cuts a line.
func Of(applied, live json.RawMessage, width int) []string {
	before, after := valueLines(applied), valueLines(live)
	if len(before) == 1 && len(after) == 1 {
		before[0], after[0] = skipCommonStart(before[0], after[0], width)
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
func skipCommonStart(before, after string, width int) (string, string) {
	const kept = 20
	a, b := []rune(before), []rune(after)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < width-2*kept {
		return before, after
	}
	return "…" + string(a[same-kept:]), "…" + string(b[same-kept:])
}
