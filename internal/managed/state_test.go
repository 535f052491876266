package managed_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

var configMap, id = memstate.ConfigMap, memstate.ID

type entry struct {
	path     string
	approved bool
}

func entriesOf(t *testing.T, v *managed.View) map[string]entry {
	entries := map[string]entry{}
	for p := range v.Paths() {
		for obj := range p.Objects() {
			require.NotContains(t, entries, obj.ID.Name, "it has two owners")
			require.Equal(t, obj, v.Object(obj.ID))
			entries[obj.ID.Name] = entry{p.Name, obj.Approved}
		}
	}
	require.Len(t, entries, v.ObjectCount())
	return entries
}

func TestEachObjectHasOneOwnerAndNoViewEverChanges(t *testing.T) {
	s, random := memstate.New(t), rand.New(rand.NewPCG(1, 0))
	paths := []config.Path{config.Defaults("a"), config.Defaults("b"), config.Defaults("c")}
	s.Commit(paths...)
	model, earlier := map[string]entry{}, map[*managed.View]map[string]entry{}
	for range 300 {
		s.Update(func(c *managed.Change) {
			for range 1 + random.IntN(4) {
				name, path := fmt.Sprint(random.IntN(20)), paths[random.IntN(len(paths))].Path
				switch obj := c.Object(id(name)); random.IntN(3) {
				case 0:
					c.Own(path, id(name))
					model[name] = entry{path: path} // An approval does not move with it.
				case 1:
					c.Forget(id(name))
					delete(model, name)
				default:
					obj.Approved = true
					if c.Put(obj); obj.Exists() {
						model[name] = entry{obj.Path, true}
					}
				}
			}
		})
		earlier[s.View()] = entriesOf(t, s.View())
		require.Equal(t, model, earlier[s.View()])
	}
	for view, entries := range earlier {
		require.Equal(t, entries, entriesOf(t, view))
	}
}

func TestObjectMovesWithItsRecord(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(config.Defaults("old"), configMap("web", "a"))
	record := s.View().Object(id("web")).Record
	s.Commit(config.Defaults("new"))
	s.Render("old")
	s.Update(func(c *managed.Change) { c.Own("new", id("web")) })
	assert.Same(t, record, s.Path("new").Object(id("web")).Record)
	assert.False(t, s.Path("new").HasLeaving())
	assert.Zero(t, s.Path("old").ObjectCount())
}

func TestForkStartsTheSameAndChangesNothingElse(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(config.Defaults("app"), configMap("web", "a"))
	s.Update(func(c *managed.Change) { c.EditCluster().Labels = map[string]string{"env": "prod"} })
	before, fork := s.View(), s.View().Fork()
	assert.Equal(t, before.Status(), fork.View().Status())
	assert.NotSame(t, before.Secrets, fork.View().Secrets)

	fork.Update(func(c *managed.Change) { c.Forget(id("web")) })
	assert.Same(t, before, s.View())
	assert.True(t, before.Object(id("web")).Exists())
}

func TestPathWritesNothingFromACommitsArrivalUntilItsRender(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(config.Defaults("app"), configMap("web", "a"))
	awaits := func() bool { return s.Path("app").AwaitsCommit(s.View().Object(id("web"))) }
	assert.False(t, awaits())
	s.Commit(config.Defaults("app"))
	assert.True(t, awaits())
	s.Render("app", configMap("web", "a"))
	assert.False(t, awaits())
}

func TestPathIsWokenWhoeverLearnsThatAnObjectHasGoneOrComeBack(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(config.Defaults("app"), configMap("web", "a"))
	wakes := func(drift *status.Drift) bool {
		s.Update(func(c *managed.Change) {
			obj := c.Object(id("web"))
			obj.Drift, c.Edit("app").Due = drift, false
			c.Put(obj)
		})
		return s.Path("app").Due
	}
	assert.False(t, wakes(&status.Drift{}), "an edit")
	assert.True(t, wakes(&status.Drift{Deleted: true}), "the deletion")
	assert.False(t, wakes(&status.Drift{Deleted: true}), "the same deletion")
	assert.True(t, wakes(nil), "its revert")
}
