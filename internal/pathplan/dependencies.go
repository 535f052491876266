package pathplan

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Blocker returns why a path in dependsOn, or an earlier wave, is not ready for the target, or nil. The fleet may be nil.
func Blocker(v *managed.View, p *managed.Path, t *desired.Target, fleet *Fleet) *status.Condition {
	if t.Dropped && UnselectedHold(v, p, t).Reason != "" {
		return nil
	} else if t.Dropped {
		return fleet.unmetWave(t)
	}
	// A pin of the path's own is someone's decision to deploy that commit, often because a dependency has failed.
	if t.Pin != "" {
		return nil
	}
	switch behind, known := dependencyBehind(v, t.Settings.DependsOn, map[string]bool{}); {
	case behind == "":
	case !known:
		return awaitsApply(behind)
	case v.Path(behind).KeptBack:
		return new(v.Path(behind).Freeze.Condition("it depends on " + behind + ", which"))
	case v.RollbackOf(behind) != nil:
		return notApplied(behind, status.RolledBack)
	default:
		return notApplied(behind, status.Pinned)
	}
	for _, name := range t.Settings.DependsOn {
		other := v.Path(name)
		if other == nil || other.Concluded == nil || other.Concluded.Seq < t.Seq {
			return awaitsApply(name)
		}
		switch outcome := other.Outcome; {
		case outcome.Available:
		case outcome.Suspended:
			return notApplied(name, outcome.Ready.Reason)
		case outcome.Ready.Status == metav1.ConditionFalse && !outcome.Transient:
			message := fmt.Sprintf("it depends on %s, which is not ready (%s)", name, outcome.Ready.Reason)
			return new(status.Failing(status.WaitingForDependency, message))
		case outcome.Attempted == t.Revision():
			return new(status.Progressing(status.WaitingForDependency, "it waits for "+name+" to become ready"))
		default:
			return awaitsApply(name)
		}
	}
	return cmp.Or(unappliedAncestor(v, p, t), fleet.unmetWave(t))
}

// unappliedAncestor lets the paths that declare a child go first, since they bring its namespace and its account. It does not wait
// for their health or for a failure to be mended, as their workloads may need the child.
func unappliedAncestor(v *managed.View, p *managed.Path, t *desired.Target) *status.Condition {
	for _, name := range t.Settings.Ancestors {
		switch other := v.Path(name); {
		case other == nil:
		case other.Concluded == nil || other.Concluded.Seq < t.Seq,
			p.Outcome.Revision == "" && other.Outcome.Attempted != t.Revision() && !other.Outcome.Ready.IsFinal():
			return awaitsApply(name)
		}
	}
	return nil
}

func awaitsApply(name string) *status.Condition {
	return new(status.Progressing(status.Applying, "it waits for "+name+" to be applied"))
}

func notApplied(name string, reason status.Reason) *status.Condition {
	return new(status.Failing(status.WaitingForDependency,
		fmt.Sprintf("it depends on %s, whose changes are not applied (%s)", name, reason)))
}

// dependencyBehind names one of the paths, or of those that they depend on, that a pin or a freeze keeps from the commit, or returns "".
// Known is false where that path has yet to find out whether it does.
func dependencyBehind(v *managed.View, names []string, seen map[string]bool) (pinned string, known bool) {
	for _, name := range names {
		other := v.Path(name)
		if seen[name] || other == nil || other.Target == nil {
			continue
		}
		seen[name], known = true, other.Concluded == other.Target
		if other.Outcome.Behind || !known && (other.Target.Pin != "" || other.KeptBack) {
			return name, known
		}
		if pinned, known = dependencyBehind(v, other.Target.Settings.DependsOn, seen); pinned != "" {
			return pinned, known
		}
	}
	return "", true
}
