// Package shorten fits a message into the few characters of a commit status.
package shorten

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const (
	// Ellipsis stands wherever a description lacks something.
	Ellipsis = "…"
	// maxWord is what a long name or address is cut to when room is short.
	maxWord = 48
	// minPlace is what a cause leaves for the start of its message, which names the file or the object.
	minPlace = 28
)

// Line makes one line of text, without 4-byte Unicode or what is marked as quoted. It gives up the middle of long words, then the end.
func Line(text string, limit int) string {
	if text = oneLine(text); length(text) > limit {
		text = shortenWords(text)
	}
	return End(text, limit)
}

func oneLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == 4 {
			return '?'
		}
		return r
	}, fields.Printable(fields.Withhold(text)))
	return strings.Join(strings.Fields(text), " ")
}

// End shortens text to limit characters, the last of which then says so.
func End(text string, limit int) string {
	characters, last := 0, 0
	for at := range text {
		if characters++; characters > limit {
			return text[:last] + Ellipsis
		}
		last = at
	}
	return text
}

// adviceVerbs open the next step in Holdfast's messages, which read "place: cause; next step".
var adviceVerbs = []string{
	"add", "approve", "change", "check", "commit", "correct", "give", "grant", "install", "leave", "list", "move", "name", "pass",
	"push", "put", "raise", "remove", "rename", "run", "see", "set", "split", "use", "write",
}

// Cause is Line for a heading and the message of an error, whose cause comes after all that led to it.
// What goes first is further errors, then the advice, then the middle.
func Cause(heading, message string, limit int) string {
	if whole := oneLine(heading + message); length(whole) <= limit {
		return whole
	}
	lines := strings.Split(strings.TrimSpace(fields.Withhold(message)), "\n")
	end := 1
	for end < len(lines) && continues(lines[end-1], lines[end]) {
		end++
	}
	heading, first, rest := oneLine(heading)+" ", oneLine(strings.Join(lines[:end], " ")), ""
	if end < len(lines) {
		rest = fmt.Sprintf(" %s and %d more", Ellipsis, len(lines)-end)
	}
	room := max(limit-length(heading+rest), 2*minPlace)
	if at := strings.LastIndex(first, "; "); length(first) > room && at > 0 && isAdvice(first[at+2:]) {
		if first = first[:at]; rest == "" {
			rest, room = "; "+Ellipsis, room-3
		}
	}
	if length(first) > room {
		first = shortenWords(first)
	}
	return End(heading+keepCause(first, room)+rest, limit)
}

// continues tells the rest of an error, such as Helm's, from the next one, which begins with a place of its own.
func continues(before, line string) bool {
	return strings.HasSuffix(before, ":") || strings.TrimLeft(line, " \t") != line || !strings.Contains(line, ": ")
}

func isAdvice(clause string) bool {
	verb, _, _ := strings.Cut(clause, " ")
	return slices.Contains(adviceVerbs, verb)
}

// keepCause keeps as many of the last parts between colons as fit, and of the start what there is room for.
func keepCause(message string, room int) string {
	if length(message) <= room {
		return message
	}
	parts := strings.Split(message, ": ")
	from := len(parts) - 1
	if from == 0 {
		return cutMiddle(message, room)
	}
	for from > 1 && length(strings.Join(parts[from-1:], ": ")) <= room-minPlace {
		from--
	}
	place := strings.Join(parts[:from], ": ")
	cause := cutMiddle(strings.Join(parts[from:], ": "), room-min(minPlace, length(place)+2))
	return End(place, room-length(cause)-2) + ": " + cause
}

func shortenWords(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i] = cutMiddle(word, maxWord)
	}
	return strings.Join(words, " ")
}

func cutMiddle(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	end := (limit - 1) / 2
	return string(runes[:limit-1-end]) + Ellipsis + string(runes[len(runes)-end:])
}

func length(text string) int { return utf8.RuneCountInString(text) }
