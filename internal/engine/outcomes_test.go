package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/internal/state"
)

func TestRequestIsCarriedOutOnceAndThenForgotten(t *testing.T) {
	var outcomes requestOutcomes
	request := func(uid types.UID) *requestOutcome {
		return outcomes.of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "request", UID: uid}})
	}
	runs := 0
	carryOut := func(outcome *requestOutcome) int {
		_, err := outcome.once(func() (*state.Answer, error) { runs++; return &state.Answer{}, nil })
		require.NoError(t, err)
		return runs
	}
	filedBeforeStart := request("a")
	require.Equal(t, 1, carryOut(request("a")))
	require.Equal(t, 1, carryOut(request("a")), "its answer could not be stored")
	require.Equal(t, 2, carryOut(request("b")), "another request has taken the name")
	outcomes.forget("request")
	require.Empty(t, outcomes.byName)
	require.Equal(t, 2, carryOut(filedBeforeStart), "a deleted request is not carried out again")
}
