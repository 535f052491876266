package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

const (
	// settleTime bounds the wait for the server to serve a new CRD, and establishTime that for it to accept one.
	settleTime    = 15 * time.Second
	establishTime = 2 * time.Minute
)

// ErrPaused is for an object that was unlocked or suspended while its pass ran, or that has a mark which forbids any write.
var ErrPaused = errors.New("it has just been unlocked or suspended")

// Pass is a pass that may write, or try writes out.
type Pass struct {
	*installation.Pass
	writer *Writer
	// void holds the claims of confined paths that their accounts have no right to, as far as the pass has asked.
	void map[claim]bool
	// Done lists what has been written and removed, by ID and action alone.
	Done []plan.Step
}

// For returns the pass with the means to write.
func (w *Writer) For(ps *installation.Pass) *Pass {
	return &Pass{Pass: ps, writer: w, void: map[claim]bool{}}
}

// Result is what came of bringing one object to the commit.
type Result struct {
	Err    error
	Action plan.Action
	// Sent says that there was a write, which may have changed nothing.
	Sent bool
	// Health is set where the path waits for it, and the object exists.
	Health *health.Verdict
}

// WriteBatch brings objects that the path has reserved to the commit, several at once. LastWrite is when the path last changed one.
func (ps *Pass) WriteBatch(ctx context.Context, batch []*desired.Manifest, lastWrite time.Time) []Result {
	if err := ps.announce(ctx, batch); err != nil {
		return slices.Repeat([]Result{{Err: err}}, len(batch))
	}
	results := make([]Result, len(batch))
	lanes.Each(ctx, ps.Lanes, batch, func(i int, m *desired.Manifest) {
		v := ps.View()
		switch p := v.Path(ps.Name); {
		case v.OverrideOf(p, m.ID) != nil:
			results[i].Err = ErrPaused
		case p.IsOvertaken():
			results[i].Err = ErrSuperseded
		case !p.Object(m.ID).Exists() || !ps.Work(m.ID, func(memory *managed.Memory) { results[i] = ps.write(ctx, m, memory, lastWrite) }):
			results[i].Err = errors.New("another path has taken it for a newer commit")
		}
		if results[i].Err != nil && ps.Path().Object(m.ID).Exists() {
			ps.EditObject(m.ID, (*managed.Object).Settle)
		}
	})
	return results
}

// announce stores what is about to be written to existing objects, so that
// after a crash those writes are neither taken for hand edits nor undone.
func (ps *Pass) announce(ctx context.Context, batch []*desired.Manifest) error {
	announced := false
	for _, m := range batch {
		record := ps.Path().Object(m.ID).Record
		if record == nil {
			continue
		}
		announcing := record.Announcing(m.Declared, ps.Target.Applied(), ps.View().Sealer)
		ps.EditObject(m.ID, func(obj *managed.Object) {
			// A revert may have brought a new baseline meanwhile.
			if obj.Path == ps.Name && obj.IsApplied() {
				obj.Record = new(*obj.Record)
				obj.Record.Pending, obj.Record.Next = announcing.Pending, announcing.Next
			}
		})
		announced = true
	}
	if !announced {
		return nil
	}
	return ps.FlushRecords(ctx)
}

// FlushRecords stores the path's records, with their notes of what the commit replaces.
func (ps *Pass) FlushRecords(ctx context.Context) error {
	ps.Update(func(c *managed.Change) { c.StoreReplaced(ps.Name) })
	return ps.Path().Records.Flush(ctx)
}

func (ps *Pass) jobFor(m *desired.Manifest) *job {
	j := ps.writer.newJob(ps.View().Object(m.ID), ps.Target.Settings, ps.Account, m.Declared)
	j.revision, j.input.FromCommit = ps.Target.Applied(), true
	return j
}

func (ps *Pass) write(ctx context.Context, m *desired.Manifest, memory *managed.Memory, lastWrite time.Time) Result {
	// The server takes a moment to serve a CRD of this commit, and to use its new schema.
	patience := time.Duration(0)
	if slices.ContainsFunc(m.After, func(id resource.ID) bool { return id.GroupKind() == resource.CRD }) &&
		time.Since(lastWrite) < settleTime {
		patience = 2 * time.Second
	}
	var j *job
	var result converged
	var err error
	_ = poll(ctx, patience, func() (bool, error) {
		j = ps.jobFor(m)
		j.memory = memory
		result, err = j.convergeFromWatch(ctx)
		return !errors.Is(err, kube.ErrUnknownKind) && !kube.IsSchemaMismatch(err), nil
	})
	if result, err = j.overcome(ctx, result, err); err == nil && result.Write != nil && m.ID.GroupKind() == resource.CRD {
		result.live, err = j.awaitEstablished(ctx, result.live)
	}
	switch {
	case err != nil:
		mayHaveHappened := result.Write != nil && (kube.IsTransient(err) || ctx.Err() != nil)
		ps.EditObject(m.ID, func(obj *managed.Object) { obj.Doubtful = obj.Doubtful || mayHaveHappened })
		return Result{Err: err}
	case result.LeftBy != "":
		ps.EditObject(m.ID, func(obj *managed.Object) { obj.LeftBy = result.LeftBy })
		return Result{Err: ErrPaused}
	}
	ps.EditObject(m.ID, func(obj *managed.Object) {
		if result.Write == nil && obj.IsApplied() && !obj.Holds(m) {
			// Its marks changed, and it is absent by design or by hand.
			obj.Record, obj.Source = new(*obj.Record), m.Declared
			obj.Record.Path, obj.Record.Blocked, obj.Record.Hidden = m.Path, m.Blocked, m.Hidden
		}
		if obj.IsApplied() {
			obj.Record = obj.Record.ReplacedBy(m.Declared, j.input.Sealer)
		}
		obj.Doubtful, obj.Approved, obj.Stale = false, false, false
		obj.Settle()
	})
	if result.isChange() {
		ps.RecordStep(result.Step)
	}
	j.note(result)
	written := Result{Action: result.Step.Action, Sent: result.Write != nil}
	if ps.Target.Settings.Wait && result.live != nil {
		written.Health = new(health.RulesOf(ps.Target.Settings).ForPath(result.live))
	}
	return written
}

// convergeFromWatch reads the object only if it was applied before and no watch shows it.
func (j *job) convergeFromWatch(ctx context.Context) (_ converged, err error) {
	if j.kind, err = j.account.Resolve(ctx, schema.FromAPIVersionAndKind(j.input.Declared.APIVersion, j.id.Kind)); err != nil {
		return converged{}, err
	}
	var item *kube.Item
	if watch := j.View().Object(j.id).Watch; watch != nil && watch.Scope.Kind == j.kind && watch.Client() == j.account {
		item = watch.Get(j.id)
	}
	// The watch may not have shown a write whose reply was lost, and a decision to write nothing meets no conflict.
	if j.input.Unverified || item == nil && j.input.Record != nil {
		return j.convergeAnew(ctx)
	}
	return j.converge(ctx, item.Object())
}

// overcome tries the other ways to bring an object to the commit, where the first was refused.
func (j *job) overcome(ctx context.Context, result converged, err error) (converged, error) {
	if err != nil && result.Reverted != nil && !kube.IsTransient(err) && !errors.Is(err, ErrSuperseded) {
		// A revert that rides along must neither fail the commit nor lead to a recreate.
		j.reverts = never
		j.CheckAfter(j.id, 0)
		result, err = j.convergeAnew(ctx)
	}
	// A commit that is valid in itself may clash with the hand edits that the write was to keep.
	if result.Standing != nil && j.isInvalidOnlyHere(ctx, err) {
		j.input.Displace = true
		result, err = j.convergeAnew(ctx)
	}
	// It may also clash with a default, or with what the object's creator set.
	if apierrors.IsInvalid(err) && !kube.IsImmutable(err) && result.Write != nil {
		if j.input.InTheWay = j.inTheWay(ctx, result.Write); j.input.InTheWay != nil {
			result, err = j.convergeAnew(ctx)
		}
	}
	if kube.IsImmutable(err) {
		return j.recreate(ctx, result, err)
	}
	return result, err
}

// isInvalidOnlyHere reports whether the server would create, as Git declares it, an object whose update it calls invalid.
func (j *job) isInvalidOnlyHere(ctx context.Context, refusal error) bool {
	if !apierrors.IsInvalid(refusal) || kube.IsImmutable(refusal) {
		return false
	}
	alone, err := resource.Decode(j.input.Declared.JSON)
	return err == nil && j.account.CheckCreate(ctx, j.kind, j.id, alone) == nil
}

// awaitEstablished is patient, since a busy server takes long over large CRDs, unless the names are refused.
func (j *job) awaitEstablished(ctx context.Context, crd fields.Object) (fields.Object, error) {
	isDecided := func() bool {
		return crd == nil || plan.HasCondition(crd, "Established") || plan.ConditionOf(crd, "NamesAccepted") == "False"
	}
	err := poll(ctx, establishTime, func() (done bool, err error) {
		if !isDecided() {
			crd, err = j.read(ctx)
		}
		return isDecided(), err
	})
	if err == nil && !plan.HasCondition(crd, "Established") {
		err = errors.New("the server has not established it; look at its conditions for a name conflict")
	}
	return crd, err
}

// poll waits for the API server's own bookkeeping: until done, an error, or the time is up, which is no error.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(limit)
	return retry.Backoff{First: 10 * time.Millisecond, Last: time.Second}.Until(ctx, func(context.Context) (bool, error) {
		finished, err := done()
		return finished || time.Now().After(deadline), err
	})
}
