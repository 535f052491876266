package health

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// judgeCustom judges a custom resource by its shipped rule, which may be the zero value, and then by the conventions.
func judgeCustom(live fields.Object, rule shippedRule) Verdict {
	// A controller may not look at a paused object at all, so this comes before its generation.
	if field := pausedBy(live); field != "" {
		return suspended(field + " is true")
	}
	if isBehind(live) || conditionsOf(live).areBehind(countAt(live, "metadata", "generation")) {
		return unobserved()
	}
	if v, decided := rule.decide(live); decided {
		return v
	}
	v := readStatus(live)
	switch {
	case v.State == "" && (rule.Reports || awaitsConditions(live)):
		return progressing("its controller has not reported on it yet")
	case v.State == "":
		return Verdict{State: Healthy, Silent: hasNoStatus(live) && !rule.Quiet}
	case v.IsHealthy() && isManagedResource(live):
		return byCondition("Ready")(live)
	}
	return v
}

func unobserved() Verdict { return progressing("its controller has not seen its latest change yet") }

// isBehind ignores an observedGeneration that is ahead, since some operators write a hash there.
func isBehind(live fields.Object) bool {
	observed, reports := numberAt(live, "status", "observedGeneration")
	generation, counts := numberAt(live, "metadata", "generation")
	return reports && counts && observed < generation
}

func hasNoStatus(live fields.Object) bool {
	status, isObject := live["status"].(fields.Object)
	return live["status"] == nil || isObject && len(status) == 0
}

// awaitsConditions reports whether an object that says nothing yet shows that it will.
func awaitsConditions(live fields.Object) bool {
	for _, key := range []string{"conditions", "parents"} {
		if list, isList := valueAt(live, "status", key).([]any); isList && len(list) == 0 {
			return true
		}
	}
	return isManagedResource(live)
}

// isManagedResource recognises what any provider of Crossplane manages, which is synced well before it is ready.
func isManagedResource(live fields.Object) bool { return valueAt(live, "spec", "forProvider") != nil }

var pauseSwitches = [][]string{
	{"spec", "paused"}, {"spec", "pause"}, {"spec", "suspend"}, {"spec", "suspended"}, {"spec", "runPolicy", "suspend"},
	{"spec", "strategy", "paused"}, {"spec", "updateStrategy", "paused"}, {"spec", "updateStrategy", "rollingUpdate", "paused"},
	{"metadata", "annotations", "crossplane.io/paused"}, {"status", "paused"}, {"status", "suspended"},
}

func pausedBy(live fields.Object) string {
	for _, keys := range pauseSwitches {
		if isTrueAt(live, keys...) {
			return strings.Join(keys, ".")
		}
	}
	return ""
}

// readStatus returns the worst that a status says, or the zero value if it says nothing about health.
func readStatus(live fields.Object) Verdict {
	status, generation := resource.Map(live, "status"), countAt(live, "metadata", "generation")
	all, states := conditionsOf(live), stateFields("status", status)
	if word := resource.Text(live, "status"); word != "" {
		states = []stateField{{path: "status", value: word, isMain: true}}
	}
	if slices.ContainsFunc(states, stateField.hasEnded) {
		all = slices.DeleteFunc(all, func(c condition) bool { return c.is("Running") && c.isFalse() })
	}
	summary, _ := all.summary()
	isOneOff := runsOnce(resource.Text(live, "kind"))

	verdicts := parentVerdicts(status, generation)
	if len(all) > 0 {
		verdicts = append(verdicts, all.verdict(generation))
	}
	isVouchedFor := len(verdicts) > 0 && (len(all) == 0 || slices.ContainsFunc(all, condition.vouches)) || isTrueAt(status, "ready")
	for _, state := range states {
		if state.isMain || !summary.isTrue() || strings.Contains(strings.ToLower(state.path), "health") {
			verdicts = append(verdicts, state.verdict(isOneOff && !summary.isTrue()))
			isVouchedFor = isVouchedFor || toneOf(state.value) == good
		}
	}
	if !summary.isTrue() {
		verdicts = slices.Concat(verdicts, errorVerdicts(status), flagVerdicts(status), countVerdicts(live))
	}
	if i := slices.IndexFunc(states, func(f stateField) bool { return f.isMain }); i >= 0 && !isVouchedFor {
		verdicts = append(verdicts, progressing("it is not known whether it is healthy when "+states[i].String()))
	}
	if len(all) == 0 && !isVouchedFor && worst(verdicts...).IsHealthy() {
		verdicts = append(verdicts, hintVerdicts(status)...)
	}
	if len(verdicts) == 0 {
		return Verdict{}
	}
	return worst(verdicts...)
}

func (c condition) vouches() bool { return c.isTrue() && toneOfType(c.name) == good }

func errorVerdicts(status fields.Object) (verdicts []Verdict) {
	for _, key := range []string{"failureMessage", "failureReason", "error", "errorMessage", "errors", "validationErrors"} {
		value := status[key]
		if list, _ := value.([]any); len(list) > 0 {
			value = list[0]
		}
		said, _ := value.(string)
		if details, isObject := value.(fields.Object); isObject {
			said = detailIn(details)
		}
		if said != "" {
			verdicts = append(verdicts, degraded(saying("status."+key+" is set", said)))
		}
	}
	return verdicts
}

func flagVerdicts(status fields.Object) (verdicts []Verdict) {
	for _, key := range []string{"ready", "readyToUse", "available", "applied", "synced", "healthy"} {
		switch message := saying("status."+key+" is false", detailIn(status)); {
		case isTrueAt(status, key):
			verdicts = append(verdicts, healthy())
		case status[key] == false && key == "healthy":
			verdicts = append(verdicts, degraded(message))
		case status[key] == false, status[key] == "false":
			verdicts = append(verdicts, progressing(message))
		}
	}
	return verdicts
}
