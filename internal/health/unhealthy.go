package health

import (
	"cmp"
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

// Shown lists the few that a condition names: the first that has failed, or else the first that are missing, or else the first.
func (u Unhealthy) Shown() []resource.ID {
	const shown = 3
	ids := slices.SortedFunc(maps.Keys(u), resource.Compare)
	if i := slices.IndexFunc(ids, func(id resource.ID) bool { return u[id].State != Missing && u[id].HasFailed() }); i >= 0 {
		return ids[i : i+1]
	}
	missing := slices.DeleteFunc(slices.Clone(ids), func(id resource.ID) bool { return u[id].State != Missing })
	if len(missing) > 0 {
		ids = missing
	}
	return ids[:min(len(ids), shown)]
}

// Condition says what is awaited, and fails once an object has, or is missing, or the timeout has passed. There must be an object.
func (u Unhealthy) Condition(reason status.Reason, waited, timeout time.Duration) status.Condition {
	ids := u.Shown()
	var lines []string
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("%s (%s)", id, cmp.Or(u[id].Message, strings.ToLower(string(u[id].State)))))
	}
	message := strings.Join(lines, ", ")
	if len(u) > len(ids) {
		message += fmt.Sprintf(" and %d more", len(u)-len(ids))
	}
	switch first := u[ids[0]]; {
	case first.State == Missing:
		return status.Failing(status.Missing, "not all of the path is there: "+message)
	case first.HasFailed():
		return status.Failing(status.Unhealthy, fmt.Sprintf("%s has failed: %s", ids[0], first.Message))
	case waited >= timeout:
		return status.Failing(status.Unhealthy, fmt.Sprintf("not healthy after %s: %s", timeout, message))
	}
	return status.Progressing(reason, "it waits for "+message)
}
