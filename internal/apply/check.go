package apply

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
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// UnseenRecheck is how often an object is read that no watch shows, because it lost its label or might come back without it.
const UnseenRecheck = 15 * time.Second

// Check compares one object with its record, and reverts it if the policy says so.
func (w *Writer) Check(ctx context.Context, id resource.ID) {
	for again := true; again; {
		again = w.checkOnce(ctx, id, nil)
	}
}

// Revert undoes an object's drift for the user, whatever the policy, once no commit is about to change the object.
func (w *Writer) Revert(ctx context.Context, id resource.ID, user string) {
	isFree := func(v *managed.View) bool {
		owner, obj := v.Find(id)
		return !owner.AwaitsCommit(obj)
	}
	for again := true; again; {
		_, err := w.cluster.Await(ctx, isFree)
		again = err == nil && w.checkOnce(ctx, id, &user)
	}
}

// RevertApproved is for a path's own pass, which cannot wait for itself, and makes one attempt.
func (ps *Pass) RevertApproved(ctx context.Context, id resource.ID) {
	ps.writer.checkOnce(ctx, id, new(""))
}

// checkOnce reports whether a commit came between the comparison and the revert. AskedBy is nil unless someone asked for that.
func (w *Writer) checkOnce(ctx context.Context, id resource.ID, askedBy *string) (again bool) {
	w.cluster.Work(id, func(memory *managed.Memory) {
		putOff := false
		w.cluster.Update(func(c *managed.Change) {
			owner, obj := c.Find(id)
			if putOff = askedBy == nil && owner.AwaitsCommit(obj) && owner.Settings.Drift.Reverts(); putOff {
				c.PutOff(obj)
			}
		})
		if j := w.checkJob(id); j != nil && !putOff {
			if j.memory, j.urgent = memory, askedBy == nil; askedBy != nil {
				j.reverts, j.input.Asked, j.askedBy = atOnce, true, *askedBy
			}
			again = j.check(ctx)
		}
	})
	return again
}

// checkJob is for an object as it was last applied. It returns nil for one that is not to be checked.
func (w *Writer) checkJob(id resource.ID) *job {
	owner, obj := w.cluster.View().Find(id)
	if !owner.Watches(obj) {
		return nil
	}
	account, err := w.cluster.Client.As(owner.Settings.User())
	if err != nil {
		return nil // The path reports it.
	}
	j := w.newJob(obj, owner.Settings, account, obj.AsApplied())
	j.revision = obj.Record.Revision
	return j
}

func (j *job) check(ctx context.Context) (again bool) {
	live, seen, err := j.observe(ctx)
	var result converged
	if err == nil {
		result, err = j.converge(ctx, live)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, ErrSuperseded):
		return true
	case err == nil:
		if j.input.FromCommit && result.Write != nil {
			j.Update(func(c *managed.Change) {
				obj := c.Object(j.id)
				obj.Doubtful = false
				obj.Settle()
				c.Put(obj)
				c.Wake(obj.Path)
			})
		}
		if result.isChange() {
			j.Journal.Step(result.Step)
		}
		if j.note(result); !seen && result.Standing != nil {
			j.CheckAfter(j.id, wait.Jitter(UnseenRecheck, 0.2))
		}
	case result.Reverted != nil && result.Write != nil:
		j.noteFailedRevert(result, err)
	default:
		j.noteUnknown(err)
	}
	return false
}

// watchError says that a watch is not current. The watch tells when it is again.
type watchError struct{ error }

// observe returns the live object, and whether its watch shows it.
func (j *job) observe(ctx context.Context) (live fields.Object, seen bool, err error) {
	j.kind, err = j.account.Resolve(ctx, schema.FromAPIVersionAndKind(j.input.Declared.APIVersion, j.id.Kind))
	if errors.Is(err, kube.ErrUnknownKind) && j.account.Lacks(ctx, j.id.GroupKind()) {
		j.unserved = err // The object went with its CRD.
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	var watch *kube.Watch
	if j.Update(func(c *managed.Change) { watch = c.Watch(j.id, j.account, j.kind) }); watch == nil {
		return nil, false, watchError{errors.New("it is no longer watched")}
	}
	if err := watch.Wait(ctx); apierrors.IsForbidden(err) && watch.Scope.Namespace != j.id.Namespace {
		// Roles may allow in each namespace what no ClusterRole does in all.
		j.Update(func(c *managed.Change) { c.WatchPerNamespace(j.id.GroupKind()) })
		return j.observe(ctx)
	} else if err != nil {
		return nil, false, watchError{err}
	}
	if item := watch.Get(j.id); item != nil {
		return item.Object(), true, nil
	}
	// To a watch, an object that lost its label looks deleted.
	live, err = j.read(ctx)
	return live, false, err
}

// postponement is why a revert must wait, and for how long if that is known. It has no reason where the revert need not.
type postponement struct {
	delay   time.Duration
	reason  status.Reason
	message string
}

func (j *job) postponement(found *status.Drift) postponement {
	if j.reverts == atOnce {
		return postponement{}
	}
	v, now, grace := j.View(), time.Now(), j.settings.RevertAfter
	owner, obj := v.Find(j.id)
	if override := v.OverrideOf(owner, j.id); override != nil {
		return postponement{0, override.Kind, override.String()}
	} else if owner.Unread {
		return postponement{0, status.Superseded, "the newest commit cannot be rendered just now, and may have taken the edit over; " +
			"it waits for that, or for `" + v.Command("revert", j.settings.Path) + "`"}
	}
	if delay, message := j.rights.await(j.rightFor(found)); delay > 0 {
		return postponement{delay, status.Forbidden, message}
	}
	if delay := j.memory.Fight.Delay(now, found); delay > 0 {
		return postponement{delay, status.Fight, ""}
	}
	since, polled := now, false
	if obj.HasDrift() {
		since, polled = obj.DriftSince, obj.DriftPoll < v.Polls
	}
	switch due := since.Add(grace.Delay); {
	case obj.HasDrift() && !j.memory.Retry.IsDue(v.Progress):
		return postponement{j.memory.Retry.At.Sub(now), status.RevertFailed, obj.Drift.Message}
	case now.Before(due):
		return postponement{due.Sub(now), status.GracePeriod, fmt.Sprintf("it is reverted %s after it was first seen", grace.Delay)}
	case grace.Poll && !polled && v.Polling:
		return postponement{0, status.GracePeriod, "it is reverted at the next poll"}
	}
	return postponement{}
}
