package rollout

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	"github.com/holdfast-gitops/holdfast/source"
)

func TestOnlyPathsWithUntouchedFoldersWaitInLine(t *testing.T) {
	server, err := gitserver.Start(t.TempDir())
	require.NoError(t, err)
	defer server.Close()
	repo, err := server.NewRepo("clusters")
	require.NoError(t, err)
	remote, err := source.Open(source.Options{URL: repo.URL()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, remote.Close()) }()
	commit := func(files map[string]string) *source.Snapshot {
		_, err := repo.Commit("Change", files)
		require.NoError(t, err)
		snapshot, err := remote.Fetch(t.Context())
		require.NoError(t, err)
		return snapshot
	}
	before, after := commit(map[string]string{"same/a": "", "changed/a": ""}), commit(map[string]string{"changed/a": "new"})
	path := func(name string, rendered, next *source.Snapshot) *managed.Path {
		p := &managed.Path{Target: &desired.Target{Snapshot: next, Settings: config.Defaults(name)}}
		p.Rendered = &desired.Target{Snapshot: rendered}
		return p
	}
	assert.True(t, isBystander(path("same", before, after)))
	assert.False(t, isBystander(path("changed", before, after)))
	assert.False(t, isBystander(path("same", after, after)), "it was woken for something else")
	assert.False(t, isBystander(path("same", nil, after)), "it is the first commit")

	// Each of these would hang if a turn lasted until it is given back, or if a full line held up the others.
	line := NewBystanders()
	line.await(t.Context(), path("same", before, after))
	line.await(t.Context(), path("same", before, after))()
	line <- struct{}{}
	line.await(t.Context(), path("changed", before, after))()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	line.await(ended, path("same", before, after))()
	assert.Len(t, line, 1)
}
