package accept

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestFirstGuessIsTheValueThatAPersonWouldChange(t *testing.T) {
	parse := func(text string) (object fields.Object) {
		require.NoError(t, yaml.Unmarshal([]byte(text), &object))
		return object
	}
	values := parse(`{replicaCount: 1, autoscaling: {minReplicas: 2}, retries: 1, image: {repository: web, tag: ""},
		logLevel: info, zone: eu,
		resources: {}, podAnnotations: {}, extraEnv: [], service: {enabled: true}, metrics: {enabled: true}}`)
	for _, c := range []struct{ declared, wanted, want string }{
		{"replicas: 1", "replicas: 4", "replicaCount: 4"},
		{"image: 'web:1'", "image: 'web:1.10'", `image: {tag: "1.10"}`},
		{"image: 'web:1'", "image: 'other:1'", "image: {repository: other}"},
		{"args: {a: --zone=eu}", "args: {a: --zone=us}", "zone: us"},
		{"env: [{name: LOG_LEVEL, value: info}]", "env: [{name: LOG_LEVEL, value: debug}]", "logLevel: debug"},
		{"env: [{name: A, value: a}]", "env: [{name: A, value: a}, {name: B, value: b}]", "extraEnv: [{name: B, value: b}]"},
		{"resources: {}", "resources: {limits: {cpu: 1}}", "resources: {limits: {cpu: 1}}"},
		{"annotations: {own: a}", "annotations: {own: a, new: b}", "podAnnotations: {new: b}"},
		{"a: b", "", "service: {enabled: false}"},
	} {
		guesses := Guesses(values, Subject{ID: resource.ID{Kind: "Service"}, Declared: parse(c.declared), Wanted: parse(c.wanted)})
		require.NotEmpty(t, guesses, c.wanted)
		got, err := yaml.Marshal(with(nil, guesses[0].Keys, guesses[0].Value))
		require.NoError(t, err)
		assert.YAMLEq(t, c.want, string(got))
	}
}

func TestSettingGoesWhereItIsInForce(t *testing.T) {
	const inline = "paths:\n  - path: web # ours\n    helm: {values: {a: 1}}\n"
	repository := fstest.MapFS{
		"holdfast.yaml":   {Data: []byte(inline)},
		"web/common.yaml": {Data: []byte("a: 0\nb: 1 # why\n")}, "web/prod.yaml": {Data: []byte("# None")},
	}
	settings := config.Path{Path: "web", Helm: config.Helm{ValuesFiles: []string{"common.yaml", "prod.yaml"}}}
	for key, want := range map[string]Files{
		"a": {"holdfast.yaml": []byte("paths:\n  - path: web # ours\n    helm: {values: {a: 2}}\n")},
		"b": {"web/common.yaml": []byte("a: 0\nb: 2 # why\n")},
		"c": {"web/prod.yaml": []byte("# None\nc: 2\n")},
	} {
		setting := Setting{Keys: []string{key}, Value: int64(2)}
		ways, err := Rank(repository, Places(repository, settings, "holdfast.yaml", nil), setting)[0].Edits(repository, setting)
		require.NoError(t, err)
		assert.Equal(t, want, ways[0])
	}
}
