package engine

import (
	"cmp"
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
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

const maxReason = 500

// catchUpOnOverrides acts on the requests that were filed while no daemon ran, before anything is
// reverted or deployed. Those that must wait, as a pin does for Git, are kept for the next call.
func (e *Engine) catchUpOnOverrides(ctx context.Context) (err error) {
	e.filed = slices.DeleteFunc(e.filed, func(configMap *corev1.ConfigMap) bool {
		request, unreadable := state.RequestIn(configMap)
		if unreadable != nil || !request.IsOverride() || request.Answer != nil {
			return true
		}
		_, failure := e.overrideOnce(ctx, configMap, request)
		err = cmp.Or(err, failure)
		return failure == nil
	})
	return err
}

// refusal is a request that is wrong, and no use to try again.
type refusal struct{ error }

// carriedOut is what came of one request, so that to store its answer can be tried again without doing it twice.
type carriedOut struct {
	mu     sync.Mutex
	answer *state.Answer
}

func (e *Engine) overrideOnce(ctx context.Context, configMap *corev1.ConfigMap, request state.Request) (state.Answer, error) {
	e.mu.Lock()
	done := cmp.Or(e.carriedOut[configMap.UID], &carriedOut{})
	e.carriedOut[configMap.UID] = done
	e.mu.Unlock()
	done.mu.Lock()
	defer done.mu.Unlock()
	if done.answer != nil {
		return *done.answer, nil
	}
	var answer state.Answer
	err := e.applyOverride(ctx, request, configMap.CreationTimestamp.Time)
	if _, refused := errors.AsType[refusal](err); refused {
		e.Logger.Warn("refused a request", zap.String("action", string(request.Action)), zap.String("path", request.Path), zap.Error(err))
		answer.Refusals, err = []string{err.Error()}, nil
	}
	if err == nil {
		done.answer = &answer
	}
	return answer, err
}

func (e *Engine) answerOverride(ctx context.Context, configMap *corev1.ConfigMap, request state.Request) error {
	if request.Action == state.Lock || request.Action == state.Resume {
		e.lookForCommits(ctx)
	}
	answer, err := e.overrideOnce(ctx, configMap, request)
	if err == nil {
		err = e.flushStatus(ctx)
	}
	if request.Answer = &answer; err == nil {
		err = e.Store.Reply(ctx, configMap, request)
	}
	return err
}

func (e *Engine) applyOverride(ctx context.Context, request state.Request, filed time.Time) (err error) {
	// One that waited for the daemon counts from when it was asked for.
	o := status.Override{User: request.User, Since: time.Now().UTC(), Reason: fields.Printable(request.Reason[:min(len(request.Reason), maxReason)])}
	if time.Since(filed) > 10*time.Second {
		o.Since = filed.UTC()
	}
	if o.Object, err = e.findObject(request.Path, request.Only); err != nil {
		return refusal{err}
	}
	replaces := func(other status.Override) bool { return other.Kind == o.Kind && other.Object == o.Object }
	switch request.Action {
	case state.Unlock:
		o.Kind, o.Until = status.Unlocked, o.Since.Add(request.For)
	case state.Suspend:
		o.Kind = status.Suspended
	case state.Pin:
		// Any other commit would be one that nobody reviewed.
		if o.Revision, err = e.Remote.Ancestor(ctx, request.Revision); errors.Is(err, source.ErrNotAncestor) {
			return refusal{err}
		} else if err != nil {
			return err
		}
		o.Kind = status.Pinned
	case state.Lock:
		replaces = func(other status.Override) bool {
			return other.Kind == status.Unlocked && (request.Only == "" || other.Object == o.Object)
		}
	default:
		replaces = func(other status.Override) bool { return other.Kind != status.Unlocked }
	}
	return e.changeOverrides(ctx, request.Path, func(now []status.Override) ([]status.Override, []audit.Entry, error) {
		entry := audit.Entry{Type: audit.Type(request.Action), Object: o.Object, User: request.User, Revision: o.Revision}
		kept := slices.DeleteFunc(slices.Clone(now), replaces)
		if o.Kind != "" {
			entry.Message = o.String()
			return append(kept, o), []audit.Entry{entry}, nil
		}
		var entries []audit.Entry
		for _, ended := range now {
			if entry.Object, entry.Message = ended.Object, "no longer "+ended.String(); replaces(ended) {
				entries = append(entries, entry)
			}
		}
		if len(entries) == 0 {
			return nil, nil, refusal{fmt.Errorf("there is nothing to %s; `%s` shows what is in force", request.Action, e.command("status", request.Path))}
		}
		return kept, entries, nil
	})
}

// findObject gives the zero ID for an empty name.
func (e *Engine) findObject(path, name string) (resource.ID, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.paths[path]
	if p == nil {
		return resource.ID{}, fmt.Errorf("there is no path %q", path)
	} else if name == "" {
		return resource.ID{}, nil
	}
	switch found := slices.DeleteFunc(slices.Collect(maps.Keys(p.objects)), func(id resource.ID) bool { return !id.IsNamed(name) }); len(found) {
	case 0:
		return resource.ID{}, fmt.Errorf("%s has no object %s; write its kind in full, as in Deployment/web", path, name)
	case 1:
		return found[0], nil
	}
	return resource.ID{}, fmt.Errorf("%s has several objects %s; write KIND/NAMESPACE/NAME", path, name)
}
