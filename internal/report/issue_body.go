package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const (
	maxBody = 65536
	// listBudget, in bytes, leaves room in a body for the text around the list.
	listBudget = 55000
	// objectBudget keeps one object's diff from crowding out the others.
	objectBudget = 10000
	heldBudget   = 4000
)

var oddInTitle = lazy.MustCompile(`[^\pL\pN ._/-]`)

func issueTitle(what, cluster, subject string) string {
	if subject == "." {
		subject = "the repository root"
	}
	plain := func(name string, limit int) string { return cut(oddInTitle.ReplaceAllString(name, "_"), limit) }
	return what + " in " + plain(subject, maxPathName) + " on cluster " + plain(cluster, maxClusterName)
}

// issueBody reports a path's drift. Everything that came from a cluster or a
// repository passes through code or fenced.
func issueBody(cluster string, path status.Path, x fields.Exposure) string {
	parts := []string{fmt.Sprintf("In cluster %s, the path %s differs from Git in %s. Its drift policy is %s.",
		code(cluster), code(path.Path), count(len(path.Drifted), "object"), code(string(path.Drift)))}
	parts = appendList(parts, "The path is:", path.Overrides, heldBudget/2, func(o status.Override) string { return code(o.String()) })
	parts = append(parts, legend(path, x))
	sections := withinBudget(path.Drifted, listBudget, func(drift status.Drift) string {
		section, _ := objectSection(drift, x)
		return section
	})
	parts = append(parts, sections...)
	if len(sections) < len(path.Drifted) || path.Omitted > 0 {
		parts = append(parts, "This list is cut short. "+command("status", path)+" shows more.")
	}
	held := heldHeading + "The comment `/holdfast approve` releases these."
	if path.Observed {
		held = lostHeading + "The comment `/holdfast approve` accepts the state as it is now."
	}
	parts = appendList(parts, held, path.Held, heldBudget, func(hold status.Hold) string { return holdLine(hold, x) })
	return strings.Join(append(parts, nextSteps(path, x)...), "\n\n")
}

const heldHeading, lostHeading = "### Held deletions\n\n", "### Lost state\n\n"

func holdLine(hold status.Hold, x fields.Exposure) string {
	return code(hold.String()) + ": " + code(x.Text(hold.Message))
}

func legend(path status.Path, x fields.Exposure) string {
	if x == fields.NoValues {
		return "Values are left out, since the repository is not private or the path has `showValues: never`. " +
			command("status", path) + " shows them."
	}
	text := "Lines with `-` show what was applied; lines with `+` show what is live."
	if path.Observed {
		text = "Lines with `-` show what is expected; lines with `+` show what is live."
	}
	if x == fields.HarmlessValues {
		text += " Text that Git does not hold is hidden here; " + command("status", path) + " shows it."
	}
	return text
}

// listedIn returns the part of a path's drift and holds for which an issue's body has the very text that
// it would have now. No text from a cluster can pass for one, since none starts a line or has an empty one.
func listedIn(body string, path status.Path, x fields.Exposure) (listed status.Path) {
	for _, drift := range path.Drifted {
		if !strings.Contains(body, objectHeading(drift)) {
			continue
		}
		if section, whole := objectSection(drift, x); whole && strings.Contains(body, "\n\n"+section+"\n\n") {
			listed.Drifted = append(listed.Drifted, drift)
		}
	}
	heading := heldHeading
	if path.Observed {
		heading = lostHeading
	}
	_, holds, _ := strings.Cut(body, "\n\n"+heading)
	for _, hold := range path.Held {
		if strings.Contains(holds, "\n- "+holdLine(hold, x)+"\n") {
			listed.Held = append(listed.Held, hold)
		}
	}
	return listed
}

// withinBudget renders items until the next would exceed the budget in bytes.
func withinBudget[T any](items []T, budget int, render func(T) string) []string {
	var texts []string
	for _, item := range items {
		text := render(item)
		if budget -= len(text) + len("\n\n"); budget < 0 {
			break
		}
		texts = append(texts, text)
	}
	return texts
}

func objectHeading(drift status.Drift) string { return "### " + code(drift.String()) }

// objectSection is whole if it names every field.
func objectSection(drift status.Drift, x fields.Exposure) (section string, whole bool) {
	lines := []string{objectHeading(drift), ""}
	if drift.Deleted {
		lines = append(lines, "- The object was deleted")
	}
	if drift.File != "" {
		lines = append(lines, "- File: "+code(drift.File))
	}
	if drift.Cause != "" {
		lines = append(lines, "- Cause: "+code(string(drift.Cause)))
	}
	if drift.User != "" {
		lines = append(lines, "- User: "+code(drift.User))
	}
	if drift.Manager != "" {
		lines = append(lines, "- Field manager: "+code(drift.Manager)+" (a name that the client chose, not a person)")
	}
	if !drift.Time.IsZero() {
		lines = append(lines, "- Time: "+timestamp(drift.Time))
	}
	if drift.Reason != "" {
		lines = append(lines, "- Not reverted: "+code(string(drift.Reason)))
	}
	if drift.Message != "" {
		lines = append(lines, "- Detail: "+code(x.Text(drift.Message, drift.Changes...)))
	}
	if len(drift.Changes) == 0 {
		return strings.Join(lines, "\n"), true
	}
	diffs := withinBudget(drift.Changes, objectBudget, func(change fields.Change) string { return fieldDiff(x.Change(change), drift) })
	left := len(drift.Changes) - len(diffs)
	if left > 0 {
		diffs = append(diffs, "# and "+count(left, "more field"))
	}
	return strings.Join(append(lines, "", fenced("diff", strings.Split(strings.Join(diffs, "\n"), "\n"))), "\n"), left == 0
}

func nextSteps(path status.Path, x fields.Exposure) []string {
	if path.Observed {
		return []string{"### What to do", "Holdfast never applies this path. " +
			"Deploy what Git says with the tool that does, change Git, or add the fields to `ignoreFields`.", footer}
	}
	steps := []string{
		"### What to do",
		"- To restore what Git says, run " + command("revert", path) + ", or comment `/holdfast revert`.\n" +
			"- To keep the change, run " + command("accept", path) + ", or comment `/holdfast accept`: that opens a pull request.",
	}
	for _, drift := range path.Drifted {
		if len(drift.Changes) > 0 {
			steps[1] += "\n- To leave a field to whoever changes it, add it to this path in `holdfast.yaml`:"
			steps = append(steps, fenced("yaml", []string{
				"ignoreFields:",
				"  - kind: " + strconv.Quote(drift.Kind),
				"    name: " + strconv.Quote(drift.Name),
				"    fields: [" + strconv.Quote(x.Change(drift.Changes[0]).Path) + "]",
			}))
			break
		}
	}
	return append(steps, footer)
}

const footer = "Holdfast rewrites this text as the drift changes, and closes the issue when none is left."

func command(verb string, path status.Path) string {
	return code(shell.Holdfast(resource.Instance{Cluster: path.Cluster}, verb, path.Path))
}

func overviewBody(cluster string, paths []status.Path) string {
	lines := withinBudget(paths, listBudget, func(path status.Path) string {
		return "- " + code(path.Path) + ": " + code(cut(join(path.Drifted, status.Drift.String), maxLine))
	})
	if left := len(paths) - len(lines); left > 0 {
		lines = append(lines, "- and "+count(left, "more path"))
	}
	return strings.Join([]string{
		fmt.Sprintf("In cluster %s, %s differ from Git, which is too many for an issue each.", code(cluster), count(len(paths), "path")),
		strings.Join(lines, "\n"),
		"`holdfast status PATH` shows the fields, and `holdfast revert PATH` restores what Git says.",
		fmt.Sprintf("Holdfast closes this issue once %d paths or fewer are left; each of those then gets its own.", maxDriftedPaths),
	}, "\n\n")
}
