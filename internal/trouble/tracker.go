package trouble

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Tracker is the one writer of the troubles in a cluster's view. It belongs to one goroutine, and makes no request.
type Tracker struct {
	state   *managed.State
	journal *journal.Journal
	judge   judge
	timer   *time.Timer
}

// NewTracker returns one that has to be stopped.
func NewTracker(state *managed.State, journal *journal.Journal) *Tracker {
	return &Tracker{state: state, journal: journal}
}

// Note takes in each new view with its status, and tells what is news. When a blip has lasted too long, it makes a new view itself.
func (t *Tracker) Note(v *managed.View, cluster status.Cluster) {
	ruled := t.judge.rule(cluster, func(name string) pathFacts {
		p := v.Path(name)
		return pathFacts{mayPass: p.Outcome.Transient, timeout: p.Settings.Timeout}
	}, time.Now())
	if t.Stop(); !ruled.due.IsZero() {
		t.timer = time.AfterFunc(time.Until(ruled.due), func() { t.state.Update((*managed.Change).Touch) })
	}
	for _, entry := range ruled.news {
		t.journal.Record(entry)
	}
	if len(ruled.changed) == 0 && ruled.cluster == cluster.Failure {
		return
	}
	t.state.Update(func(c *managed.Change) {
		c.EditCluster().Failure = ruled.cluster
		for name, troubles := range ruled.changed {
			c.Edit(name).Troubles = troubles
		}
	})
}

// Stop ends the wait for a blip to pass.
func (t *Tracker) Stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}
