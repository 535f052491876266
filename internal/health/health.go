// Package health says whether an object works, and if it does not, why. It does no I/O.
package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Verdict is about one version of an object. It holds no sensitive value.
type Verdict struct {
	Version string
	Status  kstatus.Status
	Message string
}

// IsHealthy is false for the zero value.
func (v Verdict) IsHealthy() bool { return v.Status == kstatus.CurrentStatus }

// HasFailed says that there is no use in waiting.
func (v Verdict) HasFailed() bool { return v.Status == kstatus.FailedStatus }

// Of judges a live object.
func Of(live fields.Object) Verdict {
	v := Verdict{Version: resource.Version(live)}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: live})
	if err != nil {
		v.Status, v.Message = kstatus.UnknownStatus, fields.Quote(fields.MaskText(err.Error(), live))
		return v
	}
	if v.Status = result.Status; !v.IsHealthy() {
		if v.Message = fields.MaskText(result.Message, live); repeatsCondition(result.Message, live) {
			v.Message = fields.Quote(v.Message)
		}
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

// Unhealthy holds the objects that keep a path from being healthy.
type Unhealthy map[resource.ID]Verdict

// Condition says what is awaited, and fails once an object has or the timeout has passed.
func (u Unhealthy) Condition(reason status.Reason, waited, timeout time.Duration) status.Condition {
	const shown = 3
	ids := slices.SortedFunc(maps.Keys(u), resource.Compare)
	if i := slices.IndexFunc(ids, func(id resource.ID) bool { return u[id].HasFailed() }); i >= 0 {
		return status.Failing(status.Unhealthy, fmt.Sprintf("%s has failed: %s", ids[i], u[ids[i]].Message))
	}
	var lines []string
	for _, id := range ids[:min(len(ids), shown)] {
		lines = append(lines, fmt.Sprintf("%s (%s)", id, u[id].Message))
	}
	message := strings.Join(lines, ", ")
	if len(ids) > shown {
		message += fmt.Sprintf(" and %d more", len(ids)-shown)
	}
	if waited >= timeout {
		return status.Failing(status.Unhealthy, fmt.Sprintf("not healthy after %s: %s", timeout, message))
	}
	return status.Progressing(reason, "it waits for "+message)
}
