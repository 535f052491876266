package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expression"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Rules judges objects. The zero value has the shipped rules and the conventions, and none of a user's.
type Rules struct {
	user []config.HealthRule
}

// RulesOf returns the rules of a path. It costs next to nothing, since an expression is compiled once and then kept.
func RulesOf(settings config.Path) Rules { return Rules{user: settings.Health} }

// Judge says how a live object is. It is safe for concurrent use.
func (r Rules) Judge(live fields.Object) Verdict {
	v := r.judge(live)
	if v.Version = resource.Version(live); v.Message != "" {
		v.Message = fields.MaskText(v.Message, live)
	}
	return v
}

func (r Rules) judge(live fields.Object) Verdict {
	apiVersion := resource.Text(live, "apiVersion")
	kind := schema.GroupKind{Group: resource.GroupOf(apiVersion), Kind: resource.Text(live, "kind")}
	for _, rule := range r.user {
		if rule.Covers(kind) {
			return byUserRule(rule, live)
		}
	}
	judge := builtInJudge(apiVersion, kind.Kind)
	if resource.IsTerminating(live) {
		// To clean a Job up does not change how it ended.
		if kind == resource.Job && judge != nil && (judge(live).IsHealthy() || judge(live).HasFailed()) {
			return judge(live)
		}
		return progressing("it is being deleted")
	} else if judge != nil {
		return judge(live)
	}
	return judgeCustom(live, shippedRuleFor(kind))
}

// byUserRule has the meaning of Flux's healthCheckExprs, so that a rule can be moved over as it is.
func byUserRule(rule config.HealthRule, live fields.Object) Verdict {
	observed, reports := resource.Map(live, "status")["observedGeneration"].(int64)
	if generation, counts := resource.Map(live, "metadata")["generation"].(int64); reports && counts && observed != generation {
		return unobserved()
	}
	for _, step := range []struct {
		key, text string
		verdict   Verdict
	}{
		{"inProgress", rule.InProgress, progressing("its rule's inProgress is true")},
		{"failed", rule.Failed, failed("its rule's failed is true")},
		{"current", rule.Current, healthy()},
	} {
		if step.text == "" {
			continue
		}
		if holds, err := expression.Holds(step.text, live); err != nil {
			return Verdict{State: Unknown, Message: saying("its rule's "+step.key+" cannot be evaluated", err.Error())}
		} else if holds {
			return withDetail(step.verdict, live)
		}
	}
	return withDetail(progressing("its rule's current is false"), live)
}

// withDetail adds to a rule's verdict what the status says is wrong, since an expression gives no reason.
func withDetail(v Verdict, live fields.Object) Verdict {
	if v.IsHealthy() {
		return v
	}
	if detail := readStatus(live); detail.Message != "" && !detail.IsHealthy() {
		v.Message += "; " + detail.Message
	}
	return v
}

// Varies is false for the kinds that are healthy by being there, such as ConfigMaps.
func (r Rules) Varies(gvk schema.GroupVersionKind) bool {
	return IsCustom(gvk) || builtInJudges[gvk.Kind] != nil ||
		slices.ContainsFunc(r.user, func(rule config.HealthRule) bool { return rule.Covers(gvk.GroupKind()) })
}

// IsCustom reports whether an operator writes the kind's status, if anything does.
func IsCustom(gvk schema.GroupVersionKind) bool {
	return gvk.Group != "" && !builtInGroups.Has(gvk.Group)
}

// ForPath is Judge for one who waits. What someone has suspended is as they want it, and no obstacle. A
// Job still is, since others may need it done, and so is a rollout that stands at one of its own steps.
func (r Rules) ForPath(live fields.Object) Verdict {
	v := r.Judge(live)
	_, isAtStep, _ := unstructured.NestedFieldNoCopy(live, "status", "pauseConditions")
	if v.State == Suspended && resource.Text(live, "kind") != resource.Job.Kind && !isAtStep {
		v.State = Healthy
	}
	return v
}
