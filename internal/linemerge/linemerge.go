// Package linemerge merges two changes of one text, line by line.
package linemerge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// diffTime bounds a comparison, which then takes all that is left for changed.
const diffTime = 2 * time.Second

// hunk replaces the ancestor's lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

// Merge makes both sides' changes to the ancestor. Where they change the same
// lines, theirs wins; where they add at the same place, theirs comes first. Both are conflicts.
func Merge(ancestor, ours, theirs string) (merged string, conflicted bool) {
	hunks := changes(ancestor, theirs)
	theirHunks := hunks
	for _, our := range changes(ancestor, ours) {
		overlaps := slices.ContainsFunc(theirHunks, func(their hunk) bool { return our.start < their.end && their.start < our.end })
		switch {
		case slices.Contains(theirHunks, our):
		case overlaps:
			conflicted = true
		default:
			conflicted = conflicted ||
				slices.ContainsFunc(theirHunks, func(their hunk) bool { return their.start == our.start && their.end == our.end })
			hunks = append(hunks, our)
		}
	}
	slices.SortStableFunc(hunks, func(a, b hunk) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	lines, at := slices.Collect(strings.Lines(ancestor)), 0
	for _, h := range hunks {
		out.WriteString(strings.Join(lines[at:h.start], "") + h.text)
		at = h.end
	}
	return out.String() + strings.Join(lines[at:], ""), conflicted
}

// Distance counts the lines that differ.
func Distance(a, b string) (distance int) {
	for _, h := range changes(a, b) {
		distance += max(h.end-h.start, countLines(h.text))
	}
	return distance
}

func changes(before, after string) (hunks []hunk) {
	at, open := 0, false
	for _, part := range diff.DoWithTimeout(before, after, diffTime) {
		if part.Type == diffmatchpatch.DiffEqual {
			at, open = at+countLines(part.Text), false
			continue
		}
		if !open {
			hunks, open = append(hunks, hunk{start: at, end: at}), true
		}
		if last := &hunks[len(hunks)-1]; part.Type == diffmatchpatch.DiffInsert {
			last.text += part.Text
		} else {
			at += countLines(part.Text)
			last.end = at
		}
	}
	return hunks
}

func countLines(text string) (count int) {
	for range strings.Lines(text) {
		count++
	}
	return count
}
