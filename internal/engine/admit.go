package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Attempt is a write that the API server asks about.
type Attempt struct {
	ID resource.ID
	// After is nil for a deletion. With Scale, both are the object's scale subresource.
	Before, After fields.Object
	Scale, DryRun bool
	// Manager is the field manager, where the request names one.
	User, Manager string
	// Exempt is heard of, and never denied.
	Exempt bool
}

func (a Attempt) isBySystem() bool { return strings.HasPrefix(a.User, "system:") }

// Ruling is the answer to an Attempt. With neither text, there is nothing to say.
type Ruling struct{ Denial, Warning string }

// Stored returns an engine that only rules on writes, by the stored state, for while the writer does not answer.
func Stored(ctx context.Context, options Options) (*Engine, error) {
	store, err := state.NewStore(options.Client.Config(), options.Store.Instance)
	if err != nil {
		return nil, err
	}
	e := newEngine(ctx, Options{Client: options.Client, Store: store, Logger: options.Logger})
	defer e.halt()
	_, err = e.load(ctx, false)
	return e, err
}

// Admit rules on a write from what is in memory, with no request.
func (e *Engine) Admit(a Attempt) (Ruling, error) {
	e.mu.Lock()
	obj := e.objects[a.ID]
	if obj == nil || !obj.isGuarded() || (obj.writing.Load() || !e.isWriter) && a.User == userOf(obj.owner.settings) {
		e.mu.Unlock()
		return Ruling{}, nil
	}
	j, watch, override := e.recordJob(obj, e.Client), obj.watch, obj.override()
	origin := fmt.Sprintf("%s, file %s, commit %s", e.cluster.Source.Repo, obj.record.File, short(obj.record.Revision))
	e.mu.Unlock()
	if a.Scale {
		if watch == nil || !a.widen(watch.Get(a.ID)) {
			return Ruling{}, nil
		}
		// The server names most scalers only afterwards. One that may be allowed by its name is left to the drift check.
		a.Exempt = a.Exempt || a.Manager == "" && a.isBySystem() && (len(j.settings.IgnoreManagers) > 0 || strings.Contains(a.User, "keda"))
	}
	if a.Before["apiVersion"] != j.input.Record.APIVersion || resource.IsTerminating(a.Before) {
		return Ruling{}, nil
	}
	in := j.input
	in.Live, in.Rules.Autoscaled = a.After, func() bool {
		return e.isScaleTarget(a.ID) || a.isBySystem() && (e.allAutoscalers == nil || !e.allAutoscalers.IsCurrent())
	}
	judgement, err := plan.Judge(in, a.Before, a.User, time.Now().UTC())
	if err != nil {
		return Ruling{}, err
	}
	if found := judgement.Drift; found != nil && override == nil && !a.Exempt && e.blocks(j.settings, a.ID) {
		if !a.DryRun {
			j.recordDrift(audit.Denial, "denied", found)
			j.event(a.Before, corev1.EventTypeWarning, "EditDenied", "denied: "+summarise(found))
		}
		return Ruling{Denial: fmt.Sprintf("%s is managed from Git (%s), and its path has `drift: block`, so %s. Change it there, or break the glass: %s",
			a.ID, origin, refusalOf(found), e.unlockCommand(j.settings.Path, a.ID))}, nil
	}
	if !a.DryRun {
		e.hear(obj, judgement.Authors)
	}
	if a.Exempt || judgement.Drift == nil && judgement.Left == nil {
		return Ruling{}, nil
	}
	return Ruling{Warning: fmt.Sprintf("%s is managed from Git (%s): %s", a.ID, j.input.Record.File, fateOf(judgement, j.settings, override))}, nil
}

// isGuarded does not wait for a render, as isWatched does: the stored settings guard from the start. It needs mu.
func (obj *object) isGuarded() bool {
	return obj.record != nil && !obj.leaving && !obj.stale && obj.owner.settings.Drift != config.DriftOff
}

// blocks is never true in Holdfast's own namespace, which must stay open to repair.
func (e *Engine) blocks(settings config.Path, id resource.ID) bool {
	own := id.Namespace == e.instance.Namespace || id.GroupKind() == resource.Namespace && id.Name == e.instance.Namespace
	return settings.Drift == config.DriftBlock && !own
}

// widen turns a write to the scale subresource into one to the whole object, if spec.replicas is what it scales.
func (a *Attempt) widen(item *kube.Item) bool {
	if item == nil {
		return false
	}
	replicasOf := func(scale fields.Object) any { return cmp.Or(resource.Map(scale, "spec")["replicas"], any(int64(0))) }
	before, _ := resource.Decode(item.JSON) // The watch decoded it before.
	if !fields.Has(before, drift.Replicas) {
		return false
	}
	resource.Map(before, "spec")["replicas"] = replicasOf(a.Before)
	after := fields.Clone(before)
	resource.Map(after, "spec")["replicas"] = replicasOf(a.After)
	// A Scale comes without managedFields, so this does what the server will.
	entries, _ := resource.Map(after, "metadata")["managedFields"].([]any)
	for _, item := range entries {
		entry, _ := item.(fields.Object)
		delete(resource.Map(entry, "fieldsV1", "f:spec"), "f:replicas")
	}
	resource.Map(after, "metadata")["managedFields"] = append(entries, fields.Object{
		"manager": a.Manager, "operation": "Update", "subresource": "scale", "apiVersion": after["apiVersion"],
		"fieldsV1": fields.Object{"f:spec": fields.Object{"f:replicas": fields.Object{}}},
	})
	a.Before, a.After = before, after
	return true
}

func refusalOf(found *status.Drift) string {
	const shown = 10
	if found.Deleted {
		return "it cannot be deleted"
	}
	var paths []string
	for _, change := range found.Changes[:min(len(found.Changes), shown)] {
		paths = append(paths, change.Path)
	}
	if len(found.Changes) > shown {
		paths = append(paths, "more")
	}
	return "these fields cannot be changed: " + strings.Join(paths, ", ")
}

func fateOf(judgement plan.Judgement, settings config.Path, override *status.Override) string {
	switch grace := settings.RevertAfter; {
	case judgement.Drift == nil || !settings.Drift.Reverts():
		return "this change will be reported as drift, and left"
	case override != nil && override.Kind == status.Unlocked:
		return "this change will be reverted when the unlock ends, at " + override.Until.UTC().Format("15:04:05 UTC")
	case override != nil:
		return "this change will be reverted when the path is resumed"
	case grace.Poll:
		return "this change will be reverted at the next poll"
	case grace.Delay > 0:
		return "this change will be reverted in " + grace.Delay.String()
	}
	return "this change will be reverted at once"
}

func (e *Engine) unlockCommand(path string, id resource.ID) string {
	more := []string{"--for", "1h", "--reason", "TEXT"}
	if id.Kind != "" {
		more = slices.Insert(more, 0, id.Kind+"/"+id.Name)
	}
	return e.command("unlock", path, more...)
}

// AdmitContainerDeletion denies that of a Namespace or CRD which would take blocked objects with it.
func (e *Engine) AdmitContainerDeletion(a Attempt) Ruling {
	inside := func(id resource.ID) bool { return id.Namespace == a.ID.Name }
	if a.ID.GroupKind() == resource.CRD {
		kind := definedKind(a.Before)
		inside = func(id resource.ID) bool { return id.GroupKind() == kind }
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	isBlocked := func(obj *object) bool {
		return obj.isGuarded() && e.blocks(obj.owner.settings, obj.id) && obj.override() == nil
	}
	var blocked []resource.ID
	for id, obj := range e.objects {
		if inside(id) && isBlocked(obj) {
			blocked = append(blocked, id)
		}
	}
	// One that is blocked itself is denied as such.
	own := e.objects[a.ID]
	if a.Exempt || len(blocked) == 0 || own != nil && (own.pruning || isBlocked(own)) || resource.IsTerminating(a.Before) {
		return Ruling{}
	}
	sortIDs(blocked)
	first := e.objects[blocked[0]]
	text := fmt.Sprintf("%s holds what is managed from Git (%s, file %s, commit %s) with `drift: block`: %s",
		a.ID, e.cluster.Source.Repo, first.record.File, short(first.record.Revision), plan.Enumerate(blocked))
	if !a.DryRun {
		entry := entryFor(audit.Denial, first.owner.settings, first.record.Revision, "denied: the deletion would take with it "+plan.Enumerate(blocked))
		entry.Object, entry.User = a.ID, a.User
		e.Record(entry)
	}
	return Ruling{Denial: text + ". Remove that there, or break the glass: " + e.unlockCommand(first.owner.name, resource.ID{})}
}
