package plan

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

var instance = resource.Instance{Namespace: "holdfast-system", Cluster: "default"}

func leaving(t *testing.T, kind, name string) Leaving {
	id := resource.ID{Kind: kind, Name: name}
	declared, err := Declare(fields.Object{"metadata": fields.Object{}}, id, instance,
		config.Defaults("app"), "", fields.Sealer{}, fields.Taint{})
	require.NoError(t, err)
	live, err := resource.Decode(declared.JSON)
	require.NoError(t, err)
	return Leaving{ID: id, Live: live}
}

func holds(in PruneInput) []status.Reason {
	in.Instance = instance
	var reasons []status.Reason
	for _, removal := range Prune(in) {
		reasons = append(reasons, removal.Held)
	}
	return reasons
}

func TestPruneLimitNeedsMoreThanFiveAndMoreThanTheShare(t *testing.T) {
	for _, c := range []struct {
		going, base int
		want        status.Reason
	}{{5, 6, ""}, {6, 12, ""}, {6, 11, status.OverPruneLimit}, {95, 100, status.OverPruneLimit}, {6, 0, status.OverPruneLimit}} {
		in := PruneInput{Settings: config.Defaults("app"), Declared: 1, Base: c.base}
		for i := range c.going {
			in.Leaving = append(in.Leaving, leaving(t, "ConfigMap", fmt.Sprint(i)))
		}
		assert.Equal(t, c.want, holds(in)[0], "%d of %d", c.going, c.base)
	}
}

func TestTrailerReleasesGuardsButNoWaitAndNothingHeldInside(t *testing.T) {
	claim, namespace := leaving(t, "PersistentVolumeClaim", "data"), leaving(t, "Namespace", "shop")
	namespace.Contents.Objects, namespace.Reviewed = []resource.ID{claim.ID}, true
	in := PruneInput{Settings: config.Defaults("app"), Declared: 1, Leaving: []Leaving{claim, namespace}}
	assert.Equal(t, []status.Reason{status.HoldsData, status.NotEmpty}, holds(in))
	in.Leaving[0].Reviewed = true
	assert.Equal(t, []status.Reason{"", ""}, holds(in))
	in.Wait.Reason = status.WaitingForHealth
	assert.Equal(t, []status.Reason{status.WaitingForHealth, status.WaitingForHealth}, holds(in))
	in.Leaving[0].Approved, in.Leaving[1].Approved = true, true
	assert.Equal(t, []status.Reason{"", ""}, holds(in))
}

func TestNamespaceOfUnknownOrDeclaredContentsIsHeld(t *testing.T) {
	in := PruneInput{Settings: config.Defaults("app"), Declared: 1, Leaving: []Leaving{leaving(t, "Namespace", "shop")}}
	in.Leaving[0].Contents.Err = errors.New("an API does not answer")
	assert.Equal(t, []status.Reason{status.NotEmpty}, holds(in))
	in.Settings.Prune = config.PruneAlways
	assert.Equal(t, []status.Reason{status.NotEmpty}, holds(in), "it may hold what is to be kept")
	in.Leaving[0].Contents.Err = nil
	assert.Equal(t, []status.Reason{""}, holds(in))
	in.Leaving[0].Contents.Declared = []resource.ID{{Kind: "Service", Namespace: "shop", Name: "web"}}
	assert.Equal(t, []status.Reason{status.NotEmpty}, holds(in))
}
