package config

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const example = `version: 1
defaults:
  notify: [status]
paths:
  - path: infra/network
    drift: block
  - path: apps/*
    drift: revert
    ignoreFields:
      - spec.replicas
      - {kind: Deployment, name: web, fields: ['spec.containers[app].image']}
    dependsOn: [infra/network]
  - path: apps/web
    drift: off
    apply: once
    revertAfter: poll
    ignoreManagers: [autoscaler]
    showValues: never
    adopt: true
    prune: always
    pruneLimit: 20%
    recreate: true
    wait: false
    timeout: 90s
    namespace: shop
    serviceAccount: shop/deployer
    type: plain
`

func repository(config string) fstest.MapFS {
	return fstest.MapFS{
		DefaultFile:            {Data: []byte(config)},
		"apps/README.md":       {},
		"apps/.hidden/a.yaml":  {},
		"apps/api/a.yaml":      {},
		"apps/web/a.yaml":      {},
		"infra/network/a.yaml": {},
	}
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Load(repository(text), "")
	require.NoError(t, err)
	return config
}

func names(config *Config) []string {
	var names []string
	for _, p := range config.Paths {
		names = append(names, p.Path)
	}
	return names
}

func TestEveryKeyIsReadAndInherited(t *testing.T) {
	config := mustLoad(t, example)
	require.Equal(t, []string{"apps/api", "apps/web", "infra/network"}, names(config))
	assert.Equal(t, Path{
		Path: "apps/web", Drift: DriftOff, Apply: ApplyOnce,
		DriftSettings: DriftSettings{
			Notify: []Channel{ChannelStatus}, RevertAfter: RevertAfter{Poll: true},
			IgnoreManagers: []string{"autoscaler"}, ShowValues: ShowNever,
			IgnoreFields: []IgnoreRule{
				{Fields: []fields.Pattern{fields.MustPattern("spec.replicas")}},
				{Kind: "Deployment", Name: "web", Fields: []fields.Pattern{fields.MustPattern("spec.containers[app].image")}},
			},
		},
		GuardSettings: GuardSettings{Adopt: true, Prune: PruneAlways, PruneLimit: 20, Recreate: true},
		Timeout:       90 * time.Second, Namespace: "shop",
		ServiceAccount: ServiceAccount{"shop", "deployer"}, Type: TypePlain, DependsOn: []string{"infra/network"},
	}, config.Paths[1])
	assert.Equal(t, DriftRevert, config.Paths[0].Drift)

	network := Defaults("infra/network")
	network.Drift, network.Notify = DriftBlock, []Channel{ChannelStatus}
	assert.Equal(t, network, config.Paths[2])
}

func TestOrdinarySpellingsGiveTheSameResult(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	require.NoError(t, err)
	swap := func(old, with string) string {
		require.Contains(t, example, old)
		return strings.ReplaceAll(example, old, with)
	}
	for name, text := range map[string]string{
		"CRLF":             swap("\n", "\r\n"),
		"BOM":              "\uFEFF" + example,
		"UTF-16":           utf16,
		"empty documents":  "---\n# nothing\n---\n" + example + "---\n",
		"capital":          swap("revert\n", "Revert\n"),
		"off as false":     swap("drift: off", "drift: false"),
		"dot and slash":    swap("apps/web", "./apps/web/"),
		"backslash":        swap("apps/", `apps\`),
		"bare percentage":  swap("20%", "20"),
		"yes":              swap("true", "yes"),
		"one for a list":   swap("[infra/network]", "infra/network"),
		"anchor and merge": "x-strict: &strict {drift: block}\n" + swap("drift: block", "<<: *strict"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, mustLoad(t, example), mustLoad(t, text)) })
	}
}

func TestTheMoreSpecificEntryWinsInEitherOrder(t *testing.T) {
	config := mustLoad(t, `paths:
- {path: apps/web, drift: off}
- {path: apps/a*, drift: block}
- {path: apps/*, drift: revert, revertAfter: 1m}`)
	assert.Equal(t, DriftBlock, config.Paths[0].Drift)
	assert.Equal(t, DriftOff, config.Paths[1].Drift)
	assert.Equal(t, time.Minute, config.Paths[1].RevertAfter.Delay)
}

func TestAMissingFolderIsAPathAndAnEmptyPatternIsANote(t *testing.T) {
	config := mustLoad(t, "paths:\n- {path: gone, dependsOn: teams/*}\n- teams/*")
	assert.Equal(t, []string{"gone"}, names(config))
	assert.Equal(t, []string{`holdfast.yaml:3: "teams/*" matches no folder`}, config.Notes)
}

func TestPatternsKeepSubmodulesAndBrokenLinks(t *testing.T) {
	repo := repository("paths: [apps/*]")
	repo["apps/module"] = &fstest.MapFile{Mode: fs.ModeIrregular}
	repo["apps/broken"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("gone")}
	repo["apps/notes"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("README.md")}
	config, err := Load(repo, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"apps/api", "apps/broken", "apps/module", "apps/web"}, names(config))
}

func TestAnInheritedDependencyOnItselfIsDropped(t *testing.T) {
	config := mustLoad(t, `defaults: {dependsOn: [infra/network]}
paths: [infra/network, apps/*, {path: apps/web, dependsOn: ["*/*"]}]`)
	assert.Equal(t, []string{"infra/network"}, config.Paths[0].DependsOn)
	assert.Equal(t, []string{"apps/api", "infra/network"}, config.Paths[1].DependsOn)
	assert.Empty(t, config.Paths[2].DependsOn)
}

func TestMistakesAreNamed(t *testing.T) {
	with := func(keys string) string { return "paths:\n- {path: apps/web, " + keys + "}" }
	bomb := "x-0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"", ":1: no paths are listed"},
		{"version: 1\npaths: []", ":2: no paths are listed"},
		{"defaults: {drift: revert}", "no paths are listed"},
		{"- apps/web", "must be a mapping"},
		{"version: 2\npaths: [a]", `version "2" is not supported`},
		{"drift: revert\npaths: [a]", "move it under defaults"},
		{"paths: [a]\n---\npaths: [b]", ":3: a second YAML document"},
		{"paths: [a]\npaths: [b]", `:2: the key "paths" is already set at line 1`},
		{"paths:\n- a\n- ./a/", ":3: path \"a\" is already listed at line 2"},
		{"paths:\n- drift: off", "names no folder"},
		{"paths: [a/../../b]", "leaves the repository"},
		{"paths: [/etc]", "is not relative"},
		{`paths: ['C:\repo']`, "is not relative"},
		{"paths: [apps/**]", "uses **"},
		{"paths: ['apps/[']", "not a valid pattern"},
		{"paths: [{path: a, dependsOn: b}, {path: b, dependsOn: a}]", "cycle: a -> b -> a"},
		{bomb, "aliases expand"},
		{strings.Repeat("#", maxFileBytes+1), "larger than 1 MiB"},
		{with("dependsOn: apps/web"), "cycle: apps/web -> apps/web"},
		{with("dependsOn: app/web"), `not a configured path; list it under paths, or name another, such as "apps/web"`},
		{with("drift: "), "drift has no value"},
		{with("drift: [off]"), "where one value belongs"},
		{with("prune: true"), "write guarded, always or never"},
		{with("pruneLimit: 0.5"), "whole percentage"},
		{with("timeout: 30"), "with its unit"},
		{with("revertAfter: -1s"), "with its unit"},
		{with("serviceAccount: deployer"), "namespace/name"},
		{with("namespace: Shop"), "lower-case"},
		{with("ignoreFields: [/spec/replicas]"), "JSON pointer"},
		{with("ignoreFields: [{kind: Job}]"), "names no fields"},
		{with("ignoreFields: [{group: apps/v1, fields: spec}]"), "without its version"},
		{with("schedule: '0 0 30 2 *'"), "a cron expression that comes due"},
		{with("schedule: 'TZ=UTC'"), "a cron expression that comes due"},
		{with("schedule: 'CRON_TZ=Nowhere/City 0 3 * * *'"), "a cron expression that comes due"},
		{with("helm: {value: {a: 1}}"), `the nearest known key is "values"`},
		{with("helm: {values: [a]}"), "helm.values must be a mapping"},
		{with("helm: {repo: 'https://user:password@example.com'}"), "helm.repo is not usable"},
		{with("helm: {releaseName: Web}"), "lower-case"},
		{with("terraform: {varFiles: [/etc/passwd]}"), "relative to the path's folder"},
		{with("terraform: yes"), "terraform must be a mapping"},
		{with("clusters: 'env in prod'"), "a label selector"},
	} {
		_, err := Load(repository(c[0]), "")
		assert.ErrorContains(t, err, c[1])
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	_, err := Load(repository("paths:\n- path: apps/*\n  drfit: revert\n  wait: maybe\n"), "")
	assert.EqualError(t, err, `holdfast.yaml:3: unknown key "drfit"; the nearest known key is "drift"
holdfast.yaml:4: wait cannot be "maybe"; write true or false`)
}

func TestWithoutAFile(t *testing.T) {
	for _, files := range [][]string{{"a/b.yaml", ".ci/kustomization.yaml"}, {"kustomization.yaml", "a/kustomization.yaml"}} {
		config, err := Load(fstest.MapFS{files[0]: {}, files[1]: {}}, "")
		require.NoError(t, err)
		assert.Equal(t, []Path{Defaults(".")}, config.Paths)
	}
	for file, want := range map[string]string{
		"apps/web/kustomization.yaml": "paths:\n  - path: \"apps/web\"",
		"charts/db/Chart.yaml":        "write a holdfast.yaml",
		"holdfast.yml":                "rename this file",
		"Holdfast.YAML":               "rename this file",
	} {
		_, err := Load(fstest.MapFS{file: {}}, "")
		assert.ErrorContains(t, err, want)
	}
}

func TestANamedFileMustExist(t *testing.T) {
	repo := fstest.MapFS{"clusters/prod.yaml": {Data: []byte("paths: [apps]")}}
	config, err := Load(repo, "./clusters/prod.yaml")
	require.NoError(t, err)
	assert.Equal(t, []string{"apps"}, names(config))

	_, err = Load(repo, DefaultFile)
	assert.ErrorContains(t, err, "does not exist")
	_, err = Load(repo, "../prod.yaml")
	assert.ErrorContains(t, err, "leaves the repository")
}

func TestTheDocumentedExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(page), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	assert.Equal(t, []string{"apps/api", "apps/web", "bootstrap/certs", "infra/network"}, names(mustLoad(t, text)))
	for _, key := range pathKeys {
		assert.Contains(t, string(page), "`"+key+"`")
	}
}

// endlessTree has the same folders inside every folder, as links to "." would give.
type endlessTree struct{ fstest.MapFS }

func (e endlessTree) ReadDir(string) ([]fs.DirEntry, error) { return e.MapFS.ReadDir(".") }

func TestMatchingIsBounded(t *testing.T) {
	_, err := Load(endlessTree{repository("paths: ['" + strings.Repeat("*/", 40) + "']")}, "")
	assert.ErrorContains(t, err, "the patterns take too long to match")
}

func FuzzLoad(f *testing.F) {
	f.Add(example)
	f.Add("x-a: &a {drift: off}\npaths: [{<<: *a, path: '*/*', dependsOn: [apps/web]}]")
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Load(repository(text), "")
		if err != nil {
			require.Contains(t, err.Error(), DefaultFile)
			return
		}
		require.True(t, slices.IsSorted(names(config)))
		require.Nil(t, FindCycle(config.Paths))
		for _, p := range config.Paths {
			require.True(t, fs.ValidPath(p.Path), p.Path)
			require.Contains(t, []Drift{DriftNotify, DriftRevert, DriftBlock, DriftOff}, p.Drift)
			require.Subset(t, names(config), p.DependsOn)
		}
	})
}

func BenchmarkLoad200Paths(b *testing.B) {
	repo := repository(example)
	for i := range 200 {
		repo[fmt.Sprintf("apps/app-%d/a.yaml", i)] = &fstest.MapFile{}
	}
	for b.Loop() {
		_, err := Load(repo, "")
		require.NoError(b, err)
	}
}
