package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/audit"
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
		Long:  "Show the stored history, oldest first. A time is an age such as 90m or 7d, a date, or RFC 3339.\n" + objectHelp,
		Example: `  holdfast history apps/web --since 24h
  holdfast history --user alice --type denial,unlock -o json
  holdfast history --object Deployment/web --limit 10`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.cluster.completeTargets,
		RunE:              func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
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
	if err := c.completeFilter(); err != nil {
		return err
	}
	inspector, err := c.cluster.inspector(c.output)
	if err != nil {
		return err
	}
	return inspector.History(ctx, strings.Join(args, ""), c.filter, c.limit)
}

func (c *historyCommand) completeFilter() (err error) {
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
