package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// summarisedPrefix opens the summary of a commit whose paths got no status of
// their own. Reading it back keeps them from getting one later, when newer
// commits have left this one with only a few.
const summarisedPrefix = "[many paths] "

func (d decision) syncChanges() []statusChange {
	touched := map[string][]status.Path{}
	for _, path := range d.cluster.Paths {
		if path.ChangedRevision != "" {
			touched[path.ChangedRevision] = append(touched[path.ChangedRevision], path)
		}
	}
	head := d.cluster.Revision
	wanted := d.pathStatuses(head, touched[head])
	if d.known.pathsKnown || d.cluster.ConfigError != "" {
		wanted = append(wanted, d.headSummary(touched[head]))
	}
	for _, sha := range slices.Sorted(maps.Keys(touched)) {
		if sha != head {
			wanted = append(wanted, d.pathStatuses(sha, touched[sha])...)
		}
	}
	wanted = append(wanted, d.superseded(touched)...)

	var changes []statusChange
	for _, want := range wanted {
		if shown := d.known.shown(want.sha, want.context); syncDiffers(shown, want) {
			changes = append(changes, statusChange{commitStatus: want, minor: shown.state == want.state})
		}
	}
	return changes
}

// syncDiffers keeps a result in place while it is being confirmed, as after a
// restart or during a retry, and does not post each step of a rollout.
func syncDiffers(shown, want commitStatus) bool {
	if want.state != forge.Pending || shown.state == "" {
		return shown.state != want.state || shown.description != want.description
	}
	shownReason, _, _ := strings.Cut(shown.description, ":")
	wantReason, _, _ := strings.Cut(want.description, ":")
	return shown.state == forge.Pending && shownReason != wantReason
}

func (d decision) summarised(sha string, touched []status.Path) bool {
	return len(touched) > maxPathsPerCommit ||
		strings.HasPrefix(d.known.shown(sha, d.names.summary()).description, summarisedPrefix)
}

func (d decision) pathStatuses(sha string, touched []status.Path) []commitStatus {
	summarised := d.summarised(sha, touched)
	var wanted []commitStatus
	failures := 0
	for _, path := range touched {
		want := commitStatus{sha: sha, context: d.names.sync(path.Path), state: readiness(path), description: describeSync(path)}
		listed := false
		if want.state == forge.Failure && path.Condition(status.Ready).Reason != status.ConfigInvalid {
			failures++
			listed = failures <= maxListedFailures
		}
		if !summarised || listed || d.known.shown(sha, want.context).state != "" {
			wanted = append(wanted, want)
		}
	}
	return wanted
}

func readiness(path status.Path) forge.State {
	switch path.Condition(status.Ready).Status {
	case metav1.ConditionTrue:
		return forge.Success
	case metav1.ConditionFalse:
		return forge.Failure
	default:
		return forge.Pending
	}
}

func describeSync(path status.Path) string {
	ready := path.Condition(status.Ready)
	var details []string
	if ready.Reason == status.Frozen {
		details = append(details, "the change was not applied")
	}
	if len(path.Overwritten) > 0 {
		// Cut, so that it leaves room for the cause of a failure.
		details = append(details, cut("overwrote hand edits to "+join(path.Overwritten, status.Drift.String), maxDescription/2))
	}
	if ready.Reason == status.PruneHeld && len(path.Held) > 0 {
		details = append(details, join(path.Held, func(h status.Hold) string { return fmt.Sprintf("%s (%s)", h.ID, h.Reason) }))
	}
	if ready.Message != "" {
		message := path.ShowValues.Exposure(false).Text(ready.Message)
		if details = append(details, message); message != fields.Unquote(ready.Message) {
			details = append(details, "see holdfast status")
		}
	}
	reason := cmp.Or(ready.Reason, status.Applying)
	if len(details) == 0 {
		return string(reason)
	}
	return describe(string(reason) + ": " + strings.Join(details, "; "))
}

func (d decision) headSummary(touched []status.Path) commitStatus {
	head := d.cluster.Revision
	result, text := summarise(d.cluster.Paths)
	switch {
	case d.cluster.ConfigError != "":
		result, text = forge.Failure, string(status.ConfigInvalid)+": "+d.cluster.ConfigError
	case slices.ContainsFunc(d.cluster.Paths, func(p status.Path) bool { return p.AttemptedRevision != head }):
		result, text = forge.Pending, syncing
	}
	return d.summary(head, touched, result, text)
}

func (d decision) summary(sha string, touched []status.Path, result forge.State, text string) commitStatus {
	if d.summarised(sha, touched) {
		text = summarisedPrefix + text
	}
	return commitStatus{sha: sha, context: d.names.summary(), state: result, description: describe(text)}
}

// syncing gives no count, since each step of progress would cost a post.
const syncing = "Syncing"

func summarise(paths []status.Path) (forge.State, string) {
	var failed, frozen, observed, overridden []string
	for _, path := range paths {
		switch reason := path.Condition(status.Ready).Reason; {
		case readiness(path) == forge.Pending:
			return forge.Pending, syncing
		case readiness(path) == forge.Failure:
			failed = append(failed, fmt.Sprintf("%s (%s)", path.Path, reason))
		case reason == status.Frozen:
			frozen = append(frozen, path.Path)
		case reason == status.Observed:
			observed = append(observed, path.Path)
		case len(path.Overrides) > 0:
			overridden = append(overridden, path.Path+" is "+path.Overrides[0].String())
		}
	}
	total := count(len(paths), "path")
	switch {
	case len(failed) > 0:
		return forge.Failure, fmt.Sprintf("%d of %s failed: %s", len(failed), total, strings.Join(failed, ", "))
	case len(overridden) > 0:
		return forge.Success, total + " ready; " + strings.Join(overridden, "; ")
	case len(observed) > 0 && len(frozen) == 0:
		return forge.Success, fmt.Sprintf("%s ready; compared, and not applied: %s", total, strings.Join(observed, ", "))
	case len(frozen) > 0:
		return forge.Success, fmt.Sprintf("%s ready; frozen, so changes are not applied: %s", total, strings.Join(frozen, ", "))
	}
	return forge.Success, total + " ready"
}

// superseded ends the pending statuses whose result will never come.
func (d decision) superseded(touched map[string][]status.Path) []commitStatus {
	if !d.known.pathsKnown {
		return nil
	}
	head := d.cluster.Revision
	text := "Superseded by " + shortHash(head) + " before a result was reported"
	workingOn := map[string]string{}
	for _, path := range d.cluster.Paths {
		workingOn[d.names.sync(path.Path)] = path.ChangedRevision
	}
	var wanted []commitStatus
	for _, context := range slices.Sorted(maps.Keys(d.unsettled)) {
		for _, shown := range d.unsettled[context] {
			sha, exists := workingOn[context]
			switch {
			case shown.state != forge.Pending:
			case context == d.names.summary():
				if shown.sha != head {
					wanted = append(wanted, d.earlierSummary(shown.sha, touched[shown.sha], workingOn, text))
				}
			case !exists || sha != "" && sha != shown.sha:
				wanted = append(wanted, commitStatus{sha: shown.sha, context: context, state: forge.Errored, description: text})
			}
		}
	}
	return wanted
}

// earlierSummary gives a commit that is no longer the head a true result, if
// later commits left its paths to finish.
func (d decision) earlierSummary(sha string, touched []status.Path, workingOn map[string]string, supersededText string) commitStatus {
	cutShort := len(touched) == 0
	for context, shown := range d.known.commits[sha].statuses {
		if strings.HasSuffix(context, "/sync") && context != d.names.summary() && workingOn[context] != sha {
			cutShort = cutShort || shown.state != forge.Success
		}
	}
	if cutShort {
		return d.summary(sha, touched, forge.Errored, supersededText)
	}
	result, text := summarise(slices.DeleteFunc(slices.Clone(d.cluster.Paths), func(p status.Path) bool {
		return p.ChangedRevision == d.cluster.Revision
	}))
	return d.summary(sha, touched, result, text)
}
