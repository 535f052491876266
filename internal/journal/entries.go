package journal

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Entry returns one about a path, which carries the settings that say where it may go.
func Entry(kind audit.Type, settings config.Path, revision, message string) audit.Entry {
	return audit.Entry{
		Type: kind, Path: settings.Path, Revision: revision, Message: message, Notify: settings.Notify, ShowValues: settings.ShowValues,
	}
}

// DriftEntry returns one about drift, and what became of it.
func DriftEntry(kind audit.Type, settings config.Path, revision, what string, found *status.Drift) audit.Entry {
	what += deed(kind, found)
	if found.Message != "" {
		what += ": " + found.Message
	}
	entry := Entry(kind, settings, revision, what)
	entry.Object, entry.Changes, entry.User, entry.Manager, entry.Reason = found.ID, found.Changes, found.User, found.Manager, found.Reason
	return entry
}

// deed continues an entry's message with what was done to the object, and by whom if that is not who made the entry happen.
func deed(kind audit.Type, found *status.Drift) string {
	editor := audit.Editor(found.User, found.Manager)
	switch {
	case kind == audit.Revert && found.Deleted:
		return ": " + editor + " deleted it, and Holdfast created it again"
	case kind == audit.Revert:
		return ": " + editor + " edited it, and Holdfast put it back"
	case kind == audit.Overwrite && found.Deleted:
		return ": " + editor + " had deleted it"
	case kind == audit.Overwrite:
		return " by " + editor
	case kind == audit.Denial && found.Deleted:
		return ": an attempt to delete it"
	case found.Deleted:
		return ": the object was deleted"
	}
	return ""
}

// ResolvedEntry returns one about an object whose drift is gone.
func ResolvedEntry(settings config.Path, revision string, id resource.ID) audit.Entry {
	entry := Entry(audit.Resolved, settings, revision, "the object matches Git again")
	entry.Object = id
	return entry
}

// ScanEntry returns one about the scan of a path.
func ScanEntry(t *desired.Target, what string, scan plan.PathScan) audit.Entry {
	entry := Entry(audit.Scan, t.Settings, t.Applied(), what+": "+scan.Summary())
	entry.Failed = scan.Result == plan.Unchecked
	return entry
}

// Damage tells that a path's inventory has been rebuilt.
func (j *Journal) Damage(p *managed.Path) {
	j.Record(Entry(audit.Repair, p.Settings, "", p.Damage))
	j.PathEvent(p.Name, corev1.EventTypeWarning, "StateLost", p.Damage)
}

// StateEvent records an Event about one of the state's ConfigMaps.
func (j *Journal) StateEvent(configMap, eventType, reason, message string) {
	if j.out.Events != nil {
		about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: j.setup.Instance.Namespace, Name: configMap}
		j.out.Events.Record(about, eventType, reason, message)
	}
}

// PathEvent records an Event about a path, which its inventory stands for.
func (j *Journal) PathEvent(path, eventType, reason, message string) {
	j.StateEvent(j.setup.Instance.InventoryID(path), eventType, reason, path+": "+message)
}

// ObjectEvent records an Event about a declared object. Live is nil where that does not exist.
func (j *Journal) ObjectEvent(path string, declared *plan.Declared, live fields.Object, eventType, reason, message string) {
	if id := declared.ID; j.out.ObjectEvents != nil {
		about := corev1.ObjectReference{
			APIVersion: declared.APIVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, UID: types.UID(resource.UID(live)),
		}
		j.out.ObjectEvents.Record(about, eventType, reason, "path "+path+": "+j.setup.Secrets.Mask(message))
	}
}
