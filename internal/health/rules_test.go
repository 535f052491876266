package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expression"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// These stand for verdicts in tables, beside the states.
const outright, silent State = "outright", "silent"

func outcome(v Verdict) State {
	switch {
	case v.HasFailed():
		return outright
	case v.Silent:
		return silent
	}
	return v.State
}

// object takes the inside of a flow mapping.
func object(t *testing.T, apiVersion, kind, rest string) fields.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: '" + apiVersion + "', kind: " + kind + ", " + rest + "}"))
	require.NoError(t, err, rest)
	live, err := resource.Decode(data)
	require.NoError(t, err)
	return live
}

func TestUserRuleHasTheMeaningOfFluxs(t *testing.T) {
	rules := RulesOf(config.Path{Health: []config.HealthRule{
		{Group: "shop.io", Kind: "Cart", InProgress: "status.a", Failed: "status.b", Current: "status.c"},
		{Group: "shop.io", Current: "spec.fine"},
		{Kind: "service", Current: "true"},
	}})
	const current = "a: false, b: false, c: true"
	for _, test := range []struct {
		apiVersion, kind, rest string
		want                   State
	}{
		{"shop.io/v1", "Cart", "status: {a: true, b: true, c: true}", Progressing},
		{"shop.io/v1", "Cart", "status: {a: false, b: true, c: true}", outright},
		{"shop.io/v9", "Cart", "status: {phase: Failed, " + current + "}", Healthy},
		{"shop.io/v1", "Cart", "status: {a: false, b: false, c: false}", Progressing},
		{"shop.io/v1", "Cart", "status: {c: true}", Unknown},
		{"shop.io/v1", "Cart", "status: {a: text}", Unknown},
		{"shop.io/v1", "Cart", "", Unknown},
		{"shop.io/v1", "Cart", "metadata: {generation: 2}, status: {observedGeneration: 3, " + current + "}", Progressing},
		{"shop.io/v1", "Cart", "metadata: {generation: 2}, status: {observedGeneration: '1', " + current + "}", Healthy},
		{"shop.io/v1", "Till", "spec: {fine: true}", Healthy},
		{"other.io/v1", "Cart", "", silent},
		{"v1", "Service", "spec: {type: LoadBalancer}", Healthy},
	} {
		assert.Equal(t, test.want, outcome(rules.Judge(object(t, test.apiVersion, test.kind, test.rest))), "%+v", test)
	}
}

func TestMessageQuotesAndMasksWhatAControllerSaid(t *testing.T) {
	for status, want := range map[string]string{
		"conditions: [{type: Ready, status: 'False', reason: Denied, message: no such user}]": "Ready is False (Denied): ‹no such user›",
		"conditions: [{type: Ready, status: 'False', reason: no such user}]":                  "Ready is False (‹no such user›)",
		"phase: Failed, message: no such user":                                                "status.phase is Failed: ‹no such user›",

		"phase: hunter": "it is not known whether it is healthy when status.phase is ‹hunter›",
	} {
		v := Rules{}.Judge(object(t, "shop.io/v1", "Cart", "metadata: {resourceVersion: '7'}, status: {"+status+"}"))
		assert.Equal(t, want, v.Message)
		assert.Equal(t, "7", v.Version)
	}
	leaky := object(t, "shop.io/v1", "Cart", "spec: {password: swordfish}, status: {phase: Failed, message: swordfish is wrong}")
	assert.Regexp(t, `^status.phase is Failed: ‹.* is wrong›$`, Rules{}.Judge(leaky).Message)
	assert.NotContains(t, Rules{}.Judge(leaky).Message, "swordfish")
}

func TestShippedRulesAreWellFormed(t *testing.T) {
	for _, rule := range shippedRules() {
		assert.True(t, rule.Reports || rule.Quiet || len(rule.Cases) > 0, rule.Group)
		assert.False(t, rule.Reports && rule.Quiet, rule.Group)
		for _, c := range rule.Cases {
			assert.NoError(t, expression.Check(c.When), c.When)
			assert.Contains(t, []State{Healthy, Progressing, Degraded}, c.State, c.When)
			assert.Equal(t, c.State == Healthy, c.Message == "", c.When)
		}
	}
}

func TestShippedRulesComeBeforeTheConventions(t *testing.T) {
	for _, test := range []struct {
		apiVersion, kind, rest string
		want                   State
	}{
		{"cert-manager.io/v1", "Certificate", "", Progressing},
		{"sql.cnrm.cloud.google.com/v1beta1", "SQLUser", "", Progressing},
		{"monitoring.coreos.com/v1", "ServiceMonitor", "", Healthy},
		{"monitoring.coreos.com/v1", "ServiceMonitor", withConditions("Accepted=False/InvalidConfiguration"), Degraded},
		{"monitoring.coreos.com/v1", "ThanosRuler", "", silent},
		{"argoproj.io/v1alpha1", "WorkflowTemplate", "", Healthy},
		{"argoproj.io/v1alpha1", "CronWorkflow", "status: {conditions: []}", Healthy},
		{"gateway.solo.io/v1", "VirtualService", "status: {statuses: {gloo: {state: 2}}}", Degraded},
		{"gateway.solo.io/v1", "VirtualService", "status: {statuses: {gloo: {reportedBy: gloo}}}", Progressing},
		{"gateway.solo.io/v1", "VirtualService", "status: {state: 1}", Healthy},
		{"minio.min.io/v2", "Tenant", "status: {currentState: Initialized, healthStatus: red}", Degraded},
		{"keda.sh/v1alpha1", "ScaledObject", withConditions("Ready=True Fallback=True"), Degraded},
	} {
		assert.Equal(t, test.want, outcome(Rules{}.Judge(object(t, test.apiVersion, test.kind, test.rest))), "%+v", test)
	}
}
