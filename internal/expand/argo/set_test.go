package argo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

func setWorld(t *testing.T) world {
	w := declaring(
		argoSecret(t, "cluster", "env: prod", "name: Home_1, server: HERE"),
		argoSecret(t, "cluster", "env: test", "name: edge, server: 'https://edge.example.com'"))
	w.files = map[string]string{
		"apps/web/a.yaml": "", "apps/My_DB/deep/a.yaml": "", "apps/old/a.yaml": "", "apps/.hidden/a.yaml": "", "apps/file.yaml": "",
		"envs/a/config.json":   `{"name": "a", "size": {"min": 1}, "tags": ["x"], "items": [{"item": "i"}, {"item": "j"}]}`,
		"envs/b/c/config.json": `[{"name": "b", "size": {"min": 2}, "tags": ["y"]}, {"name": "c", "size": {"min": 3}, "tags": ["z"]}]`,
		"bomb.yaml":            "a: &a " + strings.Repeat("x", 1<<18) + "\nb: [" + strings.Repeat("*a,", 1000) + "]",
	}
	return w
}

// readSetWith reads an ApplicationSet whose Applications have the text as the name of their release.
func (w world) readSetWith(t *testing.T, name, text, spec string) unit.Reading {
	t.Helper()
	return Reader{}.Read(argoObject(t, "ApplicationSet", "argocd/all", fmt.Sprintf(
		`template: {metadata: {name: %q, namespace: lost}, spec: {%s source: {repoURL: OURS, path: web, helm: {releaseName: %q}}}}, %s`,
		name, toShop, text, spec)), w)
}

func summary(reading unit.Reading) string {
	var parts []string
	for _, u := range reading.Units {
		parts = append(parts, strings.TrimPrefix(u.Name, "app:argocd/")+"="+u.Settings.Helm.ReleaseName)
		if u.Err != nil {
			parts = append(parts, u.Err.Error())
		}
	}
	return strings.Join(parts, " | ")
}

func TestGenerators(t *testing.T) {
	const (
		folders = `git: {repoURL: OURS, directories: [{path: apps/old, exclude: true}, {path: "apps/*"}]}`
		files   = `git: {repoURL: OURS, files: [{path: "envs/*/config.json"}]}`
	)
	for _, c := range []struct {
		generator string
		// old and new hold the templates of the name and of a text, in each style.
		old, new [2]string
		want     string
	}{
		{
			`list: {elements: [{name: a, values: {v: x}}], elementsYaml: "[{name: b, values.v: z, values: {v: z}}]"}`,
			[2]string{"{{name}}", "{{ values.v }}"}, [2]string{"{{.name}}", "{{.values.v}}"}, "a=x | b=z",
		},
		{
			folders, [2]string{"{{path.basenameNormalized}}", "{{path}} {{path[0]}} {{path.basename}}"},
			[2]string{"{{.path.basenameNormalized}}", "{{.path.path}} {{index .path.segments 0}} {{.path.basename}}"},
			"my-db=apps/My_DB apps My_DB | web=apps/web apps web",
		},
		{
			files, [2]string{"{{name}}", "{{size.min}} {{tags.0}} {{path}} {{path.filename}}"},
			[2]string{"{{.name}}", "{{.size.min}} {{first .tags}} {{.path.path}} {{.path.filename}}"},
			"a=1 x envs/a config.json | b=2 y envs/b/c config.json | c=3 z envs/b/c config.json",
		},
		{
			files + `, selector: {matchExpressions: [{key: size.min, operator: NotIn, values: ["1", "3"]}]}`,
			[2]string{"{{name}}", "x"}, [2]string{"{{.name}}", "x"}, "b=x",
		},
		{
			`clusters: {selector: {matchLabels: {env: prod}}, values: {v: x}}`,
			[2]string{"{{nameNormalized}}", "{{metadata.labels.env}} {{metadata.annotations.note}} {{values.v}}"},
			[2]string{"{{.nameNormalized}}", `{{.metadata.labels.env}} {{range .metadata.annotations}}{{.}}{{end}} {{.values.v}}`},
			"home-1=prod hi x",
		},
		{
			`matrix: {generators: [{git: {repoURL: OURS, pathParamPrefix: app, directories: [{path: apps/web}]}}, {` + files + `}]}`,
			[2]string{"{{app.path.basename}}-{{name}}", "{{path.basename}}"},
			[2]string{"{{.app.path.basename}}-{{.name}}", "{{.path.basename}}"},
			"web-a=a | web-b=c | web-c=c",
		},
		{
			`merge: {mergeKeys: [name], generators: [
				{list: {elements: [{name: a, v: base}, {name: b, v: base}]}}, {list: {elements: [{name: b, v: top}, {name: c, v: top}]}}]}`,
			[2]string{"{{name}}", "{{v}}"}, [2]string{"{{.name}}", "{{.v}}"}, "a=base | b=top",
		},
		{
			`list: {elements: [{name: a}], template: {metadata: {}, spec: {project: "", source: {repoURL: "", helm: {releaseName: own}}}}}`,
			[2]string{"{{name}}", "x"}, [2]string{"{{.name}}", "x"}, "a=own",
		},
	} {
		spec := "generators: [{" + c.generator + "}]"
		assert.Equal(t, c.want, summary(setWorld(t).readSetWith(t, c.old[0], c.old[1], spec)), c.generator)
		assert.Equal(t, c.want, summary(setWorld(t).readSetWith(t, c.new[0], c.new[1], spec+", goTemplate: true")), c.generator)
	}
}

func TestAMatrixFillsItsSecondGenerator(t *testing.T) {
	const first = `goTemplate: true, goTemplateOptions: [missingkey=error],
		generators: [{matrix: {generators: [{git: {repoURL: OURS, files: [{path: envs/a}], values: {first: "{{.name}}"}}}, `
	assert.Equal(t, "i=a | j=a", summary(setWorld(t).readSetWith(t, "{{.item}}", "{{.values.first}}",
		first+`{list: {elementsYaml: "{{toJson .items}}"}}]}}]`)))
	assert.Equal(t, "a=a a home-1", summary(setWorld(t).readSetWith(t, "{{.name}}", "{{.values.first}} {{.values.outer}} {{.values.own}}",
		first+`{clusters: {selector: {matchLabels: {env: prod}}, values: {outer: "{{.name}}", own: "{{.nameNormalized}}"}}}]}}]`)))
}

func TestTheClustersGenerator(t *testing.T) {
	const selecting = "generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]"
	assert.Equal(t, "in-cluster={{other}}", summary(world{}.readSetWith(t, "{{name}}", "{{other}}", "generators: [{clusters: {}}]")))
	assert.Equal(t, "in-cluster=x", summary(world{labels: map[string]string{"env": "prod"}}.readSetWith(t, "{{name}}", "x", selecting)))
	none := world{}.readSetWith(t, "{{name}}", "x", selecting)
	assert.Empty(t, none.Units)
	assert.Len(t, none.Notes, 1)
	assert.Equal(t, "all=Home_1,edge,", summary(setWorld(t).readSetWith(t, "all", "{{range .clusters}}{{.name}},{{end}}",
		"goTemplate: true, generators: [{clusters: {flatList: true}}]")))

	units := Reader{}.Read(argoObject(t, "ApplicationSet", "argocd/all", `generators: [{clusters: {}}],
		template: {metadata: {name: "{{nameNormalized}}"}, spec: {`+fromWeb+`destination: {server: "{{server}}"}}}`), setWorld(t)).Units
	require.Len(t, units, 2)
	assert.Equal(t, []bool{false, true}, []bool{units[0].Elsewhere, units[1].Elsewhere})
}

func TestATemplatePatchCannotChangeTheProject(t *testing.T) {
	units := world{}.readSetWith(t, "{{.name}}", "x", `goTemplate: true,
		generators: [{list: {elements: [{name: a, auto: true}, {name: b, auto: false}]}}],
		templatePatch: "{{if .auto}}spec: {project: other, syncPolicy: {automated: {} } }{{end}}"`).Units
	require.Len(t, units, 2)
	require.NoError(t, units[0].Err)
	assert.Equal(t, []config.Apply{config.ApplyAlways, config.ApplyNever}, []config.Apply{units[0].Settings.Apply, units[1].Settings.Apply})
}

func TestWhatCannotBeListedStandsAsOneUnit(t *testing.T) {
	const one = "{list: {elements: [{name: a}]}}"
	many := "{list: {elements: [" + strings.Repeat("{a: b},", 80) + "]}}"
	for spec, want := range map[string]string{
		"generators: []":                                                    "spec.generators is empty",
		"generators: [{pullRequest: {}}]":                                   "spec.generators[0].pullRequest is not supported",
		"generators: [{git: {}, clusters: {}}]":                             "has 2 generators",
		"generators: [{matrix: {generators: [" + one + ", {plugin: {}}]}}]": "matrix.generators[1].plugin is not supported",
		"generators: [{matrix: {generators: [" + one + ", {list: {elements: [{name: b}]}}]}}]": `"name" different values`,
		"generators: [{matrix: {generators: [" + many + ", " + many + "]}}]":                   "more than 5000",
		"generators: [{merge: {mergeKeys: [a], generators: [" + many + ", " + one + "]}}]":     "twice",
		"generators: [{list: {elements: [{name: 1}]}}]":                                        "elements[0].name is not a text",
		"generators: [{list: {elements: [{name: A/b}]}}]":                                      `gives the name "A/b"`,
		"generators: [{git: {repoURL: OURS, files: [{path: bomb.yaml}]}}]":                     "aliases expand",
		"generators: [{clusters: {selector: {matchExpressions: [{key: a, operator: Near}]}}}]": "Near",
		"generators: [" + one + "], strategy: {type: RollingSync}":                             "RollingSync",
		"generators: [" + one + "], syncPolicy: {applicationsSync: create-only}":               "create-only",
		"generators: [" + one + "], goTemplateOptions: [strict]":                               "goTemplateOptions",
		"generators: [" + one + "], goTemplate: true":                                          `function "name" not defined`,
		"generators: [{list: {elements: [{name: " + strings.Repeat("x", 1<<20) + "}]}}]":       "more than 64 MiB",
	} {
		units := setWorld(t).readSetWith(t, "{{name}}", strings.Repeat("{{name}}", 100), spec).Units
		require.Len(t, units, 1, want)
		assert.Equal(t, "appset:argocd/all", units[0].Name)
		assert.True(t, units[0].Partial)
		assert.ErrorContains(t, units[0].Err, want)
	}

	units := world{}.readSetWith(t, "{{name}}", "x",
		"generators: ["+one+", {git: {repoURL: 'https://u:p@git.example.com/other', directories: [{path: '*'}]}}, "+one+"]").Units
	require.Len(t, units, 2)
	require.ErrorContains(t, units[0].Err, "have this name")
	require.NoError(t, units[1].Err)
	assert.Equal(t, []string{"https://git.example.com/other"}, units[1].Needs)
}
