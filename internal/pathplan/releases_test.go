package pathplan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func TestDeleteHooksBeginOnlyOnceTheWholeReleaseIsFreeToGo(t *testing.T) {
	s := memstate.New(t)
	s.Commit(config.Defaults("app"), config.Defaults("other"))
	s.Declare("other", memstate.Rendered(t, configMap("moved", "a")))
	namespace := resource.ID{Kind: "Namespace", Name: "shop"}
	members := []resource.ID{id("a"), id("b"), namespace}
	const del, hold, release = plan.Delete, plan.Hold, plan.Release
	ran := &state.Hooks{Done: []string{"pre-delete"}}
	for name, c := range map[string]struct {
		event    string
		actions  [3]plan.Action
		progress *state.Hooks
		moved    bool
		waiting  int
		begins   bool
	}{
		"approved":            {event: "pre-delete", actions: [3]plan.Action{del, del, del}, waiting: 3, begins: true},
		"one is held":         {event: "pre-delete", actions: [3]plan.Action{del, hold, hold}, waiting: 1},
		"namespace is held":   {event: "pre-delete", actions: [3]plan.Action{del, del, hold}, waiting: 2, begins: true},
		"nothing is deleted":  {event: "pre-delete", actions: [3]plan.Action{release, release, release}},
		"a part has moved":    {event: "pre-delete", actions: [3]plan.Action{del, del, del}, moved: true},
		"hooks have run":      {event: "pre-delete", actions: [3]plan.Action{del, del, del}, progress: ran},
		"namespace goes last": {event: "post-delete", actions: [3]plan.Action{del, del, del}, waiting: 1, begins: true},
	} {
		hooks := []desired.Hook{{Hook: &helm.Hook{Events: []string{c.event}}}}
		r := &desired.Release{Name: "shop/web", Hooks: hooks}
		f := Farewell{Release: r, Members: members, Left: members, Progress: c.progress, path: "app"}
		if c.moved {
			f.Members = append([]resource.ID{id("moved")}, members...)
		}
		var steps []plan.Step
		for i, action := range c.actions {
			steps = append(steps, plan.Step{ID: members[i], Action: action})
		}
		waiting, begins := f.Gate(s.View(), steps)
		require.Len(t, waiting, c.waiting, name)
		assert.Equal(t, c.begins, begins, name)
	}
}
