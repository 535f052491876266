package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

func TestSyncedSaysWhatBecomesOfAHandEdit(t *testing.T) {
	nothing := func(*managed.Change) {}
	compared := func(found managed.Comparison) func(*managed.Change) {
		return func(c *managed.Change) {
			obj := c.Object(id("web"))
			obj.Comparison = found
			c.Put(obj)
		}
	}
	suspended := func(c *managed.Change) { c.SetOverrides(state.Overrides{"app": {{Kind: status.Suspended}}}) }
	listening := func(c *managed.Change) { c.EditAdmission().Autoscalers = &kube.Watch{} }
	registered := func(c *managed.Change) {
		listening(c)
		c.EditAdmission().Covered = c.Guarded()
	}
	for _, c := range []struct {
		drift  config.Drift
		given  func(*managed.Change)
		status metav1.ConditionStatus
		reason status.Reason
	}{
		{config.DriftOff, suspended, metav1.ConditionFalse, status.DriftOff},
		{config.DriftNotify, nothing, metav1.ConditionFalse, status.NotifyOnly},
		{config.DriftRevert, nothing, metav1.ConditionTrue, status.SyncActive},
		{config.DriftRevert, suspended, metav1.ConditionFalse, status.Suspended},
		{config.DriftRevert, compared(managed.Comparison{Unknown: "forbidden"}), metav1.ConditionUnknown, status.DriftUnknown},
		{config.DriftRevert, compared(managed.Comparison{Drift: &status.Drift{Reason: status.Fight}}), metav1.ConditionFalse, status.Fight},
		{config.DriftBlock, nothing, metav1.ConditionTrue, status.BlockActsAsRevert},
		{config.DriftBlock, listening, metav1.ConditionUnknown, status.Registering},
		{config.DriftBlock, registered, metav1.ConditionTrue, status.SyncActive},
	} {
		s, settings := memstate.New(t), config.Defaults("app")
		settings.Drift = c.drift
		s.Deploy(settings, configMap("web", "a"))
		s.Update(c.given)
		synced := s.View().Status().Paths[0].Condition(status.Synced)
		assert.Equal(t, c.reason, synced.Reason, c.drift)
		assert.Equal(t, c.status, synced.Status, c.reason)
	}
}

func TestPathIsNotCleanWhileAnObjectIsUncheckedOrInDoubt(t *testing.T) {
	for name, edit := range map[string]func(*managed.Object){
		"unchecked":        func(obj *managed.Object) { obj.Checked = false },
		"drifted":          func(obj *managed.Object) { obj.Drift = &status.Drift{} },
		"write cut short":  func(obj *managed.Object) { obj.Doubtful = true },
		"stale":            func(obj *managed.Object) { obj.Stale = true },
		"lost and leaving": func(obj *managed.Object) { obj.Lost, obj.Leaving = true, true },
	} {
		s := memstate.New(t)
		s.Deploy(config.Defaults("app"), configMap("web", "a"))
		assert.True(t, s.View().Status().Paths[0].Clean())
		s.EditObject(id("web"), edit)
		assert.False(t, s.View().Status().Paths[0].Clean(), name)
	}
}

func TestFaultsOfOthersShowOnAReadyPath(t *testing.T) {
	s := memstate.New(t)
	s.Deploy(config.Defaults("app"), configMap("web", "a"))
	s.Commit(config.Defaults("app"), config.Defaults("other"))
	ready := func() status.Condition { return s.View().Status().Paths[0].Condition(status.Ready) }
	s.EditPath("other", func(p *managed.Path) { p.Outcome.Conflicts = map[string]string{"app": "both have web"} })
	assert.Equal(t, status.Failing(status.DeclaredTwice, "both have web"), ready())
	s.Update(func(c *managed.Change) { c.EditCluster().ConfigError = "line 3" })
	assert.Equal(t, status.Failing(status.ConfigInvalid, "line 3"), ready())
}
