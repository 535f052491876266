// Package table prints the status and other lists for people.
package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/outline"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// Printer writes to a terminal, or to what stands in for one.
type Printer struct{ Out *terminal.Writer }

// Status prints a line for each path, then whatever needs more than a line.
func (p Printer) Status(clusters []status.Cluster, namespace string) {
	var paths []status.Path
	for _, cluster := range clusters {
		paths = append(paths, cluster.Paths...)
	}
	isFleet := len(clusters) > 1
	if len(paths) == 0 {
		p.Out.Linef("Nothing has been synced yet in namespace %s.", namespace)
	} else {
		p.paths(paths, isFleet)
	}
	for _, cluster := range clusters {
		prefix := ""
		if isFleet {
			prefix = cluster.Cluster + ": "
		}
		p.remarks(cluster, prefix)
		for path := range outline.Of(cluster.Paths, pathNames) {
			p.details(path, prefix)
		}
	}
}

func (p Printer) remarks(cluster status.Cluster, prefix string) {
	if cluster.Left {
		p.Section(prefix + "The cluster has left the hub. Its objects and its state stay.")
		return
	}
	if cluster.Unreachable != "" {
		p.Section(prefix+"The cluster cannot be reached:", cluster.Unreachable)
	}
	if cluster.Refused != "" {
		p.Section(prefix+"The hub does not serve the cluster:", cluster.Refused)
	}
	if cluster.FetchError != "" {
		p.Section(prefix+"The repository cannot be read:", cluster.FetchError)
	}
	if cluster.ConfigError != "" {
		p.Section(prefix+"Commit "+status.Abbreviate(cluster.Revision)+" deploys nothing:", cluster.ConfigError)
	}
	if slices.ContainsFunc(cluster.Paths,
		func(path status.Path) bool { return path.Condition(status.Synced).Reason == status.NotRunning }) {
		p.Section(prefix + "No daemon is running, so drift is not watched.")
	}
	if len(cluster.Notes) > 0 {
		p.Section(prefix+"Notes:", cluster.Notes...)
	}
}

func (p Printer) paths(paths []status.Path, isFleet bool) {
	rows := []string{"PATH\tREADY\tREASON\tREVISION\tOBJECTS\tPOLICY\tDRIFT"}
	if isFleet {
		rows[0] = "CLUSTER\t" + rows[0]
	}
	for path, depth := range outline.Of(paths, pathNames) {
		ready := path.Condition(status.Ready)
		row := strings.Join([]string{
			strings.Repeat("  ", depth) + fields.Printable(path.Path), string(ready.Status), string(ready.Reason),
			cmp.Or(status.Abbreviate(path.Revision), "-"), strconv.Itoa(path.Objects), string(path.Drift), driftCell(path),
		}, "\t")
		if isFleet {
			row = fields.Printable(path.Cluster) + "\t" + row
		}
		rows = append(rows, row)
	}
	p.Rows(rows)
}

type pathName struct{ cluster, path string }

func pathNames(path status.Path) (own, parent pathName) {
	return pathName{path.Cluster, path.Path}, pathName{path.Cluster, path.Parent}
}

// Rows aligns the columns, which tabs part.
func (p Printer) Rows(rows []string) {
	table := tabwriter.NewWriter(p.Out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush()
}

func driftCell(path status.Path) string {
	switch {
	case path.Drift == config.DriftOff:
		return "-"
	case len(path.Drifted) > 0:
		return objects(len(path.Drifted))
	case !path.Clean() || path.Condition(status.Synced).Reason == status.NotRunning:
		return "unknown"
	}
	return "none"
}

func (p Printer) details(path status.Path, prefix string) {
	var lines []string
	ready, synced := path.Condition(status.Ready), path.Condition(status.Synced)
	if ready.Reason != status.ConfigInvalid && ready.Message != "" {
		lines = append(lines, ready.Message)
	}
	for _, override := range path.Overrides {
		if text := override.String(); !strings.HasSuffix(ready.Message, text) {
			lines = append(lines, text)
		}
	}
	if synced.Reason == status.BlockActsAsRevert || synced.Reason == status.Observed {
		lines = append(lines, synced.Message)
	}
	if len(path.Unknown) > 0 {
		lines = append(lines, fmt.Sprintf("%s cannot be checked: %s", objects(len(path.Unknown)), path.Unknown[0].Message))
	}
	if !path.NextScan.IsZero() && path.Drift != config.DriftOff {
		lines = append(lines, "next scan: "+path.NextScan.Format("2006-01-02 15:04:05 UTC"))
	}
	for _, overwritten := range path.Overwritten {
		lines = append(lines, fmt.Sprintf("commit %s overwrote a hand edit of %s", status.Abbreviate(path.ChangedRevision), overwritten.ID))
	}
	for _, source := range path.Sources {
		lines = append(lines, "source: "+source.Source+" at "+source.Revision)
	}
	for _, note := range path.Notes {
		lines = append(lines, "note: "+note)
	}
	if path.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("%d more entries did not fit the stored status; `holdfast diff` shows all", path.Omitted))
	}
	if steps := plan.Outstanding(path, false); len(lines)+len(steps) > 0 {
		p.Section(prefix+path.Path+":", lines...)
		plan.Printer{Out: p.Out, Indent: "  ", Now: time.Now()}.Steps(steps...)
	}
}

// Section indents the texts under a title, after an empty line.
func (p Printer) Section(title string, texts ...string) {
	p.Out.Linef("")
	p.Out.Linef("%s", title)
	for _, text := range texts {
		for line := range strings.Lines(text) {
			p.Out.Linef("  %s", strings.TrimSuffix(line, "\n"))
		}
	}
}

func objects(count int) string {
	if count == 1 {
		return "1 object"
	}
	return strconv.Itoa(count) + " objects"
}
