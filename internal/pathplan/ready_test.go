package pathplan

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// attempt is that of a path which last applied the commit "earlier".
func attempt(s *memstate.State) Attempt {
	s.EditPath("app", func(p *managed.Path) { p.Outcome.Revision, p.Outcome.Attempted = "earlier", "earlier" })
	return Attempt{View: s.View(), Path: s.Path("app"), Target: s.Path("app").Target}
}

func TestReadyIsTrueOnlyWhereAllIsHealthyAndPruned(t *testing.T) {
	a := attempt(changing(t))
	starting := new(status.Progressing(status.WaitingForHealth, ""))
	held := func(reason status.Reason) Pruned {
		return Pruned{Held: []status.Hold{{ID: id("removed"), Reason: reason}}}
	}
	for _, c := range []struct {
		unhealthy *status.Condition
		pruned    Pruned
		status    metav1.ConditionStatus
		reason    status.Reason
		revision  string
	}{
		{nil, Pruned{}, metav1.ConditionTrue, status.Applied, a.Target.Revision()},
		{starting, Pruned{}, metav1.ConditionUnknown, status.WaitingForHealth, a.Target.Revision()},
		{starting, held(status.WaitingForHealth), metav1.ConditionUnknown, status.WaitingForHealth, "earlier"},
		{starting, held(status.HoldsData), metav1.ConditionFalse, status.PruneHeld, "earlier"},
		{nil, held(status.HoldsData), metav1.ConditionFalse, status.PruneHeld, "earlier"},
		{nil, Pruned{Early: true}, metav1.ConditionUnknown, status.Applying, "earlier"},
		{nil, Pruned{Failures: managed.Failures{id("removed"): {Err: errors.New("no")}}}, metav1.ConditionFalse, status.PruneFailed,
			"earlier"},
	} {
		outcome, name := a.Applied(c.unhealthy, c.pruned), fmt.Sprint(c.unhealthy, c.pruned)
		assert.Equal(t, c.status, outcome.Ready.Status, name)
		assert.Equal(t, c.reason, outcome.Ready.Reason, name)
		assert.Equal(t, c.revision, outcome.Revision, name)
		assert.Equal(t, c.unhealthy == nil, outcome.Available, name)
		assert.Equal(t, c.reason == status.Applying, outcome.Attempted == "earlier", name)
	}
}

func TestOutageIsTransientUntilTheTimeout(t *testing.T) {
	a, outage := attempt(changing(t)), apierrors.NewServiceUnavailable("restarting")
	assert.True(t, a.Failed(status.ApplyFailed, errors.Join(errors.New("invalid"), outage)).Transient)
	assert.False(t, a.Failed(status.ApplyFailed, apierrors.NewBadRequest("invalid")).Transient)
	a.FailingFor = a.Target.Settings.Timeout + time.Second
	assert.False(t, a.Failed(status.ApplyFailed, outage).Transient)
	assert.True(t, a.Failed(status.ApplyFailed, outage).Retries)
	assert.False(t, a.Failed(status.RenderFailed, errors.New("bad YAML")).Retries, "only a commit mends that")
}

func TestFailedObjects(t *testing.T) {
	a := attempt(changing(t))
	failures := managed.Failures{id("a"): {File: "a.yaml", Err: &desired.ConflictError{Holder: "other", File: "b.yaml"}}}
	outcome := a.FailedObjects(status.ApplyFailed, failures)
	assert.Equal(t, status.DeclaredTwice, outcome.Ready.Reason)
	assert.Contains(t, outcome.Conflicts["other"], "a.yaml: ConfigMap default/a: path other declares it too")

	failures[id("b")] = managed.Failure{Err: &plan.HeldError{Reason: status.HoldsData}}
	for i := range 11 {
		failures[id(fmt.Sprint("c", i))] = managed.Failure{Err: errors.New("invalid")}
	}
	outcome = a.FailedObjects(status.ApplyFailed, failures)
	assert.Equal(t, status.ApplyFailed, outcome.Ready.Reason)
	assert.Contains(t, outcome.Ready.Message, "and 3 more")
	if assert.Len(t, outcome.Held, 1) {
		assert.Equal(t, id("b"), outcome.Held[0].ID)
	}
}

func TestHoldsStandThroughAFailureWhileTheObjectIsStillLeaving(t *testing.T) {
	s, stands := changing(t), status.Hold{ID: id("removed"), Reason: status.HoldsData}
	s.EditPath("app", func(p *managed.Path) {
		p.Outcome.Held = []status.Hold{{ID: id("same"), Reason: status.HoldsData}, stands}
	})
	assert.Equal(t, []status.Hold{stands}, attempt(s).Failed(status.ApplyFailed, errors.New("no")).Held)
}

func TestPathThatKeepsChangesBackSaysSoAndVouchesForNoNewCommit(t *testing.T) {
	s := changing(t)
	s.Override("app", suspension)
	a := attempt(s)
	outcome := a.WithOverrides(a.Suspended(nil, Next(a.View, a.Path).Skipped))
	assert.Equal(t, status.Succeeding(status.Suspended, "Git has changed, and is not applied: suspended"), outcome.Ready)
	assert.Equal(t, "earlier", outcome.Revision)
	assert.False(t, outcome.Available)

	failed := a.Failed(status.ApplyFailed, errors.New("no"))
	assert.Equal(t, failed, a.WithOverrides(failed), "an override hides no failure")

	s.Override("app")
	s.EditPath("app", func(p *managed.Path) { p.Frozen, p.Notes.FrozenAt = true, "earlier" })
	a = attempt(s)
	outcome = a.Frozen(nil, Next(a.View, a.Path).Skipped)
	assert.Equal(t, status.Succeeding(status.Frozen, "Git has changed, and is not applied: `apply: once` froze the path at earlier"),
		outcome.Ready)
	assert.Equal(t, "earlier", outcome.Revision)
}
