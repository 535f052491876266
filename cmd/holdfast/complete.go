package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// completionTime is as long as a key press may hang on a cluster that does not answer.
const completionTime = 5 * time.Second

// complete offers what list finds with the flags so far, and nothing if that fails.
func (f *clusterFlags) complete(command *cobra.Command, list func(context.Context, lookup.Query) []string) []string {
	ctx, cancel := context.WithTimeout(command.Context(), completionTime)
	defer cancel()
	if flagsFromEnvironment(command.Flags()) != nil {
		return nil
	}
	query, err := f.query()
	if err != nil {
		return nil
	}
	return list(ctx, query)
}

// completeTargets offers paths and objects, for as long as the command takes another argument.
func (f *clusterFlags) completeTargets(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if command.ValidateArgs(append(args, typed)) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// A command that takes two, and no third, takes an object of the path.
	within := ""
	if len(args) == 1 && command.ValidateArgs([]string{"", "", ""}) != nil {
		within = args[0]
	}
	offers := f.complete(command, func(ctx context.Context, q lookup.Query) []string { return q.Complete(ctx, typed, within) })
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// completeClusters gives --cluster the live names, in each command that talks to a cluster.
func completeClusters(root *cobra.Command) {
	for _, command := range root.Commands() {
		flags := command.Flags()
		if flags.Lookup("kubeconfig") == nil {
			continue
		}
		complete := func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			_ = flagsFromEnvironment(flags) // It is judged again below.
			f := clusterFlags{flags: flags}
			f.kubeconfig, _ = flags.GetString("kubeconfig")
			f.context, _ = flags.GetString("context")
			f.Namespace, _ = flags.GetString("namespace")
			f.Cluster = resource.DefaultCluster
			return f.complete(command, func(ctx context.Context, q lookup.Query) []string { return lookup.Offer(q.Names(ctx), typed) }),
				cobra.ShellCompDirectiveNoFileComp
		}
		_ = command.RegisterFlagCompletionFunc("cluster", complete) // The flag comes with --kubeconfig.
	}
}
