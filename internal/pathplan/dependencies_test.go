package pathplan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// chain has "prod" depend on "stage", and that on "base". The last two have applied the commit.
func chain(t *testing.T) *memstate.State {
	s, stage, prod := memstate.New(t), config.Defaults("stage"), config.Defaults("prod")
	stage.DependsOn, prod.DependsOn = []string{"base"}, []string{"stage"}
	s.Commit(config.Defaults("base"), stage, prod)
	for _, name := range []string{"base", "stage"} {
		s.Render(name, configMap(name, "a"))
		s.Apply(name)
	}
	return s
}

func blockerOfProd(s *memstate.State) *status.Condition {
	return Blocker(s.View(), s.Path("prod"), s.Path("prod").Target, nil)
}

func TestDependantFollowsTheOutcomeOfItsDependency(t *testing.T) {
	failed := status.Failing(status.ApplyFailed, "")
	waits := new(status.Progressing(status.WaitingForDependency, "it waits for stage to become ready"))
	for name, c := range map[string]struct {
		stage managed.Outcome
		want  *status.Condition
	}{
		"ready":                  {managed.Outcome{Available: true}, nil},
		"only a prune is held":   {managed.Outcome{Ready: status.Failing(status.PruneHeld, ""), Available: true}, nil},
		"not healthy yet":        {managed.Outcome{Ready: status.Progressing(status.WaitingForHealth, "")}, waits},
		"an outage that may end": {managed.Outcome{Ready: failed, Transient: true}, waits},
		"failed": {
			managed.Outcome{Ready: failed},
			new(status.Failing(status.WaitingForDependency, "it depends on stage, which is not ready (ApplyFailed)")),
		},
		"suspended with changes": {
			managed.Outcome{Ready: status.Succeeding(status.Suspended, ""), Suspended: true},
			new(status.Failing(status.WaitingForDependency, "it depends on stage, whose changes are not applied (Suspended)")),
		},
	} {
		s := chain(t)
		s.EditPath("stage", func(p *managed.Path) { p.Outcome, p.Outcome.Attempted = c.stage, p.Target.Revision() })
		assert.Equal(t, c.want, blockerOfProd(s), name)
	}
}

func TestSuccessWithAnEarlierCommitReleasesNoDependant(t *testing.T) {
	s := chain(t)
	s.Commit(s.Path("prod").Target.Configuration.Paths...)
	assert.Equal(t, awaitsApply("stage"), blockerOfProd(s))
}

func TestPinAnywhereUpTheChainKeepsTheCommitFromDependants(t *testing.T) {
	for _, pinned := range []string{"stage", "base"} {
		s := chain(t)
		s.Override(pinned, pin)
		assert.Equal(t, awaitsApply(pinned), blockerOfProd(s), "it is not yet known what the pin keeps back")

		s.Apply(pinned)
		assert.Nil(t, blockerOfProd(s), "the commit does not change the pinned path")

		s.EditPath(pinned, func(p *managed.Path) { p.Outcome.Behind = true })
		assert.Equal(t, notApplied(pinned, status.Pinned), blockerOfProd(s))

		prod := s.Path("prod")
		assert.Nil(t, Blocker(s.View(), prod, prod.Target.PinnedAt(pin.Revision), nil), "its own pin is someone's decision")
	}
}
