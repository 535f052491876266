package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prune"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// apply sends what changed, of the objects that which selects. It returns an outcome while anything has failed or has to wait.
func (ps *pass) apply(ctx context.Context, next pathplan.Steps, which func(resource.ID) bool) (stop *managed.Outcome) {
	v, unwritten := ps.View(), map[resource.ID]bool{}
	p := v.Path(ps.Name)
	if stop := ps.createNamespace(ctx, next); stop != nil {
		return stop
	}
	ps.skipping = map[resource.ID]bool{}
	next.Changed = slices.DeleteFunc(slices.Clone(next.Changed), func(m *desired.Manifest) bool {
		if unwritten[m.ID] = which(m.ID); unwritten[m.ID] && v.OverrideOf(p, m.ID) != nil {
			ps.skipping[m.ID] = true
		}
		return !unwritten[m.ID] || ps.skipping[m.ID]
	})
	prune.NoteSize(ps.Pass, next)
	if len(next.Changed) > 0 && p.IsOvertaken() {
		return ps.unfinished("")
	} else if len(next.Changed)+len(next.Leaving) > 0 {
		if blocker := ps.Blocker(); blocker != nil {
			return ps.ended(*blocker)
		}
	}
	earlier := ps.failures
	if ps.failures = (managed.Failures{}); len(next.Changed) > 0 {
		stop = ps.write(ctx, next.Changed, unwritten, earlier)
	}
	// Those of the objects that are still to come keep their backoff.
	for id, known := range earlier {
		if stop == nil && !which(id) {
			ps.failures[id] = known
		}
	}
	return stop
}

// write leaves out what has failed earlier, until that is worth another try.
func (ps *pass) write(
	ctx context.Context, changed []*desired.Manifest, unwritten map[resource.ID]bool, earlier managed.Failures,
) *managed.Outcome {
	queue, contested := ps.Reserve(ctx, changed, ps.failures)
	queue = slices.DeleteFunc(queue, func(m *desired.Manifest) bool {
		known, failed := earlier[m.ID]
		if failed = failed && !ps.Fresh; failed {
			ps.failures[m.ID] = known
		}
		return failed
	})
	if err := ps.storeInventory(ctx); err != nil {
		return ps.failed(err)
	}
	queue, unhealthy := ps.writeInOrder(ctx, queue, unwritten)
	if err := ps.Path().Records.Flush(ctx); err != nil {
		return ps.failed(err)
	}
	switch {
	case ps.superseded:
		return ps.unfinished("")
	case len(ps.failures) > 0:
		return new(ps.attempt().FailedObjects(status.ApplyFailed, ps.failures))
	case contested != "":
		return ps.unfinished("it waits for " + contested + ", which has objects that this path declares")
	case len(queue) > 0 && len(unhealthy) > 0:
		return ps.ended(*ps.awaited(ctx, status.WaitingForDependency, unhealthy))
	case len(queue) > 0 && len(ps.skipping) == 0:
		return ps.unfinished("") // Only the end of ctx leaves objects that wait for nothing.
	}
	return nil
}

// writeInOrder writes stage after stage, and returns what still waits for a dependency, with the dependencies that are not healthy.
func (ps *pass) writeInOrder(
	ctx context.Context, queue []*desired.Manifest, unwritten map[resource.ID]bool,
) ([]*desired.Manifest, health.Unhealthy) {
	for {
		dependencies := map[resource.ID]bool{}
		for _, m := range queue {
			for _, id := range m.AfterHealthy {
				if ps.Target.Settings.Wait && !unwritten[id] {
					dependencies[id] = true
				}
			}
		}
		unhealthy := ps.unhealthyAmong(ctx, slices.Collect(maps.Keys(dependencies)), true)
		batch := desired.NextBatch(queue, unwritten, unhealthy)
		if len(batch) == 0 || ps.superseded || ctx.Err() != nil {
			return queue, unhealthy
		}
		if results := ps.WriteBatch(ctx, batch, ps.health.since); ctx.Err() == nil {
			ps.takeResults(batch, results, unwritten)
		}
		queue = slices.DeleteFunc(queue, func(m *desired.Manifest) bool {
			_, failed := ps.failures[m.ID]
			return failed || !unwritten[m.ID] || ps.skipping[m.ID]
		})
	}
}

func (ps *pass) takeResults(batch []*desired.Manifest, results []apply.Result, unwritten map[resource.ID]bool) {
	changed, enabled, defined := false, false, false
	for i, m := range batch {
		switch result := results[i]; {
		case errors.Is(result.Err, apply.ErrPaused):
			ps.skipping[m.ID] = true
		case errors.Is(result.Err, apply.ErrSuperseded):
			ps.superseded = true
		case result.Err != nil:
			ps.failures[m.ID] = managed.Failure{File: m.File, Err: result.Err}
		default:
			if delete(unwritten, m.ID); result.Health != nil {
				ps.noteWritten(m, result)
			}
			if result.Action != plan.Unchanged && result.Action != plan.Drift {
				changed, ps.Done = true, append(ps.Done, plan.Step{ID: m.ID, Action: result.Action})
			}
			enabled = enabled || result.Sent && desired.EnablesOthers(m.ID)
			defined = defined || result.Sent && m.ID.GroupKind() == resource.CRD
		}
	}
	ps.Update(func(c *managed.Change) {
		if changed {
			c.Edit(ps.Name).AwaitsHealth = true
			ps.health.startSettling()
		}
		if defined {
			c.NoteAPIChange()
		}
		if enabled {
			c.MadeProgress(ps.Name)
		}
	})
}
