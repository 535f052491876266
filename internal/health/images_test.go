package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestImagesAreFoundInAnyPodTemplateAndSealedOnesStayHidden(t *testing.T) {
	obj, err := resource.Decode([]byte(`{"kind": "Widget", "spec": {"image": "operator:1", "notes": {"image": "logo.png"}, "jobs": [
		{"spec": {"containers": [{"image": "app:1"}, {"image": "app:1"}, 3], "initContainers": [{"image": "a-long-name:1"}]}}]}}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"operator:1", "app:1", "a-long-name:1"}, Images(obj))
	assert.Equal(t, []string{"operator:1", "app:1", "(hidden)"}, Images(fields.NewSealer([]byte("key")).Seal(obj, 10)))
	assert.Empty(t, Images(nil))
}
