package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/state"
)

type acceptRequest struct {
	pathRequest
	allClusters bool
}

func newAccept() *cobra.Command {
	r := &acceptRequest{}
	command := r.bind(&cobra.Command{
		Use:   "accept PATH [KIND/NAME]",
		Short: "Open a pull request that puts a path's drift into Git",
		Long: `Ask the daemon to open a pull request with the live values, and print its URL.
Exits with 1 if some drift is left out: a sensitive value, free text for a repository that is
not private, or what cannot be mapped back to a file.`,
		Example: `  holdfast accept apps/web
  holdfast accept apps/web Deployment/web`,
		Args: cobra.RangeArgs(1, 2),
	}, r.accept)
	command.Flags().BoolVar(&r.allClusters, "all-clusters", false, "change a folder although other clusters have it too")
	return command
}

func (r *acceptRequest) accept(ctx context.Context) error {
	if !r.running {
		return errNoDaemon
	}
	request := state.Request{
		Action: state.Accept, Path: r.path.Path, Covers: state.CoverageOf(r.path), Only: r.only, AllClusters: r.allClusters,
	}
	if _, err := r.ask(ctx, request); err != nil {
		return err
	}
	if r.answer != nil && r.answer.URL != "" {
		stdout.Linef("%s", r.answer.URL)
	}
	return r.refusals()
}
