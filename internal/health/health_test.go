package health

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestVerdictQuotesWhatAControllerSaid(t *testing.T) {
	const cart = "{apiVersion: shop.io/v1, kind: Cart, status: {conditions: [{type: %s, status: 'True', message: no such user}]}}"
	for manifest, want := range map[string]Verdict{
		"{apiVersion: v1, kind: ConfigMap}":                            {Status: kstatus.CurrentStatus},
		"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}}": {Status: kstatus.InProgressStatus, Message: "Replicas: 0/2"},
		fmt.Sprintf(cart, "Stalled"): {Status: kstatus.FailedStatus,
			Message: fields.Quote("no such user")},
		fmt.Sprintf(cart, "Reconciling"): {Status: kstatus.InProgressStatus,
			Message: fields.Quote("no such user")},
	} {
		data, err := yaml.YAMLToJSON([]byte(manifest))
		require.NoError(t, err)
		live, err := resource.Decode(data)
		require.NoError(t, err)
		assert.Equal(t, want, Of(live), manifest)
	}
}

func TestWaitEndsAtTheTimeoutOrAtAFailure(t *testing.T) {
	job := func(name string) resource.ID { return resource.ID{Kind: "Job", Name: name} }
	waiting := Unhealthy{}
	for _, name := range []string{"a", "b", "c", "d"} {
		waiting[job(name)] = Verdict{Status: kstatus.InProgressStatus, Message: "runs"}
	}
	const list = "Job a (runs), Job b (runs), Job c (runs) and 1 more"
	after := func(waited time.Duration) status.Condition {
		return waiting.Condition(status.WaitingForHealth, waited, time.Minute)
	}
	assert.Equal(t, status.Progressing(status.WaitingForHealth, "it waits for "+list), after(time.Second))
	assert.Equal(t, status.Failing(status.Unhealthy, "not healthy after 1m0s: "+list), after(time.Minute))
	waiting[job("d")] = Verdict{Status: kstatus.FailedStatus, Message: "exit 1"}
	assert.Equal(t, status.Failing(status.Unhealthy, "Job d has failed: exit 1"), after(time.Second))
}
