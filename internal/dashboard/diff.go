package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// A change is shown up to so many lines, and a message in the grid up to so many bytes.
const (
	maxDiffLines = 400
	maxLineBytes = 400
)

// diff is one field's change.
type diff struct {
	Field, Actor string
	// Story is set for an edit that Holdfast has undone.
	Story string
	Lines []fields.Line
}

func diffsOf(changes []fields.Change) []diff {
	diffs := make([]diff, len(changes))
	for i, change := range changes {
		diffs[i] = diff{Field: change.Path, Actor: fields.Actor(change.User, change.Manager), Lines: linesOf(change)}
	}
	return diffs
}

func linesOf(change fields.Change) []fields.Line {
	if change.Hidden {
		return []fields.Line{{Start: string(change.Op) + " (value hidden)"}}
	}
	before, after, areLong := change.Texts()
	if !areLong {
		if before, after = valueText(change.Old), valueText(change.New); before == after {
			before, after = string(change.Old), string(change.New) // They differ in type, as "80" and 80 do.
		}
	}
	lines := fields.CompareTexts(before, after)
	for i, line := range lines {
		// A mark on the whole line would point nothing out.
		if line.Start+line.End == "" {
			line.Start, line.Mark = line.Mark, ""
		}
		lines[i] = fields.Line{Sign: line.Sign, Start: visible(line.Start), Mark: visible(line.Mark), End: visible(line.End)}
	}
	if excess := len(lines) - maxDiffLines; excess > 0 {
		return append(lines[:maxDiffLines], fields.Line{Start: fmt.Sprintf("... %d more lines", excess)})
	}
	return lines
}

// visible spells out the characters that could not be seen, or would reorder those around them.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\t' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// valueText leaves a string unquoted, unless that would hide something. It is empty for an unset field.
func valueText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		trimmed, joined := strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "")
		if (text != "" && text == trimmed || strings.Contains(trimmed, "\n")) && fields.Printable(joined) == joined {
			return text
		}
	}
	var indented bytes.Buffer
	if json.Indent(&indented, value, "", "  ") != nil {
		return string(value)
	}
	return indented.String()
}

func clip(text string) string {
	if len(text) <= maxLineBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxLineBytes], "") + " ..."
}
