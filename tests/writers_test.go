package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const (
	withHash   = `{"spec":{"selector":{"rollouts-pod-template-hash":"%s"}}}`
	canaryHash = ".spec.selector.rollouts-pod-template-hash"
)

// The server takes a Service's selector and a webhook's namespaceSelector as one value each, so any apply would drop a part.
func TestWhatControllersAddToDeclaredValuesSurvivesEveryWrite(t *testing.T) {
	e := New(t)
	const (
		policy   = "validatingwebhookconfiguration/$NS-policy"
		term     = `{"key":"team","operator":"Exists"}`
		termKeys = ".webhooks[0].namespaceSelector.matchExpressions[*].key"
		webhook  = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS-policy},
  webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 5,
    clientConfig: {service: {namespace: $NS, name: web}}, namespaceSelector: {matchExpressions: [` + term + `]}}]}`
	)
	t.Cleanup(func() { e.Kubectl("delete", policy, "--ignore-not-found") })
	e.KubectlWith("---\n"+Documents(Service("adopted"), webhook), "apply", "-f", "-")
	e.Patch(policy, "admissionsenforcer",
		`{"webhooks":[{"name":"a.example.com","namespaceSelector":{"matchExpressions":[`+term+","+aksTerms+`]}}]}`)
	e.Patch("service/adopted", "rollouts-controller", fmt.Sprintf(withHash, "before"))
	all := Documents(Service("web"), Service("adopted"), Deployment("web", "web:1"), ConfigMap("a", "git"), webhook)
	daemon := running(e, "drift: revert", all)

	e.Patch("service/web", "rollouts-controller", fmt.Sprintf(withHash, "one"))
	e.Patch("configmap/a", "provider", `{"metadata":{"annotations":{"crossplane.io/external-name":"vpc-1"}}}`)
	e.Patch("deployment/web", "flagger", `{"spec":{"replicas":0}}`)
	survives := func(hash string) {
		t.Helper()
		for _, object := range []string{"service/web", "service/adopted", "configmap/a", "deployment/web", policy} {
			e.Kubectl("label", object, "by=hand")
			e.AwaitField(object, ".metadata.labels.by", "")
		}
		e.AwaitDrift("app")
		assert.Equal(t, []string{hash, "before", "vpc-1", "0", "team control-plane kubernetes.azure.com/managedby"}, []string{
			e.Field("service/web", canaryHash), e.Field("service/adopted", canaryHash),
			e.Field("configmap/a", `.metadata.annotations.crossplane\.io/external-name`), e.Field("deployment/web", ".spec.replicas"),
			e.Field(policy, termKeys),
		})
	}
	survives("one")

	e.Deploy(Files{"app/all.yaml": strings.NewReplacer(
		"selector: {app: web}", "selector: {app: web, tier: front}", "port: 80,", "port: 81,", "timeoutSeconds: 5", "timeoutSeconds: 6",
	).Replace(all)})
	daemon.Stop()
	e.Start()
	survives("one")

	e.Patch("service/web", "rollouts-controller", fmt.Sprintf(withHash, "two"))
	survives("two")
	e.Patch("service/web", "kubectl-patch", `{"spec":{"selector":{"app":"other","extra":"hand"}}}`)
	e.AwaitField("service/web", ".spec.selector", `{"app":"web","rollouts-pod-template-hash":"two","tier":"front"}`)
}

func TestUnknownWriterIsReportedOnceAndRevertedOnlyWhereItGainsPower(t *testing.T) {
	e := New(t)
	all := Documents(Deployment("web", "web:1"), Service("web"))
	running(e, "drift: revert", all)
	const line, seen = "`ignoreManagers: [\"acme-operator\"]`", `{"metadata":{"annotations":{"seen":"%d"}}}`
	e.Patch("deployment/web", "acme-operator", fmt.Sprintf(seen, 1))
	e.Patch("service/web", "acme-operator", `{"spec":{"selector":{"shard":"a"}}}`)
	want := []string{"Deployment web: metadata.annotations.seen: (unset) -> 1", "Service web: spec.selector.shard: (unset) -> a"}
	for _, found := range e.AwaitDrift("app", want...).Drifted {
		assert.Equal(t, status.AddedByAutomation, found.Reason)
		assert.Contains(t, found.Message, line)
	}

	for round := 2; round < 5; round++ {
		e.Patch("deployment/web", "acme-operator", fmt.Sprintf(seen, round))
		e.Patch("deployment/web", "acme-operator", `{"spec":{"template":{"spec":{"hostPID":true}}}}`)
		e.AwaitField("deployment/web", ".spec.template.spec.hostPID", "")
	}
	e.Deploy(Files{"app/all.yaml": strings.Replace(all, "selector: {app: web}", "selector: {app: web, tier: front}", 1)})
	e.AwaitDrift("app", want...)
	assert.Equal(t, "4", e.Field("deployment/web", ".metadata.annotations.seen"))
	assert.Equal(t, "a", e.Field("service/web", ".spec.selector.shard"))
	e.Eventually(func(c *assert.CollectT) { assert.Equal(c, 3, total(history(e, "--type", "revert"))) })
	assert.Equal(t, 2, total(history(e, "--type", "drift")))

	e.Deploy(Files{"holdfast.yaml": Config(`path: app, drift: revert, ignoreManagers: ["acme-operator"]`)})
	e.AwaitDrift("app")
	assert.Equal(t, "a", e.Field("service/web", ".spec.selector.shard"))
}

// To answer a challenge in place, cert-manager puts its path before the declared ones.
func TestItemThatAControllerPutsFirstInAListSurvives(t *testing.T) {
	e := New(t)
	const paths = ".spec.rules[0].http.paths[*].path"
	path := func(name string) string {
		return `{"path":"/` + name + `","pathType":"Prefix","backend":{"service":{"name":"web","port":{"number":80}}}}`
	}
	ingress := func(name string) string {
		return "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: " + name + "}, spec: {rules: [{http: {paths: [" +
			path("a") + ", " + path("b") + "]}}]}}"
	}
	edit := func(object, manager, operation string) {
		e.Kubectl("patch", object, "--field-manager", manager, "--type", "json", "--patch",
			`[{"path":"/spec/rules/0/http/paths/0",`+operation+"}]")
	}
	e.KubectlWith("---\n"+ingress("adopted"), "apply", "-f", "-")
	edit("ingress/adopted", "cert-manager-challenges", `"op":"add","value":`+path("challenge"))
	all := Documents(ingress("web"), ingress("adopted"))
	daemon := running(e, "drift: revert", all)
	edit("ingress/web", "cert-manager-challenges", `"op":"add","value":`+path("challenge"))
	holds := func(want string) {
		t.Helper()
		for _, object := range []string{"ingress/web", "ingress/adopted"} {
			e.Kubectl("label", object, "by=hand")
			e.AwaitField(object, ".metadata.labels.by", "")
			assert.Equal(t, want, e.Field(object, paths), object)
		}
		e.AwaitDrift("app")
	}
	holds("/challenge /a /b")
	daemon.Stop()
	e.Start()
	e.Deploy(Files{"app/all.yaml": strings.ReplaceAll(all, "spec: {", "spec: {ingressClassName: public, ")})
	holds("/challenge /a /b")

	for _, object := range []string{"ingress/web", "ingress/adopted"} {
		edit(object, "cert-manager-challenges", `"op":"remove"`)
	}
	holds("/a /b")
	edit("ingress/web", "kubectl-edit", `"op":"add","value":`+path("hand"))
	e.AwaitField("ingress/web", paths, "/a /b")
}
