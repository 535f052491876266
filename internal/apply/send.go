package apply

import (
	"bytes"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// absent is a version that no object has. An apply that carries it creates a
// missing object and conflicts with an existing one, which saves a read.
const absent = "1"

// send returns the server's reply. A dry run leaves out the handover, which the apply after it would not see,
// and tries the whole object if that seems to matter.
func (j *job) send(ctx context.Context, live fields.Object, w *plan.Write) ([]byte, error) {
	metadata, hidden := resource.Map(w.Payload, "metadata"), j.input.ObjectSealer().HiddenIn(w.Payload)
	apply := func(managedFields []any) ([]byte, error) {
		if managedFields != nil && !j.dryRun {
			if err := j.replaceManagedFields(ctx, metadata, managedFields); err != nil {
				return nil, err
			}
		}
		reply, err := j.account.Apply(ctx, j.kind, j.id, w.Payload, j.dryRun, hidden)
		if kube.CannotMerge(err) || j.dryRun && managedFields != nil && apierrors.IsInvalid(err) && !kube.IsImmutable(err) {
			return j.replace(ctx, w)
		}
		return reply, err
	}
	switch {
	case j.unserved != nil:
		return nil, j.unserved
	case live == nil:
		metadata["resourceVersion"] = absent
		return apply(nil)
	case w.Marks != nil && j.dryRun:
		return nil, nil
	case w.Marks != nil:
		return j.account.PatchMetadata(ctx, j.kind, j.id, resource.Version(live), w.Marks)
	}
	// Without the UID, the apply would bring back an object that was just deleted.
	metadata["resourceVersion"], metadata["uid"] = resource.Version(live), resource.UID(live)
	if w.Whole {
		return j.replace(ctx, w)
	}
	reply, err := apply(w.ManagedFields)
	if kube.IsSchemaMismatch(err) && !j.dryRun {
		if entries := inVersion(live, j.kind.GroupVersion().String()); entries != nil {
			return apply(entries)
		}
	}
	return reply, err
}

// replace sends the whole object, with its handover, where an apply cannot do the write.
func (j *job) replace(ctx context.Context, w *plan.Write) ([]byte, error) {
	merged := w.Merged(w.Without...)
	if metadata := resource.Map(merged, "metadata"); metadata["uid"] == nil {
		delete(metadata, "resourceVersion")
	}
	return j.account.Replace(ctx, j.kind, j.id, merged, j.dryRun, j.input.ObjectSealer().HiddenIn(w.Payload))
}

// replaceManagedFields moves the payload's precondition on to the version it makes.
func (j *job) replaceManagedFields(ctx context.Context, metadata fields.Object, entries []any) error {
	version, _ := metadata["resourceVersion"].(string)
	reply, err := j.account.PatchMetadata(ctx, j.kind, j.id, version, fields.Object{"managedFields": entries})
	if err != nil {
		return err
	}
	var patched kube.Item
	err = patched.UnmarshalJSON(reply)
	metadata["resourceVersion"] = patched.ResourceVersion
	return err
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
	j.Update(func(c *managed.Change) {
		owner, obj := c.Find(j.id)
		before := obj.Record
		if before != nil {
			// Whoever announced a write takes that back, and note sees to the authors.
			record.Pending, record.Next, record.Authors = before.Pending, before.Next, before.Authors
			// A commit that arrived while the write was on its way has been held against the record before.
			if record.Digest == before.Digest {
				record.Replaced = before.Replaced
			} else if m := owner.Declaration.Find(j.id); m != nil && m.Digest != record.Digest && !owner.StandsStill() {
				record = record.ReplacedBy(m.Declared, c.Sealer)
			}
		}
		if before == nil || before.Digest != record.Digest || !before.IsMarkedAs(record.AsDeclared()) ||
			!bytes.Equal(before.Baseline, record.Baseline) {
			obj.Record = record
		}
		if obj.Source, obj.DeletedUnfinished = nil, false; j.input.Declared.JSON != nil {
			obj.Source = j.input.Declared
		}
		c.Put(obj)
		watch := c.Watch(j.id, j.account, j.kind)
		if watch != nil && resource.Labels(result.live)[resource.InstanceLabel] == c.Instance.Label() {
			watch.Offer(j.id, resource.Version(result.live), reply)
		}
	})
	return nil
}
