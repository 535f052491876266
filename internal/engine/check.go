package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// unseenRecheck is how often a drifted object is read that no watch shows,
// because it lost its label or might come back without it.
const unseenRecheck = 15 * time.Second

// onChange is told of every event of every watch.
func (e *Engine) onChange(w *kube.Watch, item *kube.Item, change kube.Change) {
	switch w.Scope.Selector {
	case e.Store.Selector():
		e.notices.Add(item.Name)
		return
	case "":
		if w.Scope.Kind.GroupKind() == resource.Autoscaler {
			e.onAutoscaler(w, item)
		}
	}
	if w.Scope.Selector != e.instance.Selector() {
		e.wakeObservers(w, item.ID(w.Scope.Kind))
		return
	}
	id := item.ID(w.Scope.Kind)
	unfinished := false
	if change == kube.Removed && id.GroupKind() == resource.Job {
		job, _ := resource.Decode(item.JSON) // It was valid JSON a moment ago.
		unfinished = !plan.IsFinishedJob(job)
	}
	e.mu.Lock()
	obj := e.objects[id]
	if obj != nil {
		obj.deletedUnfinished = unfinished
		if obj.owner.awaitsHealth {
			obj.owner.wakeUp()
		}
	}
	e.mu.Unlock()
	if obj != nil {
		e.checks.Add(id)
	} else if change == kube.Written && e.Remote != nil {
		e.checkStray(w, item)
	}
}

func (e *Engine) onInterruption(w *kube.Watch) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.paths {
		p.recheck(func(obj *object) bool { return obj.watch == w || obj.autoscalers == w })
		if p.observation.watches[w] {
			p.wakeUp()
		}
	}
}

// recheck needs mu.
func (p *path) recheck(which func(*object) bool) {
	for id, obj := range p.objects {
		if which(obj) {
			p.e.checks.Add(id)
		}
	}
}

func (e *Engine) checkObjects() {
	for {
		id, stopped := e.checks.Get()
		if stopped {
			return
		}
		if e.ctx.Err() == nil {
			e.check(e.ctx, id, nil)
		}
		e.checks.Done(id)
	}
}

// check compares one object with its record, and reverts it if the policy, or a request, says so.
func (e *Engine) check(ctx context.Context, id resource.ID, request *state.Request) {
	mayRevert := func() bool { obj := e.objects[id]; return obj == nil || !obj.isWatched() || !obj.awaitsCommit() }
	for again := true; again && (request == nil || e.await(ctx, mayRevert) == nil); {
		again = e.checkOnce(ctx, id, request)
	}
}

// checkOnce reports whether a commit came between the comparison and the revert.
func (e *Engine) checkOnce(ctx context.Context, id resource.ID, request *state.Request) (again bool) {
	e.mu.Lock()
	obj := e.objects[id]
	e.mu.Unlock()
	if obj == nil {
		return false
	}
	obj.work.Lock()
	defer obj.work.Unlock()
	e.mu.Lock()
	putOff := request == nil && obj.isWatched() && obj.owner.settings.Drift.Reverts() && obj.awaitsCommit()
	if putOff {
		obj.putOff()
	}
	e.mu.Unlock()
	j := e.checkJob(obj)
	if j == nil || putOff {
		return false
	}
	if j.forced, j.urgent = request != nil, request == nil; j.forced {
		j.asked, j.askedBy = true, request.User
	}
	live, seen, err := j.observe(ctx)
	var result converged
	if err == nil {
		result, err = j.converge(ctx, live)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errSuperseded):
		return true
	case err == nil:
		if j.input.FromCommit && result.Write != nil {
			e.update(func() {
				obj.doubtful = false
				obj.settle()
				obj.owner.wakeUp()
			})
		}
		if result.isChange() && e.OnStep != nil {
			e.OnStep(result.Step)
		}
		j.noteObstacles(result)
		j.note(result)
		if !seen && result.Standing != nil {
			e.checks.AddAfter(id, wait.Jitter(unseenRecheck, 0.2))
		}
	case result.Reverted != nil && result.Write != nil:
		j.noteFailedRevert(result, err)
	default:
		j.noteUnknown(err)
	}
	return false
}

// checkJob returns nil for an object that is not to be checked.
func (e *Engine) checkJob(obj *object) *job {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !obj.isWatched() {
		return nil
	}
	client, err := e.clientFor(obj.owner.settings)
	if err != nil {
		return nil // The path reports it.
	}
	return e.recordJob(obj, client)
}

// recordJob is for an object as it was last applied. It needs mu.
func (e *Engine) recordJob(obj *object, client *kube.Client) *job {
	record, declared := obj.record, obj.source
	if declared == nil {
		declared = record.AsDeclared()
	}
	j := e.newJob(obj, obj.owner.settings, client, declared)
	j.revision = record.Revision
	return j
}

// watchError says that a watch is not current. The watch tells when it is again.
type watchError struct{ error }

// observe returns the live object, and whether its watch shows it.
func (j *job) observe(ctx context.Context) (live fields.Object, seen bool, err error) {
	id := j.obj.id
	j.kind, err = j.client.Resolve(ctx, schema.FromAPIVersionAndKind(j.input.Declared.APIVersion, id.Kind))
	if errors.Is(err, kube.ErrUnknownKind) {
		// If no other version is served either, the object went with its CRD.
		if _, anyErr := j.client.ResolveAny(ctx, id.GroupKind()); errors.Is(anyErr, kube.ErrUnknownKind) {
			j.unserved = err
			return nil, false, nil
		}
	}
	if err != nil {
		return nil, false, err
	}
	j.e.mu.Lock()
	if j.obj.isWatched() {
		j.e.swapWatch(&j.obj.watch, j.client, j.e.scopeOf(j.client, j.kind, id))
	}
	watch := j.obj.watch
	j.e.mu.Unlock()
	if watch == nil {
		return nil, false, watchError{errors.New("it is no longer watched")}
	}
	if err := watch.Wait(ctx); apierrors.IsForbidden(err) && watch.Scope.Namespace != id.Namespace {
		// Roles may allow in each namespace what no ClusterRole does in all.
		j.e.mu.Lock()
		j.e.confined[id.GroupKind()] = true
		j.e.mu.Unlock()
		return j.observe(ctx)
	} else if err != nil {
		return nil, false, watchError{err}
	}
	if item := watch.Get(id); item != nil {
		live, err = resource.Decode(item.JSON)
		return live, true, err
	}
	// To a watch, an object that lost its label looks deleted.
	live, err = get(ctx, j.client, j.kind, id)
	return live, false, err
}

// postponement returns why the revert must wait, and for how long if that is known.
func (j *job) postponement(found *status.Drift) (time.Duration, status.Reason, string) {
	obj, now, grace := j.obj, time.Now(), j.settings.RevertAfter
	j.e.mu.Lock()
	since, polled, standing := now, false, obj.drift
	if standing != nil {
		since, polled = obj.driftSince, obj.driftPoll < j.e.polls
	}
	progress, override, unread := j.e.progress, obj.override(), obj.owner.unread
	j.e.mu.Unlock()
	if override != nil {
		return 0, override.Kind, override.String()
	} else if unread {
		return 0, status.Superseded, "the newest commit cannot be rendered just now, and may have taken the edit over; it waits for that, or for `" +
			j.e.command("revert", j.settings.Path) + "`"
	}
	if delay, message := j.awaitRight(found); delay > 0 {
		return delay, status.Forbidden, message
	}
	if delay := obj.fight.Delay(now, found); delay > 0 {
		return delay, status.Fight, ""
	}
	switch due := since.Add(grace.Delay); {
	case now.Before(obj.retry.at) && progress == obj.retry.progress && standing != nil:
		return obj.retry.at.Sub(now), status.RevertFailed, standing.Message
	case now.Before(due):
		return due.Sub(now), status.GracePeriod, fmt.Sprintf("it is reverted %s after it was first seen", grace.Delay)
	case grace.Poll && !polled && !j.e.Once:
		return 0, status.GracePeriod, "it is reverted at the next poll"
	}
	return 0, "", ""
}
