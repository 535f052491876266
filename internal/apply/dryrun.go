package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// NotCheckable is the reason of a step that the server cannot try yet.
const NotCheckable = plan.NotCheckable + ": it needs a Namespace or CRD of the same change"

const awaitsRights = plan.NotCheckable + ": the path's account may get its rights from a role of the same change"

// DryRun returns the step that WriteBatch would take for a reserved object, with the live object that it was planned on.
// Reverts that would ride along are part of it only if asked for.
func (ps *Pass) DryRun(ctx context.Context, m *desired.Manifest, withReverts bool) (_ plan.Step, live fields.Object, err error) {
	j := ps.jobFor(m)
	if j.dryRun, j.reverts = true, never; withReverts && j.settings.Drift.Reverts() {
		j.reverts = atOnce
	}
	j.kind, live, err = ps.Account.Find(ctx, m.APIVersion, m.ID)
	// The rights in a new namespace come with it.
	if errors.Is(err, kube.ErrUnknownKind) && BringsKindOf(ps.View(), m.Declared) || apierrors.IsForbidden(err) && j.bringsNamespace() {
		return plan.Step{Action: plan.CreateOrUpdate(j.input.Record), Reason: NotCheckable}, nil, nil
	} else if j.awaitsRights(err) {
		return plan.Step{Action: plan.CreateOrUpdate(j.input.Record), Reason: awaitsRights}, nil, nil
	} else if err != nil {
		return plan.Step{}, nil, err
	}
	result, err := j.converge(ctx, live)
	if result, err = j.overcome(ctx, result, err); result.LeftBy != "" {
		ps.EditObject(m.ID, func(obj *managed.Object) { obj.LeftBy = result.LeftBy })
	}
	step, err := j.foreseen(result, err)
	return step, live, err
}

// DryCheck returns what a check would find in an object that Git did not change, and what it would do about that.
func (ps *Pass) DryCheck(ctx context.Context, id resource.ID) (plan.Step, error) {
	j := ps.writer.checkJob(id)
	if j == nil {
		return plan.Step{Action: plan.Unchanged}, nil
	}
	live, _, err := j.observe(ctx)
	if _, unwatchable := errors.AsType[watchError](err); unwatchable {
		live, err = j.read(ctx)
	}
	if err != nil {
		return plan.Step{}, err
	}
	if j.reverts = never; j.settings.Drift.Reverts() {
		j.reverts = atOnce
	}
	return j.foreseen(j.decide(ctx, live))
}

// foreseen shows a hold as a step, and no drift where that is not reported.
func (j *job) foreseen(result converged, err error) (plan.Step, error) {
	step := result.Step
	switch held, isHeld := errors.AsType[*plan.HeldError](err); {
	case isHeld && held.Reason == status.RecreateHeld:
		step.Action, step.Reason, err = plan.Hold, held.Error(), nil
	case isHeld:
		step, err = plan.Step{Action: plan.Hold, Reason: held.Error()}, nil
	case step.Action == plan.Drift && j.settings.Drift == config.DriftOff:
		step = plan.Step{Action: plan.Unchanged}
	}
	return step, err
}

// rehearse asks the server about a planned write. A refusal that only a dry run meets is no error, and goes into the step's reason.
func (j *job) rehearse(ctx context.Context, result *converged) error {
	_, err := j.send(ctx, result.live, result.Write)
	refusal := j.masked(err, result.Write.Payload, result.live)
	switch {
	case err == nil, apierrors.IsConflict(err):
	case apierrors.IsNotFound(err) && (j.bringsNamespace() || j.settings.CreateNamespace && j.id.Namespace == j.settings.Namespace):
		result.Step.Reason = NotCheckable
		return j.rehearseElsewhere(ctx, result.Write.Payload)
	case (kube.IsSchemaMismatch(err) || apierrors.IsInvalid(err) && !kube.IsImmutable(err)) && BringsKindOf(j.View(), j.input.Declared):
		result.Step.Reason = NotCheckable
	case j.awaitsRights(err):
		result.Step.Reason = awaitsRights
	case kube.RefusesDryRun(err), kube.IsTransient(err) && kube.IsWebhookFailure(err):
		result.Step.Reason = plan.NotChecked + ": " + refusal.Error()
	default:
		return refusal
	}
	return nil
}

// rehearseElsewhere has the server validate, in the daemon's namespace, an object whose own is yet to come.
// Only a refusal that names a field counts, since quotas, policies and rights differ between namespaces.
func (j *job) rehearseElsewhere(ctx context.Context, payload fields.Object) error {
	id, moved, metadata := j.id, maps.Clone(payload), maps.Clone(resource.Map(payload, "metadata"))
	id.Namespace = j.View().Instance.Namespace
	metadata["namespace"], moved["metadata"] = id.Namespace, metadata
	delete(metadata, "resourceVersion")
	err := j.account.CheckCreate(ctx, j.kind, id, moved)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && refusal.Status().Details != nil &&
		slices.ContainsFunc(refusal.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" }) &&
		!BringsKindOf(j.View(), j.input.Declared) {
		return j.masked(err, moved, nil)
	}
	return nil
}

// awaitsRights reports whether the path's account lacks a right that a role which is yet to be applied may give it.
func (j *job) awaitsRights(err error) bool {
	return j.account.Impersonates() && kube.MissingRight(err) != "" && pathplan.AwaitsRoles(j.View())
}

// bringsNamespace reports whether some path declares the object's Namespace, and has yet to apply it.
func (j *job) bringsNamespace() bool {
	v, id := j.View(), resource.ID{Kind: resource.Namespace.Kind, Name: j.id.Namespace}
	return v.DeclaredBy(id) != nil && !v.Object(id).IsApplied()
}

// BringsKindOf reports whether some path has yet to apply a CRD that serves the object's kind and version.
func BringsKindOf(v *managed.View, m *plan.Declared) bool { return ComingCRD(v, m) != nil }

// ComingCRD returns that CRD, or nil.
func ComingCRD(v *managed.View, m *plan.Declared) *desired.Manifest {
	for p := range v.Paths() {
		if p.Declaration == nil || p.Observed {
			continue
		}
		if crd, found := p.Declaration.CRDs[m.ID.GroupKind()]; found {
			version, declared := schema.FromAPIVersionAndKind(m.APIVersion, m.ID.Kind).Version, p.Declaration.Find(crd.ID)
			if !slices.Contains(crd.Versions, version) || v.Object(crd.ID).Holds(declared) {
				return nil
			}
			return declared
		}
	}
	return nil
}

// Inspect returns all that a check of the object would be planned on, with no revert. It returns nil for one that is not checked for drift.
func (w *Writer) Inspect(ctx context.Context, id resource.ID) (*plan.Input, error) {
	j := w.checkJob(id)
	if j == nil {
		return nil, nil
	}
	j.reverts = never
	live, _, err := j.observe(ctx)
	return new(j.inputFor(ctx, live)), err
}
