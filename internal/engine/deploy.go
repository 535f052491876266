package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// settleTime bounds the waits for the API server's own bookkeeping: a CRD to be
// served, or a deleted object to be gone.
const settleTime = 15 * time.Second

const establishTime = 2 * time.Minute

// soon polls until done, an error, or the time is up, which is no error.
func soon(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(limit)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		if finished, err := done(); finished || err != nil || time.Now().After(deadline) {
			return err
		}
		if sleep(ctx, wait.Jitter(delay, 0.2)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// applyObject brings one object to the commit.
func (ps *pass) applyObject(ctx context.Context, m *manifest) (result converged, err error) {
	ps.e.mu.Lock()
	obj, override := ps.objects[m.ID], ps.overrideOf(m.ID)
	overtaken := ps.isOvertaken()
	if obj != nil && (override != nil || overtaken) {
		obj.settle()
	}
	ps.e.mu.Unlock()
	switch {
	case override != nil:
		return result, errPaused
	case overtaken:
		return result, errSuperseded
	case obj == nil:
		return result, errors.New("another path has taken it for a newer commit")
	}
	obj.work.Lock()
	defer obj.work.Unlock()

	// The server takes a moment to serve a CRD of this commit, and to use its new schema.
	patience := time.Duration(0)
	if slices.ContainsFunc(m.after, func(id resource.ID) bool { return id.GroupKind() == resource.CRD }) && time.Since(ps.healthSince) < settleTime {
		patience = 2 * time.Second
	}
	var j *job
	_ = soon(ctx, patience, func() (bool, error) {
		j, result, err = ps.tryObject(ctx, obj, m)
		return !errors.Is(err, kube.ErrUnknownKind) && !kube.IsSchemaMismatch(err), nil
	})
	if err != nil && result.Reverted != nil && !kube.IsTransient(err) && !errors.Is(err, errSuperseded) {
		// A revert that rides along must neither fail the commit nor lead to a recreate.
		j.spared = true
		result, err = j.convergeAnew(ctx)
		defer ps.e.checks.Add(obj.id)
	}
	if j.clashesWithHandEdit(ctx, result, err) {
		j.input.Displace = true
		result, err = j.convergeAnew(ctx)
	}
	if kube.IsImmutable(err) {
		result, err = j.recreate(ctx, result, err)
	}
	if err == nil && result.Write != nil && m.ID.GroupKind() == resource.CRD {
		result.live, err = j.awaitEstablished(ctx, result.live)
	}
	if err != nil {
		ps.e.update(func() {
			obj.doubtful = obj.doubtful || result.Write != nil && (kube.IsTransient(err) || ctx.Err() != nil)
			obj.settle()
		})
		return result, err
	}
	if result.LeftBy != "" {
		ps.e.update(func() {
			obj.leftBy = result.LeftBy
			obj.settle()
		})
		return result, errPaused
	}
	if ps.t.settings.Wait && result.live != nil {
		result.health = new(healthOf(result.live))
	}
	ps.e.mu.Lock()
	if result.Write == nil && obj.record != nil && !obj.holds(m) {
		// Its marks changed, and it is absent by design or by hand.
		moved := *obj.record
		moved.Path, moved.Blocked, moved.Hidden = m.Path, m.Blocked, m.Hidden
		obj.record, obj.source = &moved, m.Declared
		obj.owner.records.Put(obj.record)
	}
	if obj.record != nil {
		obj.setRecord(obj.record.ReplacedBy(m.Declared, ps.e.sealer))
	}
	obj.doubtful, obj.approved, obj.stale = false, false, false
	obj.settle()
	ps.e.mu.Unlock()
	if result.isChange() {
		ps.recordStep(result.Step)
	}
	j.noteObstacles(result)
	j.note(result)
	// The outcome is the payload no more: a large batch must not keep them all.
	result.live = nil
	if result.Write != nil {
		result.Write = &plan.Write{}
	}
	return result, nil
}

func (ps *pass) tryObject(ctx context.Context, obj *object, m *manifest) (j *job, result converged, err error) {
	ps.e.mu.Lock()
	j = ps.e.newJob(obj, ps.t.settings, ps.client, m.Declared)
	watch := obj.watch
	ps.e.mu.Unlock()
	j.revision, j.input.FromCommit = ps.t.applied(), true
	if j.kind, err = ps.client.Resolve(ctx, m.gvk()); err != nil {
		return j, result, err
	}
	var live fields.Object
	if item := j.mirrored(watch); item != nil {
		live, err = resource.Decode(item.JSON)
	} else if j.input.Record != nil {
		live, err = get(ctx, j.client, j.kind, obj.id)
	}
	if err == nil {
		result, err = j.converge(ctx, live)
	}
	return j, result, err
}

func (j *job) convergeAnew(ctx context.Context) (converged, error) {
	live, err := get(ctx, j.client, j.kind, j.obj.id)
	if err != nil {
		return converged{}, err
	}
	return j.converge(ctx, live)
}

// clashesWithHandEdit reports whether the server refused a commit that is valid
// in itself, for the hand edits that the write was to keep.
func (j *job) clashesWithHandEdit(ctx context.Context, refused converged, refusal error) bool {
	return apierrors.IsInvalid(refusal) && !kube.IsImmutable(refusal) && refused.Standing != nil && !j.input.Displace && j.isValidAlone(ctx)
}

// isValidAlone reports whether the server would create the object as Git declares it.
func (j *job) isValidAlone(ctx context.Context) bool {
	alone, err := resource.Decode(j.input.Declared.JSON)
	return err == nil && j.client.CheckCreate(ctx, j.kind, j.obj.id, alone) == nil
}

// mirrored returns the object from the watch, if that is the right one for the job.
func (j *job) mirrored(watch *kube.Watch) *kube.Item {
	if watch == nil || watch.Scope.Kind != j.kind || watch.Client() != j.client {
		return nil
	}
	return watch.Get(j.obj.id)
}

// awaitEstablished is patient, since a busy server takes long over large CRDs, unless the names are refused.
func (j *job) awaitEstablished(ctx context.Context, crd fields.Object) (fields.Object, error) {
	isDecided := func() bool {
		return crd == nil || plan.HasCondition(crd, "Established") || plan.ConditionOf(crd, "NamesAccepted") == "False"
	}
	err := soon(ctx, establishTime, func() (done bool, err error) {
		if !isDecided() {
			crd, err = get(ctx, j.client, j.kind, j.obj.id)
		}
		return isDecided(), err
	})
	if err == nil && !plan.HasCondition(crd, "Established") {
		err = errors.New("the server has not established it; look at its conditions for a name conflict")
	}
	return crd, err
}
