package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/shorten"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// readiness is success only for a path that is live, healthy and checked.
func readiness(path status.Path) forge.State {
	switch ready := path.Condition(status.Ready); {
	case ready.Status == metav1.ConditionFalse:
		return forge.Failure
	case path.IsKeptBack():
		return forge.Pending
	case path.CannotBeChecked() && ready.Reason != status.Applying:
		return forge.Errored
	case ready.Status == metav1.ConditionTrue && !path.IsInDoubt():
		return forge.Success
	}
	return forge.Pending
}

const rolledBackPrefix = string(status.RolledBack) + ": rolled back"

// describeSync puts first what must survive the cut to limit.
func describeSync(path status.Path, limit int) string {
	ready, state := path.Condition(status.Ready), readiness(path)
	switch {
	case state == forge.Errored:
		return describeUnchecked(path, limit)
	case path.IsKeptBack():
		return shorten.Line(string(ready.Reason)+": "+explain(path, withEnd(path, ready)), limit)
	case state == forge.Pending && ready.Status == metav1.ConditionTrue:
		// With the reason of the step before, it costs no post.
		return string(status.Applying) + ": the path has not been compared with the cluster yet"
	case ready.Reason == status.RolledBack:
		return describeCause(rolledBackPrefix+" to "+shortHash(path.Revision)+"; ", explain(path, ready.Message), limit)
	case ready.Reason == status.Frozen && !hasGitMovedOn(path):
		return string(status.Frozen) + ": applied once"
	}
	var details []string
	if len(path.Overwritten) > 0 {
		// Cut, so that it leaves room for the cause of a failure.
		details = append(details, cut("overwrote hand edits to "+join(path.Overwritten, status.Drift.String), limit/2))
	}
	if ready.Reason == status.PruneHeld && len(path.Held) > 0 {
		details = append(details, join(path.Held, func(h status.Hold) string { return fmt.Sprintf("%s (%s)", h.ID, h.Reason) }))
	}
	reason := cmp.Or(ready.Reason, status.Applying)
	if state == forge.Failure && reason != status.PruneHeld && ready.Message != "" {
		return describeCause(string(reason)+": "+strings.Join(append(details, ""), "; "), explain(path, ready.Message), limit)
	} else if ready.Message != "" {
		details = append(details, explain(path, ready.Message))
	}
	if len(details) == 0 {
		return string(reason)
	}
	return shorten.Line(string(reason)+": "+strings.Join(details, "; "), limit)
}

func describeUnchecked(path status.Path, limit int) string {
	return describeCause(string(status.DriftUnknown)+": cannot be checked: ", explain(path, path.Unchecked.Message), limit)
}

// explain returns what may leave of one of the path's messages.
func explain(path status.Path, message string) string {
	text := path.ShowValues.Exposure(false).Text(message)
	if text != fields.Unquote(message) {
		text += "; see holdfast status"
	}
	return text
}

func hasGitMovedOn(path status.Path) bool {
	return strings.HasPrefix(path.Condition(status.Ready).Message, status.GitMovedOn)
}

// withEnd returns the message of a path that is kept back, with until when near its start. That of a pause or a window has it there.
func withEnd(path status.Path, ready status.Condition) string {
	if ready.Reason == status.Paused || ready.Reason == status.OutsideWindow {
		return ready.Message
	}
	end := "it is resumed"
	i := slices.IndexFunc(path.Overrides, func(o status.Override) bool { return o.Kind == ready.Reason })
	if i >= 0 && !path.Overrides[i].Until.IsZero() {
		end = timestamp(path.Overrides[i].Until)
	}
	return strings.TrimSuffix(status.GitMovedOn, ": ") + " until " + end + ": " + strings.TrimPrefix(ready.Message, status.GitMovedOn)
}

// syncing gives no count, since each step of progress would cost a post.
const syncing = "Syncing"

// summarise returns the worst that is true of any path. One for which behind is true has yet to get to the commit.
func summarise(paths []status.Path, behind func(status.Path) bool) commitStatus {
	byState := map[forge.State][]status.Path{}
	var keptBack []status.Path
	for _, path := range paths {
		switch state := readiness(path); {
		case path.IsKeptBack():
			keptBack = append(keptBack, path)
		case behind(path):
			byState[forge.Pending] = append(byState[forge.Pending], path)
		default:
			byState[state] = append(byState[state], path)
		}
	}
	total, name := count(len(paths), "path"), func(p status.Path) string { return p.Path }
	switch failed, unchecked := byState[forge.Failure], byState[forge.Errored]; {
	case len(failed) > 0:
		return commitStatus{state: forge.Failure, description: describeFailed(failed, total)}
	case len(unchecked) > 0:
		text := fmt.Sprintf("%d of %s cannot be checked: %s", len(unchecked), total, join(unchecked, name))
		return commitStatus{state: forge.Errored, description: text}
	case len(keptBack) > 0:
		why, names := describeSync(keptBack[0], maxWhole), "; kept back: "+join(keptBack, name)
		return commitStatus{state: forge.Pending, description: cut(why, maxDescription*2/3) + names, whole: why + names, keptBack: true}
	case len(byState[forge.Pending]) > 0:
		return commitStatus{state: forge.Pending, description: syncing}
	}
	return commitStatus{state: forge.Success, description: total + " ready" + remarksOnReady(paths)}
}

func describeFailed(failed []status.Path, total string) string {
	text, rolledBack := fmt.Sprintf("%d of %s failed", len(failed), total), 0
	for _, path := range failed {
		if path.Condition(status.Ready).Reason == status.RolledBack {
			rolledBack++
		}
	}
	if rolledBack > 0 {
		text += fmt.Sprintf(", %d rolled back", rolledBack)
	}
	return text + ": " + join(failed, func(p status.Path) string {
		return fmt.Sprintf("%s (%s)", p.Path, p.Condition(status.Ready).Reason)
	})
}

func remarksOnReady(paths []status.Path) string {
	var frozen, observed, overridden []string
	for _, path := range paths {
		switch reason := path.Condition(status.Ready).Reason; {
		case reason == status.Frozen && hasGitMovedOn(path):
			frozen = append(frozen, path.Path)
		case reason == status.Observed:
			observed = append(observed, path.Path)
		case len(path.Overrides) > 0:
			overridden = append(overridden, path.Path+" is "+path.Overrides[0].String())
		}
	}
	switch {
	case len(overridden) > 0:
		return "; " + strings.Join(overridden, "; ")
	case len(frozen) > 0:
		return "; frozen, so changes are not applied: " + strings.Join(frozen, ", ")
	case len(observed) > 0:
		return "; compared, and not applied: " + strings.Join(observed, ", ")
	}
	return ""
}
