package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Rules judges objects. The zero value has the shipped rules and the conventions, and none of a user's.
type Rules struct{}

// RulesOf returns the rules of a path. It costs next to nothing, since each expression is compiled once in a process.
func RulesOf(config.Path) Rules { return Rules{} }

// Judge says how a live object is. It is safe for concurrent use.
func (r Rules) Judge(live fields.Object) Verdict {
	v := Verdict{Version: resource.Version(live)}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: live})
	if err != nil {
		v.State, v.Message = Unknown, fields.Quote(fields.MaskText(err.Error(), live))
		return v
	}
	switch result.Status {
	case kstatus.CurrentStatus:
		v.State = Healthy
		return v
	case kstatus.FailedStatus:
		v.State = Degraded
	default:
		v.State = Progressing
	}
	if v.Message = fields.MaskText(result.Message, live); repeatsCondition(result.Message, live) {
		v.Message = fields.Quote(v.Message)
	}
	return v
}

// repeatsCondition tells a controller's words from those of kstatus, which hold only counts and names.
func repeatsCondition(message string, live fields.Object) bool {
	conditions, _ := resource.Map(live, "status")["conditions"].([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(fields.Object)
		said := resource.Text(condition, "message")
		return said != "" && strings.Contains(message, said)
	})
}
