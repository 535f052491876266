package main

import "github.com/spf13/cobra"

func newApprove() *cobra.Command {
	r := &pathRequest{}
	return r.bind(&cobra.Command{
		Use:   "approve PATH",
		Short: "Release a path's held deletions and writes",
		Long: `Approve exactly what 'holdfast status PATH' lists as held now, or of that only the object that is named.
Where no daemon runs, the approval is stored for the next sync.
For a Terraform path, accept the state that was reported as lost as it is now.`,
		Example: `  holdfast status apps/web
  holdfast approve apps/web`,
	}, r.Approve)
}
