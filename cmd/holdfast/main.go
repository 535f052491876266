// Holdfast keeps a Kubernetes cluster matching a Git repository, and handles
// drift as each path's policy says.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/logging"
	"github.com/holdfast-gitops/holdfast/render"
)

func main() {
	render.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx))
}

// errDifferences makes diff and scan exit with 1, and prints nothing.
var errDifferences = errors.New("there are differences")

// loggedError is a failure that the log has told of already.
type loggedError struct{ error }

const (
	exitFailure = 1
	// exitTrouble is for wrong usage, and for any error of a command whose 1 means differences.
	exitTrouble = 2
)

func execute(ctx context.Context) int {
	started := false
	root := newRoot()
	_, _ = logging.New("warn", "text") // Libraries log even where a command does not. These arguments are valid.
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := flagsFromEnvironment(command.Flags())
		started = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDifferences):
		return exitFailure
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		stderr.Linef("holdfast: interrupted")
	case !errors.As(err, new(loggedError)):
		_, _ = fmt.Fprintln(stderr, "holdfast:", err) // It has a line for each problem.
	}
	if !started || errors.As(err, new(usageError)) {
		stderr.Linef("See '%s --help'.", command.CommandPath())
		return exitTrouble
	}
	if command.Name() == "diff" || command.Name() == "scan" {
		return exitTrouble
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "Keep a Kubernetes cluster matching a Git repository",
		Long: `Holdfast keeps a Kubernetes cluster matching a Git repository, and reports or
reverts drift as each path's policy in holdfast.yaml says.

Every flag can also be set as HOLDFAST_<FLAG>, as in HOLDFAST_REPO for --repo.`,
		Example: `  holdfast init
  holdfast validate .
  holdfast diff .
  holdfast run --repo https://github.com/example/clusters
  holdfast status
  holdfast why deploy/web`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.AddCommand(newRun(), newSync(), newRender(), newValidate(), newPaths(), newDiff(), newScan(),
		newStatus(), newWhy(), newDoctor(), newHealth(), newHistory(), newRunner(), newVersion())
	root.AddCommand(newApprove(), newRevert(), newAccept(), newUnlock(), newLock(), newSuspend(), newPause(), newPin(), newResume())
	root.AddCommand(newRollback())
	root.AddCommand(newInit(), newInstall(), newUninstall())
	completeClusters(root)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(holdfast completion bash)\n  holdfast completion zsh > \"${fpath[1]}/_holdfast\""
	}
	return root
}
