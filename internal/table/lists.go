package table

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// JSON prints a value with indents.
func JSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Cells aligns texts that may hold anything. An empty cell shows a dash.
func (p Printer) Cells(rows [][]string) {
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for j, cell := range row {
			cells[j] = cmp.Or(fields.Printable(cell), "-")
		}
		lines[i] = strings.Join(cells, "\t")
	}
	p.Rows(lines)
}

// Remarks prints what bears on all of a cluster's paths, such as that its state is not current.
func (p Printer) Remarks(cluster status.Cluster) { p.remarks(cluster, "") }

// Checks prints a line for each check, and its next step under it.
func (p Printer) Checks(checks []status.Check) {
	isFleet := len(checks) > 0 && checks[0].Cluster != checks[len(checks)-1].Cluster
	rows := []string{"CHECK\tRESULT\tDETAIL"}
	for _, check := range checks {
		if isFleet {
			check.Name = check.Cluster + ": " + check.Name
		}
		rows = append(rows, fields.Printable(check.Name)+"\t"+fields.Printable(string(check.Result))+"\t"+fields.Printable(check.Message))
		if check.Next != "" {
			rows = append(rows, "\t\tnext: "+fields.Printable(check.Next))
		}
	}
	p.Rows(rows)
}

// History prints a line for each entry, and its details under it.
func (p Printer) History(entries []audit.Entry, isFleet bool) {
	rows := []string{"TIME\tTYPE\tPATH\tCOMMIT\tBY\tWHAT"}
	for _, entry := range entries {
		if isFleet {
			entry.Path = strings.TrimSpace(entry.Cluster + ": " + entry.Path)
		}
		cells := []string{
			entry.Time.Local().Format(time.DateTime), string(entry.Type), entry.Path,
			status.Abbreviate(entry.Revision), entry.Doer(), entry.Summary(),
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(fields.Printable(cell), "-")
		}
		rows = append(rows, strings.Join(cells, "\t"))
		for _, line := range entry.Details() {
			rows = append(rows, "\t\t\t\t\t  "+fields.Printable(line))
		}
	}
	p.Rows(rows)
}
