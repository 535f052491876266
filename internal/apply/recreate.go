package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/cascade"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// checkRecreate returns why an object with an immutable-field error must not be replaced, or nil.
func (j *job) checkRecreate(ctx context.Context, live fields.Object, refusal error) error {
	replacement, err := resource.Decode(j.input.Declared.JSON)
	if err != nil {
		return err
	}
	switch instance := j.Store.Instance; {
	case !j.settings.Recreate && !resource.IsForced(replacement):
		return fmt.Errorf("%w; undo the change, rename the object, or set `recreate: true` on the path", refusal)
	case resource.KeptBy(live) != "":
		return fmt.Errorf("%w; it is not recreated, because %s protects it", refusal, resource.KeptBy(live))
	case plan.IsVital(instance, j.id, live):
		return fmt.Errorf("%w; it is not recreated, because Holdfast or Kubernetes needs it", refusal)
	case instance.PathOf(j.id, live) == "":
		return fmt.Errorf("%w; it is not recreated, because Holdfast did not create or adopt it; delete it by hand", refusal)
	}
	if err := j.account.CheckCreate(ctx, j.kind, j.id, replacement); err != nil {
		return fmt.Errorf("it is not recreated, because its replacement would be refused: %w", j.masked(err, replacement))
	}
	loss, protected := cascade.Loss(ctx, j.Cluster, j.id, live, replacement, j.input.Record)
	if loss != "" && (protected || j.settings.Prune != config.PruneAlways) && !j.input.Approved {
		return j.View().WithApproval(j.settings.Path, &plan.HeldError{
			Reason: status.RecreateHeld, Loss: fmt.Sprintf("to recreate it would delete data (it %s): %s", loss, refusal),
		})
	}
	return nil
}

func (j *job) recreate(ctx context.Context, refused converged, refusal error) (result converged, err error) {
	live, err := j.read(ctx)
	if err != nil || live == nil || resource.UID(live) != resource.UID(refused.live) {
		return refused, errors.Join(refusal, err)
	}
	if result, err = refused, j.checkRecreate(ctx, live, refusal); err == nil && !j.dryRun {
		if live, err = j.deleteToRecreate(ctx, live); err == nil {
			result, err = j.converge(ctx, live)
		}
	}
	result.Step.Action, result.Step.Reason, result.Step.Changes = plan.Recreate, "an immutable field changes", refused.Step.Changes
	result.Overwritten = refused.Standing
	return result, err
}

// deleteToRecreate returns what is left of the object after a moment.
func (j *job) deleteToRecreate(ctx context.Context, live fields.Object) (fields.Object, error) {
	if err := j.checkFresh(); err != nil {
		return nil, err
	}
	// Without a record, no revert brings the old object back, and its absence is no drift, also after a crash.
	j.finishing, j.input.Record = true, nil
	var records *state.Records
	j.Update(func(c *managed.Change) {
		owner, obj := c.Find(j.id)
		obj.Record, records = nil, owner.Records
		c.FollowPolicy(obj)
	})
	if err := records.Flush(ctx); err != nil {
		return nil, err
	}
	if err := j.account.Delete(ctx, j.kind, j.id, live); err != nil {
		return nil, fmt.Errorf("delete it to recreate it: %w", j.masked(err, live))
	}
	err := poll(ctx, settleTime/5, func() (gone bool, err error) {
		live, err = j.read(ctx)
		return live == nil, err
	})
	return live, err
}
