package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxConflicts bounds how often an object that others keep writing is planned again.
const maxConflicts = 10

// job is the planning and writing of one object, for a commit or against drift.
// Whoever runs it holds the object's work lock.
type job struct {
	e        *Engine
	obj      *object
	settings config.Path
	client   *kube.Client
	kind     kube.Kind
	revision string
	// input lacks only the live object.
	input plan.Input
	// forced reverts whatever the policy says, and spared does not.
	forced, spared bool
	// asked says that someone, askedBy if that is known, asked for the revert.
	asked   bool
	askedBy string
	// urgent says that the job answers a watch event, and goes before the writes of commits.
	urgent bool
	// finishing says that the job has deleted its object, and must create it whatever has arrived since.
	finishing bool
	// unserved is set where the cluster has lost the object's kind.
	unserved error
	// askedAutoscalers says that the last plan depended on them, and lookupErr that they could not be read.
	askedAutoscalers bool
	lookupErr        error
}

// newJob needs mu.
func (e *Engine) newJob(obj *object, settings config.Path, client *kube.Client, declared *plan.Declared) *job {
	return &job{e: e, obj: obj, settings: settings, client: client, input: plan.Input{
		Instance: e.instance, Declared: declared, Record: obj.record, Sealer: e.sealer, Adopt: settings.Adopt,
		Rules:      drift.Rules{IgnoreFields: settings.IgnoreFields, IgnoreManagers: settings.IgnoreManagers},
		Unverified: obj.doubtful, DeletedUnfinished: obj.deletedUnfinished,
		Approved: obj.approved, MayLoseData: settings.Prune == config.PruneAlways,
	}}
}

// converged is a decision that was carried out.
type converged struct {
	plan.Decision
	// live is the object afterwards.
	live fields.Object
	// health is set after a write for a commit.
	health *health
	// recheck is when a postponed revert is due.
	recheck time.Duration
}

func (c converged) isChange() bool {
	return c.Write != nil && c.Step.Action != plan.Unchanged && c.Step.Action != plan.Drift
}

// converge plans and writes. A write holds only for the version that it was
// planned on, so no edit can slip in between and be lost or taken for ours.
func (j *job) converge(ctx context.Context, live fields.Object) (result converged, err error) {
	var reverted *status.Drift
	for attempt := 0; ; attempt++ {
		if result, err = j.decide(ctx, live); err != nil || result.Write == nil {
			return result, err
		}
		// After our own handover, the live object no longer tells who made the edit.
		if reverted != nil && result.Reverted != nil && result.Reverted.Manager == resource.Manager {
			result.Reverted = reverted
		}
		reverted = result.Reverted
		if err := j.checkFresh(); err != nil {
			return result, err
		}
		j.hurry()
		reply, err := j.write(kube.WithPrecondition(ctx, j.checkFresh), live, result.Write, false)
		if err == nil {
			return result, j.remember(&result, reply)
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return result, j.masked(err, result.Write.Payload, live)
		}
		if live, err = get(ctx, j.client, j.kind, j.obj.id); err != nil {
			return result, err
		}
	}
}

// hurry comes before a request.
func (j *job) hurry() {
	if j.urgent {
		j.e.writes.giveWay()
	}
}

// decide plans the object, with a revert if one is due.
func (j *job) decide(ctx context.Context, live fields.Object) (converged, error) {
	result := converged{live: live}
	in := j.inputFor(ctx, live)
	var err error
	if result.Decision, err = plan.Decide(in); err != nil || j.lookupErr != nil {
		return result, errors.Join(j.e.held(j.settings.Path, err), j.lookupErr)
	}
	due := result.Reverted
	if due == nil && result.Standing != nil && result.Standing.Reason == status.Superseded && in.Unverified {
		due = result.Standing
	}
	if due == nil {
		return result, nil
	}
	var delay time.Duration
	var reason status.Reason
	var message string
	if !j.forced {
		delay, reason, message = j.postponement(due)
	}
	if reason == "" && j.withAnnounced(live) {
		return j.decide(ctx, live)
	} else if reason == "" {
		return result, nil
	}
	in.Revert, result.recheck = false, delay
	if result.Decision, err = plan.Decide(in); err == nil && result.Standing != nil {
		result.Standing.Reason, result.Standing.Message = reason, message
	}
	return result, err
}

// inputFor completes the job's input, with autoscalers looked up once and only if the plan asks.
func (j *job) inputFor(ctx context.Context, live fields.Object) plan.Input {
	in, autoscaled := j.input, false
	in.Live, in.Revert = live, !j.spared && (j.forced || j.settings.Drift.Reverts())
	// The edit may be newer than the job.
	j.e.mu.Lock()
	in.Heard, in.Asked = j.obj.authors(), j.asked
	j.e.mu.Unlock()
	j.askedAutoscalers, j.lookupErr = false, nil
	in.Rules.Autoscaled = func() bool {
		if !j.askedAutoscalers {
			j.askedAutoscalers = true
			autoscaled, j.lookupErr = j.isAutoscaled(ctx)
		}
		return autoscaled
	}
	return in
}

// absent is a version that no object has. An apply that carries it creates a
// missing object and conflicts with an existing one, which saves a read.
const absent = "1"

func (j *job) write(ctx context.Context, live fields.Object, w *plan.Write, dryRun bool) ([]byte, error) {
	if j.unserved != nil {
		return nil, j.unserved
	}
	j.obj.writing.Store(true)
	defer j.obj.writing.Store(false)
	metadata, hidden := resource.Map(w.Payload, "metadata"), j.input.ObjectSealer().HiddenIn(w.Payload)
	if live == nil {
		metadata["resourceVersion"] = absent
		return j.client.Apply(ctx, j.kind, j.obj.id, w.Payload, dryRun, hidden)
	}
	if w.Marks != nil && dryRun {
		return nil, nil
	} else if w.Marks != nil {
		return j.client.PatchMetadata(ctx, j.kind, j.obj.id, resource.Version(live), w.Marks)
	}
	// Without the UID, the apply would bring back an object that was just deleted.
	metadata["resourceVersion"], metadata["uid"] = resource.Version(live), resource.UID(live)
	if w.ManagedFields != nil && !dryRun {
		if err := j.replaceManagedFields(ctx, metadata, w.ManagedFields); err != nil {
			return nil, err
		}
	}
	reply, err := j.client.Apply(ctx, j.kind, j.obj.id, w.Payload, dryRun, hidden)
	if kube.IsSchemaMismatch(err) && !dryRun {
		if entries := inVersion(live, j.kind.GroupVersion().String()); entries != nil {
			if err := j.replaceManagedFields(ctx, metadata, entries); err != nil {
				return nil, err
			}
			return j.client.Apply(ctx, j.kind, j.obj.id, w.Payload, false, hidden)
		}
	}
	return reply, err
}

// replaceManagedFields moves the payload's precondition on to the version it makes.
func (j *job) replaceManagedFields(ctx context.Context, metadata fields.Object, entries []any) error {
	version, _ := metadata["resourceVersion"].(string)
	reply, err := j.client.PatchMetadata(ctx, j.kind, j.obj.id, version, fields.Object{"managedFields": entries})
	if err != nil {
		return err
	}
	var patched kube.Item
	if err := patched.UnmarshalJSON(reply); err != nil {
		return err
	}
	metadata["resourceVersion"] = patched.ResourceVersion
	return nil
}

// inVersion returns the live managedFields relabelled with one API version, or nil
// if they all have it. The server checks an object against the schema of every
// version listed there, and so refuses a field that only the new one has.
func inVersion(live fields.Object, apiVersion string) []any {
	entries, _ := fields.Clone(resource.Map(live, "metadata"))["managedFields"].([]any)
	relabelled := false
	for _, item := range entries {
		if entry, _ := item.(fields.Object); entry != nil && entry["apiVersion"] != apiVersion {
			entry["apiVersion"], relabelled = apiVersion, true
		}
	}
	if !relabelled {
		return nil
	}
	return entries
}

// remember makes the server's reply the new baseline.
func (j *job) remember(result *converged, reply []byte) (err error) {
	if result.live, err = resource.Decode(reply); err != nil {
		return err
	}
	record := result.Write.Record(result.live, j.revision)
	obj := j.obj
	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	if before := obj.record; before != nil {
		// Whoever announced a write takes that back, and note sees to the authors.
		record.Pending, record.Next, record.Authors = before.Pending, before.Next, before.Authors
		// A commit that arrived while the write was on its way has been held against the record before.
		if record.Digest == before.Digest {
			record.Replaced = before.Replaced
		} else if m := obj.owner.declaration.find(obj.id); m != nil && m.Digest != record.Digest && !obj.owner.frozen {
			record = record.ReplacedBy(m.Declared, j.e.sealer)
		}
	}
	if before := obj.record; before == nil || before.Digest != record.Digest || before.Path != record.Path || before.Blocked != record.Blocked ||
		!slices.Equal(before.Hidden, record.Hidden) || !bytes.Equal(before.Baseline, record.Baseline) {
		obj.record = record
		obj.owner.records.Put(record)
	}
	obj.source, obj.deletedUnfinished = nil, false
	if j.input.Declared.JSON != nil {
		obj.source = j.input.Declared
	}
	if obj.isWatched() {
		j.e.swapWatch(&obj.watch, j.client, j.e.scopeOf(j.client, j.kind, obj.id))
		if resource.Labels(result.live)[resource.InstanceLabel] == j.e.instance.Label() {
			obj.watch.Offer(obj.id, resource.Version(result.live), reply)
		}
	}
	return nil
}

// maskedError shows a server's refusal without the sensitive values it quotes.
type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }

// masked also hides what was decrypted or generated for the job's object.
func (j *job) masked(err error, objects ...fields.Object) error {
	if err == nil {
		return nil
	}
	return masked(err, append(objects, j.input.ObjectSealer().HiddenIn(objects...))...)
}

func masked(err error, objects ...fields.Object) error {
	if err == nil {
		return nil
	}
	return &maskedError{text: fields.MaskText(err.Error(), objects...), cause: err}
}
