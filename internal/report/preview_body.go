package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// Each part of a preview has a budget in bytes, so that together they fit a comment.
const (
	failureBudget = 10000
	policyBudget  = 5000
	noteBudget    = 2000
	stepBudget    = 34000
	maxStepLines  = 60
)

// mergedInto precedes the base's commit in a comment.
const mergedInto = " is merged into "

// withoutBase returns what of a comment counts as its result.
func withoutBase(body string) string {
	before, after, _ := strings.Cut(tidyBody(body), mergedInto)
	return before + strings.TrimLeft(after, "0123456789abcdef")
}

// previewBody passes all that came from a cluster or a repository through code or fenced.
func previewBody(cluster string, pull forge.Pull, preview plan.Preview, private bool) string {
	subject := "cluster "
	if preview.Parts != nil {
		subject = "the fleet of "
	}
	forPaths := func(change config.Change) string {
		return code(change.Text) + " for " + code(strings.Join(change.Paths, ", "))
	}
	parts := appendList([]string{"### Preview for " + subject + code(cluster)},
		"**Warning: this change widens rights or lifts a guard.**", preview.Lifted, policyBudget, forPaths)
	parts = append(parts,
		fmt.Sprintf("**%s**, if %s%s%s.", previewedSummary(preview), shortHash(pull.Head), mergedInto, shortHash(preview.Base)))
	if len(preview.Unreached) > 0 {
		parts = append(parts, "Not previewed, since they cannot be reached: "+code(strings.Join(preview.Unreached, ", "))+".")
	}
	if len(preview.Conflicts) > 0 {
		parts = append(parts, "The base changed the same lines of "+code(strings.Join(preview.Conflicts, ", "))+
			". This branch's version is previewed there.")
	}
	var failures []string
	steps := slices.DeleteFunc(preview.StepsFor(private), func(step plan.Step) bool {
		if isFailure(step) {
			failures = slices.AppendSeq(failures, strings.Lines(describeFailure(step)))
		}
		return isFailure(step)
	})
	parts = appendList(parts, "#### Failures", failures, failureBudget, wholeCode)
	parts = appendList(parts, "#### Not deployed\n\nNo path covers these manifests, so they are not checked, and the merge does nothing "+
		"with them. Add a path to the configuration, or list them in a kustomization.", preview.Uncovered, noteBudget, code)
	parts = appendList(parts, "#### Not checked", preview.Caveats, noteBudget, code)
	parts = appendList(parts, "#### Configuration", preview.Policy, policyBudget, forPaths)
	if parts = append(parts, stepSections(steps)...); hidesSomething(parts) {
		parts = append(parts, "For what is hidden, run `holdfast diff` on this branch.")
	}
	return strings.Join(parts, "\n\n")
}

func hidesSomething(parts []string) bool { return slices.ContainsFunc(parts, fields.HidesSomething) }

func appendList[T any](parts []string, heading string, items []T, budget int, render func(T) string) []string {
	if len(items) == 0 {
		return parts
	}
	lines := withinBudget(items, budget, func(item T) string { return "- " + render(item) })
	if left := len(items) - len(lines); left > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", left))
	}
	return append(parts, heading, strings.Join(lines, "\n"))
}

// stepSections cuts a long list where it matters least: what deletes or overwrites is kept first.
func stepSections(steps []plan.Step) (sections []string) {
	destructive := func(step plan.Step) bool {
		return len(step.Overwrites) > 0 || slices.Contains([]plan.Action{plan.Delete, plan.Hold, plan.Recreate}, step.Action)
	}
	lines, budget, shown := map[string][]string{}, stepBudget, 0
	var paths []string
	for _, first := range []bool{true, false} {
		for _, step := range steps {
			if destructive(step) != first {
				continue
			}
			text := stepLines(step)
			cost := len(strings.Join(text, "\n")) + 1
			if lines[step.Path] == nil {
				cost += len(code(step.Path)) + 2*maxLine + 30 // The heading and the longest fences.
			}
			if cost > budget {
				continue
			}
			if lines[step.Path] == nil {
				paths = append(paths, step.Path)
			}
			lines[step.Path], budget, shown = append(lines[step.Path], text...), budget-cost, shown+1
		}
	}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		sections = append(sections, "#### "+code(path), fenced("diff", lines[path]))
	}
	if shown < len(steps) {
		sections = append(sections, fmt.Sprintf("%s are left out. `holdfast diff` shows all.", count(len(steps)-shown, "more step")))
	}
	return sections
}

func stepLines(step plan.Step) []string {
	var text strings.Builder
	step.Time = time.Time{} // An age would be out of date at once.
	plan.Printer{Out: &text}.Steps(step)
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	for _, edit := range step.Overwrites {
		lines = append(lines, "!   overwrites the hand edit "+edit.String())
	}
	if len(lines) > maxStepLines {
		lines = append(lines[:maxStepLines], "    ...")
	}
	for i, line := range lines {
		lines[i] = fitLine(line)
	}
	return lines
}
