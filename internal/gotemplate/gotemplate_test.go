package gotemplate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func run(text string) Output {
	params := Params{"name": "Feature/Cool.Stuff--now", "labels": map[string]string{"a": "b"}, "dict": Params{"z": 1.0, "a": 2.0}}
	return Run(Job{Texts: []string{text}, Params: []Params{params}})[0][0]
}

func TestFunctions(t *testing.T) {
	for text, want := range map[string]string{
		`{{normalize .name}}`:                  "feature-cool.stuff--now",
		`{{slugify .name}}`:                    "feature-cool-stuff-now",
		`{{slugify 15 .name}}`:                 "feature-cool",
		`{{slugify 15 false .name}}`:           "feature-cool-st",
		`{{slugify 3 .name}}`:                  "fea",
		`[{{index .labels "absent"}}]`:         "[]",
		`{{.absent}}`:                          "<no value>",
		`{{toYaml .dict}}`:                     "a: 2\nz: 1",
		`{{(fromYaml "a: {b: c}").a.b}}`:       "c",
		`{{fromYamlArray "[a, b]" | last}}`:    "b",
		`{{keys .dict}} {{values .dict}}`:      "[a z] [2 1]",
		`{{dig "dict" "q" "other" . | upper}}`: "OTHER",
	} {
		assert.Equal(t, Output{Text: want}, run(text), text)
	}
}

func TestNothingReadsTheEnvironmentTheClockOrChance(t *testing.T) {
	for _, name := range append([]string{"env", "expandenv", "getHostByName", "now", "date", "randAlpha", "uuidv4"}, unsteady...) {
		assert.Contains(t, run("{{if false}}{{"+name+"}}{{end}}").Problem, `function "`+name+`" not defined`)
	}
}

func TestOutputIsCapped(t *testing.T) {
	assert.Contains(t, run(`{{range 2000}}{{repeat 1000 "x"}}{{end}}`).Problem, "too long")
	result := Run(Job{Texts: []string{`{{repeat 1000000 "x"}}`}, Params: make([]Params, 40)})
	assert.Empty(t, result[0][0].Problem)
	assert.Contains(t, result[39][0].Problem, "too long")
}
