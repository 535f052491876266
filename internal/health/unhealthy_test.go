package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestWaitEndsAtTheTimeoutOrAtAFailure(t *testing.T) {
	job := func(name string) resource.ID { return resource.ID{Kind: "Job", Name: name} }
	waiting := Unhealthy{}
	for _, name := range []string{"a", "b", "c", "d"} {
		waiting[job(name)] = Verdict{State: Progressing, Message: "runs"}
	}
	const list = "Job a (runs), Job b (runs), Job c (runs) and 1 more"
	after := func(waited time.Duration) status.Condition {
		return waiting.Condition(status.WaitingForHealth, waited, time.Minute)
	}
	assert.Equal(t, status.Progressing(status.WaitingForHealth, "it waits for "+list), after(time.Second))
	assert.Equal(t, status.Failing(status.Unhealthy, "not healthy after 1m0s: "+list), after(time.Minute))
	waiting[job("d")] = Verdict{State: Degraded, Message: "exit 1"}
	assert.Equal(t, status.Failing(status.Unhealthy, "Job d has failed: exit 1"), after(time.Second))
}
