package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/doctor"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func newDoctor() *cobra.Command {
	var cluster clusterFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation from end to end",
		Long: `Check the daemon, its rights, Git, the webhook's last delivery, the forge's permissions, admission,
keys and the paths, and give the next step for each failure. It changes nothing.
Exits with 1 if a check fails or cannot be made.`,
		Example: `  holdfast doctor
  holdfast doctor --cluster eu-1 -o json`,
		Args: cobra.NoArgs,
	}
	cluster.register(command.Flags())
	format := addOutput(command.Flags(), "text", "json")
	timeout := command.Flags().Duration("timeout", 45*time.Second, "how long to wait for the daemon")
	command.RunE = func(command *cobra.Command, _ []string) error {
		query, err := cluster.query()
		if err != nil {
			return err
		}
		stderr.Linef("Checking context %s (%s), namespace %s", cluster.destination.context, cluster.destination.server, cluster.Namespace)
		checks, err := doctor.Examine(command.Context(), query, *timeout)
		switch {
		case err != nil:
			return err
		case format.isJSON():
			err = printJSON(map[string][]status.Check{"checks": checks})
		default:
			tables.Checks(checks)
		}
		if slices.ContainsFunc(checks, func(check status.Check) bool { return check.Result.IsBad() }) {
			return errors.Join(err, errors.New("not all checks have passed"))
		}
		return err
	}
	return command
}
