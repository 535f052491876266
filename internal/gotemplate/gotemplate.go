// Package gotemplate executes the Go templates of an ApplicationSet. A template can loop and allocate without end,
// so Run is for a render worker, which is stopped at its caps on time and memory.
package gotemplate

import (
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"
)

// The limits on a job.
const (
	Timeout      = 10 * time.Second
	MaxTextBytes = 1 << 20
	MaxJobBytes  = 32 << 20
)

// Params is what a template calls dot. It holds what JSON decodes to, and maps of strings, whose missing keys read as "".
type Params = map[string]any

func init() {
	gob.Register(map[string]any{})
	gob.Register(map[string]string{})
	gob.Register([]any{})
}

// Job asks for each of the texts with each set of parameters. The same job always has the same result.
type Job struct {
	Texts  []string
	Params []Params
	// Options are those of text/template.
	Options []string
}

// Result has a row for each set of parameters, and in that an output for each text.
type Result [][]Output

// Output is what one text gave.
type Output struct {
	Text, Problem string
}

// LacksKey reports whether the text failed because of the option missingkey=error.
func (o Output) LacksKey() bool { return strings.Contains(o.Problem, "no entry for key") }

// IsOption reports whether text/template has the option.
func IsOption(option string) bool {
	return slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}, option)
}

// Run carries out a job whose options pass IsOption.
func Run(job Job) Result {
	result, left, funcs := make(Result, len(job.Params)), MaxJobBytes, functions()
	parsed, problems := make([]*template.Template, len(job.Texts)), make([]error, len(job.Texts))
	for i, text := range job.Texts {
		parsed[i], problems[i] = template.New("text").Funcs(funcs).Option(job.Options...).Parse(text)
	}
	for row, params := range job.Params {
		result[row] = make([]Output, len(job.Texts))
		for i := range job.Texts {
			out, err := &capped{left: &left}, problems[i]
			if err == nil {
				err = parsed[i].Execute(out, fresh(params))
			}
			if err != nil {
				result[row][i].Problem = fmt.Sprintf("%.300s", strings.TrimPrefix(err.Error(), "template: "))
			} else {
				result[row][i].Text = out.text.String()
			}
		}
	}
	return result
}

// fresh copies a value, so that no text sees what another has set. It also restores the empty lists, which gob makes nil.
func fresh(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			copied[key] = fresh(item)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = fresh(item)
		}
		return copied
	}
	return value
}

var errTooLong = errors.New("the output is too long; the limit is 1 MiB for a text, and 32 MiB for a generator")

type capped struct {
	text strings.Builder
	left *int
}

func (c *capped) Write(data []byte) (int, error) {
	if len(data) > *c.left || c.text.Len()+len(data) > MaxTextBytes {
		return 0, errTooLong
	}
	*c.left -= len(data)
	return c.text.Write(data)
}
