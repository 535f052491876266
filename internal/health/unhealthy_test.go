package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestAFailureIsToldBeforeWhatIsMissingAndThatBeforeAWait(t *testing.T) {
	a, b, c := resource.ID{Kind: "Job", Name: "a"}, resource.ID{Kind: "Job", Name: "b"}, resource.ID{Kind: "Job", Name: "c"}
	unhealthy := Unhealthy{a: {State: Degraded, MayRecover: true}}
	now := func() status.Condition { return unhealthy.Condition(status.WaitingForHealth, 0, time.Minute) }
	assert.Equal(t, status.Progressing(status.WaitingForHealth, "it waits for Job a (degraded)"), now())
	unhealthy[b] = Verdict{State: Missing}
	assert.Equal(t, []resource.ID{b}, unhealthy.Shown())
	assert.Equal(t, status.Failing(status.Missing, "not all of the path is there: Job b (missing) and 1 more"), now())
	unhealthy[c] = Verdict{State: Degraded, Message: "exit 1"}
	assert.Equal(t, []resource.ID{c}, unhealthy.Shown())
	assert.Equal(t, status.Failing(status.Unhealthy, "Job c has failed: exit 1"), now())
}

func TestAJobThatIsBeingCleanedUpKeepsItsEnd(t *testing.T) {
	for condition, want := range map[string]State{"Complete": Healthy, "Failed": Degraded, "Other": Progressing} {
		job, err := resource.Decode([]byte(`{"apiVersion": "batch/v1", "kind": "Job",
			"metadata": {"deletionTimestamp": "2026-03-04T12:00:00Z"},
			"status": {"conditions": [{"type": "` + condition + `", "status": "True"}]}}`))
		require.NoError(t, err)
		assert.Equal(t, want, Rules{}.ForPath(job).State, condition)
	}
}
