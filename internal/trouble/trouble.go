// Package trouble finds in a cluster's changing status what is worth telling people once: that a path or the
// whole cluster has failed, that a path cannot be checked, and that either is over.
//
// What has been told is kept in the status itself, so a restart or a failover repeats nothing.
package trouble

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// blip is how long something that may pass by itself goes untold. It spans a restart of the API server that does not cost the lease.
const blip = 20 * time.Second

// sign is what one status says about one trouble. With the zero value, the trouble stays as it is.
type sign struct {
	// cause is set while it shows. It counts once it has for patience.
	cause    *status.Trouble
	patience time.Duration
	over     bool
}

// notOwnFailures are the reasons of a path that is not ready because it awaits an approval, or because something else has failed.
var notOwnFailures = []status.Reason{status.PruneHeld, status.WaitingForDependency, status.WaitingForWave, status.ConfigInvalid}

func failureSign(path status.Path, mayPass bool) sign {
	ready := path.Condition(status.Ready)
	if ready.Status != metav1.ConditionFalse || slices.Contains(notOwnFailures, ready.Reason) {
		return sign{over: ready.Status == metav1.ConditionTrue}
	}
	cause := &status.Trouble{Reason: ready.Reason, Message: ready.Message, Revision: cmp.Or(path.ChangedRevision, path.AttemptedRevision)}
	// A path that rests at a rollback passes through RollingBack whenever it has anything to wait for.
	if known := path.Failure; known != nil && known.Revision == cause.Revision &&
		known.Reason == status.RolledBack && ready.Reason == status.RollingBack {
		return sign{}
	}
	if known := path.Failure; known != nil && known.Revision == cause.Revision {
		cause.WasHealthy = known.WasHealthy
	} else if healthy := path.LastHealthyRevision; healthy != "" {
		cause.WasHealthy = healthy == cause.Revision || healthy == path.AttemptedRevision
	}
	if mayPass {
		return sign{cause: cause, patience: blip}
	}
	return sign{cause: cause}
}

// uncheckedSign gives a first comparison the path's timeout, which is what a Terraform plan may take.
func uncheckedSign(path status.Path, timeout time.Duration) sign {
	switch {
	case !path.IsInDoubt():
		return sign{over: true}
	case len(path.Unknown) > 0:
		return sign{cause: &status.Trouble{Reason: status.DriftUnknown, Message: path.Unknown[0].Message}, patience: blip}
	case path.Unchecked != nil:
		return sign{} // A restart forgets the cause until it is found again.
	}
	return sign{cause: &status.Trouble{Reason: status.DriftUnknown, Message: "it has not been compared yet"}, patience: timeout + blip}
}

func clusterSign(cluster status.Cluster) sign {
	switch {
	case cluster.ConfigError != "":
		return sign{cause: &status.Trouble{Reason: status.ConfigInvalid, Message: cluster.ConfigError, Revision: cluster.Revision}}
	case cluster.Unreachable != "":
		// The error names the member's address.
		return sign{cause: &status.Trouble{Reason: status.Unreachable, Message: fields.Quote(cluster.Unreachable)}, patience: blip}
	}
	return sign{over: true}
}
