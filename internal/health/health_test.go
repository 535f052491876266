package health

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestVerdictQuotesWhatAControllerSaid(t *testing.T) {
	const cart = "{apiVersion: shop.io/v1, kind: Cart, status: {conditions: [{type: %s, status: 'True', message: no such user}]}}"
	for manifest, want := range map[string]Verdict{
		"{apiVersion: v1, kind: ConfigMap}":                            {State: Healthy},
		"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}}": {State: Progressing, Message: "Replicas: 0/2"},
		fmt.Sprintf(cart, "Stalled"):                                   {State: Degraded, Message: fields.Quote("no such user")},
		fmt.Sprintf(cart, "Reconciling"):                               {State: Progressing, Message: fields.Quote("no such user")},
	} {
		data, err := yaml.YAMLToJSON([]byte(manifest))
		require.NoError(t, err)
		live, err := resource.Decode(data)
		require.NoError(t, err)
		assert.Equal(t, want, Rules{}.Judge(live), manifest)
	}
}
