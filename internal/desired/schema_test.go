package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/plan"
)

func TestChecksWithoutAServer(t *testing.T) {
	declare := func(apiVersion, text string) *plan.Declared {
		content, err := yaml.YAMLToJSON([]byte("{apiVersion: " + apiVersion + ", metadata: {name: a}, " + text + "}"))
		require.NoError(t, err)
		return &plan.Declared{APIVersion: apiVersion, JSON: content, File: "crd.yaml"}
	}
	crd := declare("apiextensions.k8s.io/v1", `spec: {versions: [{name: v1, schema: {openAPIV3Schema: {type: object, properties: {spec: {
		type: object, properties: {
			size: {type: integer, minimum: 0, maximum: 9}, mode: {type: string, enum: [a, b]}, port: {x-kubernetes-int-or-string: true},
			free: {type: object, x-kubernetes-preserve-unknown-fields: true}, any: {type: object, additionalProperties: true},
			names: {type: object, additionalProperties: {type: string}},
			list: {type: array, items: {type: object, properties: {ratio: {type: number}}}}}}}}}}]}`)
	for _, c := range []struct {
		kind, spec, want string
		isAboutAName     bool
	}{
		{"Widget", "size: 1, mode: a, port: http, free: {x: {z: 1}}, any: {x: {z: 1}}, names: {x: z}, list: [{ratio: 1}]", "", false},
		{"Widget", "sise: 1", "spec.sise is an unknown field, says the CRD in crd.yaml", true},
		{"Widget", "list: [{}, {rato: 1}]", "spec.list[1].rato is an unknown field", true},
		{"Widget", "size: 1.5", "spec.size must be of the type integer", false},
		{"Widget", "size: -1", "at least 0", false},
		{"Widget", "size: 10", "at most 9", false},
		{"Widget", "mode: c", "one of [a b]", false},
		{"Widget", "names: {x: 1}", "spec.names.x must be of the type string", false},
		{"Deployment", "replicas: 1", "", false},
		{"Deployment", "replikas: 1", "spec.replikas", true},
		{"Deployment", "replicas: many", "spec.replicas has the wrong type", false},
	} {
		for _, standIns := range []bool{false, true} {
			text := "kind: " + c.kind + ", spec: {" + c.spec + "}"
			err := CheckAlone(declare("apps/v1", text), standIns)
			if c.kind == "Widget" {
				err = CheckAgainst(crd, declare("example.com/v1", text), standIns)
			}
			if c.want == "" || standIns && !c.isAboutAName {
				assert.NoError(t, err, c.spec)
			} else {
				assert.ErrorContains(t, err, c.want)
			}
		}
	}
}
