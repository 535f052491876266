package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	if want.state != forge.Pending || want.keptBack || shown.state == "" {
		return shown.state != want.state || shown.description != want.description || want.link != "" && want.link != shown.link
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
		want := commitStatus{
			sha: sha, context: d.names.sync(path.Path), state: readiness(path), description: describeSync(path, maxDescription),
		}
		if want.isCut() {
			want.whole = describeSync(path, maxWhole)
		}
		shown, reason := d.known.shown(sha, want.context), path.Condition(status.Ready).Reason
		// To pin a path away from a commit that failed does not make that one pending.
		want.keptBack = path.IsKeptBack() && (reason != status.Pinned || shown.state != forge.Failure)
		if want.state == forge.Failure {
			want.link = d.linkToWhole(want, path.Path, overviewPath)
		}
		listed := false
		if want.state == forge.Errored || want.state == forge.Failure && reason != status.ConfigInvalid {
			failures++
			listed = failures <= maxListedFailures
		}
		if (!summarised || listed || shown.state != "") && !staysRolledBack(shown, path) {
			wanted = append(wanted, want)
		}
	}
	return wanted
}

// staysRolledBack reports whether the commit's status is to go on saying that, whatever has become of the path since.
func staysRolledBack(shown commitStatus, path status.Path) bool {
	return strings.HasPrefix(shown.description, rolledBackPrefix) &&
		path.Revision != shown.sha && path.Condition(status.Ready).Reason != status.RolledBack
}

func (d decision) headSummary(touched []status.Path) commitStatus {
	head := d.cluster.Revision
	result := summarise(d.cluster.Paths, func(p status.Path) bool { return p.AttemptedRevision != head })
	if d.cluster.ConfigError != "" {
		heading := string(status.ConfigInvalid) + ": "
		text := describeCause(heading, d.cluster.ConfigError, maxDescription-len(summarisedPrefix))
		result = commitStatus{state: forge.Failure, description: text, whole: heading + d.cluster.ConfigError}
	}
	if result = d.summary(head, touched, result); result.state == forge.Failure {
		failed := []string{overviewPath}
		for _, path := range d.cluster.Paths {
			if path.Failure != nil {
				failed = append(failed, path.Path)
			}
		}
		result.link = d.linkToWhole(result, failed...)
	}
	return result
}

// summary fits a result to the commit.
func (d decision) summary(sha string, touched []status.Path, result commitStatus) commitStatus {
	if result.whole = cmp.Or(result.whole, result.description); d.summarised(sha, touched) {
		result.description = summarisedPrefix + result.description
	}
	result.sha, result.context, result.description = sha, d.names.summary(), describe(result.description)
	return result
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
	var counted []status.Path
	for _, path := range d.cluster.Paths {
		switch head := d.cluster.Revision; {
		case path.ChangedRevision != head:
			counted = append(counted, path)
		case path.Revision == sha || path.Revision == head:
			// How it fares with the head says nothing about this commit.
		case path.IsKeptBack() || readiness(path) == forge.Failure:
			cutShort = true // It has not got as far as this commit, and never will.
		default:
			counted = append(counted, path)
		}
	}
	if cutShort {
		return d.summary(sha, touched, commitStatus{state: forge.Errored, description: supersededText})
	}
	return d.summary(sha, touched, summarise(counted, func(status.Path) bool { return false }))
}
