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

func TestWhatBecomesOfOneObjectThatLeavesGit(t *testing.T) {
	annotate := func(key, value string) func(*PruneInput) {
		return func(in *PruneInput) { resource.Map(in.Leaving[0].Live, "metadata", "annotations")[key] = value }
	}
	prune := func(setting config.Prune) func(*PruneInput) {
		return func(in *PruneInput) { in.Settings.Prune = setting }
	}
	lose := func(in *PruneInput) { in.Leaving[0].Lost = true }
	addKey := func(in *PruneInput) { in.Leaving[0].Keys = []string{"tls.key"} }
	empty := func(in *PruneInput) { in.Declared = 0 }
	confirm := annotate("argocd.argoproj.io/sync-options", "Prune=confirm")
	keep := annotate("helm.sh/resource-policy", "keep")
	approve := func(in *PruneInput) { in.Leaving[0].Approved = true }
	type changes = []func(*PruneInput)
	for name, c := range map[string]struct {
		kind, name string
		given      changes
		action     Action
		held       status.Reason
	}{
		"plain":        {"ConfigMap", "a", nil, Delete, ""},
		"gone already": {"ConfigMap", "a", changes{func(in *PruneInput) { in.Leaving[0].Live = nil }}, Unchanged, ""},
		"not ours": {"ConfigMap", "a", changes{func(in *PruneInput) { delete(in.Leaving[0].Live, "metadata") }}, Release,
			""},
		"kept, although approved": {"ConfigMap", "a", changes{keep, approve}, Release, ""},
		"prune: never":            {"ConfigMap", "a", changes{prune(config.PruneNever)}, Release, ""},
		"Holdfast's namespace":    {"Namespace", "holdfast-system", changes{prune(config.PruneAlways), approve}, Release, ""},
		"a volume":                {"PersistentVolumeClaim", "a", nil, Hold, status.HoldsData},
		"a volume, prune: always": {"PersistentVolumeClaim", "a", changes{prune(config.PruneAlways)}, Delete, ""},
		"a key added by hand":     {"Secret", "a", changes{addKey}, Hold, status.HoldsData},
		"the path's last":         {"ConfigMap", "a", changes{empty}, Hold, status.RemovesAll},
		"lost, prune: always":     {"ConfigMap", "a", changes{lose, prune(config.PruneAlways)}, Hold, status.LostState},
		"confirm, prune: always":  {"ConfigMap", "a", changes{confirm, prune(config.PruneAlways)}, Hold, status.NeedsConfirmation},
		"confirmed":               {"ConfigMap", "a", changes{confirm, approve}, Delete, ""},
	} {
		in := PruneInput{Instance: instance, Settings: config.Defaults("app"), Declared: 1, Leaving: []Leaving{leaving(t, c.kind, c.name)}}
		for _, change := range c.given {
			change(&in)
		}
		removal := Prune(in)[0]
		assert.Equal(t, c.action, removal.Step.Action, name)
		assert.Equal(t, c.held, removal.Held, name)
	}
}
