package installation

import (
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/journal"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/pathplan"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Pass is one look at one path, for one target. It belongs to one goroutine.
type Pass struct {
	*Cluster
	Name   string
	Target *desired.Target
	// Account acts with the path's own rights.
	Account *kube.Client
	// Demand is the count of the path's requests, and Progress that of the view, when the pass began.
	Demand, Progress int
	// Fresh says that what failed before is worth another try now.
	Fresh bool
	// Again is when the path is to be looked at again without being woken, or zero for never.
	Again time.Duration
}

// NewPass makes no request. With an error, the pass lacks its account.
func (c *Cluster) NewPass(name string, t *desired.Target) (*Pass, error) {
	account, err := c.Client.As(t.Settings.User())
	return &Pass{Cluster: c, Name: name, Target: t, Account: account, Fresh: true}, err
}

// Path returns the path as the newest view has it.
func (ps *Pass) Path() *managed.Path { return ps.View().Path(ps.Name) }

// Next returns the path's steps as of the newest view.
func (ps *Pass) Next() pathplan.Steps {
	v := ps.View()
	return pathplan.Next(v, v.Path(ps.Name))
}

// RunAgainIn asks for the next pass no later than that.
func (ps *Pass) RunAgainIn(d time.Duration) {
	if d = max(d, time.Millisecond); ps.Again == 0 || d < ps.Again {
		ps.Again = d
	}
}

// Blocker returns why a path in dependsOn, or an earlier wave, is not ready for the target, or nil.
func (ps *Pass) Blocker() *status.Condition {
	var fleet *pathplan.Fleet
	if ps.Shared != nil && ps.Shared.Peers != nil {
		fleet = &pathplan.Fleet{Own: ps.Identity(), Peers: ps.Shared.Peers()}
	}
	v := ps.View()
	return pathplan.Blocker(v, v.Path(ps.Name), ps.Target, fleet)
}

// RecordStep tells of a write. The creations of a path's first sync are only counted, in its own entry.
func (ps *Pass) RecordStep(step plan.Step) {
	ps.Journal.Step(step)
	kind := audit.Sync
	switch {
	case step.Action == plan.Revert, step.Action == plan.Create && ps.Path().Outcome.Revision == "":
		return
	case step.Action == plan.Delete, step.Action == plan.Release:
		kind = audit.Prune
	}
	entry := journal.Entry(kind, ps.Target.Settings, ps.Target.Applied(), strings.TrimSuffix(string(step.Action)+": "+step.Reason, ": "))
	entry.Object, entry.Changes = step.ID, step.Changes
	ps.Journal.Record(entry)
}
