package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const schemaFile = "../../holdfast.schema.json"

type schemaProperty struct {
	Enum    []json.RawMessage `json:"enum"`
	Default json.RawMessage   `json:"default"`
}

func schemaProperties(t *testing.T, definition string) map[string]schemaProperty {
	var schema struct {
		Definitions map[string]struct {
			Properties map[string]schemaProperty `json:"properties"`
		} `json:"definitions"`
	}
	data, err := os.ReadFile(schemaFile)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &schema))
	return schema.Definitions[definition].Properties
}

func schemaChecker(t *testing.T) func(text string) error {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	require.NoError(t, err)
	return func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		require.NoError(t, err, text)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		require.NoError(t, err)
		return schema.Validate(document)
	}
}

func fileWithKeys(keys string) string { return "paths: [{path: a, " + keys + "}, b]" }

func loadAlone(text string) (*Config, error) {
	return Load(fstest.MapFS{DefaultFile: {Data: []byte(text)}}, "")
}

func TestSchemaHasTheKeysOfTheParser(t *testing.T) {
	for definition, keys := range map[string][]string{
		"settings": pathKeys, "helm": slices.Collect(maps.Keys(helmReaders)), "terraform": slices.Collect(maps.Keys(terraformReaders)),
	} {
		assert.ElementsMatch(t, keys, slices.Collect(maps.Keys(schemaProperties(t, definition))), definition)
	}
}

func TestSchemaHasTheChoicesAndDefaultsOfTheParser(t *testing.T) {
	for key, property := range schemaProperties(t, "settings") {
		if property.Default != nil {
			config, err := loadAlone(fileWithKeys(key + ": " + string(property.Default)))
			require.NoError(t, err)
			assert.Equal(t, Defaults("a"), config.Paths[0], key)
		}
		if property.Enum == nil {
			continue
		}
		// The parser's refusal lists all that it takes.
		_, err := loadAlone(fileWithKeys(key + ": wrong"))
		require.Error(t, err)
		_, offered, _ := strings.Cut(err.Error(), "; write ")
		var choices []string
		for _, choice := range property.Enum {
			if word, quoted := strings.CutPrefix(string(choice), `"`); quoted {
				choices = append(choices, strings.TrimSuffix(word, `"`))
			}
		}
		assert.ElementsMatch(t, regexp.MustCompile(`, | or `).Split(offered, -1), choices, key)
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	check := schemaChecker(t)
	files := map[string]bool{
		"{version: 1, defaults: {drift: revert}, paths: [apps/*]}": true,
		"{x-a: &a {drift: block}, paths: [{path: a, <<: *a}]}":     true,
		"{version: 2, paths: [a]}":                                 false,
		"{defaults: {path: a}, paths: [a]}":                        false,
		"{drift: revert, paths: [a]}":                              false,
		"version: 1":                                               false,
		"paths: []":                                                false,
		"paths: [{drift: revert}]":                                 false,
		"paths: [/a]":                                              false,
		"paths: [../a]":                                            false,
		"paths: ['a/**']":                                          false,
	}
	for _, keys := range []string{
		"drift: off", "notify: []", "notify: chat", "revertAfter: poll",
		"revertAfter: 0", "revertAfter: 1h30m", "pruneLimit: 100", "pruneLimit: 0%",
		"timeout: 1.5m", "wait: no", "namespace: a-1", "serviceAccount: a/b.c",
		"schedule: '@daily'", "schedule: null", "dependsOn: b", "dependsOn: []",
		"labels: [drift, 'team: shop']", "labels: []", "assignees: '@shop-oncall'",
		"ignoreFields: spec.replicas",
		"ignoreFields: [a.b, {group: apps, kind: K, namespace: ns, name: 'w-*', fields: [a]}]", "ignoreManagers: [a]",
		"clusters: '*'", "clusters: env=prod", "clusters: '*', waves: [env=dev, env=prod]", "substitute: true", "helm: null",
		"helm: {repo: 'oci://example.com/c', chart: c, version: 1.2, releaseName: r, " +
			"valuesFiles: [../v.yaml], values: {a: 1}, generation: 2, certificateGeneration: b}",
		"terraform: {workspace: w, varFiles: [a], backendConfig: b, include: [../c]}",
		"onFailure: rollback", "windows: []", "windows: {allow: '@daily', for: 1h}",
		"windows: [{deny: 0 16 * * FRI, for: 64h, timeZone: Europe/Berlin}]",
	} {
		files[fileWithKeys(keys)] = true
	}
	for _, keys := range []string{
		"drfit: off", "drift: true", "notify: [mail]", "revertAfter: 30",
		"revertAfter: -1s", "pruneLimit: 101", "pruneLimit: 101%", "timeout: 0s",
		"wait: maybe", "namespace: A", "serviceAccount: a", "schedule: ''",
		"dependsOn: [/b]", "ignoreFields: [/spec]", "ignoreFields: [{kind: K}]",
		"ignoreFields: [{kind: '*', fields: [a]}]", "ignoreFields: [{label: a, fields: [a]}]",
		"ignoreManagers: [{}]", "clusters: [a]", "waves: [[a]]",
		"substitute: 2", "helm: a", "helm: {value: {}}", "helm: {values: a}",
		"helm: {repo: 'https://u:p@example.com'}", "helm: {version: a b}",
		"helm: {releaseName: A}", "helm: {chart: /a}", "terraform: {vars: a}",
		"onFailure: retry", "windows: [a]", "windows: [{deny: '@daily'}]", "windows: [{for: 1h}]", "windows: [{deny: '@daily', for: 0s}]",
		"windows: [{deny: '@daily', allow: '@daily', for: 1h}]", "windows: [{deny: '@daily', for: 1h, zone: UTC}]",
	} {
		files[fileWithKeys(keys)] = false
	}
	for text, valid := range files {
		_, err := loadAlone(text)
		assert.Equal(t, valid, err == nil, "the parser on %s: %v", text, err)
		err = check(text)
		assert.Equal(t, valid, err == nil, "the schema on %s: %v", text, err)
	}
}

func TestSchemaAcceptsTheExamplesOfTheManual(t *testing.T) {
	check, checked := schemaChecker(t), 0
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range regexp.MustCompile("(?s)```yaml(\n.*?)```").FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(block[1], "\npaths:") {
				checked++
				assert.NoError(t, check(block[1]), page)
			}
		}
	}
	assert.Greater(t, checked, 3)
}
