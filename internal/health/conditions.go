package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

type condition struct {
	name, status, reason, message, severity string
	// since is in RFC 3339 and UTC, so that it sorts as text.
	since string
	// generation is zero where the controller does not say which it judged.
	generation int64
}

type conditions []condition

func conditionsOf(live fields.Object) conditions {
	status := resource.Map(live, "status")
	if single, isObject := status["condition"].(fields.Object); isObject && status["conditions"] == nil {
		return readConditions([]any{single})
	}
	for _, key := range []string{"conditions", "Conditions", "clusterConditions", "statusConditions", "condition"} {
		if all := readConditions(status[key]); len(all) > 0 {
			return all
		}
	}
	return nil
}

// readConditions takes a list or a map by type. Some operators only ever append, so the last of each type counts.
func readConditions(value any) (all conditions) {
	add := func(item fields.Object, name string) {
		c := condition{
			name: cmp.Or(resource.Text(item, "type"), name, resource.Text(item, "name")), reason: resource.Text(item, "reason"),
			message: resource.Text(item, "message"), severity: resource.Text(item, "severity"),
			since: resource.Text(item, "lastTransitionTime"), generation: countAt(item, "observedGeneration"),
		}
		if item["status"] != nil {
			c.status = fmt.Sprint(item["status"])
		} else if state := resource.Text(item, "state"); state != "" {
			c.status = state
		} else if toneOfType(c.name) >= trouble {
			c.status = "True" // To list it says so.
		}
		if c.status != "" && c.name != "" {
			all = append(slices.DeleteFunc(all, func(earlier condition) bool { return earlier.name == c.name }), c)
		}
	}
	for _, item := range objectsIn(value) {
		add(item, "")
	}
	byType, _ := value.(fields.Object)
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		add(resource.Map(byType, name), name)
	}
	return all
}

func (c condition) isTrue() bool  { return strings.EqualFold(c.status, "true") }
func (c condition) isFalse() bool { return strings.EqualFold(c.status, "false") }

func (c condition) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(c.name, name) })
}

func (c condition) reasonOrName() string { return cmp.Or(c.reason, c.name) }

func (c condition) String() string {
	text := fields.QuoteUnlessWord(c.name) + " is " + fields.QuoteUnlessWord(cmp.Or(c.status, "Unknown"))
	if c.reason != "" && c.reason != c.name {
		text += " (" + fields.QuoteUnlessWord(c.reason) + ")"
	}
	return saying(text, c.message)
}

func (all conditions) find(name string) (condition, bool) {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.is(name) }); i >= 0 {
		return all[i], true
	}
	return condition{}, false
}

// summary returns the condition that stands for the whole object, which may be true or not.
func (all conditions) summary() (condition, bool) {
	for _, name := range []string{"Ready", "Succeeded", "Complete", "Completed"} {
		if c, found := all.find(name); found {
			return c, true
		}
	}
	return condition{}, false
}

// areBehind reports whether the conditions are about an earlier generation. One that has not changed may keep an old number.
func (all conditions) areBehind(generation int64) bool {
	summary, _ := all.summary()
	judged := summary.generation
	if judged == 0 {
		for _, c := range all {
			judged = max(judged, c.generation)
		}
	}
	return judged > 0 && judged < generation
}

// verdict is the worst that the conditions say. A true summary overrules what is said of the object's parts.
func (all conditions) verdict(generation int64) Verdict {
	summary, hasSummary := all.summary()
	var verdicts []Verdict
	if hasSummary {
		verdicts = append(verdicts, summary.verdict())
	}
	for _, c := range all {
		if summary.isTrue() && summary.overrules(c) {
			continue
		}
		v := c.verdict()
		if v.HasFailed() && (summary.is("Ready") && summary.isTrue() || c.generation > 0 && c.generation < generation) {
			v.MayRecover = true
		}
		verdicts = append(verdicts, v)
	}
	return worst(verdicts...)
}

func (c condition) overrules(other condition) bool {
	switch t := toneOfType(other.name); {
	case t == paused, other.is("Degraded", "Stalled"):
		return false
	case t == good || t == unknownTone:
		// These are about the whole object too: it may work, while its latest spec is refused.
		return !other.is("Accepted", "Available", "Healthy", "Programmed", "Reconciled", "ResolvedRefs", "Synced") &&
			!other.is("ACK.ResourceSynced", "LastAsyncOperation")
	case t == busy && !other.isTrue() && !other.isFalse():
		return true
	}
	// An operator that keeps a log of conditions leaves the earlier ones true.
	return other.since != "" && other.since < c.since
}

func (c condition) verdict() Verdict {
	t := toneOfType(c.name)
	switch {
	case c.isTrue():
		return c.whenTrue(t)
	case c.severity == "Info" && !c.is("Ready") && toneOf(c.reason) != busy:
		return healthy()
	case t == good && (c.is("Ready") || toneOf(c.reason) != off), c.is("Progressing") && !c.isFalse():
		return c.unmet()
	case c.reason == "ProgressDeadlineExceeded":
		return failed(c.String())
	case (t == unknownTone || t == busy) && c.isFalse() && (toneOf(c.reason) == failure || c.severity == "Error"):
		return degraded(c.String())
	case t == unknownTone && hasAny(wordsOf(c.reason), "inprogress", "pending", "waiting") && toneOf(c.reason) == busy:
		return progressing(c.String())
	}
	return healthy()
}

func (c condition) whenTrue(t tone) Verdict {
	reason := toneOf(c.reason)
	switch {
	case c.is("Stalled", "Failed", "Invalid", "InvalidSpec", "ACK.Terminal"), c.is("Complete", "Completed") && reason == failure:
		return failed(c.String())
	case t >= trouble:
		return degraded(c.String())
	case t == paused:
		return suspended(c.String())
	case t == lacking:
		return c.unmet()
	case t == busy && !c.reportsAnEnd():
		return progressing(c.String())
	case c.is("Running") && c.reason == "Running" && strings.Contains(strings.ToLower(c.message), "reconcil"):
		return progressing(c.String()) // What runs is a playbook of the Operator SDK.
	}
	return healthy()
}

// reportsAnEnd is for the habit, taken from Deployments, of leaving Progressing true once a rollout is through.
func (c condition) reportsAnEnd() bool {
	last := lastOf(wordsOf(c.reason))
	isAtGoal := slices.Contains([]string{"available", "deployed", "ready", "reconciled", "running"}, last)
	return toneOf(c.reason) == good && (isFinished(last) || c.is("Progressing") && isAtGoal)
}

// unmet judges something good that is not so. Operators say that both while they work and when they fail, so the reason decides.
// Even after a failure they keep trying, except for what runs once.
func (c condition) unmet() Verdict {
	switch reason := toneOf(c.reason); {
	case reason == paused:
		return suspended(c.String())
	case c.reason == "ProgressDeadlineExceeded", c.is("Succeeded") && c.isFalse() && reason >= trouble:
		return failed(c.String())
	case c.severity == "Info":
		return progressing(c.String())
	case reason >= trouble, toneOf(c.status) >= trouble, c.severity == "Error", c.severity == "Warning":
		return degraded(c.String())
	}
	return progressing(c.String())
}

// parentLists are where a status has conditions for each gateway, listener or router that serves the object.
var parentLists = []string{"parents", "ancestors", "listeners", "ingress"}

// parentVerdicts leaves out the entries of earlier generations, which a controller that no longer serves the object may leave behind.
func parentVerdicts(status fields.Object, generation int64) (verdicts []Verdict) {
	for _, key := range parentLists {
		var behind, current int
		for _, parent := range objectsIn(status[key]) {
			if all := readConditions(parent["conditions"]); all.areBehind(generation) {
				behind++
			} else if len(all) > 0 {
				current++
				verdicts = append(verdicts, all.verdict(generation))
			}
		}
		if behind > 0 && current == 0 {
			verdicts = append(verdicts, unobserved())
		}
	}
	return verdicts
}
