package apply

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// NotCheckable is the reason of a step that the server cannot try yet.
const NotCheckable = plan.NotCheckable + ": it needs a Namespace or CRD of the same change"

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
	case apierrors.IsNotFound(err) && (j.bringsNamespace() || j.settings.CreateNamespace && j.id.Namespace == j.settings.Namespace),
		kube.IsSchemaMismatch(err) && BringsKindOf(j.View(), j.input.Declared):
		result.Step.Reason = NotCheckable
	case kube.RefusesDryRun(err), kube.IsTransient(err) && kube.IsWebhookFailure(err):
		result.Step.Reason = plan.NotChecked + ": " + refusal.Error()
	default:
		return refusal
	}
	return nil
}

// bringsNamespace reports whether some path declares the object's Namespace, and has yet to apply it.
func (j *job) bringsNamespace() bool {
	v, id := j.View(), resource.ID{Kind: resource.Namespace.Kind, Name: j.id.Namespace}
	return v.DeclaredBy(id) != nil && !v.Object(id).IsApplied()
}

// BringsKindOf reports whether some path has yet to apply a CRD that serves the object's kind and version.
func BringsKindOf(v *managed.View, m *plan.Declared) bool {
	for p := range v.Paths() {
		if p.Declaration == nil {
			continue
		}
		if crd, found := p.Declaration.CRDs[m.ID.GroupKind()]; found {
			version := schema.FromAPIVersionAndKind(m.APIVersion, m.ID.Kind).Version
			return slices.Contains(crd.Versions, version) && !v.Object(crd.ID).Holds(p.Declaration.Find(crd.ID))
		}
	}
	return false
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
