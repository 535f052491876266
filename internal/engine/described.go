package engine

import (
	"maps"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// descriptions adds to a status the subjects of the commits that it names. It remembers them, since Git's cache may not.
type descriptions struct {
	cluster *installation.Cluster

	mu    sync.Mutex
	known map[string]status.Commit
}

func (d *descriptions) statusOf(v *managed.View) status.Cluster {
	cluster := v.Status()
	d.mu.Lock()
	defer d.mu.Unlock()
	commits := map[string]status.Commit{}
	for _, revision := range cluster.Revisions() {
		if commit, found := d.known[revision]; found {
			commits[revision] = commit
		} else if commit, found := cluster.Commits[revision]; found { // The view has those that were stored.
			commits[revision] = commit
		} else if commit, found := d.cluster.Remote.Describe(revision); found {
			commits[revision] = status.NewCommit(commit.Subject, commit.Author, commit.Time)
		}
	}
	d.known = maps.Clone(commits)
	// A commit is described before it is rendered, and so before its Secrets are known.
	for revision, commit := range commits {
		commit.Subject = v.Secrets.Mask(commit.Subject)
		commits[revision] = commit
	}
	cluster.Commits = commits
	return cluster
}
