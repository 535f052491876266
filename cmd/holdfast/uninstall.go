package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/install"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func newUninstall() *cobra.Command {
	var cluster clusterFlags
	var removal install.Removal
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the daemon from a cluster, and leave the workloads",
		Long: `Stop the daemon in --namespace and wait for that, then remove its admission
webhook, its rights and the rest of its manifests. A hub's members stop denying
edits too.

The workloads, the namespace and your own Secrets stay. So does the state, which
holds the passwords that charts generated; a later install takes it up again.`,
		Example: `  holdfast uninstall
  holdfast uninstall --namespace holdfast-staging --delete-state`,
		Args: cobra.NoArgs,
	}
	cluster.register(command.Flags())
	command.Flags().BoolVar(&removal.DeleteState, "delete-state", false,
		"also delete the state of every cluster in the namespace, with the values that charts generated")
	command.Flags().DurationVar(&removal.Timeout, "timeout", 2*time.Minute, "how long to wait for the daemon to stop")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if removal.Timeout <= 0 {
			return usage("--timeout must be above zero")
		}
		if cluster.Cluster != resource.DefaultCluster || command.Flags().Changed("cluster") {
			removal.Cluster = cluster.Cluster
		}
		cluster.assumeOwn(command.Context())
		site, err := cluster.site()
		if err != nil {
			return err
		}
		removed, err := site.Remove(command.Context(), removal)
		if err != nil {
			return err
		}
		if removed.Objects == 0 {
			if err := cluster.checkNames(command.Context()); err != nil {
				return err
			}
			stdout.Linef("nothing to remove in namespace %s; --namespace and --context choose another installation", cluster.Namespace)
		} else {
			stdout.Linef("removed %s; the workloads and namespace %s stay", count(removed.Objects, "object"), cluster.Namespace)
		}
		var notes []string
		if removed.StateKept {
			notes = append(notes, "the state is kept for a later install; "+
				"--delete-state deletes it, with the passwords that charts generated")
		}
		for _, binding := range removed.Bindings {
			notes = append(notes, binding.String()+" still names the daemon's account, and is not from the manifests; "+
				"delete it if nothing else needs it")
		}
		for _, problem := range removed.Blocked {
			notes = append(notes, problem.Error())
		}
		printNotes(notes)
		return nil
	}
	return command
}
