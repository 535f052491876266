package config

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachClusterGetsItsOwnPaths(t *testing.T) {
	repository := fstest.MapFS{"overlays/prod/a.yaml": {}, "overlays/test/a.yaml": {}, DefaultFile: {Data: []byte(`
paths:
  - path: home
  - {path: base, clusters: "*"}
  - {path: gpu, clusters: "holdfast.dev/cluster=eu"}
  - path: overlays/${cluster.labels.env}
    clusters: env
    dependsOn: [base, gpu, "clusters/${cluster.name}"]
    helm: {valuesFiles: [all.yaml, "${cluster.labels.example.com/zone}.yaml"]}
  - {path: "clusters/${cluster.name}", clusters: "*"}
`)}}
	load := func(cluster Cluster) (lines []string) {
		config, err := LoadFor(repository, "", cluster)
		require.NoError(t, err)
		for _, p := range config.Paths {
			lines = append(lines, fmt.Sprintf("%s %v %v %t", p.Path, p.DependsOn, p.Helm.ValuesFiles, p.IsShared()))
		}
		return lines
	}
	labels := map[string]string{"env": "prod", "example.com/zone": "a"}
	assert.Equal(t, []string{"base [] [] true", "clusters/hub [] [] false", "home [] [] false"}, load(Cluster{Name: "hub"}))
	assert.Equal(t, []string{"base [] [] true", "clusters/eu [] [] false",
		"gpu [] [] false", "overlays/prod [base clusters/eu gpu] [all.yaml a.yaml] true"},
		load(Cluster{Name: "eu", Labels: labels, Member: true}))
	assert.Contains(t, load(Cluster{Name: "us", Labels: labels, Member: true}), "overlays/prod [base clusters/us] [all.yaml a.yaml] true")
	assert.Contains(t, load(Cluster{}), "overlays/test [base gpu] [all.yaml] true")
	assert.Empty(t, load(Cluster{Name: "hub", Idle: true}))

	_, err := LoadFor(repository, "", Cluster{Name: "us", Labels: map[string]string{"env": "prod"}})
	assert.ErrorContains(t, err, "${cluster.labels.example.com/zone} is undefined")
	_, err = LoadFor(repository, "", Cluster{Name: "us", Labels: map[string]string{"env": ""}})
	assert.ErrorContains(t, err, "holdfast.yaml:6: ${cluster.labels.env} is undefined")
}

func TestOnlyVariablesOfTheClusterAreReplaced(t *testing.T) {
	text, err := Cluster{Name: "eu"}.Substitute("${cluster.name} $${cluster.name} ${HOME} $cluster.name")
	require.NoError(t, err)
	assert.Equal(t, "eu ${cluster.name} ${HOME} $cluster.name", text)
	_, err = Cluster{Name: "eu"}.Substitute("${cluster.nmae}")
	assert.ErrorContains(t, err, "is no variable")
}

func TestPathsOfTwoClustersCorrespondByWhatIsNoVariable(t *testing.T) {
	const template = "clusters/${cluster.name}/*"
	p := Path{Path: "clusters/a/web", Template: template}
	assert.True(t, p.Corresponds("clusters/b/web", template))
	assert.True(t, p.Corresponds("clusters/a/web", ""))
	assert.False(t, p.Corresponds("clusters/b/api", template))
	assert.False(t, p.Corresponds("clusters/b/web", ""))
}
