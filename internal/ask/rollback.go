package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Rollback says where to, and why. Propose also asks for the pull request that makes Git agree.
type Rollback struct {
	To, Reason string
	Propose    bool
}

// RollBack returns once the earlier commit is live and healthy, or has failed.
func (a *Asker) RollBack(ctx context.Context, r Rollback) error {
	if !a.running {
		return errNoDaemon
	}
	if !r.Propose || r.To != "" || a.Path.Rollback() == nil {
		if err := a.start(ctx, r); err != nil {
			return err
		}
	}
	var unproposed error
	if r.Propose {
		unproposed = a.openPull(ctx)
	}
	return errors.Join(a.awaitLive(ctx), unproposed)
}

// start returns once the daemon has stored the rollback, and shows its plan.
func (a *Asker) start(ctx context.Context, r Rollback) error {
	if _, err := a.ask(ctx, state.Request{Action: state.Rollback, Revision: r.To, Reason: r.Reason}); err != nil {
		return err
	} else if err := a.refusals(); err != nil {
		return err
	}
	if a.print(a.answer.Plan.Steps); a.answer.Omitted > 0 {
		a.Out.Linef("and %s", count(a.answer.Omitted, "more step"))
	}
	if len(a.answer.Plan.Steps) > 0 {
		a.Out.Linef("")
	}
	a.Out.Linef("%s", a.answer.Summary)
	return nil
}

func (a *Asker) openPull(ctx context.Context) error {
	switch _, err := a.ask(ctx, state.Request{Action: state.ProposeRollback}); {
	case err != nil:
		return err
	case a.answer == nil || a.answer.URL == "":
		return fmt.Errorf("no pull request was opened; it was %w", a.refusals())
	}
	if a.Out.Linef("%s", a.answer.URL); len(a.answer.Refusals) > 0 {
		return errors.New("the pull request does not make Git agree in full:\n  " + strings.Join(a.answer.Refusals, "\n  "))
	}
	return nil
}

func (a *Asker) awaitLive(ctx context.Context) error {
	var path status.Path
	var failure error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, a.Timeout, true, func(ctx context.Context) (bool, error) {
		current, unread := a.current(ctx)
		if unread == nil {
			path = current
		}
		switch o, ready := path.Rollback(), path.Condition(status.Ready); {
		case unread != nil:
			return false, nil
		case o == nil:
			failure = errors.New("the rollback has ended, since a newer commit changes the path or it was resumed")
		case ready.Reason == status.RolledBack,
			ready.Reason == status.ConfigInvalid && path.Healthy && path.LastHealthyRevision == o.Revision:
			a.Out.Linef("%s is live and healthy at %s", path.Path, status.Abbreviate(o.Revision))
		case !ready.IsFinal() || ready.Reason == status.ConfigInvalid:
			return false, nil
		default:
			failure = fmt.Errorf("the rollback has failed (%s): %s", ready.Reason, ready.Message)
		}
		return true, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the rollback is not live after %s, and goes on: %s", a.Timeout, path.Condition(status.Ready).Message)
	}
	return cmp.Or(err, failure)
}
