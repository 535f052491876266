package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

type historyCommand struct {
	cluster      clusterFlags
	output       *output
	filter       audit.Filter
	types        []string
	since, until string
	limit        int
}

func newHistory() *cobra.Command {
	c := &historyCommand{}
	command := &cobra.Command{
		Use:   "history [PATH]",
		Short: "Show who changed what, and what Holdfast did",
		Long:  "Show the stored history, oldest first. A time is an age such as 90m or 7d, a date, or RFC 3339.",
		Example: `  holdfast history apps/web --since 24h
  holdfast history --user alice --type denial,unlock -o json
  holdfast history --object Deployment/web --limit 10`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.output = addOutput(flags, "text", "json")
	flags.StringVar(&c.filter.Object, "object", "", "only this NAME, KIND/NAME or KIND/NAMESPACE/NAME")
	flags.StringVar(&c.filter.User, "user", "", "only this user or field manager")
	flags.StringSliceVar(&c.types, "type", nil, "only these types: "+typeNames())
	flags.StringVar(&c.since, "since", "", "only from this time")
	flags.StringVar(&c.until, "until", "", "only up to this time")
	flags.IntVar(&c.limit, "limit", 0, "only the newest so many (default: all)")
	return command
}

func typeNames() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(audit.Types), "[]"), " ", ", ")
}

func (c *historyCommand) run(ctx context.Context, args []string) error {
	if err := c.completeFilter(args); err != nil {
		return err
	}
	stores, err := c.cluster.fleet(ctx)
	if err != nil {
		return err
	}
	var entries []audit.Entry
	for _, store := range stores {
		own, damage, err := store.ReadHistory(ctx)
		if err != nil {
			return err
		}
		for _, problem := range damage {
			stderr.Linef("note: some entries are missing: %s", problem)
		}
		entries = append(entries, own...)
	}
	slices.SortStableFunc(entries, func(a, b audit.Entry) int { return a.Time.Compare(b.Time) })
	entries = slices.DeleteFunc(entries, func(entry audit.Entry) bool { return !c.filter.Matches(entry) })
	if c.limit > 0 {
		entries = entries[max(len(entries)-c.limit, 0):]
	}
	if c.output.isJSON() {
		return printJSON(struct {
			Entries []audit.Entry `json:"entries"`
		}{append([]audit.Entry{}, entries...)})
	}
	return printHistory(entries, len(stores) > 1)
}

func (c *historyCommand) completeFilter(args []string) (err error) {
	if len(args) > 0 {
		c.filter.Path = config.CleanPath(args[0])
	}
	for _, name := range c.types {
		kind := audit.Type(strings.ToLower(name))
		if !slices.Contains(audit.Types, kind) {
			return usage("--type %q: choose among %s", name, typeNames())
		}
		c.filter.Types = append(c.filter.Types, kind)
	}
	if c.filter.Since, err = parseTime("--since", c.since); err == nil {
		c.filter.Until, err = parseTime("--until", c.until)
	}
	return err
}

// parseTime gives the zero time for an empty text.
func parseTime(flag, text string) (time.Time, error) {
	parsed, err := audit.ParseTime(text, time.Now())
	if err != nil {
		return parsed, usage("%s %q: %s", flag, text, err)
	}
	return parsed, nil
}

func printHistory(entries []audit.Entry, isFleet bool) error {
	if len(entries) == 0 {
		stderr.Linef("No entry matches.")
		return nil
	}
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
	tables.Rows(rows)
	return nil
}
