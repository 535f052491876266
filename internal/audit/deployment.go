package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Rollout is what a path's result tells of the deployment that it is part of.
type Rollout struct {
	// Revision is the last commit that changed the path, or the one that it is pinned at.
	Revision string        `json:"revision"`
	Commit   status.Commit `json:"commit,omitzero"`
	// Started is when the commit was fetched or, under a pin, when the first write was sent.
	Started time.Time `json:"started,omitzero"`
	// Ready says that all is applied and healthy.
	Ready bool `json:"ready,omitempty"`
}

// Result is how a deployment stands.
type Result string

// The results.
const (
	Deploying Result = "deploying"
	Deployed  Result = "deployed"
	Failed    Result = "failed"
	// Held is for one that is applied but for deletions which wait for an approval.
	Held     Result = "held"
	KeptBack Result = "kept back"
	// Replaced is for one that had no result yet when the next began.
	Replaced Result = "replaced"
)

// Deployment is all that happened to bring a path to one commit.
type Deployment struct {
	Rollout
	Result Result
	// Ended is when it got its result, and is zero while it has none.
	Ended time.Time
	// Message is that of its result, or that of the failure that it has had since it was deployed.
	Message string
	// Relapsed says that there is such a failure, and RolledBack that a rollback took the path away from the commit.
	Relapsed, RolledBack bool
	// Cause is the rollback, pin or resume that began it. It is nil where a commit did.
	Cause *Entry
}

// Deployments reads one path's deployments from a cluster's entries, which are oldest first. It returns the newest first.
func Deployments(entries []Entry, path string) (all []Deployment) {
	var cause *Entry
	for i := range entries {
		switch e := &entries[i]; {
		case e.Path != path || e.Object.Kind != "":
		case e.Type == Rollback || e.Type == Pin || e.Type == Resume:
			if cause = e; e.Type == Rollback && len(all) > 0 {
				all[len(all)-1].RolledBack = true
			}
		case e.Type == Sync && e.Reason != "" && e.Reason != status.Observed:
			rollout := e.rollout()
			if len(all) == 0 || all[len(all)-1].Revision != rollout.Revision {
				all = append(all, begin(rollout, cause))
			} else if cause != nil && cause.Type == Rollback {
				all[len(all)-1].RolledBack = false // It stayed where it was.
			}
			cause = nil
			all[len(all)-1].advance(e)
		}
	}
	slices.Reverse(all)
	for i := 1; i < len(all); i++ {
		if all[i].Result == Deploying || all[i].Result == KeptBack {
			all[i].Result = Replaced
		}
	}
	return all
}

// begin takes the latest override's entry, which may be nil. A resume is no cause of a commit that came after it, or brought it about.
func begin(rollout Rollout, cause *Entry) Deployment {
	if cause == nil || cause.Type == Resume && (cause.User == "" || rollout.Started.After(cause.Time)) {
		return Deployment{Rollout: rollout}
	}
	rollout.Started = cause.Time
	return Deployment{Rollout: rollout, Cause: cause}
}

// rollout makes do with the other fields for an entry that an earlier version has stored.
func (e Entry) rollout() Rollout {
	rollout := *cmp.Or(e.Rollout, &Rollout{Revision: e.Revision, Ready: e.Reason == status.Applied})
	rollout.Started = cmp.Or(rollout.Started, e.Time)
	return rollout
}

func (d *Deployment) advance(e *Entry) {
	result := e.result()
	if d.Result == Deployed {
		if d.Relapsed = result == Failed; d.Relapsed || result == Deployed {
			d.Message = e.Message
		}
		return
	}
	if d.Result == KeptBack {
		d.Started = e.Time
	}
	if result == Deploying || result == KeptBack {
		d.Ended = time.Time{}
	} else if result != d.Result {
		d.Ended = e.Time
	}
	d.Result, d.Message = result, e.Message
}

func (e Entry) result() Result {
	// Ready is false during a rollback, however well that goes, because Git still has the commit that failed.
	switch keepsBack := []status.Reason{status.Paused, status.OutsideWindow, status.Unlocked, status.Suspended}; {
	case slices.Contains(keepsBack, e.Reason):
		return KeptBack
	case e.rollout().Ready || e.Reason == status.RolledBack:
		return Deployed
	case e.Reason == status.PruneHeld:
		return Held
	case e.Failed && e.Reason != status.RollingBack:
		return Failed
	}
	return Deploying
}
