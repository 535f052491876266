package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func TestAcceptChangesTheValueOfAChartOrNamesTheTemplate(t *testing.T) {
	e := New(t)
	github := startGitHub(e)
	template := func(name, value string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-" + name + "\ndata:\n  value: " + value + "\n"
	}
	revision := e.Commit(Files{
		"holdfast.yaml": Config("path: web, notify: [], helm: {chart: ../chart, values: {level: warn}}",
			"path: cluster, notify: [], expand: true"),
		"chart/Chart.yaml":            "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/values.yaml":           "level: info\nimage: {tag: '1'}\nother: fixed\n",
		"chart/templates/level.yaml":  template("level", "{{ .Values.level }}"),
		"chart/templates/image.yaml":  template("image", "web:{{ .Values.image.tag }}"),
		"chart/templates/worker.yaml": template("worker", "worker:{{ .Values.image.tag }}"),
		"chart/templates/fixed.yaml":  template("fixed", "fixed"),
		"cluster/release.yaml": fluxObject("HelmRelease", "flux",
			"chart: {spec: {chart: chart, "+fluxOwnSource+"}}"),
	})
	e.Start()
	e.AwaitReady(revision)
	awaitDrifted := func(name string, count int) {
		e.AwaitPath(name, func(c *assert.CollectT, path status.Path) { assert.Len(c, path.Drifted, count) })
	}
	for name, value := range map[string]string{"level": "debug", "image": "web:1.10", "worker": "worker:1.10", "fixed": "hand"} {
		setValue(e, "web-"+name, value)
	}
	awaitDrifted("web", 4)
	assert.Contains(t, e.Holdfast("accept", "web", "configmap/web-image").Stderr,
		"image.tag may account for it, but that would also change")

	result := e.Holdfast("accept", "web")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "the template chart/templates/fixed.yaml holds data.value")
	p := proposed(e, github)
	assert.Equal(t, []string{"holdfast.yaml", "web/values.yaml"}, strings.Fields(git(e, "diff", "--name-only", "main", p.head)))
	e.AwaitReady(p.merge())
	awaitDrifted("web", 1)
	assert.Equal(t, "worker:1.10", e.Field("configmap/web-worker", ".data.value"))

	child := e.Expand("hr:$NS/flux")
	setValue(e, "flux-level", "debug")
	awaitDrifted(child, 1)
	e.Succeed("accept", child)
	p = proposed(e, github)
	assert.Equal(t, "cluster/release.yaml", git(e, "diff", "--name-only", "main", p.head))
	e.AwaitReady(p.merge())
	awaitDrifted(child, 0)
	assert.Equal(t, "debug", e.Field("configmap/flux-level", ".data.value"))
}
