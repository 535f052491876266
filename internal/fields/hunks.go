package fields

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// contextLines is how many equal lines are kept on each side of one that differs.
	contextLines = 3
	// A line is shown whole up to longLine bytes. A longer one keeps contextBytes on each side of what differs in it.
	longLine     = 240
	contextBytes = 60
	// longMark bounds what differs in one line.
	longMark = 2000
)

// Line is one line of the difference between two texts.
type Line struct {
	// Sign is "-" or "+", or " " for a line that both have. It is empty for a remark on what is left out.
	Sign string
	// The line is Start, Mark and End. Mark is what differs from the line that it replaces, or that replaces it.
	Start, Mark, End string
}

// Text is the line without its sign.
func (l Line) Text() string { return l.Start + l.Mark + l.End }

// CompareTexts returns the lines that differ, with those around them. Long lines are cut around what differs in them.
// The lines are as the texts have them, control characters included.
func CompareTexts(before, after string) []Line {
	differ := diffmatchpatch.New()
	oldRunes, newRunes, texts := differ.DiffLinesToRunes(before, after)
	parts := differ.DiffCharsToLines(differ.DiffMainRunes(oldRunes, newRunes, false), texts)
	var lines []Line
	var removed, added []string
	for i, part := range parts {
		own := strings.Split(strings.TrimSuffix(part.Text, "\n"), "\n")
		switch part.Type {
		case diffmatchpatch.DiffDelete:
			removed = append(removed, own...)
		case diffmatchpatch.DiffInsert:
			added = append(added, own...)
		case diffmatchpatch.DiffEqual:
			lines = append(lines, replacement(removed, added)...)
			lines, removed, added = append(lines, surroundings(own, i > 0, i < len(parts)-1)...), nil, nil
		}
	}
	lines = append(lines, replacement(removed, added)...)
	if before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
		lines = append(lines, Line{Start: "only one of them ends with a line break"})
	}
	return lines
}

// surroundings keeps those of some equal lines that follow a difference or precede one.
func surroundings(equal []string, follows, precedes bool) (lines []Line) {
	head, tail := 0, 0
	if follows {
		head = contextLines
	}
	if precedes {
		tail = contextLines
	}
	// A remark would take the room of a single line.
	skipped := len(equal) - head - tail
	for i, text := range equal {
		if skipped < 2 || i < head || i >= len(equal)-tail {
			lines = append(lines, Line{Sign: " ", Start: keepStart(text, longLine)})
		} else if i == head {
			lines = append(lines, Line{Start: fmt.Sprintf("... %d equal lines", skipped)})
		}
	}
	return lines
}

// replacement pairs the lines off in their order, to find what differs within them.
func replacement(removed, added []string) (lines []Line) {
	side := func(sign string, own, others []string) {
		for i, text := range own {
			if i < len(others) {
				lines = append(lines, marked(sign, text, others[i]))
			} else {
				lines = append(lines, Line{Sign: sign, Start: keepStart(text, longMark)})
			}
		}
	}
	side("-", removed, added)
	side("+", added, removed)
	return lines
}

func marked(sign, text, other string) Line {
	start, end, shorter := 0, 0, min(len(text), len(other))
	for start < shorter && text[start] == other[start] {
		start++
	}
	// Half a word or number reads badly, and half a character not at all.
	for back := 0; start > 0 && isInWord(text[start-1]) && (back < contextBytes || !utf8.ValidString(text[:start])); back++ {
		start--
	}
	for end < shorter-start && text[len(text)-1-end] == other[len(other)-1-end] {
		end++
	}
	for on := 0; end > 0 && isInWord(text[len(text)-end]) && (on < contextBytes || !utf8.RuneStart(text[len(text)-end])); on++ {
		end--
	}
	line := Line{Sign: sign, Start: text[:start], Mark: keepStart(text[start:len(text)-end], longMark), End: text[len(text)-end:]}
	if max(len(text), len(other)) > longLine {
		line.Start, line.End = keepEnd(line.Start, contextBytes), keepStart(line.End, contextBytes)
	}
	return line
}

func isInWord(b byte) bool {
	return b >= utf8.RuneSelf || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

func keepStart(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " ..."
}

func keepEnd(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "... " + strings.ToValidUTF8(text[len(text)-limit:], "")
}

// Texts returns both values, if the change replaces one text with another and either is too long to read in a line.
func (c Change) Texts() (before, after string, areLong bool) {
	if c.Op != Changed || json.Unmarshal(c.Old, &before) != nil || json.Unmarshal(c.New, &after) != nil {
		return "", "", false
	}
	isLong := func(text string) bool { return len(text) > longLine || strings.Contains(strings.TrimSpace(text), "\n") }
	return before, after, c.Abridged || isLong(before) || isLong(after)
}

// Within returns a change whose values take at most so many bytes. Of two long texts, it keeps what CompareTexts would show.
// Known secrets must be masked before, since a part of one is not recognised.
func (c Change) Within(limit int) Change {
	if len(c.Old)+len(c.New) <= limit {
		return c
	}
	before, after, areLong := c.Texts()
	if !areLong {
		return c.WithoutValues()
	}
	var old, now []string
	for _, line := range CompareTexts(before, after) {
		if line.Sign != "+" {
			old = append(old, line.Text())
		}
		if line.Sign != "-" {
			now = append(now, line.Text())
		}
	}
	before, after = strings.Join(old, "\n"), strings.Join(now, "\n")
	if c.Old, c.New, c.Abridged = showValue(before), showValue(after), true; before == after || len(c.Old)+len(c.New) > limit {
		return c.WithoutValues()
	}
	return c
}

// Difference returns the lines that show how two long texts differ, each with its sign, or none for any other change.
func (c Change) Difference() (lines []string) {
	before, after, areLong := c.Texts()
	if !areLong {
		return nil
	}
	for _, line := range CompareTexts(before, after) {
		lines = append(lines, fmt.Sprintf("%1s %s", line.Sign, Printable(line.Text())))
	}
	return lines
}
