package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	maxReason   = 500
	expiryCheck = 250 * time.Millisecond
)

// overrides carries out the requests that start or end one.
type overrides struct {
	cluster  *installation.Cluster
	outcomes requestOutcomes
}

// refusal is a request that is wrong, and no use to try again.
type refusal struct{ error }

func (o *overrides) carryOutOnce(ctx context.Context, outcome *requestOutcome, request state.Request) (*state.Answer, error) {
	return outcome.once(func() (*state.Answer, error) {
		answer := &state.Answer{}
		err := o.carryOut(ctx, request, outcome.filed, answer)
		if _, refused := errors.AsType[refusal](err); refused {
			o.cluster.Logger.Warn("refused a request", zap.String("action", string(request.Action)),
				zap.String("path", request.Path), zap.Error(err))
			return &state.Answer{Refusals: []string{err.Error()}}, nil
		} else if err != nil {
			return nil, err
		}
		return answer, nil
	})
}

func (o *overrides) carryOut(ctx context.Context, request state.Request, filed time.Time, answer *state.Answer) (err error) {
	reason := fields.Printable(request.Reason[:min(len(request.Reason), maxReason)])
	asked := status.Override{User: request.User, Since: time.Now().UTC(), Reason: reason}
	// One that waited for the daemon counts from when it was asked for.
	if waited := o.cluster.Store.Since(filed); waited > 10*time.Second {
		asked.Since = asked.Since.Add(-waited)
	}
	if request.Path != state.AllPaths || request.Action != state.Pause && request.Action != state.Resume {
		if asked.Object, err = findObject(o.cluster.View(), request.Path, request.Only); err != nil {
			return refusal{err}
		}
	}
	if request.Action == state.Rollback {
		// Its author waits, so it is refused where a pin would wait for Git.
		if err = o.planRollback(ctx, request, &asked, answer); err != nil && ctx.Err() == nil {
			err = refusal{err}
		}
	}
	if request.Action == state.Pin {
		asked.Revision, err = o.findCommit(ctx, request.Path, request.Revision)
	}
	if err != nil {
		return err
	}
	changed, err := o.cluster.ChangeOverrides(ctx, func(v *managed.View) (state.Overrides, []audit.Entry) {
		return pathplan.Override(v.Overrides, request, asked)
	})
	if !changed && request.Path != state.AllPaths {
		show := o.cluster.View().Command("status", request.Path)
		return refusal{fmt.Errorf("there is nothing to %s; `%s` shows what is in force", request.Action, show)}
	}
	if err == nil {
		if err := o.cluster.AwaitEnforcement(ctx); err != nil {
			return refusal{err}
		}
	}
	return err
}

// findCommit returns the full hash of a commit of the followed ref, since any other would be one that nobody reviewed.
// For one at which the path was lately healthy, it needs no network.
func (o *overrides) findCommit(ctx context.Context, path, digits string) (string, error) {
	for _, version := range o.cluster.View().Path(path).Outcome.Versions {
		if len(digits) >= len(status.Abbreviate(version.Revision)) && strings.HasPrefix(version.Revision, strings.ToLower(digits)) {
			return version.Revision, nil
		}
	}
	revision, err := o.cluster.Remote.Ancestor(ctx, digits)
	if errors.Is(err, source.ErrNotAncestor) {
		return "", refusal{err}
	}
	return revision, err
}

// findObject gives the zero ID for an empty name.
func findObject(v *managed.View, path, name string) (resource.ID, error) {
	p := v.Path(path)
	if p == nil {
		return resource.ID{}, fmt.Errorf("there is no path %q", path)
	} else if name == "" {
		return resource.ID{}, nil
	}
	switch found := p.Select(func(obj managed.Object) bool { return obj.ID.IsNamed(name) }); len(found) {
	case 0:
		return resource.ID{}, fmt.Errorf("%s has no object %s; write its kind in full, as in Deployment/web", path, name)
	case 1:
		return found[0].ID, nil
	}
	return resource.ID{}, fmt.Errorf("%s has several objects %s; write KIND/NAMESPACE/NAME", path, name)
}

func (e *Engine) expireOverrides() {
	for ; e.ctx.Err() == nil; retry.Sleep(e.ctx, expiryCheck) {
		e.endExpiredOverrides()
	}
}

// endExpiredOverrides ends the unlocks and pauses whose time is up, and warns before that if drift is outstanding.
func (e *Engine) endExpiredOverrides() {
	for name, list := range e.View().Overrides {
		now := time.Now()
		if slices.ContainsFunc(list, func(o status.Override) bool { return o.HasEnded(now) }) {
			e.lookForCommits(e.ctx)
		}
		expire := func(v *managed.View) (state.Overrides, []audit.Entry) { return pathplan.Expire(v, name, now) }
		if _, err := e.ChangeOverrides(e.ctx, expire); err != nil {
			retry.Sleep(e.ctx, retry.Default.First)
		}
	}
}
