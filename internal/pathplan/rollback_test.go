package pathplan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// versionsOf reads words such as "c1:a", which is the content a at commit c1.
func versionsOf(words string) (versions []status.Version) {
	for word := range strings.FieldsSeq(words) {
		revision, content, _ := strings.Cut(word, ":")
		versions = append(versions, status.Version{Revision: revision, Content: content})
	}
	return versions
}

// tryingWith returns the attempt of a path with `onFailure: rollback` and those versions.
func tryingWith(t *testing.T, versions string, overrides ...status.Override) Attempt {
	s, settings := memstate.New(t), config.Defaults("app")
	settings.OnFailure = config.OnFailureRollback
	s.Deploy(settings, memstate.ConfigMap("a", "1"))
	s.Override("app", overrides...)
	s.EditPath("app", func(p *managed.Path) {
		p.Outcome.Versions = versionsOf(strings.ReplaceAll(versions, "live", p.Content()))
	})
	return attempt(s)
}

func TestOnlyWhatIsWhollyAppliedAndHealthyBecomesAVersion(t *testing.T) {
	applied, waiting := status.Succeeding(status.Applied, ""), status.Progressing(status.WaitingForHealth, "")
	for name, c := range map[string]struct {
		before, pin, content string
		ready                status.Condition
		skipped              []plan.Step
		want                 string
	}{
		"the first":                     {content: "a", ready: applied, want: "head:a"},
		"a new one":                     {before: "c1:a", content: "b", ready: applied, want: "head:b c1:a"},
		"an unrelated commit":           {before: "c2:b c1:a", content: "b", ready: applied, want: "head:b c1:a"},
		"a revert in Git":               {before: "c2:b c1:a", content: "a", ready: applied, want: "head:a c2:b"},
		"no more than four":             {before: "c4:d c3:c c2:b c1:a", content: "e", ready: applied, want: "head:e c4:d c3:c c2:b"},
		"a step back drops later ones":  {before: "c3:c c2:b c1:a", pin: "c2", content: "b", ready: applied, want: "c2:b c1:a"},
		"a pin at an unknown commit":    {before: "c2:b", pin: "c1", content: "a", ready: applied, want: "c1:a c2:b"},
		"not while it waits":            {before: "c1:a", content: "b", ready: waiting, want: "c1:a"},
		"not after a failure":           {before: "c1:a", content: "b", ready: status.Failing(status.Unhealthy, ""), want: "c1:a"},
		"not while a part is kept back": {before: "c1:a", content: "b", ready: applied, skipped: []plan.Step{{}}, want: "c1:a"},
	} {
		a := tryingWith(t, c.before)
		a.Target = a.Target.PinnedAt(c.pin)
		outcome := a.WithVersions(managed.Outcome{Ready: c.ready, Revision: a.Target.Applied(), Skipped: c.skipped}, c.content)
		assert.Equal(t, versionsOf(strings.ReplaceAll(c.want, "head", a.Target.Revision())), outcome.Versions, name)
		assert.Equal(t, versionsOf(c.before), a.Path.Outcome.Versions, "%s: the view stays as it is", name)
	}
}

func TestRollbackTargetIsTheLastHealthyVersionThatThePathIsNotAt(t *testing.T) {
	for name, c := range map[string]struct {
		versions string
		ready    status.Condition
		want     string
	}{
		"never healthy":           {"", status.Failing(status.Unhealthy, ""), ""},
		"only one version":        {"c1:live", status.Succeeding(status.Applied, ""), ""},
		"healthy":                 {"c2:live c1:a", status.Succeeding(status.Applied, ""), "c1"},
		"unhealthy later on":      {"c2:live c1:a", status.Failing(status.Unhealthy, ""), "c1"},
		"rolled back already":     {"c2:live c1:a", status.Failing(status.RolledBack, ""), "c1"},
		"a new one is unhealthy":  {"c2:b c1:a", status.Failing(status.Unhealthy, ""), "c2"},
		"a new one is on its way": {"c2:b c1:a", status.Progressing(status.WaitingForHealth, ""), "c2"},
		"a first hook has failed": {"c2:live c1:a", status.Failing(status.HookFailed, ""), "c2"},
	} {
		p := *tryingWith(t, c.versions).Path
		p.Outcome.Ready = c.ready
		assert.Equal(t, c.want, RollbackTarget(&p), name)
	}
}

func TestNoRollbackOfAPathThatIsNotToBeWritten(t *testing.T) {
	for want, c := range map[string]struct {
		frozen, observed bool
		overrides        []status.Override
	}{
		"only compared":     {observed: true},
		"`apply: once`":     {frozen: true},
		"it is suspended":   {overrides: []status.Override{{Kind: status.Suspended}}},
		"holdfast lock app": {overrides: []status.Override{{Kind: status.Unlocked}}},
	} {
		a := tryingWith(t, "", c.overrides...)
		p := *a.Path
		p.Frozen, p.Observed = c.frozen, c.observed
		assert.Contains(t, WhyNoRollback(a.View, &p), want)
	}
	a := tryingWith(t, "", status.Override{Kind: status.Paused}, status.Override{Kind: status.Unlocked, Object: memstate.ID("a")})
	assert.Empty(t, WhyNoRollback(a.View, a.Path))
}

func TestAutomaticRollbackIsForACommitsOwnFailure(t *testing.T) {
	for name, c := range map[string]struct {
		reason  status.Reason
		content string
		change  func(*Attempt, *managed.Outcome)
		want    bool
	}{
		"unhealthy":                   {reason: status.Unhealthy, content: "new", want: true},
		"a refused write":             {reason: status.ApplyFailed, content: "a", want: true},
		"a failed hook":               {reason: status.HookFailed, content: "a", want: true},
		"no render after a bad write": {reason: status.RenderFailed, content: "new", want: true},
		"no render, and no harm":      {reason: status.RenderFailed, content: "a"},
		"it was healthy once":         {reason: status.Unhealthy, content: "a"},
		"a missing object":            {reason: status.Missing, content: "new"},
		"a held prune":                {reason: status.PruneHeld, content: "new"},
		"a failed dependency":         {reason: status.WaitingForDependency, content: "new"},
		"an outage":                   {reason: status.ApplyFailed, change: func(_ *Attempt, o *managed.Outcome) { o.Transient = true }},
		"never healthy":               {reason: status.ApplyFailed, change: func(_ *Attempt, o *managed.Outcome) { o.Versions = nil }},
		"a held write": {reason: status.ApplyFailed, change: func(_ *Attempt, o *managed.Outcome) {
			o.Held = []status.Hold{{Reason: status.RecreateHeld}}
		}},
		"onFailure: stay": {reason: status.ApplyFailed, change: func(a *Attempt, _ *managed.Outcome) {
			a.Target.Settings.OnFailure = config.OnFailureStay
		}},
		"a rollback fails":   {reason: status.ApplyFailed, change: func(a *Attempt, _ *managed.Outcome) { a.Target.Pin = "c1" }},
		"a newer commit due": {reason: status.ApplyFailed, change: func(a *Attempt, _ *managed.Outcome) { a.Target = new(*a.Target) }},
	} {
		a := tryingWith(t, "")
		outcome := managed.Outcome{Ready: status.Failing(c.reason, "why"), Versions: versionsOf("c1:a")}
		if c.change != nil {
			c.change(&a, &outcome)
		}
		asked := a.AutomaticRollback(outcome, c.content)
		if require.Equal(t, c.want, asked != nil, name); c.want {
			assert.Equal(t, []string{"c1", a.Target.Revision()}, []string{asked.Revision, asked.From}, name)
			assert.Contains(t, asked.Reason, "failed: why", name)
		}
	}
}

func TestAPathThatIsRolledBackIsNeverReady(t *testing.T) {
	applied, refused := status.Succeeding(status.Applied, ""), status.Failing(status.ApplyFailed, "no")
	for _, c := range []struct {
		outcome managed.Outcome
		want    status.Condition
	}{
		{managed.Outcome{Ready: applied}, status.Failing(status.RolledBack, "rolled back to c1")},
		{managed.Outcome{Ready: status.Progressing(status.Applying, "")}, status.Failing(status.RollingBack, "being rolled back to c1")},
		{managed.Outcome{Ready: refused, Transient: true}, status.Failing(status.RollingBack, "being rolled back to c1; no")},
		{managed.Outcome{Ready: refused}, status.Failing(status.ApplyFailed, "after the rollback to c1: no")},
		{
			managed.Outcome{Ready: applied, Suspended: true, Skipped: []plan.Step{{Reason: "unlocked"}}},
			status.Failing(status.Suspended, "not wholly rolled back to c1; it is unlocked"),
		},
	} {
		assert.Equal(t, c.want, withRollback(c.outcome, &status.Override{Kind: status.RolledBack, Revision: "c1"}).Ready)
	}
}
