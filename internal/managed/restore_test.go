package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func restored(t *testing.T, contents state.Contents) *managed.View {
	s := memstate.New(t)
	s.Update(func(c *managed.Change) { c.Restore(contents, nil) })
	return s.View()
}

func TestRestoreKeepsEveryObjectThatAnyPartOfTheStateKnows(t *testing.T) {
	v := restored(t, state.Contents{Paths: map[string]*state.Path{"app": {
		Notes: &state.Notes{Settings: config.Defaults("app")}, Listed: []resource.ID{id("whole"), id("unwritten"), id("cut")},
		Applied: []*plan.Record{{ID: id("whole")}, {ID: id("unlisted")}, {ID: id("cut"), Pending: []string{"data.value"}}},
	}}})
	type standing struct{ applied, lost, doubtful bool }
	got := map[string]standing{}
	for obj := range v.Path("app").Objects() {
		got[obj.ID.Name] = standing{obj.IsApplied(), obj.Lost, obj.Doubtful}
	}
	assert.Equal(t, map[string]standing{
		"whole": {applied: true}, "unwritten": {}, "unlisted": {applied: true, lost: true}, "cut": {applied: true, doubtful: true},
	}, got)
	assert.Contains(t, v.Path("app").Damage, "it lacks objects that were applied")
}

func TestStatusStandsInForLostOverridesAndTellsOfALostInventory(t *testing.T) {
	suspension := []status.Override{{Kind: status.Suspended}}
	stored := &status.Cluster{Paths: []status.Path{{Path: "app", Objects: 3, Revision: "abc", Overrides: suspension}}}
	v := restored(t, state.Contents{Status: stored})
	assert.Equal(t, suspension, v.Overrides["app"])
	assert.Contains(t, v.Path("app").Damage, "is missing")

	assert.Empty(t, restored(t, state.Contents{Status: stored, Overrides: state.Overrides{}}).Overrides,
		"the status may lag behind a resume")
}
