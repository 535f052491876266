package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// samples are repeated measurements of one thing.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// unit says how samples are printed.
type unit struct {
	format, name string
	scale        float64
}

var (
	seconds      = unit{"%.2f", " s", 1}
	milliseconds = unit{"%.1f", " ms", 1000}
	mebibytes    = unit{"%.0f", " MiB", 1.0 / (1 << 20)}
	kibibytes    = unit{"%.0f", " KiB", 1.0 / (1 << 10)}
	plainCount   = unit{"%.0f", "", 1}
	fraction     = unit{"%.2f", "", 1}
)

func (u unit) print(s samples) string {
	number := func(value float64) string { return fmt.Sprintf(u.format, value*u.scale) }
	text := number(s.median()) + u.name
	if low, high := number(slices.Min(s)), number(slices.Max(s)); low != high {
		text += " (" + low + "-" + high + ")"
	}
	return text
}

// table collects the results, as Markdown.
type table struct{ rows []string }

func (t *table) row(cells ...string) {
	fmt.Fprintln(os.Stderr, "  "+strings.Join(cells, "  "))
	t.rows = append(t.rows, "| "+strings.Join(append(cells, "", "", "")[:4], "\t| ")+"\t|")
}

// note adds a figure that has no target.
func (t *table) note(measure string, u unit, s samples) { t.row(measure, u.print(s)) }

// limit adds a figure with an upper bound.
func (t *table) limit(measure string, u unit, s samples, most float64) {
	t.row(measure, u.print(s), "at most "+u.print(samples{most}), verdict(s.median() <= most))
}

// ratio adds a figure whose median is bounded by a multiple of another's.
func (t *table) ratio(measure string, u unit, s samples, most float64, baseName string, base samples) {
	ratio := s.median() / base.median()
	t.row(measure, u.print(s), fmt.Sprintf("at most %g x %s", most, baseName), fmt.Sprintf("%s: %.2f x", verdict(ratio <= most), ratio))
}

// against is ratio, or note where most is zero.
func (t *table) against(measure string, u unit, s samples, most float64, baseName string, base samples) {
	if most == 0 {
		t.note(measure, u, s)
	} else {
		t.ratio(measure, u, s, most, baseName, base)
	}
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func (t *table) print() {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	_, _ = fmt.Fprintln(out,
		"| Measure\t| Median (min-max)\t| Target\t| Result\t|\n| ---\t| ---\t| ---\t| ---\t|\n"+strings.Join(t.rows, "\n"))
	_ = out.Flush()
}
