package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/sync"
)

type syncCommand struct {
	cluster clusterFlags
	sync    syncFlags
	log     logFlags
	output  *output
	report  bool
}

func newSync() *cobra.Command {
	c := &syncCommand{}
	command := &cobra.Command{
		Use:   "sync [--repo URL]",
		Short: "Sync once, then exit",
		Long: `Sync the repository's tip, and wait until every path is ready or has failed.
Where a daemon runs, ask it to sync instead. Exits with 1 unless all paths are ready.
Without --repo, it only asks the daemon.
With a token or an App, as for run, report the result as commit statuses and issues.`,
		Example: `  holdfast sync --repo https://github.com/example/clusters
  holdfast sync --repo . --context kind-dev -o json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.cluster.registerLabels(flags)
	c.sync.registerWriter(flags)
	flags.BoolVar(&c.report, "report", true, "set commit statuses and keep issues, where there is a token for the host")
	c.log.register(flags, "info", "text")
	c.output = addOutput(flags, "text", "json")
	return command
}

func (c *syncCommand) run(ctx context.Context) error {
	if c.sync.remote.URL == "" {
		return c.askDaemon(ctx)
	}
	remote, err := c.sync.open()
	if err != nil {
		return err
	}
	defer func() { _ = remote.Close() }()
	if c.cluster.Cluster, err = c.cluster.own(ctx); err != nil {
		return err
	}
	options, err := syncOptions(&c.cluster, &c.sync.renderFlags, &c.log)
	if err != nil {
		return err
	}
	defer options.Renderer.Close()
	if c.report {
		if options.Forge, err = c.sync.forge.target(remote.URL(), options.Logger); err != nil {
			return err
		}
	}
	c.cluster.announce()
	options.Concurrency, options.ChangeSource, options.SecondInstallation = c.sync.concurrency, c.sync.changeSource, c.sync.second
	result, err := sync.Run(ctx, options, remote)
	if result.Steps == nil || err != nil && len(result.Steps)+result.Unchanged == 0 {
		return err
	}
	if printErr := printPlan(result, c.output, true); err == nil {
		err = printErr
	}
	return err
}

func syncOptions(cluster *clusterFlags, render *renderFlags, log *logFlags) (options sync.Options, err error) {
	options = sync.Options{
		Namespace: cluster.Namespace, Cluster: cluster.Cluster, ClusterLabels: cluster.labels, ConfigFile: render.configFile,
	}
	if options.Logger, err = log.logger(); err != nil {
		return options, err
	}
	if options.Config, err = cluster.config(); err != nil {
		return options, err
	}
	options.Renderer, err = render.renderer()
	return options, err
}

func printPlan(result sync.Plan, format *output, done bool) error {
	if format.isJSON() {
		return printJSON(result)
	}
	if stepPrinter().Steps(result.Steps...); len(result.Steps) > 0 {
		stdout.Linef("")
	}
	_, err := fmt.Fprintln(stdout, result.Summary(done))
	return err
}
