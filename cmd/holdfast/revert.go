package main

import "github.com/spf13/cobra"

func newRevert() *cobra.Command {
	r := &pathRequest{}
	return r.bind(&cobra.Command{
		Use:   "revert PATH",
		Short: "Undo a path's reported drift now",
		Long: "Ask the daemon to undo the path's drift, or the named object's, whatever its policy, " +
			"and to run a chart's\nfailed hook again. Exits with 1 if some drift stands.",
		Example: `  holdfast status apps/web
  holdfast revert apps/web`,
	}, r.Revert)
}
