package yamldoc

import (
	"bytes"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

var (
	parserPrefix   = lazy.MustCompile(`^yaml: (line \d+: )?`)
	conflictMarker = lazy.MustCompile(`(?m)^<<<<<<< `)
)

// syntaxProblem words a parser error. The parser's messages are fixed texts,
// but for the one about an unknown anchor, which may be a password that starts with "*".
func syntaxProblem(file string, text []byte, failed *yaml.Decoder, err error) error {
	if at := conflictMarker.FindIndex(text); at != nil {
		return textfile.Problemf(file, textfile.LineAt(text, at[0]), "the file holds a merge conflict; resolve it")
	}
	cause := parserPrefix.ReplaceAllString(err.Error(), "")
	line := faultLine(failed, cause)
	step := "check the indentation and quoting here"
	switch source := lineText(text, line); {
	case strings.Contains(cause, "unknown anchor"):
		cause, step = "an alias has no anchor", "define the anchor first, or quote a value that starts with *"
	case strings.Contains(source[:len(source)-len(strings.TrimLeft(source, " \t"))], "\t"):
		cause, step = "the line is indented with a tab", "indent with spaces"
	case strings.Contains(source, "\u00a0"):
		cause, step = "the line holds a no-break space", "replace it with an ordinary space"
	case strings.Contains(lineText(text, line-1), ":\u00a0"):
		line--
		cause, step = "the line holds a no-break space", "replace it with an ordinary space"
	case strings.HasPrefix(source, "```"):
		cause, step = "the line is a Markdown fence", "remove it"
	case strings.Contains(source, "{{"):
		step = "if this is a template, commit its output instead"
	}
	return textfile.Problemf(file, line, "invalid YAML: %s; %s", cause, step)
}

// faultLine returns the line at which a decoder has failed, or 0. Its error names only the start of the
// enclosing block, and counts that from 0 or from 1, so the position is read from the parser's own state.
func faultLine(failed *yaml.Decoder, cause string) int {
	state := func(names ...string) reflect.Value {
		value := reflect.ValueOf(failed)
		for _, name := range names {
			if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
				return reflect.Value{}
			}
			value = value.FieldByName(name)
		}
		return value
	}
	line := state("parser", "parser", "problem_mark", "line")
	switch context := state("parser", "parser", "context").String(); {
	case strings.Contains(cause, "control characters"):
		return 0 // They are found before any line is counted.
	case strings.Contains(cause, "unknown anchor"):
		line = state("parser", "event", "start_mark", "line")
	case strings.Contains(context, "quoted scalar"), strings.Contains(context, "simple key"):
		// A missing quote or colon is only noticed on a later line.
		line = state("parser", "parser", "context_mark", "line")
	}
	if !line.CanInt() {
		return 0
	}
	return int(line.Int()) + 1
}

func lineText(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
