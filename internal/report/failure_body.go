package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const noCommands = "It takes no commands in comments."

// failureBody reports a path's failure. It leaves out the steps of the next attempt, each of which would cost a request.
func failureBody(cluster string, path status.Path, x fields.Exposure) string {
	failure := *path.Failure
	parts := []string{fmt.Sprintf("In cluster %s, the path %s has not been ready since %s.",
		code(cluster), code(path.Path), timestamp(failure.Since))}
	facts := []string{"- Reason: " + code(string(failure.Reason)), "- Commit: " + code(shortHash(failure.Revision))}
	if path.LastHealthyRevision != "" {
		facts = append(facts, "- Last healthy commit: "+code(shortHash(path.LastHealthyRevision)))
	}
	ready := path.Condition(status.Ready)
	if path.IsKeptBack() ||
		ready.Status == metav1.ConditionFalse && ready.Reason != failure.Reason && ready.Reason != status.ConfigInvalid {
		facts = append(facts, "- State now: "+code(string(ready.Reason)))
	}
	parts = appendCause(append(parts, strings.Join(facts, "\n")), failure, x)
	return strings.Join(append(parts, "### What to do", strings.Join(failureSteps(path), "\n"),
		"Holdfast rewrites this text as the failure changes, and closes the issue when the path is ready again. "+noCommands), "\n\n")
}

func appendCause(parts []string, failure status.Trouble, x fields.Exposure) []string {
	if failure.Message == "" {
		return parts
	}
	return appendList(parts, "### Cause", strings.Split(strings.TrimSpace(x.Text(failure.Message)), "\n"), objectBudget, wholeCode)
}

// wholeCode is code for a line that must not be cut, since a status that is links here.
func wholeCode(line string) string {
	var spans []string
	for piece := range slices.Chunk([]rune(fields.Printable(fields.Withhold(line))), maxCodeSpan) {
		spans = append(spans, code(string(piece)))
	}
	return cmp.Or(strings.Join(spans, " "), code(""))
}

func failureSteps(path status.Path) []string {
	steps := []string{"- To see the whole message, run " + command("status", path) + "."}
	switch failure, healthy := path.Failure, path.LastHealthyRevision; {
	case failure.Reason == status.RolledBack:
		return append(steps, "- The path was rolled back, and Git still has the commit that failed. Push one that mends or reverts it.")
	case path.Rollback() != nil:
		steps = append(steps, "- A rollback is in force, and is not complete.")
	case healthy != "" && healthy != failure.Revision && !failure.WasHealthy && !path.Observed:
		steps = append(steps, "- To go back to the last healthy commit, run "+command("rollback", path)+".")
	}
	return append(steps, "- If the cause is in Git, push a commit that mends it.")
}

// clusterFailureBody reports a failure of the whole cluster, very many failed paths, or both.
func clusterFailureBody(cluster string, cause *status.Trouble, many []status.Path) string {
	var parts []string
	if cause != nil {
		parts = append(parts, fmt.Sprintf("In cluster %s, no path follows Git since %s: %s.",
			code(cluster), timestamp(cause.Since), cause.Headline()))
		parts = appendCause(parts, *cause, fields.NoValues)
	}
	heading := fmt.Sprintf("In cluster %s, %s have failed, which is too many for an issue each.", code(cluster), count(len(many), "path"))
	parts = appendList(parts, heading, many, listBudget-objectBudget, func(path status.Path) string {
		return code(path.Path) + ": " + code(string(path.Failure.Reason))
	})
	return strings.Join(append(parts, "`holdfast status` shows more.", fmt.Sprintf(
		"Holdfast closes this issue once the cluster follows Git and at most %d paths fail. %s", maxDriftedPaths, noCommands)), "\n\n")
}
