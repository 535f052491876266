package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/ask"
)

func newRollback() *cobra.Command {
	r := &pathRequest{}
	var rollback ask.Rollback
	command := r.bind(&cobra.Command{
		Use:   "rollback PATH",
		Short: "Take a path back to its last healthy commit",
		Long: `Show what that changes, and wait until it is live and healthy. The rollback holds until a newer commit
changes the path, or until it is resumed. If the live commit is the last healthy one, it goes to the one before.`,
		Example: `  holdfast rollback apps/web
  holdfast rollback apps/web --to 1a2b3c4 --reason "1.5 leaks memory"
  holdfast rollback apps/web --pr`,
	}, func(ctx context.Context) error { return r.RollBack(ctx, rollback) })
	command.Flags().StringVar(&rollback.To, "to", "", "the commit's hash, or its first seven digits or more")
	command.Flags().StringVar(&rollback.Reason, "reason", "", "why, for the status and the history")
	command.Flags().BoolVar(&rollback.Propose, "pr", false,
		"also open the pull request that makes Git agree; keeps a rollback that is in force")
	timeout := command.Flags().Lookup("timeout")
	r.Timeout, timeout.DefValue = 10*time.Minute, "10m0s"
	return command
}
