package managed

import (
	"cmp"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Status assembles the cluster's status. The caller may keep it.
func (v *View) Status() status.Cluster {
	conflicts := map[string]string{}
	for p := range v.Paths() {
		for holder, message := range p.Outcome.Conflicts {
			conflicts[holder] = min(message, cmp.Or(conflicts[holder], message))
		}
	}
	cluster := v.Cluster
	cluster.Paths = make([]status.Path, 0, v.PathCount())
	for p := range v.Paths() {
		path := v.StatusOf(p)
		if message, found := conflicts[p.Name]; found && path.Conditions[0].Status != metav1.ConditionFalse {
			path.Conditions[0] = status.Failing(status.DeclaredTwice, message)
		}
		if cluster.ConfigError != "" {
			path.Conditions[0] = status.Failing(status.ConfigInvalid, cluster.ConfigError)
			path.AttemptedRevision, path.ChangedRevision = cluster.Revision, cluster.Revision
		}
		cluster.Paths = append(cluster.Paths, path)
	}
	return cluster
}

// StatusOf returns the path's own status, which leaves out what concerns other paths or the commit as a whole.
func (v *View) StatusOf(p *Path) status.Path {
	out := status.Path{
		Cluster: v.Instance.Cluster, Path: p.Name, Drift: p.Settings.Drift, Objects: p.ObjectCount(),
		Revision: p.Outcome.Revision, AttemptedRevision: p.Outcome.Attempted, ChangedRevision: p.Outcome.Changed,
		Drifted: []status.Drift{}, Held: append([]status.Hold{}, p.Outcome.Held...),
		Overrides: v.OverridesOf(p.Name), Checked: p.hasCurrentSettings(), Template: p.Settings.Template,
		Notify: p.Settings.Notify, ShowValues: p.Settings.ShowValues, Labels: p.Settings.Labels, Assignees: p.Settings.Assignees,
		Order:      status.Order{DependsOn: p.Settings.DependsOn, Waves: p.Settings.Waves},
		Comparison: status.Comparison{LastScan: p.LastScan, NextScan: p.NextScan},
		Remarks:    status.Remarks{LastRevert: p.LastRevert, Overwritten: slices.Clone(p.Overwritten), Notes: v.notesOf(p)},
	}
	out.Parent, out.Sources = p.Settings.Parent, p.Settings.Found().Revisions
	if p.Target != nil && p.Target.Settings.IsChild() {
		out.Parent = p.Target.Settings.Parent
	}
	out.Standing = status.Standing{Healthy: p.Outcome.Healthy, KeptBack: p.Outcome.KeptBack, HealthyVersions: p.Outcome.Versions}
	if len(p.Outcome.Versions) > 0 {
		out.LastHealthyRevision = p.Outcome.Versions[0].Revision
	}
	if p.Observed {
		v.addObservation(p, &out)
	} else {
		v.addObjects(p, &out)
	}
	v.addUnmanaged(p, &out)
	out.Troubles, out.Unknown = p.Troubles, p.withFailedScan(out.Unknown)
	byID := func(a, b status.Drift) int { return resource.Compare(a.ID, b.ID) }
	slices.SortFunc(out.Drifted, byID)
	slices.SortFunc(out.Overwritten, byID)
	slices.SortFunc(out.Unknown, func(a, b status.Unknown) int { return resource.Compare(a.ID, b.ID) })
	out.Conditions = []status.Condition{p.Outcome.Ready, v.synced(p, out)}
	if o := v.RollbackOf(p.Name); o != nil && p.predates(o) {
		out.Conditions[0] = status.Failing(status.RollingBack, "being "+o.String())
	}
	for i, condition := range out.Conditions {
		out.Conditions[i].Message = v.Secrets.MaskQuotes(condition.Message)
	}
	for i, hold := range out.Held {
		out.Held[i].Message = v.Secrets.MaskQuotes(hold.Message)
	}
	for i, unknown := range out.Unknown {
		out.Unknown[i].Message = v.Secrets.MaskQuotes(unknown.Message)
	}
	return out
}

// predates reports whether the path's outcome is from before the rollback, and so no result of it.
func (p *Path) predates(rollback *status.Override) bool {
	ready := p.Outcome.Ready
	return p.Concluded != nil && p.Concluded.Pin != rollback.Revision || ready.Status == metav1.ConditionTrue ||
		ready.Reason == status.RolledBack && p.Outcome.Revision != rollback.Revision
}

func (v *View) addObjects(p *Path, out *status.Path) {
	reports := p.hasDriftPolicy()
	for obj := range p.Notable() {
		if obj.Lost && obj.Leaving && reports {
			out.Drifted = append(out.Drifted, status.Drift{
				ID: obj.ID, Cause: status.Lost, Time: p.DamagedAt, Reason: status.LostState,
				Message: "it carries the path's marks, but was in no inventory and is not in Git; add it to Git, or run `" +
					v.Command("approve", p.Name) + "` to delete it",
			})
		} else if obj.HasDrift() {
			out.Drifted = append(out.Drifted, *obj.Drift)
		}
		unknown := obj.Unknown
		if obj.Stale && !obj.Leaving && reports {
			unknown = "Git has changed it while the path was only compared, and that is not applied yet"
		} else if obj.Doubtful && p.Watches(obj) && p.Concluded == p.Target {
			unknown = "a write to it was cut short, and is finished once its commit can be applied"
		}
		if unknown != "" {
			out.Unknown = append(out.Unknown, status.Unknown{ID: obj.ID, Message: unknown})
		}
		out.Checked = out.Checked && (obj.Checked || !p.Watches(obj))
	}
}

func (v *View) addObservation(p *Path, out *status.Path) {
	o := p.Observation
	out.Observed, out.Objects, out.Checked = true, o.Objects, o.Checked && p.Concluded == p.Target
	out.Drifted, out.Unknown, out.Pending = append(out.Drifted, o.Drifted...), slices.Clone(o.Unknown), slices.Clone(o.Pending)
	for _, drifted := range o.Drifted {
		if drifted.Cause == status.Lost {
			message := drifted.Message + ", or accept that with `" + v.Command("approve", p.Name) + "`"
			out.Held = append(out.Held, status.Hold{ID: drifted.ID, Reason: status.LostState, Message: message})
		}
	}
}

func (v *View) notesOf(p *Path) (notes []string) {
	if p.Declaration != nil {
		notes = slices.Clone(p.Declaration.Notes)
	}
	notes = append(notes, p.Settings.Found().Notes...)
	if p.Freeze.Reason == status.OutsideWindow {
		notes = append(notes, "the path is "+p.Freeze.String())
	}
	if len(p.Settings.Waves) > 0 && !v.InFleet {
		notes = append(notes, "waves have no effect, since only a hub knows of other clusters")
	}
	for _, damage := range []string{p.Damage, p.RecordDamage} {
		if damage != "" {
			notes = append(notes, damage)
		}
	}
	return notes
}

func (v *View) synced(p *Path, path status.Path) status.Condition {
	condition := status.Condition{Type: status.Synced, Status: metav1.ConditionFalse}
	stuck := slices.IndexFunc(path.Drifted, func(d status.Drift) bool {
		return d.Reason == status.RevertFailed || d.Reason == status.Fight || d.Reason == status.Forbidden
	})
	switch pause := v.SuspensionOf(p.Name); {
	case path.Drift == config.DriftOff:
		condition.Reason, condition.Message = status.DriftOff, "drift is neither watched nor reported"
	case pause != nil:
		condition.Reason, condition.Message = pause.Kind, pause.String()
	case len(path.Unknown) > 0:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, status.DriftUnknown, path.Unknown[0].Message
	case path.Drift == config.DriftNotify:
		condition.Reason, condition.Message = status.NotifyOnly, "drift is reported and left"
	case path.Observed:
		condition.Reason, condition.Message = status.Observed, "drift is reported and left: "+v.WhyObserved(p.Settings)
	case stuck >= 0:
		found := path.Drifted[stuck]
		condition.Reason, condition.Message = found.Reason, found.String()+": "+found.Message
	case path.Drift == config.DriftBlock:
		condition.Status, condition.Reason, condition.Message = v.blocking(p)
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, status.SyncActive
	}
	return condition
}

// blocking is the Synced condition of a path with `drift: block` and nothing in its way.
func (v *View) blocking(p *Path) (metav1.ConditionStatus, status.Reason, string) {
	isUncovered := func(kind schema.GroupVersionKind) bool { return !v.Admission.Covered.Kinds[kind] }
	switch problem := v.whyNoAdmission(); {
	case problem != "":
		return metav1.ConditionTrue, status.BlockActsAsRevert, "block acts as revert, so edits are undone and not denied: " + problem
	case slices.ContainsFunc(p.guardedKinds(), isUncovered) || !v.Admission.CoversNamespaces(v.GuardedNamespaces(p)):
		return metav1.ConditionUnknown, status.Registering, "admission is being set up"
	}
	return metav1.ConditionTrue, status.SyncActive, ""
}

// Outstanding returns what the paths have left undone, once they have settled.
func (v *View) Outstanding() (steps []plan.Step) {
	for _, path := range v.Status().Paths {
		outcome := v.Path(path.Path).Outcome
		for id, f := range outcome.Failures {
			if _, held := errors.AsType[*plan.HeldError](f.Err); !held {
				steps = append(steps, plan.Step{Path: path.Path, ID: id, Action: plan.Fail, File: f.File, Reason: f.Err.Error()})
			}
		}
		if len(outcome.Skipped) == 0 {
			outcome.Skipped = plan.KeptBack(path)
		}
		steps = slices.Concat(steps, outcome.Skipped, plan.Outstanding(path, len(outcome.Failures) == 0))
	}
	v.MaskSteps(steps)
	return steps
}
