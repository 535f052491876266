package config

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFoldersBelowLeavesOutThoseThatOnlyBeginAlike(t *testing.T) {
	config, err := Load(fstest.MapFS{DefaultFile: {Data: []byte(
		"paths: [{path: a/z}, {path: a0}, {path: a-b/c}, {path: a}, {path: .}, {path: a/b/c}, {path: a.b}]",
	)}}, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"a/b/c", "a/z"}, config.FoldersBelow("a"))
	assert.Empty(t, config.FoldersBelow("a0"))
	assert.Len(t, config.FoldersBelow("."), 6)
}
