package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/inspect"
)

func newStatus() *cobra.Command {
	var cluster clusterFlags
	var options inspect.StatusOptions
	command := &cobra.Command{
		Use:   "status [PATH]",
		Short: "Show what the daemon stored",
		Long: `Show each path's commit, conditions, drift and held deletions, and for one path its objects with
their health and images. With --wait, first wait until the commit, or a descendant, is live and
healthy in all the paths. Exit with 1 if it has failed or is kept back.
Without --cluster, it covers every cluster whose state is in the namespace.
` + objectHelp,
		Example: `  holdfast status
  holdfast status apps/web -o json
  holdfast status deploy/web --watch
  git push && holdfast status --wait --revision "$(git rev-parse HEAD)"`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cluster.completeTargets,
	}
	flags := command.Flags()
	cluster.register(flags)
	format := addOutput(flags, "text", "json")
	flags.BoolVar(&options.Wait, "wait", false, "wait until the commit is live and healthy, has failed or is kept back")
	flags.BoolVarP(&options.Watch, "watch", "w", false, "print each change, until interrupted or, with --wait, until the result")
	flags.StringVar(&options.Revision, "revision", "", "with --wait, the commit to wait for (default: the newest that the daemon has seen)")
	flags.DurationVar(&options.Timeout, "timeout", 10*time.Minute, "time limit of --wait and, if it is given, of --watch")
	command.RunE = func(command *cobra.Command, args []string) error {
		if options.Revision != "" && !options.Wait {
			return usage("--revision needs --wait")
		}
		if options.Target = strings.Join(args, ""); !options.Wait && !flags.Changed("timeout") && os.Getenv("HOLDFAST_TIMEOUT") == "" {
			options.Timeout = 0
		} else if options.Timeout <= 0 {
			return usage("--timeout must be above zero")
		}
		inspector, err := cluster.inspector(format)
		if err != nil {
			return err
		}
		return inspector.Status(command.Context(), options)
	}
	return command
}

func newWhy() *cobra.Command {
	var cluster clusterFlags
	command := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show where an object comes from, and what has happened to it",
		Long: `Show the path, file and commit of an object, with its health, drift and recent history.
Name it as kubectl does, or as KIND/NAMESPACE/NAME. A pod stands for its workload. It also takes a path.`,
		Example: `  holdfast why deploy/web
  holdfast why cm/shop/settings -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.completeTargets,
	}
	cluster.register(command.Flags())
	format := addOutput(command.Flags(), "text", "json")
	limit := command.Flags().Uint16("limit", 10, "how many entries of the history to show")
	command.RunE = func(command *cobra.Command, args []string) error {
		inspector, err := cluster.inspector(format)
		if err != nil {
			return err
		}
		return inspector.Why(command.Context(), args[0], int(*limit))
	}
	return command
}

func (f *clusterFlags) inspector(format *output) (inspect.Inspector, error) {
	query, err := f.query()
	return inspect.Inspector{
		Query: query, Context: f.destination.context, Server: f.destination.server, Flags: f.kubeWords(),
		JSON: format.isJSON(), Out: stdout, Remarks: stderr,
	}, err
}
