package engine

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

func (e *Engine) source() status.Source {
	return status.Source{Repo: e.Remote.URL(), Ref: e.Remote.Ref()}
}

// resumeBranch has the remote keep to the branch that the default one was. A hub's clusters
// share a remote, so its members go with it, and a new hub goes with the clusters that are there.
func (e *Engine) resumeBranch(ctx context.Context, stored status.Cluster) error {
	if e.ChangeSource || e.Home != nil && e.Remote.Position().Branch != "" {
		return nil
	}
	clusters := []status.Cluster{stored}
	if e.isWriter && e.Shared != nil && stored.Revision == "" {
		fleet, err := e.Store.ReadFleet(ctx)
		if err != nil {
			return err
		}
		clusters = slices.DeleteFunc(fleet, func(cluster status.Cluster) bool { return cluster.Left || cluster.Idle })
	}
	for _, cluster := range clusters {
		if cluster.Branch != "" && sameSource(cluster.Source, e.source()) {
			e.Remote.Resume(source.Position{Branch: cluster.Branch, Revision: cluster.Revision, Default: cluster.DefaultBranch})
			break
		}
	}
	return nil
}

// fetchAsWriter returns the commit that the writer would deploy, to an engine that is none.
func (e *Engine) fetchAsWriter(ctx context.Context) (*source.Snapshot, error) {
	stored, _ := e.Store.ReadStatus(ctx) // Loading the state meets the same error, or takes it for damage.
	if err := e.resumeBranch(ctx, stored); err != nil {
		return nil, err
	}
	snapshot, err := e.Shared.fetch(ctx, e.Remote, time.Time{})
	if err == nil && e.Home == nil {
		e.noteBranch()
	}
	return snapshot, err
}

// noteBranch puts the remote's position into the status, after a fetch.
func (e *Engine) noteBranch() {
	position := e.Remote.Position()
	e.mu.Lock()
	defer e.mu.Unlock()
	isFirst := e.head == nil && e.cluster.ConfigError == ""
	if !isFirst && position.Branch == e.cluster.Branch && position.Default == e.cluster.DefaultBranch {
		return
	}
	outdated := e.cluster.BranchNotes()
	notes := slices.DeleteFunc(slices.Clone(e.cluster.Notes), func(note string) bool { return slices.Contains(outdated, note) })
	e.cluster.Branch, e.cluster.DefaultBranch = position.Branch, position.Default
	e.cluster.Notes = append(notes, e.cluster.BranchNotes()...)
	for _, note := range e.cluster.BranchNotes() {
		e.Logger.Warn(note)
	}
	e.notify()
}
