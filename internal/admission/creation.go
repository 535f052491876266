package admission

import (
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/unmanaged"
)

// ruleOnCreation rules on a new object in a namespace whose path minds unmanaged ones.
func ruleOnCreation(v *managed.View, a attempt) (r ruling) {
	origin := unmanaged.OriginOf(a.id, a.after)
	if origin.Writer == nil && origin.Class == drift.Person {
		origin.Writer = &fields.Writer{Manager: a.manager}
		origin.Class = drift.ClassOf(origin.Writer, a.id, nil)
	}
	if !unmanaged.IsCovered(a.id.GroupKind()) {
		return r
	}
	for p := range v.Paths() {
		rules := drift.Rules{IgnoreManagers: p.Settings.IgnoreManagers}
		if !origin.Counts(a.id, a.user, rules) || !slices.Contains(v.GuardedNamespaces(p), a.id.Namespace) || v.Knows(p.Name, a.id) {
			continue
		}
		if p.Settings.Unmanaged == config.UnmanagedBlock && v.OverrideOf(p, a.id) == nil && origin.IsPerson(a.id, a.user, rules) {
			entry := journal.Entry(audit.Denial, p.Settings, p.Outcome.Revision, "denied: it is not in Git")
			entry.Object, entry.User, entry.Manager = a.id, a.user, fields.Printable(origin.Writer.Manager)
			return ruling{entry: entry, denial: fmt.Sprintf(
				"%s is not in Git (%s), and the path that declares its namespace has `unmanaged: block`. "+
					"Add it there, or break the glass: %s", a.id, v.Cluster.Source.Repo, unlockCommand(v, p))}
		}
		r.created = origin.UID
		r.warning = fmt.Sprintf("%s is not in Git, and path %s declares its namespace: it will be reported as drift, and left",
			a.id, p.Name)
	}
	return r
}
