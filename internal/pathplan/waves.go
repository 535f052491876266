package pathplan

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Peer is one cluster of a fleet, with its stored status, which may be empty.
type Peer struct {
	config.Cluster
	Status status.Cluster
}

// Fleet is a hub's clusters as one of them, Own, sees them. Peers is empty until they have been read.
type Fleet struct {
	Own   config.Cluster
	Peers []Peer
}

// unmetWave returns why the commit has not been through the clusters that go first, or nil.
// One that cannot be reached is passed over, unless its whole wave is, or the commit may be why.
func (f *Fleet) unmetWave(t *desired.Target) *status.Condition {
	// A pin is someone's decision for this cluster.
	if f == nil || len(t.Settings.Waves) == 0 || t.Pin != "" {
		return nil
	}
	own := f.Own.Wave(t.Settings)
	if len(f.Peers) == 0 && own > 0 {
		return new(status.Progressing(status.Applying, "it waits for the list of clusters"))
	}
	for wave, selector := range t.Settings.Waves[:own] {
		var waiting, unreachable []string
		passed := false
		for _, peer := range f.Peers {
			if !peer.Has(t.Settings) || peer.Wave(t.Settings) != wave {
				continue
			}
			switch progress := progressOf(peer.Status, t); {
			case progress.done:
				passed = true
			case peer.Status.Unreachable != "" && !progress.applied:
				unreachable = append(unreachable, peer.Name)
			case progress.failure != "":
				message := fmt.Sprintf("the rollout has stopped in the wave %s, at cluster %s (%s)", selector, peer.Name, progress.failure)
				return new(status.Failing(status.WaitingForWave, message))
			default:
				waiting = append(waiting, peer.Name)
			}
		}
		message := "it waits for the wave " + selector
		if len(waiting) > 0 {
			return new(status.Progressing(status.WaitingForWave, status.Truncate(message+": "+strings.Join(waiting, ", "))))
		} else if len(unreachable) > 0 && !passed {
			return new(status.Progressing(status.WaitingForWave, message+", none of whose clusters can be reached"))
		}
	}
	return nil
}

// waveProgress is how another cluster has fared with a path at a commit.
type waveProgress struct {
	// applied says that it has the commit, and is not healthy with it.
	done, applied bool
	failure       status.Reason
}

var appliedReasons = []status.Reason{
	status.WaitingForHealth, status.WaitingForHook, status.Unhealthy, status.HookFailed, status.RollingBack, status.RolledBack,
	status.WaitingForDeletion,
}

func progressOf(other status.Cluster, t *desired.Target) (progress waveProgress) {
	revision := t.Revision()
	if other.Revision != revision {
		return progress
	} else if other.ConfigError != "" {
		return waveProgress{failure: status.ConfigInvalid}
	}
	progress.done = true
	for _, path := range other.Paths {
		if !t.Settings.Corresponds(path.Path, path.Template) {
			continue
		}
		ready := path.Condition(status.Ready)
		progress.applied = progress.applied || path.AttemptedRevision == revision && slices.Contains(appliedReasons, ready.Reason)
		if path.AttemptedRevision == revision && ready.Status == metav1.ConditionFalse {
			progress.failure = ready.Reason
		}
		progress.done = progress.done && ready.Status == metav1.ConditionTrue &&
			(path.Revision == revision || ready.Reason == status.Frozen)
	}
	return progress
}
