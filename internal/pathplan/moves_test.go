package pathplan

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func TestOwnerGivesUpOnlyWhatItIsKnownToDrop(t *testing.T) {
	s := changing(t)
	refusal := func(name string) error {
		return RefuseHandover(s.View(), &managed.Path{Name: "other"}, &desired.Manifest{Declared: &plan.Declared{ID: id(name)}})
	}
	assert.NoError(t, refusal("removed"))
	assert.EqualError(t, refusal("same"), (&desired.ConflictError{Holder: "app", File: "same.yaml"}).Error())

	s.Override("app", suspension)
	assert.EqualError(t, refusal("removed"), "path app has it, and is suspended")

	s.EditPath("app", func(p *managed.Path) { p.RenderErr = errors.New("bad YAML") })
	assert.ErrorContains(t, refusal("same"), "fails to render")
}

func TestPruneWaitsForEveryPathToRenderAndDoubtsOneThatFails(t *testing.T) {
	s := changing(t)
	s.Commit(config.Defaults("app"), config.Defaults("other"))
	s.Render("app")
	assert.Equal(t, "other", Rendering(s.View()))

	s.Render("other")
	assert.Empty(t, Rendering(s.View()))
	assert.Empty(t, UncertainRenders(s.View()))

	s.EditPath("other", func(p *managed.Path) { p.RenderErr = errors.New("bad YAML") })
	assert.Equal(t, []Uncertain{{Name: "other"}}, UncertainRenders(s.View()))
}

func TestNewClusterLabelsHoldAPrune(t *testing.T) {
	s := changing(t)
	hold := func() status.Reason { return UnselectedHold(s.View(), s.Path("app"), s.Path("app").Target).Reason }
	assert.Empty(t, hold())
	s.Update(func(c *managed.Change) { c.EditCluster().Labels = map[string]string{"env": "prod"} })
	assert.Equal(t, status.NotSelected, hold())

	s.EditPath("app", func(p *managed.Path) { p.Notes.Labels = "env=prod" })
	assert.Empty(t, hold())
	fork := s.View().Fork().View()
	assert.Empty(t, UnselectedHold(fork, fork.Path("app"), fork.Path("app").Target).Reason, "a preview knows what a sync does")
}

func TestConfinedPathKeepsNothingAliveByMerelyDeclaringIt(t *testing.T) {
	s, team := changing(t), config.Defaults("team")
	team.ServiceAccount = config.ServiceAccount{Namespace: "team", Name: "deployer"}
	s.Commit(config.Defaults("app"), team)
	s.Render("team", configMap("theirs", "a"))
	all := func(resource.ID) bool { return true }
	assert.ElementsMatch(t, []resource.ID{id("same"), id("edited"), id("added")}, StillDeclared(s.View(), all))
	s.Apply("team")
	assert.Contains(t, StillDeclared(s.View(), all), id("theirs"))
}
