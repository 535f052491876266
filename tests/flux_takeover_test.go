package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

// withChartLabel puts a chart's version into the pod template, as most charts do.
func withChartLabel(deployment, version string) string {
	return strings.Replace(deployment, "\n      labels: {", "\n      labels: {helm.sh/chart: \"web-"+version+"\", ", 1)
}

// applyAsFlux applies a manifest with the marks and the field manager of the controller, which is kustomize or helm.
func applyAsFlux(e *Env, controller, owner, manifest string) {
	labels := controller + ".toolkit.fluxcd.io/name: " + owner + ", " + controller + ".toolkit.fluxcd.io/namespace: $NS"
	marks := "  labels: {" + labels + "}\n"
	if controller == "helm" {
		marks = "  labels: {app.kubernetes.io/managed-by: Helm, " + labels + "}\n" +
			"  annotations: {meta.helm.sh/release-name: " + owner + ", meta.helm.sh/release-namespace: $NS}\n"
	}
	e.KubectlWith(strings.Replace(manifest, "\nmetadata:\n", "\nmetadata:\n"+marks, 1),
		"apply", "--server-side", "--field-manager", controller+"-controller", "-f", "-")
}

func TestFluxIsWatchedWithoutWritesAndTakenOverWithoutRestarts(t *testing.T) {
	e := New(t)
	remotes := startFluxRemotes(e)
	digest := remotes.publish("1.0.0",
		withChartLabel(Deployment("{{ .Release.Name }}", "{{ .Values.image }}"), "{{ .Chart.Version | replace `+` `_` }}"))
	applyAsFlux(e, "kustomize", "apps", Deployment("plain", "web:2"))
	applyAsFlux(e, "kustomize", "apps", valueMap("settings", "north"))
	applyAsFlux(e, "kustomize", "signed", valueMap("artifact", "1.0.0"))
	applyAsFlux(e, "helm", "ranged", withChartLabel(Deployment("ranged", "web:3"), "1.0.0"))
	applyAsFlux(e, "helm", "oci", withChartLabel(Deployment("oci", "web:4"), "1.0.0_"+digest[:12]))
	deployments := []string{"plain", "ranged", "oci"}
	for _, name := range deployments {
		e.FinishRollout(name)
	}
	running := func() string {
		return e.Kubectl("get", "pods,replicasets", "-o", "jsonpath={.items[*].metadata.uid}") +
			e.Kubectl("get", "deployments", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].spec}")
	}
	before, began := running(), time.Now()

	apps := fluxFolder("apps", `wait: true, images: [{name: web, newTag: "2"}], postBuild: {substitute: {REGION: north}}`)
	signed := Documents(
		fluxObject("OCIRepository", "signed", "verify: {provider: cosign}, ref: {tag: 1.0.0}, url: '"+remotes.oci+"/web'"),
		fluxObject("Kustomization", "signed", "targetNamespace: $NS, path: web/plain, sourceRef: {kind: OCIRepository, name: signed}"))
	revision := e.Commit(Files{
		"holdfast.yaml":    "paths:\n  - {path: cluster, expand: true}\n",
		"cluster/all.yaml": Documents(remotes.sources(), apps), "cluster/signed.yaml": signed,
		"apps/all.yaml": Documents(Deployment("plain", "web:1"), valueMap("settings", "${REGION}"),
			fluxObject("HelmRelease", "ranged", fluxRangedChart+", values: {image: 'web:3'}, driftDetection: {mode: enabled}"),
			fluxObject("HelmRelease", "oci", fluxChartRef+", values: {image: 'web:4'}")),
	})
	allowed := remotes.charts + "," + remotes.oci
	observer := e.Start("--read-only", "--allow-remote", allowed)
	cluster := e.AwaitReady(revision)
	require.Len(t, cluster.Paths, 5)
	for _, path := range cluster.Paths {
		assert.Empty(t, Lines(path.Drifted), path.Path)
	}
	child := "ks:" + e.NS + "/"
	e.Patch("configmap/settings", "kubectl-patch", `{"data": {"value": "south"}}`)
	e.AwaitDrift(child+"apps", "ConfigMap settings: data.value: north -> south")
	observer.Stop()
	assert.Empty(t, e.Writes(began))

	e.Start("--allow-remote", allowed)
	revision = e.Commit(Files{"README.md": "Nothing is taken without adopt, and nothing that should be signed at all."})
	assert.Contains(t, e.AwaitOutcome(child+"apps", revision), "Flux manages it")
	assert.Contains(t, e.AwaitOutcome(child+"signed", revision), "spec.verify of OCIRepository")
	e.Deploy(Files{"holdfast.yaml": "paths:\n  - {path: cluster, expand: true, adopt: true}\n" +
		"  - {path: '" + child + "signed', apply: never}\n"})
	for _, name := range deployments {
		assert.Contains(t, e.Field("deployment/"+name, ".metadata.managedFields[*].manager"), "holdfast")
		e.AwaitField("deployment/"+name, ".status.observedGeneration", e.Field("deployment/"+name, ".metadata.generation"))
	}
	assert.Equal(t, before, running())
}
