package admission

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

var (
	noon   = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	unlock = status.Override{Kind: status.Unlocked, Since: noon, Until: noon.Add(time.Hour)}
)

// scene is a path that has applied a ConfigMap with the value "git", and a user's attempt to make that "hand".
type scene struct {
	settings  config.Path
	overrides []status.Override
	// before and after are the values. An empty after is a deletion.
	before, after string
	exempt        bool
}

func (sc scene) rule(t *testing.T) ruling {
	s := memstate.New(t)
	s.Deploy(sc.settings, memstate.ConfigMap("web", "git"))
	s.Override("app", sc.overrides...)
	id := resource.ID{Kind: "ConfigMap", Namespace: sc.settings.Namespace, Name: "web"}
	with := func(value string) fields.Object {
		if value == "" {
			return nil
		}
		content := s.Path("app").Declaration.Find(id).Content()
		content["data"] = fields.Object{"value": value}
		return content
	}
	r, err := ruleOnObject(s.View(), attempt{id: id, before: with(sc.before), after: with(sc.after), user: "dev", exempt: sc.exempt}, noon)
	require.NoError(t, err)
	return r
}

func blocked() config.Path {
	settings := config.Defaults("app")
	settings.Drift = config.DriftBlock
	return settings
}

func TestRulingOnAnObject(t *testing.T) {
	const cannotChange = "these fields cannot be changed: data.value"
	otherUnlock := unlock
	otherUnlock.Object = memstate.ID("other")
	reverting := func(after config.RevertAfter) func(*scene) {
		return func(sc *scene) { sc.settings.Drift, sc.settings.RevertAfter = config.DriftRevert, after }
	}
	overridden := func(o status.Override) func(*scene) { return func(sc *scene) { sc.overrides = []status.Override{o} } }
	for name, c := range map[string]struct {
		given           func(*scene)
		denial, warning string
	}{
		"an edit":                  {func(*scene) {}, cannotChange, ""},
		"a deletion":               {func(sc *scene) { sc.after = "" }, "it cannot be deleted", ""},
		"back to Git":              {func(sc *scene) { sc.before, sc.after = "hand", "git" }, "", ""},
		"drift that stood before":  {func(sc *scene) { sc.before = "hand" }, "", ""},
		"other drift than before":  {func(sc *scene) { sc.before = "earlier" }, cannotChange, ""},
		"an exempt user":           {func(sc *scene) { sc.exempt = true }, "", ""},
		"unlocked":                 {overridden(unlock), "", "reverted when the unlock ends, at 13:00:00 UTC"},
		"another object unlocked":  {overridden(otherUnlock), cannotChange, ""},
		"suspended":                {overridden(status.Override{Kind: status.Suspended}), "", "reverted when the path is resumed"},
		"pinned":                   {overridden(status.Override{Kind: status.Pinned, Revision: "abc"}), cannotChange, ""},
		"Holdfast's own namespace": {func(sc *scene) { sc.settings.Namespace = memstate.Instance.Namespace }, "", "reverted at once"},
		"drift: revert":            {reverting(config.RevertAfter{}), "", "reverted at once"},
		"revertAfter: 5m":          {reverting(config.RevertAfter{Delay: 5 * time.Minute}), "", "reverted in 5m0s"},
		"revertAfter: poll":        {reverting(config.RevertAfter{Poll: true}), "", "reverted at the next poll"},
		"drift: notify":            {func(sc *scene) { sc.settings.Drift = config.DriftNotify }, "", "reported as drift, and left"},
		"drift: off":               {func(sc *scene) { sc.settings.Drift = config.DriftOff }, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			sc := scene{settings: blocked(), before: "git", after: "hand"}
			c.given(&sc)
			r := sc.rule(t)
			assertSays(t, c.denial, r.denial)
			assertSays(t, c.warning, r.warning)
		})
	}
}

// assertSays wants nothing to be said for "".
func assertSays(t *testing.T, want, said string) {
	t.Helper()
	if want == "" {
		assert.Empty(t, said)
	}
	assert.Contains(t, said, want)
}

func TestOnlyAWriteThatIsLetThroughHasAnAuthor(t *testing.T) {
	sc := scene{settings: blocked(), before: "git", after: "hand"}
	denied := sc.rule(t)
	assert.Empty(t, denied.authors)
	assert.Equal(t, "dev", denied.entry.User)
	sc.exempt = true
	assert.Len(t, sc.rule(t).authors, 1)
}

func TestNamespaceThatHoldsABlockedObjectCannotBeDeleted(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(blocked(), memstate.ConfigMap("web", "git"))
	denial := func(name string, exempt bool) string {
		return ruleOnContainer(s.View(), attempt{id: resource.ID{Kind: "Namespace", Name: name}, before: fields.Object{},
			exempt: exempt}).denial
	}
	assert.Contains(t, denial("default", false), "with `drift: block`: ConfigMap default/web")
	assert.Empty(t, denial("default", true))
	assert.Empty(t, denial("other", false))
	s.Override("app", unlock)
	assert.Empty(t, denial("default", false))
}
