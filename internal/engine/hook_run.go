package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// hookRunAnnotation marks a hook's object as ours, and says for which run it was made.
const hookRunAnnotation = resource.Prefix + "hook-run"

// hookRun is one hook's object, for one event of one change.
type hookRun struct {
	hook
	ps           *pass
	event, stamp string
	kind         kube.Kind
	live         fields.Object
}

func (ps *pass) hookRun(h hook, event string, progress *state.Hooks) *hookRun {
	return &hookRun{hook: h, ps: ps, event: event, stamp: fmt.Sprintf("%s/%s/%d/%s", ps.e.instance.Label(), progress.Change, progress.Run, event)}
}

func (r *hookRun) read(ctx context.Context) (err error) {
	if r.kind, err = r.ps.client.Resolve(ctx, r.gvk()); err == nil {
		r.live, err = get(ctx, r.ps.client, r.kind, r.ID)
	}
	return err
}

func (r *hookRun) isOurs() bool {
	return strings.HasPrefix(resource.Annotation(r.live, hookRunAnnotation), r.ps.e.instance.Label()+"/")
}

// isManaged is true where an ordinary object of some path has the hook's name.
func (r *hookRun) isManaged() bool { return r.ps.e.instance.PathOf(r.ID, r.live) != "" }

// wasOrdinary is true where this change turns one of the path's objects into the hook. Its prune then finds it no longer marked.
func (r *hookRun) wasOrdinary() bool {
	r.ps.e.mu.Lock()
	defer r.ps.e.mu.Unlock()
	obj := r.ps.objects[r.ID]
	return obj != nil && obj.leaving && r.ps.e.declaredBy(r.ID) == nil
}

// isDisposable is false for what would take data with it.
func (r *hookRun) isDisposable(ctx context.Context) bool {
	if plan.IsContainer(r.ID) || resource.KeptBy(r.live) != "" {
		return false
	}
	// As in Helm, a hook's own keys are made anew with it.
	loss, _ := r.ps.e.lossOf(ctx, r.ID, r.live, r.live, nil)
	return loss == ""
}

func (r *hookRun) age() time.Duration {
	created, err := time.Parse(time.RFC3339, resource.Text(r.live, "metadata", "creationTimestamp"))
	if err != nil {
		return 0
	}
	return time.Since(created)
}

// advance creates the object in place of an earlier run's, and reports whether it has come to an end.
func (r *hookRun) advance(ctx context.Context) (finished bool, err error) {
	if err := r.read(ctx); err != nil {
		return false, err
	}
	r.ps.e.mu.Lock()
	overtaken := r.ps.isOvertaken()
	r.ps.e.mu.Unlock()
	switch {
	case overtaken && resource.Annotation(r.live, hookRunAnnotation) != r.stamp:
		return false, errSuperseded
	case r.live == nil:
	case resource.IsTerminating(r.live):
		return false, nil
	case resource.Annotation(r.live, hookRunAnnotation) == r.stamp:
		return r.hasEnded(), nil
	case r.isManaged() && !r.wasOrdinary():
		r.live = nil
		return true, nil
	case !r.isOurs() && !r.isManaged() && (!r.ps.t.settings.Adopt || helm.HookOf(r.live) == nil):
		return false, errors.New("it exists, and is no hook that Holdfast made; delete it, or set `adopt: true` if helm made it")
	case !r.hasEnded() && r.age() < r.ps.t.settings.Timeout:
		return false, nil // An earlier change's migration is not cut short.
	case r.isPod(), r.ID.GroupKind() == resource.Job, !r.isManaged() && r.isDisposable(ctx):
		err := r.ps.client.Delete(ctx, r.kind, r.ID, r.live)
		if r.live = nil; apierrors.IsConflict(err) {
			err = nil
		}
		return false, masked(err)
	}
	payload := r.payload()
	// A Job that its TTL removes at once would take its result with it.
	if r.ID.GroupKind() == resource.Job {
		fields.Remove(payload, jobTTL)
	}
	err = r.send(ctx, payload)
	return err == nil && r.hasEnded(), err
}

var jobTTL = fields.Keys("spec", "ttlSecondsAfterFinished")

func (r *hookRun) payload() fields.Object {
	payload, _ := resource.Decode(r.JSON) // Declare encoded it.
	resource.Annotations(plan.WithoutMarks(payload))[hookRunAnnotation] = r.stamp
	return payload
}

// send writes only to the object that was read, or creates one where there was none.
func (r *hookRun) send(ctx context.Context, payload fields.Object) error {
	if metadata := resource.Map(payload, "metadata"); r.live == nil {
		metadata["resourceVersion"] = absent
	} else {
		metadata["uid"] = resource.UID(r.live)
	}
	hidden := r.ps.e.sealer.For(r.ID.Key()).Hiding(r.Hidden).HiddenIn(payload)
	reply, err := r.ps.client.Apply(ctx, r.kind, r.ID, payload, false, hidden)
	if err == nil {
		r.live, err = resource.Decode(reply)
	}
	return masked(err, payload, hidden)
}

func (r *hookRun) isPod() bool { return r.ID.Group == "" && r.ID.Kind == "Pod" }

// hasEnded is true at once for all but Jobs and Pods.
func (r *hookRun) hasEnded() bool {
	if r.isPod() {
		return slices.Contains([]string{"Succeeded", "Failed"}, resource.Text(r.live, "status", "phase"))
	}
	return r.ID.GroupKind() != resource.Job || plan.IsFinishedJob(r.live)
}

// failure is "" for a hook that succeeded.
func (r *hookRun) failure() string {
	switch {
	case r.isPod() && resource.Text(r.live, "status", "phase") == "Failed":
		return "see the Pod's log"
	case r.ID.GroupKind() == resource.Job && plan.HasCondition(r.live, "Failed"):
		return "see the Job's conditions and its Pods' logs"
	}
	return ""
}

// restoreTTL lets a Job go once its result is stored. If that fails, the next run replaces it.
func (r *hookRun) restoreTTL(ctx context.Context) {
	if payload := r.payload(); r.live != nil && r.ID.GroupKind() == resource.Job && fields.Has(payload, jobTTL) {
		_ = r.send(ctx, payload)
	}
}

func (r *hookRun) remove(ctx context.Context) error {
	if err := r.read(ctx); err != nil || !r.isOurs() || r.isManaged() || !r.isDisposable(ctx) {
		return err
	}
	return masked(r.ps.client.Delete(ctx, r.kind, r.ID, r.live))
}
