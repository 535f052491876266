package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/scanning"
)

type scanCommand struct {
	cluster   clusterFlags
	sync      syncFlags
	terraform terraformFlags
	log       logFlags
	output    *output
	record    bool
	unmanaged bool
}

func newScan() *cobra.Command {
	c := &scanCommand{}
	command := &cobra.Command{
		Use:   "scan [--repo URL] [PATH...]",
		Short: "Compare Git with what is live, now",
		Long: `Compare the repository's tip with the cluster, Helm releases and Terraform. It needs no
daemon, only reads the workloads, and adds the result to the history. Without a PATH, it
scans all but those with drift: off. At a hub, it covers the fleet unless --cluster names one.
Without --repo, it reads the repository that the cluster follows.
Exits with 0 for no difference, 1 for differences, and 2 if anything is unknown or fails.
` + objectHelp,
		Example: `  holdfast scan --repo https://github.com/example/clusters
  holdfast scan --repo . apps infra/network --terraform -o markdown`,
		ValidArgsFunction: c.cluster.completeTargets,
		RunE:              func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.cluster.registerLabels(flags)
	c.sync.register(flags)
	c.terraform.register(flags)
	c.log.register(flags, "warn", "text")
	c.output = addOutput(flags, "text", "json", "markdown")
	flags.BoolVar(&c.record, "record", true, "add the scan to the history")
	flags.BoolVar(&c.unmanaged, "unmanaged", false, "also list what people have created in the namespaces that the paths declare")
	_ = flags.MarkHidden("change-source") // A scan takes nothing over.
	return command
}

func (c *scanCommand) run(ctx context.Context, args []string) error {
	log, logErr := c.log.logger()
	runner, runnerErr := c.terraform.runner()
	config, configErr := c.cluster.config()
	if err := cmp.Or(logErr, runnerErr, configErr); err != nil {
		return err
	}
	if c.sync.remote.URL == "" && runner != nil {
		return usage("%s, since a plan runs its code with your credentials", nameTheRepository)
	} else if err := c.cluster.checkNames(ctx); err != nil {
		return err
	}
	folders, err := c.cluster.pathsOf(ctx, args)
	if err != nil {
		return err
	}
	if c.cluster.assumeOwn(ctx); c.record {
		c.cluster.announce()
	}
	options, err := installation.Connect(config, c.cluster.Instance, log)
	if err != nil {
		return err
	}
	if options.Remote, err = c.sync.openStored(ctx, &c.cluster); err != nil {
		return err
	}
	defer func() { _ = options.Remote.Close() }()
	if options.Renderer, err = c.sync.renderer(); err != nil {
		return err
	}
	defer options.Renderer.Close()
	options.ConfigFile, options.Concurrency, options.Terraform = c.sync.configFile, c.sync.concurrency, runner
	options.Labels = c.cluster.labels
	what := preview.ScanOptions{Folders: folders, Record: c.record, Unmanaged: c.unmanaged}
	scan, err := scanning.Run(ctx, options, config, c.cluster.isNamed(), what, stderr)
	if err == nil {
		err = c.print(scan)
	}
	return cmp.Or(err, verdictOf(scan))
}

func verdictOf(scan plan.Scan) (verdict error) {
	for _, path := range scan.Paths {
		if path.Result == plan.Unchecked {
			return fmt.Errorf("not all of %s could be compared", fields.Printable(scan.Name(path)))
		} else if path.Result != plan.Clean {
			verdict = errDifferences
		}
	}
	return verdict
}

func (c *scanCommand) print(scan plan.Scan) error {
	switch c.output.chosen {
	case "json":
		return printJSON(scan)
	case "markdown":
		_, err := fmt.Fprint(stdout, report.ScanMarkdown(scan))
		return err
	}
	rows := []string{"PATH\tRESULT\tOBJECTS\tDRIFTED\tPENDING\tUNKNOWN"}
	for _, path := range scan.Paths {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d",
			fields.Printable(scan.Name(path)), path.Result, path.Objects,
			path.Count(plan.Drift), path.Count(plan.Skip), path.Count(plan.Unknown)))
	}
	tables.Rows(rows)
	printer := stepPrinter()
	printer.Indent = "  "
	for _, path := range scan.Paths {
		if len(path.Steps) > 0 {
			tables.Section(scan.Name(path) + ":")
			printer.Steps(path.Steps...)
		}
	}
	return nil
}
