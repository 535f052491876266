package pathplan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// hoursOn is the zero time for 0.
func hoursOn(hours time.Duration) time.Time {
	if hours == 0 {
		return time.Time{}
	}
	return noon.Add(hours * time.Hour)
}

func pause(hours time.Duration, resumed ...string) []status.Override {
	return []status.Override{{Kind: status.Paused, Since: noon, Until: hoursOn(hours), Resumed: resumed}}
}

func withOverrides(s *memstate.State, all state.Overrides) *managed.View {
	s.Update(func(c *managed.Change) { c.SetOverrides(all) })
	return s.View()
}

func TestFreezeOf(t *testing.T) {
	const all = state.AllPaths
	paused := func(hours time.Duration) status.Freeze {
		return status.Freeze{Reason: status.Paused, Until: hoursOn(hours)}
	}
	closed, open := config.Windows{{Deny: "0 11 * * *", For: 4 * time.Hour}}, config.Windows{{Deny: "0 14 * * *", For: time.Hour}}
	for name, c := range map[string]struct {
		overrides state.Overrides
		windows   config.Windows
		want      status.Freeze
		changes   time.Duration
	}{
		"none":                      {overrides: state.Overrides{"app": {suspension}, "other": pause(0)}},
		"its own pause":             {overrides: state.Overrides{"app": pause(1)}, want: paused(1)},
		"a pause of all":            {overrides: state.Overrides{all: pause(0, "other")}, want: paused(0)},
		"resumed from that":         {overrides: state.Overrides{all: pause(0, "app")}},
		"the later end":             {overrides: state.Overrides{"app": pause(1), all: pause(2)}, want: paused(2)},
		"its own later end":         {overrides: state.Overrides{"app": pause(2), all: pause(1)}, want: paused(2)},
		"no end":                    {overrides: state.Overrides{"app": pause(1), all: pause(0)}, want: paused(0)},
		"no end of its own":         {overrides: state.Overrides{"app": pause(0), all: pause(1)}, want: paused(0)},
		"a closed window":           {windows: closed, want: status.Freeze{Reason: status.OutsideWindow, Until: hoursOn(3)}, changes: 3},
		"an open window":            {windows: open, changes: 2},
		"a pause before a window":   {overrides: state.Overrides{"app": pause(1)}, windows: closed, want: paused(1)},
		"a pin goes through either": {overrides: state.Overrides{"app": {pin}, all: pause(0)}, windows: closed},
	} {
		s, settings := memstate.New(t), config.Defaults("app")
		settings.Windows = c.windows
		s.Commit(settings)
		v := withOverrides(s, c.overrides)
		freeze, changes := FreezeOf(v, "app", v.Path("app").Target, noon)
		assert.Equal(t, c.want, freeze, name)
		assert.Equal(t, hoursOn(c.changes), changes, name)

		settings.Apply = config.ApplyNever
		s.Commit(settings)
		freeze, _ = FreezeOf(s.View(), "app", s.Path("app").Target, noon)
		assert.Zero(t, freeze, "%s, where nothing is applied", name)
	}
}

func TestOnlyAWindowLetsARolloutFinishAndOnlyUntilItsTimeout(t *testing.T) {
	p, window := &managed.Path{Settings: config.Defaults("app")}, status.Freeze{Reason: status.OutsideWindow}
	assert.False(t, MayFinish(p, window, noon))
	p.Begun = noon
	assert.True(t, MayFinish(p, window, noon.Add(p.Settings.Timeout-time.Second)))
	assert.False(t, MayFinish(p, window, noon.Add(p.Settings.Timeout)))
	assert.False(t, MayFinish(p, status.Freeze{Reason: status.Paused}, noon))
}

func TestPauseAndResume(t *testing.T) {
	const all = state.AllPaths
	type overrides = state.Overrides
	pauseOf := func(path string, hours time.Duration) state.Request {
		return state.Request{Action: state.Pause, Path: path, For: hours * time.Hour}
	}
	resumeOf := func(path string) state.Request { return state.Request{Action: state.Resume, Path: path} }
	for name, c := range map[string]struct {
		before  overrides
		request state.Request
		want    overrides
		entries int
	}{
		"beside a pin":           {overrides{"a": {pin}}, pauseOf("a", 0), overrides{"a": {pin, pause(0)[0]}}, 1},
		"again":                  {overrides{"a": pause(0)}, pauseOf("a", 2), overrides{"a": pause(2)}, 1},
		"all again":              {overrides{all: pause(1, "a")}, pauseOf(all, 0), overrides{all: pause(0)}, 1},
		"resume one":             {overrides{"a": pause(0), "b": pause(0)}, resumeOf("a"), overrides{"b": pause(0)}, 1},
		"resume one of all":      {overrides{"a": pause(0), all: pause(1, "b")}, resumeOf("a"), overrides{all: pause(1, "b", "a")}, 2},
		"resume it twice":        {overrides{all: pause(1, "a")}, resumeOf("a"), overrides{all: pause(1, "a")}, 0},
		"resume all":             {overrides{"a": {pin, pause(1)[0]}, all: pause(0)}, resumeOf(all), overrides{"a": {pin}}, 2},
		"resume all, if none is": {overrides{"a": {suspension}}, resumeOf(all), overrides{"a": {suspension}}, 0},
	} {
		after, entries := Override(c.before, c.request, status.Override{Since: noon})
		assert.Equal(t, c.want, after, name)
		assert.Len(t, entries, c.entries, name)
	}
}

func TestAPauseExpiresOnlyAtItsEnd(t *testing.T) {
	v := withOverrides(changing(t), state.Overrides{"app": pause(0), state.AllPaths: pause(1)})
	_, entries := Expire(v, "app", hoursOn(1000))
	assert.Empty(t, entries)
	_, entries = Expire(v, state.AllPaths, hoursOn(1).Add(-time.Second))
	assert.Empty(t, entries)
	after, entries := Expire(v, state.AllPaths, hoursOn(1))
	assert.Equal(t, state.Overrides{"app": pause(0)}, after)
	require.Len(t, entries, 1)
	assert.Equal(t, audit.Resume, entries[0].Type)
}

func keepBack(p *managed.Path) {
	p.Freeze, p.KeptBack = status.Freeze{Reason: status.OutsideWindow, Until: noon}, true
}

func TestAFreezeShowsInReadyOnlyIfItKeepsSomethingBack(t *testing.T) {
	s := changing(t)
	s.EditPath("app", keepBack)
	a := attempt(s)
	next := Next(a.View, a.Path)
	assert.Equal(t, KeepBack, next.Course)
	assert.Equal(t, []string{"added", "edited", "removed"}, namesOf(next).skipped)
	starting, failed := status.Progressing(status.WaitingForHealth, ""), status.Failing(status.Unhealthy, "")
	frozen := status.Progressing(status.OutsideWindow, "until 2026-03-04 12:00:00 UTC: the path is outside its windows")
	for _, c := range []struct {
		unhealthy *status.Condition
		skipped   []plan.Step
		want      status.Condition
	}{
		{nil, nil, status.Succeeding(status.Applied, "")}, {&starting, nil, starting}, {&failed, nil, failed},
		{nil, next.Skipped, frozen}, {&starting, next.Skipped, frozen}, {&failed, next.Skipped, failed},
	} {
		outcome, isBehind := a.WithOverrides(a.KeptBack(c.unhealthy, c.skipped)), len(c.skipped) > 0
		assert.Equal(t, c.want, outcome.Ready)
		assert.Equal(t, a.Target.Revision(), outcome.Attempted)
		assert.Equal(t, []bool{isBehind, isBehind}, []bool{outcome.Behind, outcome.KeptBack}, c.want)
		assert.Equal(t, isBehind, outcome.Revision == "earlier", c.want)
		assert.Equal(t, !isBehind && c.unhealthy == nil, outcome.Available, c.want)
	}
}

func TestADependantWaitsOnlyForWhatAFreezeKeepsBack(t *testing.T) {
	s := chain(t)
	s.EditPath("base", keepBack)
	assert.Nil(t, blockerOfProd(s))
	s.EditPath("base", func(p *managed.Path) { p.Outcome.Behind = true })
	const message = "until 2026-03-04 12:00:00 UTC: it depends on base, which is outside its windows"
	assert.Equal(t, new(status.Progressing(status.OutsideWindow, message)), blockerOfProd(s))
}

func TestWithoutACommitOnlyHealthChangesTheStoredVerdict(t *testing.T) {
	applied, broken := status.Succeeding(status.Applied, ""), status.Failing(status.RenderFailed, "")
	unhealthy, missing := status.Failing(status.Unhealthy, ""), status.Failing(status.Missing, "")
	for _, c := range []struct {
		stored status.Condition
		now    *status.Condition
		want   status.Condition
	}{
		{applied, nil, applied}, {applied, &unhealthy, unhealthy}, {unhealthy, nil, applied}, {missing, nil, applied},
		{unhealthy, &missing, missing}, {broken, nil, broken}, {broken, &unhealthy, broken},
	} {
		s := changing(t)
		s.EditPath("app", func(p *managed.Path) { p.Outcome.Ready = c.stored })
		assert.Equal(t, c.want, attempt(s).Uninformed(c.now).Ready, "%v, then %v", c.stored, c.now)
	}
	s := changing(t)
	s.EditPath("app", func(p *managed.Path) {
		p.Outcome = managed.Outcome{Ready: unhealthy, Revision: "earlier", Attempted: "later"}
	})
	assert.Equal(t, unhealthy, Attempt{Path: s.Path("app")}.Uninformed(nil).Ready, "its prune is still to come")
}
