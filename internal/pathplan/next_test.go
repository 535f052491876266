package pathplan

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

var (
	configMap, id = memstate.ConfigMap, memstate.ID
	noon          = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	suspension    = status.Override{Kind: status.Suspended, Since: noon}
	pin           = status.Override{Kind: status.Pinned, Since: noon, Revision: "0123456789abcdef"}
)

// unlock is of the whole path for "".
func unlock(object string) status.Override {
	o := status.Override{Kind: status.Unlocked, Since: noon, Until: noon.Add(time.Hour)}
	if object != "" {
		o.Object = id(object)
	}
	return o
}

// changing has a path "app" whose commit keeps one object, edits one, adds one and removes one.
func changing(t *testing.T) *memstate.State {
	s := memstate.New(t)
	s.Deploy(config.Defaults("app"), configMap("same", "a"), configMap("edited", "a"), configMap("removed", "a"))
	s.Commit(config.Defaults("app"))
	s.Render("app", configMap("same", "a"), configMap("edited", "b"), configMap("added", "a"))
	return s
}

type stepNames struct {
	course                    Course
	changed, leaving, skipped []string
}

func namesOf(steps Steps) stepNames {
	names := stepNames{course: steps.Course}
	for _, m := range steps.Changed {
		names.changed = append(names.changed, m.ID.Name)
	}
	for _, obj := range steps.Leaving {
		names.leaving = append(names.leaving, obj.ID.Name)
	}
	for _, step := range steps.Skipped {
		names.skipped = append(names.skipped, step.Name)
	}
	return names
}

func TestNext(t *testing.T) {
	changed, leaving, all := []string{"added", "edited"}, []string{"removed"}, []string{"added", "edited", "removed"}
	editPath := func(edit func(*managed.Path)) func(*memstate.State) {
		return func(s *memstate.State) { s.EditPath("app", edit) }
	}
	editObject := func(name string, edit func(*managed.Object)) func(*memstate.State) {
		return func(s *memstate.State) { s.EditObject(id(name), edit) }
	}
	override := func(o status.Override) func(*memstate.State) { return func(s *memstate.State) { s.Override("app", o) } }
	for name, c := range map[string]struct {
		given func(*memstate.State)
		want  stepNames
	}{
		"only what differs":  {func(*memstate.State) {}, stepNames{Deploy, changed, leaving, nil}},
		"once it is applied": {func(s *memstate.State) { s.Apply("app") }, stepNames{Deploy, nil, leaving, nil}},
		"a write that was cut short": {
			editObject("same", func(obj *managed.Object) { obj.Doubtful = true }),
			stepNames{Deploy, []string{"added", "edited", "same"}, leaving, nil},
		},
		"suspended":                    {override(suspension), stepNames{Deploy, changed, leaving, all}},
		"unlocked":                     {override(unlock("")), stepNames{Deploy, changed, leaving, all}},
		"one changed object unlocked":  {override(unlock("edited")), stepNames{Deploy, changed, leaving, []string{"edited"}}},
		"an untouched object unlocked": {override(unlock("same")), stepNames{Deploy, changed, leaving, nil}},
		"another tool's live mark": {
			editObject("edited", func(obj *managed.Object) { obj.LeftBy = "reconcile: disabled" }),
			stepNames{Deploy, changed, leaving, []string{"edited"}},
		},
		"frozen":        {editPath(func(p *managed.Path) { p.Frozen = true }), stepNames{StayFrozen, changed, leaving, all}},
		"only compared": {editPath(func(p *managed.Path) { p.Observed = true }), stepNames{course: Observe}},
		"fails to render": {editPath(func(p *managed.Path) { p.RenderErr = errors.New("no") }),
			stepNames{FailRender, changed, leaving, nil}},
		"never rendered": {editPath(func(p *managed.Path) { p.Render = managed.Render{} }), stepNames{AwaitCommit, nil, leaving, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			s := changing(t)
			c.given(s)
			assert.Equal(t, c.want, namesOf(Next(s.View(), s.Path("app"))))
		})
	}
}

func TestNewDriftPolicyRewritesTheMarksOfUnchangedObjects(t *testing.T) {
	s, settings := memstate.New(t), config.Defaults("app")
	s.Deploy(settings, configMap("same", "a"))
	for drift, want := range map[config.Drift][]string{config.DriftRevert: nil, config.DriftBlock: {"same"}} {
		settings.Drift = drift
		s.Commit(settings)
		s.Render("app", configMap("same", "a"))
		assert.Equal(t, want, namesOf(Next(s.View(), s.Path("app"))).changed, drift)
	}
}

func TestHooksAreDueOncePerChangeAndAnyUnlockPausesThem(t *testing.T) {
	s := memstate.New(t)
	s.Commit(config.Defaults("app"))
	chart := memstate.Rendered(t, configMap("web", "a"),
		"{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}")
	chart.Details.Charted, chart.Details.Releases = true, []string{"shop", "shop"}
	s.Declare("app", chart)
	s.Override("app", unlock("other"))

	steps := Next(s.View(), s.Path("app"))
	assert.Len(t, steps.Releases, 1)
	assert.Equal(t, new(unlock("other")), steps.HookSuspension)
	assert.Equal(t, plan.Skip, steps.KeptBack(plan.Step{ID: id("web"), Action: plan.Create}).Action)

	change := steps.Releases[0].Change
	for _, c := range []struct {
		progress state.Hooks
		due      bool
	}{
		{state.Hooks{Change: change, Complete: true}, false},
		{state.Hooks{Change: change}, true},
		{state.Hooks{Change: "earlier", Complete: true}, true},
	} {
		s.EditPath("app", func(p *managed.Path) { p.Notes.Hooks = map[string]*state.Hooks{"shop": &c.progress} })
		steps = Next(s.View(), s.Path("app"))
		assert.Equal(t, c.due, len(steps.Releases) == 1, c.progress)
		assert.Equal(t, c.due, steps.HookSuspension != nil, c.progress)
	}
}

func TestKeptBack(t *testing.T) {
	for _, c := range []struct {
		override status.Override
		object   string
		action   plan.Action
		reason   string
	}{
		{suspension, "edited", plan.Update, "would update, but suspended"},
		{pin, "added", plan.Create, "would create, but pinned at " + status.Abbreviate(pin.Revision)},
		{suspension, "same", plan.Revert, "would revert, but suspended"},
		{unlock("edited"), "removed", plan.Delete, "would delete, but nothing is pruned while ConfigMap default/edited is kept back"},
		{unlock("edited"), "added", plan.Create, ""},
		{unlock("edited"), "same", plan.Revert, ""},
		{unlock("same"), "removed", plan.Delete, ""},
		{suspension, "edited", plan.Fail, ""},
		{suspension, "same", plan.Drift, ""},
	} {
		s := changing(t)
		s.Override("app", c.override)
		step := plan.Step{ID: id(c.object), Action: c.action}
		want := step
		if c.reason != "" {
			want.Action, want.Reason = plan.Skip, c.reason
		}
		assert.Equal(t, want, Next(s.View(), s.Path("app")).KeptBack(step), "%s %s while %s", c.action, c.object, c.override)
	}
}
