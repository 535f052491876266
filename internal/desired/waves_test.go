package desired_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func wave(number string) string { return "argocd.argoproj.io/sync-wave: '" + number + "', " }

func TestWhatAnObjectNeedsMovesForwardIntoItsWave(t *testing.T) {
	d, err := declare(t, object("v1", "Namespace", "default", wave("9")), object("v1", "ConfigMap", "a", wave("-2")+after("b")),
		object("v1", "ConfigMap", "b", wave("3")), object("v1", "ConfigMap", "c", ""),
		object("batch/v1", "Job", "seed", wave("5")+"argocd.argoproj.io/hook: Sync"))
	require.NoError(t, err)
	assert.Equal(t, []int{-2, 0, 5}, d.Waves)
	assert.Equal(t, -2, d.Find(memstate.ID("b")).Wave)

	_, err = declare(t, object("v1", "ConfigMap", "a", wave("first")))
	assert.ErrorContains(t, err, "a.yaml: ConfigMap default/a: argocd.argoproj.io/sync-wave is no whole number")
}

func TestArgoHooksOfOneWaveStartTogetherAfterWhatTheyNeed(t *testing.T) {
	const hook = "argocd.argoproj.io/hook: "
	d, err := declare(t, object("batch/v1", "Job", "a", hook+"PreSync"), object("v1", "ServiceAccount", "b", hook+"presync"),
		object("batch/v1", "Job", "c", wave("-1")+hook+"'PreSync, PostDelete'"), object("batch/v1", "Job", "d", hook+"Skip"))
	require.NoError(t, err)
	assert.Empty(t, d.Objects)
	names := func(r *desired.Release, event string) string {
		var text strings.Builder
		for _, batch := range r.Batches(event) {
			for _, h := range batch {
				text.WriteString(h.ID.Name)
			}
			text.WriteString(";")
		}
		return text.String()
	}
	assert.Equal(t, "c;ba;", names(d.Releases[0], "PreSync"))
	assert.Equal(t, "c;", names(d.Farewells[0], "PostDelete"))
}
