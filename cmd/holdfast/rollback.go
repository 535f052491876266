package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

type rollbackRequest struct {
	pathRequest
	to, reason string
}

func newRollback() *cobra.Command {
	r := &rollbackRequest{}
	command := r.bind(&cobra.Command{
		Use:   "rollback PATH",
		Short: "Take a path back to its last healthy commit",
		Long: `Show what that changes, and wait until it is live and healthy. The rollback holds until a newer commit
changes the path, or until it is resumed. If the live commit is the last healthy one, it goes to the one before.`,
		Example: `  holdfast rollback apps/web
  holdfast rollback apps/web --to 1a2b3c4 --reason "1.5 leaks memory"`,
	}, r.rollBack)
	command.Flags().StringVar(&r.to, "to", "", "the commit's hash, or its first seven digits or more")
	command.Flags().StringVar(&r.reason, "reason", "", "why, for the status and the history")
	timeout := command.Flags().Lookup("timeout")
	r.timeout, timeout.DefValue = 10*time.Minute, "10m0s"
	return command
}

func (r *rollbackRequest) rollBack(ctx context.Context) error {
	if !r.running {
		return errNoDaemon
	}
	after, err := r.ask(ctx, state.Request{Action: state.Rollback, Path: r.path.Path, Revision: r.to, Reason: r.reason})
	if err == nil {
		err = r.refusals()
	}
	if err != nil {
		return err
	}
	return r.awaitLive(ctx, after)
}

func (r *rollbackRequest) awaitLive(ctx context.Context, path status.Path) error {
	var failure error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, r.timeout, true, func(ctx context.Context) (bool, error) {
		if cluster, err := r.store.ReadStatus(ctx); err == nil {
			path, _ = findPath(cluster, r.path.Path)
		}
		i := slices.IndexFunc(path.Overrides, func(o status.Override) bool { return o.Kind == status.RolledBack })
		switch ready := path.Condition(status.Ready); {
		case i < 0:
			failure = errors.New("the rollback has ended, since a newer commit changes the path or it was resumed")
		case ready.Reason == status.RolledBack,
			ready.Reason == status.ConfigInvalid && path.Healthy && path.LastHealthyRevision == path.Overrides[i].Revision:
			stdout.Linef("%s is live and healthy at %s", path.Path, status.Abbreviate(path.Overrides[i].Revision))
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
