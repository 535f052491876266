package lookup

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Arrival says how far a commit has got in the selected paths. An empty one stands for the newest that the daemon has seen.
// It passes over the clusters of a fleet that cannot be reached, or have left it.
func (s Selection) Arrival(ctx context.Context, clusters []*Cluster, revision string) status.Arrival {
	all, covered, unreachable := status.Arrived, false, false
	for _, c := range clusters {
		selected := s.Of(c.Status)
		arrival := selected.Arrival(revision)
		if arrival != status.Arrived && len(clusters) > 1 && c.IsAway(ctx) {
			unreachable = unreachable || !selected.Left && selected.Member
			continue
		}
		all, covered = max(all, arrival), covered || len(selected.Paths) > 0
	}
	if !covered && unreachable {
		return max(all, status.Stopped)
	}
	return all
}
