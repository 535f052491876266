package pathplan

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// keptVersions is how many healthy versions a path remembers. Their commits stay in the Git cache.
const keptVersions = 4

// WithVersions notes what the path has applied as healthy, if the outcome vouches for that. Content is the path's own.
func (a Attempt) WithVersions(outcome managed.Outcome, content string) managed.Outcome {
	versions := a.Path.Outcome.Versions
	outcome.Versions = versions
	t := a.Target
	if outcome.Ready.Status != metav1.ConditionTrue || outcome.Revision != t.Applied() || len(outcome.Skipped) > 0 ||
		t.Snapshot == nil || t.Dropped || a.Path.Observed {
		return outcome
	}
	isSame := func(v status.Version) bool { return v.Content == content || v.Revision == outcome.Revision }
	// The versions that someone has gone back from are nothing to go back to.
	if i := slices.IndexFunc(versions, isSame); i >= 0 && t.Pin != "" {
		versions = versions[i:]
	}
	others := slices.DeleteFunc(slices.Clone(versions), isSame)
	versions = slices.Insert(others, 0, status.Version{Revision: outcome.Revision, Content: content})
	outcome.Versions = versions[:min(len(versions), keptVersions)]
	return outcome
}

// IsLastHealthy reports whether the content is that of the first version.
func IsLastHealthy(versions []status.Version, content string) bool {
	return len(versions) > 0 && (versions[0].Content == content || versions[0].Content == "")
}

// RollbackTarget returns the commit that `holdfast rollback` goes to unless it is told one, or "" if none is known.
// That is the last healthy one or, if the path is at that and has no other in the works, the one before.
func RollbackTarget(p *managed.Path) string {
	versions, ready := p.Outcome.Versions, p.Outcome.Ready
	resting := []status.Reason{status.Unhealthy, status.Missing, status.RolledBack, status.Paused, status.OutsideWindow}
	isAtRest := ready.Status == metav1.ConditionTrue || slices.Contains(resting, ready.Reason)
	if isAtRest && IsLastHealthy(versions, p.Content()) {
		versions = versions[1:]
	}
	if len(versions) == 0 {
		return ""
	}
	return versions[0].Revision
}

// WhyNoRollback says what keeps the path from being written, or returns "".
func WhyNoRollback(v *managed.View, p *managed.Path) string {
	switch o := v.SuspensionOf(p.Name); {
	case p.Observed:
		return "it is only compared: " + v.WhyObserved(p.Settings)
	case p.Frozen:
		return "`apply: once` has frozen it; set `apply: always` first"
	case o != nil && o.Kind == status.Suspended:
		return "it is " + o.String() + "; to keep commits back without that, run `" + v.Command("pause", p.Name) + "` and not suspend"
	case o != nil && o.Object.Kind == "":
		return "it is " + o.String() + "; run `" + v.Command("lock", p.Name) + "` first"
	}
	return ""
}

// AutomaticRollback returns the rollback that `onFailure` asks for after the outcome, or nil.
// A version that was healthy once is left alone, since its commit is then not what has failed.
func (a Attempt) AutomaticRollback(outcome managed.Outcome, content string) *status.Override {
	t, versions := a.Target, outcome.Versions
	if t.Settings.OnFailure != config.OnFailureRollback || t.Pin != "" || t.Dropped || t.Snapshot == nil || a.Path.Target != t ||
		outcome.Transient || len(versions) == 0 || versions[0].Revision == t.Revision() ||
		WhyNoRollback(a.View, a.Path) != "" || a.View.PinOf(a.Path.Name) != "" {
		return nil
	}
	switch outcome.Ready.Reason {
	case status.HookFailed:
	case status.ApplyFailed:
		// A write that waits for an approval has not failed.
		if slices.ContainsFunc(outcome.Held, func(hold status.Hold) bool { return hold.Reason.HoldsWrite() }) {
			return nil
		}
	case status.Unhealthy, status.RenderFailed:
		if IsLastHealthy(versions, content) {
			return nil
		}
	default:
		return nil
	}
	cause := a.View.Secrets.MaskQuotes(outcome.Ready.Message)
	return &status.Override{
		Revision: versions[0].Revision, From: t.Revision(), Automatic: true, Rejected: Fingerprint(a.View, a.Path),
		Reason: status.Truncate("commit " + status.Abbreviate(t.Revision()) + " failed: " + cause),
	}
}

// Fingerprint sums up what the path's newest commit, or a work tree, has it rendered from. It is "" where that is not known.
func Fingerprint(v *managed.View, p *managed.Path) string {
	t := p.Rendered
	if o := v.RollbackOf(p.Name); o != nil && t != nil && t.Pin != "" {
		return o.Rejected
	} else if t == nil || t != p.Target || t.Pin != "" || p.Inputs.Digest() == "" {
		return ""
	}
	settings, _ := json.Marshal(config.Path{}.RenderedAs(t.Settings)) // It is a stored format.
	return v.Sealer.Digest(slices.Concat([]byte(p.Inputs.Digest()), settings, t.Settings.Helm.Values, t.Settings.Found().Content()))
}

// withRollback keeps the path from being ready for as long as Git has the commit that it turned away from.
func withRollback(outcome managed.Outcome, o *status.Override) managed.Outcome {
	switch ready := outcome.Ready; {
	case ready.Status == metav1.ConditionTrue && !outcome.Suspended:
		outcome.Ready = status.Failing(status.RolledBack, o.String())
	case ready.Status == metav1.ConditionTrue:
		outcome.Ready = status.Failing(status.Suspended, "not wholly "+o.String()+"; it is "+outcome.Skipped[0].Reason)
	case !ready.IsFinal() || outcome.Transient:
		outcome.Ready = status.Failing(status.RollingBack, strings.TrimSuffix("being "+o.String()+"; "+ready.Message, "; "))
	default:
		outcome.Ready.Message = status.Truncate("after the rollback to " + status.Abbreviate(o.Revision) + ": " + ready.Message)
	}
	return outcome
}
