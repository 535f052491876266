package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

type rollbackRequest struct {
	pathRequest
	to, reason string
	propose    bool
}

func newRollback() *cobra.Command {
	r := &rollbackRequest{}
	command := r.bind(&cobra.Command{
		Use:   "rollback PATH",
		Short: "Take a path back to its last healthy commit",
		Long: `Show what that changes, and wait until it is live and healthy. The rollback holds until a newer commit
changes the path, or until it is resumed. If the live commit is the last healthy one, it goes to the one before.`,
		Example: `  holdfast rollback apps/web
  holdfast rollback apps/web --to 1a2b3c4 --reason "1.5 leaks memory"
  holdfast rollback apps/web --pr`,
	}, r.rollBack)
	command.Flags().StringVar(&r.to, "to", "", "the commit's hash, or its first seven digits or more")
	command.Flags().StringVar(&r.reason, "reason", "", "why, for the status and the history")
	command.Flags().BoolVar(&r.propose, "pr", false, "also open the pull request that makes Git agree; keeps a rollback that is in force")
	timeout := command.Flags().Lookup("timeout")
	r.timeout, timeout.DefValue = 10*time.Minute, "10m0s"
	return command
}

func (r *rollbackRequest) rollBack(ctx context.Context) error {
	if !r.running {
		return errNoDaemon
	}
	if !r.propose || r.to != "" || r.path.Rollback() == nil {
		if err := r.start(ctx); err != nil {
			return err
		}
	}
	var unproposed error
	if r.propose {
		unproposed = r.openPull(ctx)
	}
	return errors.Join(r.awaitLive(ctx), unproposed)
}

// start returns once the daemon has stored the rollback, and shows its plan.
func (r *rollbackRequest) start(ctx context.Context) error {
	if _, err := r.ask(ctx, state.Request{Action: state.Rollback, Path: r.path.Path, Revision: r.to, Reason: r.reason}); err != nil {
		return err
	} else if err := r.refusals(); err != nil {
		return err
	}
	if stepPrinter().Steps(r.answer.Plan.Steps...); r.answer.Omitted > 0 {
		stdout.Linef("and %s", count(r.answer.Omitted, "more step"))
	}
	if len(r.answer.Plan.Steps) > 0 {
		stdout.Linef("")
	}
	stdout.Linef("%s", r.answer.Summary)
	return nil
}

func (r *rollbackRequest) openPull(ctx context.Context) error {
	switch _, err := r.ask(ctx, state.Request{Action: state.ProposeRollback, Path: r.path.Path}); {
	case err != nil:
		return err
	case r.answer == nil || r.answer.URL == "":
		return fmt.Errorf("no pull request was opened; it was %w", r.refusals())
	}
	if stdout.Linef("%s", r.answer.URL); len(r.answer.Refusals) > 0 {
		return errors.New("the pull request does not make Git agree in full:\n  " + strings.Join(r.answer.Refusals, "\n  "))
	}
	return nil
}

func (r *rollbackRequest) awaitLive(ctx context.Context) error {
	var path status.Path
	var failure error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, r.timeout, true, func(ctx context.Context) (bool, error) {
		cluster, unread := r.store.ReadStatus(ctx)
		if unread == nil {
			path, _ = findPath(cluster, r.path.Path)
		}
		switch o, ready := path.Rollback(), path.Condition(status.Ready); {
		case unread != nil:
			return false, nil
		case o == nil:
			failure = errors.New("the rollback has ended, since a newer commit changes the path or it was resumed")
		case ready.Reason == status.RolledBack,
			ready.Reason == status.ConfigInvalid && path.Healthy && path.LastHealthyRevision == o.Revision:
			stdout.Linef("%s is live and healthy at %s", path.Path, status.Abbreviate(o.Revision))
		case !ready.IsFinal() || ready.Reason == status.ConfigInvalid:
			return false, nil
		default:
			failure = fmt.Errorf("the rollback has failed (%s): %s", ready.Reason, ready.Message)
		}
		return true, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the rollback is not live after %s, and goes on: %s", r.timeout, path.Condition(status.Ready).Message)
	}
	return cmp.Or(err, failure)
}
