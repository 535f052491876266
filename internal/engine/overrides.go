package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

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

// overrides changes the unlocks, suspensions and pins of all paths, one change at a time.
type overrides struct {
	cluster *installation.Cluster
	// carriedOut holds a *requestOutcome for the UID of each request.
	carriedOut sync.Map
	mu         sync.Mutex
}

// change stores a path's new overrides, and only then puts them in force and records the entries. It reports whether there were any.
func (o *overrides) change(ctx context.Context, name string, decide func(*managed.View) ([]status.Override, []audit.Entry)) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	v, all := o.cluster.View(), state.Overrides{}
	list, entries := decide(v)
	if len(entries) == 0 {
		return false, nil
	}
	maps.Copy(all, v.Overrides)
	if all[name] = list; len(list) == 0 {
		delete(all, name)
	}
	if err := o.cluster.Store.WriteOverrides(ctx, all); err != nil {
		return true, err
	}
	if p := v.Path(name); p != nil {
		o.record(p, entries)
	}
	o.cluster.Update(func(c *managed.Change) { c.SetOverrides(all, name) })
	return true, nil
}

func (o *overrides) record(p *managed.Path, entries []audit.Entry) {
	for _, entry := range entries {
		eventType, reason := corev1.EventTypeNormal, "OverrideChanged"
		if entry.Type == audit.Expiry {
			eventType, reason = corev1.EventTypeWarning, "UnlockExpiring"
		}
		entry.Path, entry.Notify, entry.ShowValues = p.Name, p.Settings.Notify, p.Settings.ShowValues
		o.cluster.Journal.Record(entry)
		o.cluster.Journal.PathEvent(p.Name, eventType, reason, entry.Message)
	}
}

// refusal is a request that is wrong, and no use to try again.
type refusal struct{ error }

// requestOutcome is what came of one request, so that to store its answer can be tried again without doing it twice.
type requestOutcome struct {
	mu     sync.Mutex
	answer *state.Answer
}

func (r *requestOutcome) once(carryOut func() (*state.Answer, error)) (_ *state.Answer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answer == nil {
		if r.answer, err = carryOut(); err != nil {
			return nil, err
		}
	}
	return new(*r.answer), nil
}

func (o *overrides) carryOutOnce(ctx context.Context, configMap *corev1.ConfigMap, request state.Request) (*state.Answer, error) {
	outcome, _ := o.carriedOut.LoadOrStore(configMap.UID, &requestOutcome{})
	return outcome.(*requestOutcome).once(func() (*state.Answer, error) {
		err := o.carryOut(ctx, request, configMap.CreationTimestamp.Time)
		if _, refused := errors.AsType[refusal](err); refused {
			o.cluster.Logger.Warn("refused a request", zap.String("action", string(request.Action)),
				zap.String("path", request.Path), zap.Error(err))
			return &state.Answer{Refusals: []string{err.Error()}}, nil
		} else if err != nil {
			return nil, err
		}
		return &state.Answer{}, nil
	})
}

func (o *overrides) carryOut(ctx context.Context, request state.Request, filed time.Time) (err error) {
	reason := fields.Printable(request.Reason[:min(len(request.Reason), maxReason)])
	asked := status.Override{User: request.User, Since: time.Now().UTC(), Reason: reason}
	// One that waited for the daemon counts from when it was asked for.
	if time.Since(filed) > 10*time.Second {
		asked.Since = filed.UTC()
	}
	if asked.Object, err = findObject(o.cluster.View(), request.Path, request.Only); err != nil {
		return refusal{err}
	}
	if request.Action == state.Pin {
		// Any other commit would be one that nobody reviewed.
		if asked.Revision, err = o.cluster.Remote.Ancestor(ctx, request.Revision); errors.Is(err, source.ErrNotAncestor) {
			return refusal{err}
		} else if err != nil {
			return err
		}
	}
	changed, err := o.change(ctx, request.Path, func(v *managed.View) ([]status.Override, []audit.Entry) {
		return pathplan.Override(v.Overrides[request.Path], request, asked)
	})
	if !changed {
		show := o.cluster.View().Command("status", request.Path)
		return refusal{fmt.Errorf("there is nothing to %s; `%s` shows what is in force", request.Action, show)}
	}
	return err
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

func (e *Engine) expireUnlocks() {
	for ; e.ctx.Err() == nil; retry.Sleep(e.ctx, expiryCheck) {
		e.endUnlocks()
	}
}

// endUnlocks ends those whose time is up, and warns before that if drift is outstanding.
func (e *Engine) endUnlocks() {
	for name, list := range e.View().Overrides {
		now := time.Now()
		if slices.ContainsFunc(list, func(o status.Override) bool { return o.HasEnded(now) }) {
			e.lookForCommits(e.ctx)
		}
		expire := func(v *managed.View) ([]status.Override, []audit.Entry) { return pathplan.Expire(v, name, now) }
		if _, err := e.overrides.change(e.ctx, name, expire); err != nil {
			retry.Sleep(e.ctx, retry.Default.First)
		}
	}
}
