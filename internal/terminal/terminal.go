// Package terminal is the one way to standard output and standard error. Names and messages come
// from repositories, clusters and servers, and none of them may steer the terminal that shows them.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// The process's two streams.
var (
	Stdout = open(os.Stdout)
	Stderr = open(os.Stderr)
)

// Writer passes text on as Escape leaves it. Each write must hold whole characters.
type Writer struct {
	out io.Writer
	// Interactive says that a person is likely to read the text as it is written.
	Interactive bool
	coloured    bool
}

func open(file *os.File) *Writer {
	interactive := term.IsTerminal(int(file.Fd()))
	return &Writer{out: file, Interactive: interactive, coloured: interactive && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// New returns a Writer without colours.
func New(out io.Writer) *Writer { return &Writer{out: out} }

func (w *Writer) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.out, Escape(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Linef writes one line, whatever the arguments hold. A reader that has gone is no reason to stop.
func (w *Writer) Linef(format string, args ...any) {
	_, _ = io.WriteString(w.out, OneLine(fmt.Sprintf(format, args...))+"\n")
}

// Colour is the number of one of the terminal's colours.
type Colour int

// The colours.
const (
	Red Colour = 31 + iota
	Green
	Yellow
	Blue
	Magenta
	Cyan
)

// Paint writes a text whose middle has a colour, where colours are wanted. No other escape code is ever written.
func (w *Writer) Paint(before string, colour Colour, middle, after string) {
	if middle = Escape(middle); w.coloured {
		middle = fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, middle)
	}
	_, _ = io.WriteString(w.out, Escape(before)+middle+Escape(after))
}

// Escape spells out control characters, but for newline and tab, and those that reorder text. It spells
// them as JSON does, so that JSON keeps its meaning. Bytes that are not UTF-8 become U+FFFD.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if needsEscape(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// OneLine is Escape for a name, which must not start a line or a column of its own either.
func OneLine(text string) string { return lineBreaks.Replace(Escape(text)) }

func needsEscape(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}
