package report

import (
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// ScanMarkdown sets a scan for a page or a comment. Text from a cluster stays text, and leaves as each path allows.
func ScanMarkdown(scan plan.Scan) string {
	table := []string{"| Path | Result | Objects | Drifted | Pending | Unknown |", "|---|---|---|---|---|---|"}
	var sections []string
	for _, path := range scan.Paths {
		table = append(table, fmt.Sprintf("| %s | %s | %d | %d | %d | %d |",
			strings.ReplaceAll(code(scan.Name(path)), "|", `\|`), path.Result, path.Objects,
			path.Count(plan.Drift), path.Count(plan.Skip), path.Count(plan.Unknown)))
		var lines []string
		for _, step := range path.Steps {
			lines = append(lines, stepLines(step.Exposed(path.ShowValues.Exposure(true)))...)
		}
		if len(lines) > 0 {
			sections = append(sections, "### "+code(scan.Name(path)), fenced("diff", lines))
		}
	}
	when := fmt.Sprintf("Commit %s, at %s.", shortHash(scan.Revision), timestamp(scan.Time))
	head := []string{"## Scan of cluster " + code(scan.Cluster), when, strings.Join(table, "\n")}
	if hidesSomething(sections) {
		sections = append(sections, "For what is hidden, run `holdfast scan` without `-o markdown`.")
	}
	return strings.Join(append(head, sections...), "\n\n") + "\n"
}
