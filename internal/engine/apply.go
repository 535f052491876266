package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// failure is why one object could not be applied or pruned.
type failure struct {
	file string
	err  error
}

// pending lists the declared objects that differ from their records. It needs mu.
func (ps *pass) pending() []*manifest {
	var pending []*manifest
	for id, m := range ps.declaration.objects {
		if obj := ps.objects[id]; obj == nil || !obj.holds(m) || obj.doubtful {
			pending = append(pending, m)
		}
	}
	slices.SortFunc(pending, func(a, b *manifest) int { return resource.Compare(a.ID, b.ID) })
	return pending
}

// apply sends what changed, of the objects that which selects. It is not ok while anything has failed or has to wait.
func (ps *pass) apply(ctx context.Context, which func(resource.ID) bool) (result outcome, ok bool) {
	ps.e.mu.Lock()
	pending := slices.DeleteFunc(ps.pending(), func(m *manifest) bool { return !which(m.ID) })
	unfinished := make(map[resource.ID]bool, len(pending))
	for _, m := range pending {
		unfinished[m.ID] = true
	}
	ps.skipping = map[resource.ID]bool{}
	pending = slices.DeleteFunc(pending, func(m *manifest) bool {
		if ps.overrideOf(m.ID) != nil {
			ps.skipping[m.ID] = true
		}
		return ps.skipping[m.ID]
	})
	blocker := ps.unmetDependency()
	if len(pending) > 0 && ps.isOvertaken() {
		blocker = new(working(status.Applying, ""))
	}
	leaving := len(ps.leavingObjects()) > 0
	if !leaving {
		ps.setBase(0)
	} else if ps.notes.Base == 0 && len(pending) > 0 {
		ps.setBase(ps.countApplied(func(*object) bool { return true }))
	}
	ps.e.mu.Unlock()
	if blocker != nil && (len(pending) > 0 || leaving) {
		return ps.awaiting(*blocker), false
	}
	earlier := ps.failures
	ps.failures = map[resource.ID]failure{}
	defer func() {
		// Those of the objects that are still to come keep their backoff.
		for id, known := range earlier {
			if ok && !which(id) {
				ps.failures[id] = known
			}
		}
	}()
	if len(pending) == 0 {
		return outcome{}, true
	}

	queue, contested := ps.reserve(ctx, pending)
	if !ps.fresh {
		queue = slices.DeleteFunc(queue, func(m *manifest) bool {
			known, failed := earlier[m.ID]
			if failed {
				ps.failures[m.ID] = known
			}
			return failed
		})
	}
	if err := ps.store(ctx); err != nil {
		return ps.failed(status.ApplyFailed, err), false
	}
	queue, unhealthy := ps.applyInOrder(ctx, queue, unfinished)
	if err := ps.records.Flush(ctx); err != nil {
		return ps.failed(status.ApplyFailed, err), false
	}
	switch {
	case ps.superseded:
		return ps.unfinished(working(status.Applying, "")), false
	case len(ps.failures) > 0:
		return ps.failedObjects(status.ApplyFailed), false
	case contested != "":
		return ps.unfinished(working(status.Applying, "waits for "+contested+" to render, since objects move from there")), false
	case len(queue) > 0 && (len(unhealthy) > 0 || len(ps.skipping) == 0):
		return ps.awaiting(ps.healthCondition(status.WaitingForDependency, unhealthy)), false
	}
	return outcome{}, true
}

// unmetDependency returns why a path in dependsOn, or an earlier wave, is not ready for this commit, or nil. It needs mu.
func (ps *pass) unmetDependency() *status.Condition {
	if ps.t.dropped && ps.unselectedHold().Reason != "" {
		return nil
	} else if ps.t.dropped {
		return ps.unmetWave()
	}
	// A pin of the path's own is someone's decision to deploy that commit.
	if pinned, known := ps.pinnedDependency(ps.t.settings.DependsOn, map[string]bool{}); pinned != "" && ps.t.pin == "" {
		if !known {
			return new(working(status.Applying, "it waits for "+pinned+" to be applied"))
		}
		return new(failing(status.WaitingForDependency, fmt.Sprintf("it depends on %s, whose changes are not applied (%s)", pinned, status.Pinned)))
	}
	for _, name := range ps.t.settings.DependsOn {
		other := ps.e.paths[name]
		current := other != nil && other.concluded != nil && other.concluded.seq >= ps.t.seq
		switch {
		case current && other.outcome.serves:
		case current && other.outcome.paused:
			return new(failing(status.WaitingForDependency, fmt.Sprintf("it depends on %s, whose changes are not applied (%s)", name, other.outcome.ready.Reason)))
		case current && other.outcome.ready.Status == metav1.ConditionFalse && !other.outcome.hopeful:
			return new(failing(status.WaitingForDependency, fmt.Sprintf("it depends on %s, which is not ready (%s)", name, other.outcome.ready.Reason)))
		case current && other.outcome.attempted == ps.t.revision():
			return new(working(status.WaitingForDependency, "it waits for "+name+" to become ready"))
		default:
			return new(working(status.Applying, "it waits for "+name+" to be applied"))
		}
	}
	return ps.unmetWave()
}

// pinnedDependency names one of the paths, or of those that they depend on, that a pin keeps from the commit, or returns "".
// Known is false where that path has yet to find out whether it does. It needs mu.
func (ps *pass) pinnedDependency(names []string, seen map[string]bool) (pinned string, known bool) {
	for _, name := range names {
		other := ps.e.paths[name]
		if seen[name] || other == nil || other.target == nil {
			continue
		}
		seen[name], known = true, other.concluded == other.target
		if known && other.outcome.behind || !known && (other.target.pin != "" || other.outcome.behind) {
			return name, known
		}
		if pinned, known = ps.pinnedDependency(other.target.settings.DependsOn, seen); pinned != "" {
			return pinned, known
		}
	}
	return "", true
}

// conflictError says that another path has an object.
type conflictError struct {
	holder, file string
}

func (e *conflictError) Error() string {
	return fmt.Sprintf("path %s declares it too, in %s; remove it from one of the two", e.holder, e.file)
}

// reserve takes the pending objects for this path, as far as no other has them.
// Contested names a path that has some and has not yet rendered this commit.
func (ps *pass) reserve(ctx context.Context, pending []*manifest) (ours []*manifest, contested string) {
	unvetted := ps.vet(ctx, ps.claimsAgainst(pending))
	ps.e.mu.Lock()
	defer ps.e.mu.Unlock()
	for _, m := range pending {
		obj := ps.e.objects[m.ID]
		err := m.unknownKind
		if err == nil && obj != nil && obj.owner != ps.path {
			void, vetted := ps.void[claim{ps.path, m.ID}]
			switch {
			case void:
				err = fmt.Errorf("%s may not write it; remove it, or grant that right", userOf(ps.t.settings))
			case !vetted && ps.client.Impersonates():
				err = cmp.Or(unvetted, errors.New("another path has just taken it"))
			case obj.record == nil && ps.void[claim{obj.owner, m.ID}]:
			case obj.owner.renderedSeq < ps.t.seq || obj.pruning:
				contested = obj.owner.name
				continue
			default:
				err = obj.owner.refuseHandover(obj)
			}
		}
		if err != nil {
			ps.failures[m.ID] = failure{m.File, err}
			continue
		}
		if obj == nil || obj.owner != ps.path {
			obj = ps.own(m.ID)
		}
		if obj.holds(m) {
			obj.source = m.Declared
		}
		ours = append(ours, m)
	}
	return ours, contested
}

// refuseHandover returns why the path cannot give up the object, or nil. It needs mu.
func (p *path) refuseHandover(obj *object) error {
	switch {
	case obj.leaving && obj.override() != nil:
		return fmt.Errorf("path %s has it, and is %s", p.name, obj.override())
	case obj.leaving:
		return nil
	case p.renderErr != nil:
		return fmt.Errorf("path %s has it, and fails to render; mend that path first", p.name)
	case p.observing:
		return nil
	case p.declaration.objects[obj.id] == nil:
		return fmt.Errorf("path %s has it, and is frozen by `apply: once`; set `apply: always` there to let it go", p.name)
	}
	return &conflictError{holder: p.name, file: p.declaration.objects[obj.id].File}
}

// applyInOrder writes stage after stage, and returns what still waits for a
// dependency, with the dependencies that are not healthy.
func (ps *pass) applyInOrder(ctx context.Context, queue []*manifest, unfinished map[resource.ID]bool) ([]*manifest, map[resource.ID]health) {
	for {
		unhealthy := ps.unhealthyDependencies(ctx, queue, unfinished)
		var batch []*manifest
		for _, m := range queue {
			blocked := slices.ContainsFunc(slices.Concat(m.after, m.afterHealthy), func(id resource.ID) bool { return unfinished[id] }) ||
				slices.ContainsFunc(m.afterHealthy, func(id resource.ID) bool { _, waits := unhealthy[id]; return waits })
			switch {
			case blocked:
			case len(batch) == 0 || stageOf(m.ID) == stageOf(batch[0].ID):
				batch = append(batch, m)
			case stageOf(m.ID) < stageOf(batch[0].ID):
				batch = append(batch[:0], m)
			}
		}
		if len(batch) == 0 || ps.superseded || ctx.Err() != nil {
			return queue, unhealthy
		}
		ps.applyBatch(ctx, batch, unfinished)
		queue = slices.DeleteFunc(queue, func(m *manifest) bool {
			_, failed := ps.failures[m.ID]
			return failed || !unfinished[m.ID] || ps.skipping[m.ID]
		})
	}
}

func (ps *pass) unhealthyDependencies(ctx context.Context, queue []*manifest, unfinished map[resource.ID]bool) map[resource.ID]health {
	dependencies := map[resource.ID]bool{}
	for _, m := range queue {
		for _, id := range m.afterHealthy {
			if ps.t.settings.Wait && !unfinished[id] {
				dependencies[id] = true
			}
		}
	}
	return ps.unhealthyAmong(ctx, slices.Collect(maps.Keys(dependencies)))
}

func (ps *pass) applyBatch(ctx context.Context, batch []*manifest, unfinished map[resource.ID]bool) {
	results := make([]converged, len(batch))
	errs := make([]error, len(batch))
	if err := ps.announce(ctx, batch); err != nil {
		errs = slices.Repeat([]error{err}, len(batch))
	} else {
		forEach(ctx, ps.e.writes, batch, func(i int, m *manifest) { results[i], errs[i] = ps.applyObject(ctx, m) })
	}
	if ctx.Err() != nil {
		return
	}
	wrote, enabled, defined := false, false, false
	for i, m := range batch {
		if errors.Is(errs[i], errPaused) {
			ps.skipping[m.ID] = true
			continue
		}
		if errors.Is(errs[i], errSuperseded) {
			ps.superseded = true
			continue
		}
		if errs[i] != nil {
			ps.failures[m.ID] = failure{m.File, errs[i]}
			continue
		}
		delete(unfinished, m.ID)
		if results[i].health != nil {
			ps.health[m.ID] = *results[i].health
		}
		step := results[i].Step
		if step.Action != plan.Drift {
			ps.done.Add(plan.Step{Action: step.Action})
		}
		wrote = wrote || step.Action != plan.Unchanged && step.Action != plan.Drift
		enabled = enabled || results[i].Write != nil && enablesOthers(m.ID)
		defined = defined || results[i].Write != nil && m.ID.GroupKind() == resource.CRD
	}
	ps.e.update(func() {
		if wrote {
			ps.awaitsHealth, ps.healthSince = true, time.Now()
		}
		if defined {
			ps.e.noteAPIChange()
		}
		if enabled {
			ps.madeProgress()
		}
	})
}

// enablesOthers reports whether objects of other paths may have failed for want of this one.
func enablesOthers(id resource.ID) bool {
	return plan.IsContainer(id) || strings.HasPrefix(id.Group, "rbac.")
}

// madeProgress lets all that failed try again at once. It needs mu.
func (p *path) madeProgress() {
	p.e.progress++
	p.wakeOthers()
}

// failedObjects reports the pass's failures.
func (ps *pass) failedObjects(reason status.Reason) outcome {
	const shown = 10
	ids := slices.SortedFunc(maps.Keys(ps.failures), resource.Compare)
	var problems []error
	var held []status.Hold
	var conflicts []conflict
	for _, id := range ids {
		f := ps.failures[id]
		if hold, ok := errors.AsType[*heldError](f.err); ok {
			held = append(held, status.Hold{ID: id, Reason: hold.Reason, Message: hold.Error()})
		}
		if twice, ok := errors.AsType[*conflictError](f.err); ok {
			conflicts = append(conflicts, conflict{holder: twice.holder, message: f.describe(id).Error()})
		}
		if len(problems) < shown {
			problems = append(problems, f.describe(id))
		}
	}
	if len(ids) > shown {
		problems = append(problems, fmt.Errorf("and %d more", len(ids)-shown))
	}
	if len(conflicts) == len(ids) {
		reason = status.DeclaredTwice
	}
	result := ps.failed(reason, errors.Join(problems...))
	result.held, result.conflicts, result.failures = append(result.held, held...), conflicts, ps.failures
	return result
}

func (f failure) describe(id resource.ID) error {
	if f.file == "" {
		return fmt.Errorf("%s: %w", id, f.err)
	}
	return fmt.Errorf("%s: %s: %w", f.file, id, f.err)
}
