package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// A rollback or a fix would otherwise be reported as failed in the moment before its pods start.
func TestAMissedDeadlineDoesNotFailTheNextCommitAtOnce(t *testing.T) {
	e := New(t)
	web := func(more string) string {
		return strings.Replace(Deployment("web", "web:1"), "replicas: 2", "replicas: 2\n  progressDeadlineSeconds: 1"+more, 1)
	}
	first := e.Commit(Files{"holdfast.yaml": Config("path: app, wait: true"), "app/web.yaml": web("")})
	e.Start()
	e.AwaitReason("app", first, status.Unhealthy)

	// The controller sees no progress in this change, so it never withdraws the failure.
	pushed := time.Now()
	e.AwaitReason("app", e.Commit(Files{"app/web.yaml": web("\n  revisionHistoryLimit: 3")}), status.Unhealthy)
	assert.GreaterOrEqual(t, time.Since(pushed), 10*time.Second)
}
