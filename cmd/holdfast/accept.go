package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newAccept() *cobra.Command {
	r := &pathRequest{}
	var allClusters bool
	command := r.bind(&cobra.Command{
		Use:   "accept PATH [KIND/NAME]",
		Short: "Open a pull request that puts a path's drift into Git",
		Long: `Ask the daemon to open a pull request with the live values, and print its URL.
Exits with 1 if some drift is left out: a sensitive value, free text for a repository that is
not private, or what cannot be mapped back to a file.`,
		Example: `  holdfast accept apps/web
  holdfast accept apps/web Deployment/web`,
		Args: cobra.RangeArgs(1, 2),
	}, func(ctx context.Context) error { return r.Accept(ctx, allClusters) })
	command.Flags().BoolVar(&allClusters, "all-clusters", false, "change a folder although other clusters have it too")
	return command
}
