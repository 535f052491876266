package harness

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// AwaitOutcome waits until a path is ready or has failed at the commit, and returns the failure's message, or "".
func (e *Env) AwaitOutcome(name, revision string) (failure string) {
	e.T.Helper()
	path := e.AwaitPath(name, func(c *assert.CollectT, path status.Path) {
		require.Equal(c, revision, path.AttemptedRevision)
		require.NotEqual(c, "Unknown", string(path.Condition(status.Ready).Status))
	})
	if ready := path.Condition(status.Ready); ready.Status != "True" {
		return ready.Message
	}
	return ""
}
