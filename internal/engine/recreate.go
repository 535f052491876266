package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// checkRecreate returns why an object with an immutable-field error must not be replaced, or nil.
func (j *job) checkRecreate(ctx context.Context, live fields.Object, refusal error) error {
	id := j.obj.id
	switch {
	case !j.settings.Recreate:
		return fmt.Errorf("%w; undo the change, rename the object, or set `recreate: true` on the path", refusal)
	case resource.KeptBy(live) != "":
		return fmt.Errorf("%w; it is not recreated, because %s protects it", refusal, resource.KeptBy(live))
	case plan.IsVital(j.e.instance, id, live):
		return fmt.Errorf("%w; it is not recreated, because Holdfast or Kubernetes needs it", refusal)
	case j.e.instance.PathOf(id, live) == "":
		return fmt.Errorf("%w; it is not recreated, because Holdfast did not create or adopt it; delete it by hand", refusal)
	}
	replacement, err := resource.Decode(j.input.Declared.JSON)
	if err != nil {
		return err
	}
	if err := j.client.CheckCreate(ctx, j.kind, id, replacement); err != nil {
		return fmt.Errorf("it is not recreated, because its replacement would be refused: %w", j.masked(err, replacement))
	}
	loss, protected := j.e.lossOf(ctx, id, live, replacement, j.input.Record)
	if loss != "" && (protected || j.settings.Prune != config.PruneAlways) && !j.input.Approved {
		return j.e.held(j.settings.Path, &plan.HeldError{
			Reason: status.RecreateHeld, Loss: fmt.Sprintf("to recreate it would delete data (it %s): %s", loss, refusal),
		})
	}
	return nil
}

func (j *job) recreate(ctx context.Context, refused converged, refusal error) (converged, error) {
	live, err := get(ctx, j.client, j.kind, j.obj.id)
	if err != nil || live == nil || resource.UID(live) != resource.UID(refused.live) {
		return refused, errors.Join(refusal, err)
	}
	if err := j.checkRecreate(ctx, live, refusal); err != nil {
		return refused, err
	}
	if err := j.checkFresh(); err != nil {
		return refused, err
	}
	j.finishing = true
	// Without a record, no revert brings the old object back, and its absence is no drift, also after a crash.
	var records *state.Records
	j.e.update(func() {
		j.obj.record, j.input.Record, records = nil, nil, j.obj.owner.records
		records.Remove(j.obj.id)
		j.obj.unwatch()
	})
	if err := records.Flush(ctx); err != nil {
		return refused, err
	}
	if err := j.client.Delete(ctx, j.kind, j.obj.id, live); err != nil {
		return refused, fmt.Errorf("delete it to recreate it: %w", j.masked(err, live))
	}
	err = soon(ctx, settleTime/5, func() (gone bool, err error) {
		live, err = get(ctx, j.client, j.kind, j.obj.id)
		return live == nil, err
	})
	if err != nil {
		return refused, err
	}
	result, err := j.converge(ctx, live)
	result.Step.Action, result.Step.Reason, result.Step.Changes = plan.Recreate, "an immutable field changes", refused.Step.Changes
	result.Overwritten = refused.Standing
	return result, err
}
