package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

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
