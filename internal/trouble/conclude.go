package trouble

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Conclude returns the last status of a single sync with the troubles that it shows. Nothing is left to wait for,
// so none counts as a blip. The result is for a report, and is not stored: the next daemon has yet to tell its chat.
func Conclude(cluster status.Cluster, now time.Time) status.Cluster {
	next := func(known *status.Trouble, s sign) *status.Trouble {
		s.patience = 0
		return (&round{now: now}).next(subject{}, known, s)
	}
	cluster.Failure = next(cluster.Failure, clusterSign(cluster))
	cluster.Paths = slices.Clone(cluster.Paths)
	for i, path := range cluster.Paths {
		cluster.Paths[i].Failure = next(path.Failure, failureSign(path, false))
		if len(path.Unknown) > 0 || !path.IsInDoubt() {
			cluster.Paths[i].Unchecked = next(path.Unchecked, uncheckedSign(path, 0))
		}
	}
	return cluster
}
