package desired_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func TestEarlierDeclarationChangesNoResult(t *testing.T) {
	const wave = "argocd.argoproj.io/sync-wave: "
	configMap := func(name, annotations string) string { return object("v1", "ConfigMap", name, annotations) }
	// Each round takes one of each line, and mostly the same as before.
	choices := [][]string{
		{memstate.ConfigMap("a", "password"), memstate.ConfigMap("a", "other"), configMap("a", wave+"'5'")},
		{configMap("b", after("a")), configMap("b", after("a")+", "+wave+"'-1'"), configMap("b", "")},
		{configMap("c", after("d")), configMap("c", "helm.sh/hook: pre-install"), configMap("c", "argocd.argoproj.io/hook: PreSync")},
		{configMap("d", ""), configMap("d", "config.kubernetes.io/local-config: 'true'"), configMap("d", "argocd.argoproj.io/hook: Skip")},
		{cartCRD, object("v1", "Namespace", "default", wave+"'3'")},
		{object("shop.io/v1", "Cart", "one", ""), "{apiVersion: v1, kind: ConfigMap, metadata: {name: e}, data: {x: null}}"},
	}
	random, picked := rand.New(rand.NewPCG(1, 2)), make([]int, len(choices))
	var flags [9]bool
	reusing, shared := memstate.Declarer, 0
	for round := range 2000 {
		if i := random.IntN(len(choices) + len(flags)); i < len(choices) {
			picked[i] = random.IntN(len(choices[i]))
		} else {
			flags[i-len(choices)] = !flags[i-len(choices)]
		}
		var manifests []string
		for i, pick := range picked {
			manifests = append(manifests, choices[i][pick])
		}
		settings, rendered := config.Defaults("app"), memstate.Rendered(t, manifests...)
		for i, change := range [len(flags)]func(){
			func() { settings.Path = "other" },
			func() { settings.Drift = config.DriftBlock },
			func() { settings.Type = config.TypeHelm },
			func() { settings.Namespace = "shop" },
			func() { rendered.Objects[0].File = "moved.yaml" },
			func() { rendered.Details.Private = true },
			func() { rendered.Details.Sensitive = []string{"password"} },
			func() { rendered.Details.KeptCRDs = []string{"carts.shop.io"} },
			func() {
				rendered.Details.Charted, rendered.Details.Releases = true, []string{"r", "", "r", "", "", "r"}
			},
		} {
			if flags[i] {
				change()
			}
		}
		want, wantErr := memstate.Declarer.Declare(t.Context(), settings, rendered)
		got, err := reusing.Declare(t.Context(), settings, rendered)
		require.Equal(t, wantErr, err, "round %d", round)
		require.Equal(t, want, got, "round %d", round)
		for id, m := range got.Objects {
			if before := reusing.Earlier.Find(id); before != nil && before.Declared == m.Declared {
				shared++
			}
		}
		reusing.Earlier = got
	}
	assert.Greater(t, shared, 2000)
}
