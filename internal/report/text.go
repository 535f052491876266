package report

import (
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/shorten"
)

const (
	maxDescription = 140
	// maxWhole bounds the text that a description is cut from.
	maxWhole    = 3000
	maxCodeSpan = 500
	// maxLine is below 255, the longest fence that GitHub's Markdown counts.
	maxLine = 200
)

// describe fits text into the description of a commit status, where GitHub
// takes 140 characters and no 4-byte Unicode. Like code, it withholds what is still marked as quoted.
func describe(text string) string { return shorten.Line(text, maxDescription) }

func describeCause(heading, message string, limit int) string {
	return shorten.Cause(heading, message, limit)
}

func cut(text string, limit int) string { return shorten.End(text, limit) }

// code sets untrusted text as a Markdown code span, in which GitHub makes no
// mention, link or markup.
func code(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(fields.Printable(fields.Withhold(text)), "`", "'"))
	if text == "" {
		text = `""`
	}
	return "`" + cut(text, maxCodeSpan) + "`"
}

// fenced sets untrusted lines as a code block that none of them can end.
func fenced(language string, lines []string) string {
	var block strings.Builder
	for _, line := range lines {
		block.WriteString(fitLine(line) + "\n")
	}
	fence := "```"
	for strings.Contains(block.String(), fence) {
		fence += "`"
	}
	return fence + language + "\n" + block.String() + fence
}

// tidyBody undoes what an edit in the browser does to the line ends.
func tidyBody(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")) }

func fitLine(line string) string { return fields.Printable(cut(line, maxLine)) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func join[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ", ")
}

func shortHash(sha string) string { return sha[:min(len(sha), 7)] }

// timestamp is absolute, so that a text does not change as time passes.
func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
