package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// attempt is a write that the API server asks about.
type attempt struct {
	id resource.ID
	// before is nil for a creation, and after for a deletion. With scale, both are the object's scale subresource.
	before, after fields.Object
	scale         bool
	// manager is the field manager, where the request names one.
	user, manager string
	// exempt is heard of, and never denied.
	exempt bool
	// unannounced says that the view does not show the writes that are on their way, as a standby's does not.
	unannounced bool
}

func (a attempt) isBySystem() bool { return strings.HasPrefix(a.user, "system:") }

// ruling is the answer to an attempt. With neither text, there is nothing to say.
type ruling struct {
	denial, warning string
	// entry tells of a denial, and denied is the drift that it prevented in the object itself.
	entry  audit.Entry
	denied *status.Drift
	// authors is who makes each edit of a write that is let through.
	authors plan.Authors
	// created is the UID of an unmanaged object that is let through.
	created string
}

// ruleOnObject rules on a write from the view alone, with no request.
func ruleOnObject(v *managed.View, a attempt, now time.Time) (ruling, error) {
	p, obj := v.Find(a.id)
	if !p.Guards(obj) || (obj.IsBeingWritten() || a.unannounced) && a.user == p.Settings.User() {
		return ruling{}, nil
	}
	if a.scale {
		if obj.Watch == nil || !a.widen(obj.Watch.Get(a.id).Object()) {
			return ruling{}, nil
		}
		// The server names most scalers only afterwards. One that may be allowed by its name is left to the drift check.
		ignored := drift.RulesFor(p.Settings, a.id).IgnoreManagers
		a.exempt = a.exempt || a.manager == "" && a.isBySystem() && (len(ignored) > 0 || strings.Contains(a.user, "keda"))
	}
	if a.before["apiVersion"] != obj.Record.APIVersion || resource.IsTerminating(a.before) {
		return ruling{}, nil
	}
	in := v.InputFor(obj, p.Settings, obj.AsApplied())
	in.Live, in.Rules.Autoscaled = a.after, func() bool {
		return v.IsScaleTarget(a.id) || a.isBySystem() && !v.Admission.KnowsAutoscalers()
	}
	judgement, err := plan.Judge(in, a.before, a.user, now)
	if err != nil {
		return ruling{}, err
	}
	if found := judgement.Drift; found != nil && !a.exempt && isBlocked(v, p, obj) {
		return ruling{
			entry: journal.DriftEntry(audit.Denial, p.Settings, obj.Record.Revision, "denied", found), denied: found,
			denial: fmt.Sprintf("%s is managed from Git (%s), and its path has `drift: block`, so %s. "+
				"Change it there, or break the glass: %s",
				a.id, originOf(v, obj), refusalOf(found), unlockCommand(v, p, a.id.Kind+"/"+a.id.Name)),
		}, nil
	}
	r := ruling{authors: judgement.Authors}
	if !a.exempt && (judgement.Drift != nil || judgement.Left != nil) {
		r.warning = fmt.Sprintf("%s is managed from Git (%s): %s",
			a.id, obj.Record.File, fateOf(judgement, p.Settings, v.OverrideOf(p, a.id)))
	}
	return r, nil
}

// ruleOnContainer denies the deletion of a Namespace or CRD which would take blocked objects with it.
func ruleOnContainer(v *managed.View, a attempt) ruling {
	// One that is blocked itself is denied as such.
	if p, own := v.Find(a.id); a.exempt || own.Pruning || isBlocked(v, p, own) || resource.IsTerminating(a.before) {
		return ruling{}
	}
	var blocked []resource.ID
	inside := desired.Inside(a.id, a.before)
	for p := range v.Paths() {
		for obj := range p.Objects() {
			if inside(obj.ID) && isBlocked(v, p, obj) {
				blocked = append(blocked, obj.ID)
			}
		}
	}
	if len(blocked) == 0 {
		return ruling{}
	}
	p, first := v.Find(slices.MinFunc(blocked, resource.Compare))
	entry := journal.Entry(audit.Denial, p.Settings, first.Record.Revision,
		"denied: the deletion would take with it "+plan.Enumerate(blocked))
	entry.Object, entry.User = a.id, a.user
	return ruling{entry: entry, denial: fmt.Sprintf(
		"%s holds what is managed from Git (%s) with `drift: block`: %s. Remove that there, or break the glass: %s",
		a.id, originOf(v, first), plan.Enumerate(blocked), unlockCommand(v, p))}
}

// isBlocked is never true in Holdfast's own namespace, which must stay open to repair.
func isBlocked(v *managed.View, p *managed.Path, obj managed.Object) bool {
	home := v.Instance.Namespace
	isHome := obj.ID.Namespace == home || obj.ID.GroupKind() == resource.Namespace && obj.ID.Name == home
	return p.Guards(obj) && p.Settings.Drift == config.DriftBlock && !isHome && v.OverrideOf(p, obj.ID) == nil
}

// widen turns a write to the scale subresource into one to the whole live object, if spec.replicas is what it scales.
func (a *attempt) widen(live fields.Object) bool {
	if !fields.Has(live, drift.Replicas) {
		return false
	}
	replicasOf := func(scale fields.Object) any { return cmp.Or(resource.Map(scale, "spec")["replicas"], any(int64(0))) }
	resource.Map(live, "spec")["replicas"] = replicasOf(a.before)
	after := fields.Clone(live)
	resource.Map(after, "spec")["replicas"] = replicasOf(a.after)
	// A Scale comes without managedFields, so this does what the server will.
	entries, _ := resource.Map(after, "metadata")["managedFields"].([]any)
	for _, item := range entries {
		entry, _ := item.(fields.Object)
		delete(resource.Map(entry, "fieldsV1", "f:spec"), "f:replicas")
	}
	resource.Map(after, "metadata")["managedFields"] = append(entries, fields.Object{
		"manager": a.manager, "operation": "Update", "subresource": "scale", "apiVersion": after["apiVersion"],
		"fieldsV1": fields.Object{"f:spec": fields.Object{"f:replicas": fields.Object{}}},
	})
	a.before, a.after = live, after
	return true
}

func originOf(v *managed.View, obj managed.Object) string {
	return fmt.Sprintf("%s, file %s, commit %s", v.Cluster.Source.Repo, obj.Record.File, status.Abbreviate(obj.Record.Revision))
}

func unlockCommand(v *managed.View, p *managed.Path, object ...string) string {
	return v.Command("unlock", p.Name, append(object, "--for", "1h", "--reason", "TEXT")...)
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
	refusal := "these fields cannot be changed: " + strings.Join(paths, ", ")
	if found.Message != "" {
		refusal += " (" + found.Message + ")"
	}
	return refusal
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
