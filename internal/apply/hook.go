package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/cascade"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// hookRunAnnotation marks a hook's object as ours, and says for which run it was made.
const hookRunAnnotation = resource.Prefix + "hook-run"

// maxPrefix and nameSuffix are the lengths of the two parts of a generated name.
const maxPrefix, nameSuffix = 58, 5

// HookRun is one hook's object, for one event of one change.
type HookRun struct {
	desired.Hook
	// ID is that of this run's object, which differs from the hook's if that has a generateName.
	ID    resource.ID
	Event string
	ps    *Pass
	stamp string
	kind  kube.Kind
	live  fields.Object
	// started is that of state.Hooks.
	started []resource.ID
}

// HookRun makes no request.
func (ps *Pass) HookRun(h desired.Hook, event string, progress state.Hooks) *HookRun {
	stamp := fmt.Sprintf("%s/%s/%d/%s", ps.Store.Instance.Label(), progress.Change, progress.Run, event)
	if progress.Nonce != "" {
		stamp += "/" + progress.Nonce
	}
	id := h.ID
	if h.Unnamed {
		// The name is as the server would make it, but can be found again after a restart.
		id.Name = id.Name[:min(len(id.Name), maxPrefix)] + digest.Of(stamp + h.Key())[:nameSuffix]
	}
	return &HookRun{Hook: h, ID: id, Event: event, ps: ps, stamp: stamp, started: progress.Started}
}

func (r *HookRun) read(ctx context.Context) (err error) {
	r.kind, r.live, err = r.ps.Account.Find(ctx, r.APIVersion, r.ID)
	return err
}

func (r *HookRun) isOurs() bool {
	return strings.HasPrefix(resource.Annotation(r.live, hookRunAnnotation), r.ps.Store.Instance.Label()+"/")
}

// isManaged is true where an ordinary object of some path has the hook's name.
func (r *HookRun) isManaged() bool { return r.ps.Store.Instance.PathOf(r.ID, r.live) != "" }

// wasOrdinary is true where this change turns one of the path's objects into the hook. Its prune then finds it no longer marked.
func (r *HookRun) wasOrdinary() bool {
	return r.ps.Path().Object(r.ID).Leaving && r.ps.View().DeclaredBy(r.ID) == nil
}

// mayTakeOver reports whether an object without our marks is a hook that the path adopts, or one that we have released.
func (r *HookRun) mayTakeOver() bool {
	if helm.HookOf(r.live) == nil && helm.ArgoHookOf(r.live) == nil {
		return false
	}
	isOwn := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == resource.Manager }
	isUnmarked := resource.Annotation(r.live, hookRunAnnotation)+resource.Annotation(r.live, resource.PathAnnotation) == ""
	return r.ps.Target.Settings.Adopt ||
		isUnmarked && slices.ContainsFunc((&unstructured.Unstructured{Object: r.live}).GetManagedFields(), isOwn)
}

// isDisposable is false for what would take data with it.
func (r *HookRun) isDisposable(ctx context.Context) bool {
	if plan.IsContainer(r.ID) || resource.KeptBy(r.live) != "" {
		return false
	}
	// As in Helm, a hook's own keys are made anew with it.
	loss, _ := cascade.Loss(ctx, r.ps.Cluster, r.ID, r.live, r.live, nil)
	return loss == ""
}

// Age is how long the run has taken, or how long the object that it replaces has taken to go.
func (r *HookRun) Age() time.Duration {
	switch {
	case r.live == nil:
	case resource.IsTerminating(r.live):
		return r.since("deletionTimestamp")
	case resource.Annotation(r.live, hookRunAnnotation) == r.stamp:
		return r.since("creationTimestamp")
	}
	return 0
}

func (r *HookRun) since(field string) time.Duration {
	then, err := time.Parse(time.RFC3339, resource.Text(r.live, "metadata", field))
	if err != nil {
		return 0
	}
	return r.ps.Account.Since(then)
}

// Advance creates the object in place of an earlier run's, and reports whether it has come to an end.
func (r *HookRun) Advance(ctx context.Context) (finished bool, err error) {
	if err := r.read(ctx); err != nil {
		return false, err
	}
	switch {
	case r.ps.Path().IsOvertaken() && resource.Annotation(r.live, hookRunAnnotation) != r.stamp:
		return false, ErrSuperseded
	case r.live == nil:
		if runs, err := r.earlierStillRuns(ctx); runs || err != nil {
			return false, err
		}
	case resource.Annotation(r.live, hookRunAnnotation) == r.stamp:
		return r.hasEnded(), nil
	case resource.IsTerminating(r.live):
		return false, nil
	case r.isManaged() && !r.wasOrdinary():
		r.live = nil
		return true, nil
	case !r.isOurs() && !r.isManaged() && !r.mayTakeOver():
		return false, errors.New("it exists, and is no hook that Holdfast made; delete it, or set `adopt: true` if helm or Argo CD made it")
	case r.isUnderWay():
		return false, nil // An earlier change's migration is not cut short.
	case r.IsTask(), !r.isManaged() && r.isDisposable(ctx):
		err := r.ps.Account.Delete(ctx, r.kind, r.ID, r.live)
		if r.live = nil; apierrors.IsConflict(err) {
			err = nil
		}
		return false, fields.MaskError(err)
	}
	payload := r.payload()
	// A Job that its TTL removes at once would take its result with it.
	if r.ID.GroupKind() == resource.Job {
		fields.Remove(payload, jobTTL)
	}
	if err = r.send(ctx, payload); apierrors.IsConflict(err) {
		return false, nil // The next look finds what has come or gone meanwhile.
	}
	return err == nil && r.hasEnded(), err
}

func (r *HookRun) isUnderWay() bool {
	return !r.hasEnded() && r.since("creationTimestamp") < r.ps.Target.Settings.Timeout
}

// earlierStillRuns keeps two runs of a migration with a generateName from overlapping.
func (r *HookRun) earlierStillRuns(ctx context.Context) (bool, error) {
	withoutSuffix := func(id resource.ID) resource.ID {
		id.Name = id.Name[:max(len(id.Name)-nameSuffix, 0)]
		return id
	}
	for _, id := range r.started {
		if !r.Unnamed || withoutSuffix(id) != withoutSuffix(r.ID) {
			continue
		}
		earlier := &HookRun{Hook: r.Hook, ID: id, ps: r.ps}
		if err := earlier.read(ctx); err != nil {
			return false, err
		} else if earlier.live != nil && resource.Annotation(earlier.live, hookRunAnnotation) != r.stamp && earlier.isUnderWay() {
			return true, nil
		}
	}
	return false, nil
}

var jobTTL = fields.Keys("spec", "ttlSecondsAfterFinished")

func (r *HookRun) payload() fields.Object {
	payload := r.Content()
	resource.Map(payload, "metadata")["name"] = r.ID.Name
	resource.Annotations(plan.WithoutMarks(payload))[hookRunAnnotation] = r.stamp
	return payload
}

// send writes only to the object that was read, or creates one where there was none.
func (r *HookRun) send(ctx context.Context, payload fields.Object) error {
	if metadata := resource.Map(payload, "metadata"); r.live == nil {
		metadata["resourceVersion"] = absent
	} else {
		metadata["uid"] = resource.UID(r.live)
	}
	hidden := r.ps.View().Sealer.For(r.Hook.ID.Key()).Hiding(r.Hidden).HiddenIn(payload)
	reply, err := r.ps.Account.Apply(ctx, r.kind, r.ID, payload, false, hidden)
	if kube.CannotMerge(err) && r.live == nil {
		delete(resource.Map(payload, "metadata"), "resourceVersion")
		reply, err = r.ps.Account.Replace(ctx, r.kind, r.ID, payload, false, hidden)
	}
	if err == nil {
		r.live, err = resource.Decode(reply)
	}
	return fields.MaskError(err, payload, hidden)
}

func (r *HookRun) isPod() bool { return r.ID.Group == "" && r.ID.Kind == "Pod" }

// hasEnded is true at once for all but Jobs, Pods and Workflows.
func (r *HookRun) hasEnded() bool {
	if r.isPod() || r.IsWorkflow() {
		return slices.Contains([]string{"Succeeded", "Failed", "Error"}, resource.Text(r.live, "status", "phase"))
	}
	return r.ID.GroupKind() != resource.Job || plan.IsFinishedJob(r.live)
}

// Ran is false for a hook that was left out, since an ordinary object has its name.
func (r *HookRun) Ran() bool { return r.live != nil }

// Failure is "" for a hook that succeeded.
func (r *HookRun) Failure() string {
	switch {
	case r.isPod() && resource.Text(r.live, "status", "phase") == "Failed":
		return "see the Pod's log"
	case r.IsWorkflow() && r.hasEnded() && resource.Text(r.live, "status", "phase") != "Succeeded":
		return "see the Workflow's status"
	case r.ID.GroupKind() == resource.Job && plan.HasCondition(r.live, "Failed"):
		return "see the Job's conditions and its Pods' logs"
	}
	return ""
}

// RestoreTTL lets a Job go once its result is stored. If that fails, the next run replaces it.
func (r *HookRun) RestoreTTL(ctx context.Context) {
	payload := r.payload()
	ttl, found := fields.Get(payload, jobTTL)
	if r.live == nil || r.ID.GroupKind() != resource.Job || !found {
		return
	}
	if kube.CannotMerge(r.send(ctx, payload)) {
		// The Job was created whole, so an apply takes nothing from it by leaving the rest out.
		payload["spec"] = fields.Object{jobTTL.LastKey(): ttl}
		_ = r.send(ctx, payload)
	}
}

// Remove deletes the object if it is ours, and takes no data with it. Its TTL may be removing it at the same moment.
func (r *HookRun) Remove(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		if err := r.read(ctx); err != nil || !r.isOurs() || r.isManaged() || resource.IsTerminating(r.live) || !r.isDisposable(ctx) {
			return err
		}
		if err := r.ps.Account.Delete(ctx, r.kind, r.ID, r.live); !apierrors.IsConflict(err) || attempt == maxConflicts {
			return fields.MaskError(err)
		}
	}
}
