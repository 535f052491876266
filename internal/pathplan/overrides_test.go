package pathplan

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestRequestsReplaceOrEndOnlyTheirOwnKindOfOverride(t *testing.T) {
	type overrides = []status.Override
	path, web := unlock(""), unlock("web")
	longer, otherPin := web, pin
	longer.Until, otherPin.Revision = noon.Add(2*time.Hour), "fedcba"
	all := overrides{path, web, suspension, pin}
	for name, c := range map[string]struct {
		now     overrides
		request state.Request
		asked   status.Override
		want    overrides
		entries int
	}{
		"unlock": {overrides{pin}, state.Request{Action: state.Unlock, For: time.Hour}, status.Override{},
			overrides{pin, path}, 1},
		"suspend twice": {overrides{suspension}, state.Request{Action: state.Suspend}, status.Override{}, overrides{suspension}, 1},
		"move the pin":  {overrides{pin}, state.Request{Action: state.Pin}, status.Override{Revision: "fedcba"}, overrides{otherPin}, 1},
		"lock one object": {all, state.Request{Action: state.Lock}, status.Override{Object: web.Object},
			overrides{path, suspension, pin}, 1},
		"lock the path":    {all, state.Request{Action: state.Lock}, status.Override{}, overrides{suspension, pin}, 2},
		"resume":           {all, state.Request{Action: state.Resume}, status.Override{}, overrides{path, web}, 2},
		"lock what is not": {overrides{pin}, state.Request{Action: state.Lock}, status.Override{}, overrides{pin}, 0},
		"unlock for longer": {
			overrides{web, path}, state.Request{Action: state.Unlock, For: 2 * time.Hour}, status.Override{Object: web.Object},
			overrides{path, longer}, 1,
		},
	} {
		before := slices.Clone(c.now)
		c.asked.Since = noon
		c.request.Path = "app"
		got, entries := Override(state.Overrides{"app": c.now}, c.request, c.asked)
		assert.ElementsMatch(t, c.want, got["app"], name)
		assert.Len(t, entries, c.entries, name)
		assert.Equal(t, before, c.now, "%s: earlier views share the list", name)
	}
}

func TestUnlockWarnsOnceOfDriftAndThenEnds(t *testing.T) {
	s := changing(t)
	s.Override("app", suspension, unlock("same"))
	expire := func(after time.Duration) (types []audit.Type) {
		kept, entries := Expire(s.View(), "app", noon.Add(after))
		s.Override("app", kept["app"]...)
		for _, entry := range entries {
			types = append(types, entry.Type)
		}
		return types
	}
	drift := func(name string) { s.EditObject(id(name), func(obj *managed.Object) { obj.Drift = &status.Drift{} }) }

	drift("edited")
	assert.Empty(t, expire(55*time.Minute), "that drift is not under the unlock")
	drift("same")
	assert.Empty(t, expire(50*time.Minute))
	assert.Equal(t, []audit.Type{audit.Expiry}, expire(51*time.Minute))
	assert.Empty(t, expire(59*time.Minute))
	assert.Equal(t, []audit.Type{audit.Lock}, expire(time.Hour))
	assert.Equal(t, []status.Override{suspension}, s.View().Overrides["app"])
}
