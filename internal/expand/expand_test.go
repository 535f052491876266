package expand

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	os.Exit(m.Run())
}

type files = map[string]string

func ks(name, folder string, more ...string) string {
	spec := append(more, "prune: true, path: "+folder, "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}")
	return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %q, namespace: x}, "+
		"spec: {%s}}\n---\n", name, strings.Join(spec, ", "))
}

func values(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: x}, data: {%s}}\n---\n", name, data)
}

// expanded reads a repository whose root is the folder root, with more lines in its configuration.
func expanded(t *testing.T, more string, content files, known ...config.Path) map[string]config.Path {
	return expandedBy(t, &Expander{}, more, content, known...)
}

// expandedBy takes the files for the newest commit.
func expandedBy(t *testing.T, e *Expander, more string, content files, known ...config.Path) map[string]config.Path {
	dir := t.TempDir()
	content[config.DefaultFile], content["leaf/a.yaml"] = "paths:\n- path: root\n  expand: true\n"+more, values("leaf", "")
	for name, text := range content {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	snapshot, err := source.WorkTree(dir, source.Limits{})
	require.NoError(t, err)
	written, err := config.Load(snapshot, "")
	require.NoError(t, err)
	renderer := render.New(render.Options{Offline: true})
	defer renderer.Close()
	tree, err := e.Expand(t.Context(), Input{
		Snapshot: snapshot, Config: written, Renderer: renderer, Known: known, Following: true, URLs: []string{"https://git.example/r"},
		Render: func(ctx context.Context, t *desired.Target) (render.Result, error) {
			return renderer.Render(ctx, snapshot, t.Request)
		},
	})
	require.NoError(t, err)
	paths := map[string]config.Path{}
	for _, p := range tree.Paths {
		paths[strings.TrimPrefix(p.Path, "ks:x/")] = p
	}
	return paths
}

func TestEachFaultFailsOnlyThePathAtFault(t *testing.T) {
	const from = "postBuild: {substituteFrom: [{kind: ConfigMap, name: v}]}"
	for name, test := range map[string]struct {
		files files
		// want has every path, with a part of its error.
		want map[string]string
	}{
		"a root's own unit is no child, and its variables apply": {
			files{"root/a.yaml": ks("own", "./root/", from) + values("v", "NAME: web") + ks("${NAME}", "leaf", "dependsOn: [{name: own}]")},
			map[string]string{"root": "", "web": ""},
		},
		"a sibling declares the variables": {
			files{
				"root/a.yaml": ks("a", "a", from) + ks("b", "b"), "a/a.yaml": ks("${NAME}", "leaf"), "b/a.yaml": values("v", "NAME: web"),
			},
			map[string]string{"root": "", "a": "", "b": "", "web": ""},
		},
		"a child declares itself": {
			files{"root/a.yaml": ks("a", "a"), "a/a.yaml": ks("a", "a")}, map[string]string{"root": "", "a": ""},
		},
		"a variable grows with each render": {
			files{"root/a.yaml": ks("a", "a", from), "a/a.yaml": values("v", `NAME: "x${NAME}"`)},
			map[string]string{"root": "", "a": "keeps changing"},
		},
		"a root's own Kustomization is not supported": {
			files{"root/a.yaml": ks("own", "./root/", "patchesStrategicMerge: []") + ks("web", "leaf")},
			map[string]string{"root": "patchesStrategicMerge", "web": "since root cannot be read"},
		},
		"a root's own Application is not supported": {
			files{"root/a.yaml": ks("web", "leaf") + "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: own}, " +
				"spec: {destination: {name: in-cluster}, source: {repoURL: 'https://git.example/r', path: root, odd: 1}}}"},
			map[string]string{"root": "spec.source.odd", "web": "since root cannot be read"},
		},
		"a team names a long text too often": {
			files{
				"root/a.yaml": ks("team", "team", "serviceAccountName: team") + ks("z", "z", "serviceAccountName: z"),
				"team/a.yaml": values("v", "A: "+strings.Repeat("a", 900_000)) + ks("fat", "leaf",
					"postBuild: {substituteFrom: ["+strings.Repeat("{kind: ConfigMap, name: v},", 400)+"]}"),
				"z/a.yaml": ks("web", "leaf"),
			},
			map[string]string{"root": "", "team": "", "fat": "256 MiB", "z": "", "web": ""},
		},
		"values have aliases that give too much": {
			files{"root/a.yaml": values("v", "values.yaml: '{a: &a "+strings.Repeat("a", 100_000)+
				", b: ["+strings.Repeat("*a,", 2000)+"]}'") +
				"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: fat, namespace: x}, spec: {" +
				"valuesFrom: [{kind: ConfigMap, name: v}], chart: {spec: {chart: leaf, " +
				"sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}}}"},
			map[string]string{"root": "", "hr:x/fat": "aliases"},
		},
		"two declarations differ": {
			files{"root/a.yaml": ks("a", "a") + ks("web", "leaf"), "a/a.yaml": ks("web", "leaf", "force: true")},
			map[string]string{"root": "", "a": "", "web": "also declared"},
		},
		"a team declares the name of another's child": {
			files{
				"root/a.yaml": ks("team", "team", "serviceAccountName: team") + ks("z", "z"),
				"team/a.yaml": ks("web", "leaf", "force: true"), "z/a.yaml": ks("y", "y"), "y/a.yaml": ks("web", "leaf"),
			},
			map[string]string{"root": "", "team": "other rights", "z": "", "y": "", "web": ""},
		},
		"dependencies are missing or form a cycle": {
			files{"root/a.yaml": ks("a", "leaf", "dependsOn: [{name: b}]") + ks("b", "leaf", "dependsOn: [{name: a}]") +
				ks("c", "leaf", "dependsOn: [{name: gone}]") + ks("d", "leaf", "dependsOn: [{name: a}]")},
			map[string]string{"root": "", "a": "cycle", "b": "cycle", "c": "nothing declares", "d": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			paths := expanded(t, "", test.files)
			assert.Len(t, paths, len(test.want))
			for name, problem := range test.want {
				require.Contains(t, paths, name)
				assert.Contains(t, paths[name].Found().Error, problem, name)
				assert.Equal(t, problem == "", paths[name].Found().Error == "", "%s: %s", name, paths[name].Found().Error)
			}
		})
	}
}

func TestSettingsComeFromTheRootThenTheObjectThenTheItems(t *testing.T) {
	paths := expanded(t, `  apply: never
  adopt: true
- {path: "ks:*", timeout: 1m}
- {path: "ks:x/apps", apply: always, timeout: 2m}
- {path: leaf, dependsOn: ["ks:x/inf*"]}
`, files{
		"root/a.yaml":  ks("apps", "apps", "dependsOn: [{name: infra}]", "force: true") + ks("infra", "infra", "wait: true"),
		"apps/a.yaml":  ks("web", "leaf", "timeout: 9m"),
		"infra/a.yaml": ks("db", "leaf"),
	})
	describe := func(name string) string {
		p := paths[name]
		return fmt.Sprint(p.Apply, " ", p.Adopt, p.Recreate, p.Timeout, p.DependsOn, p.Ancestors)
	}
	assert.Equal(t, "always true true 2m0s [ks:x/db ks:x/infra] [root]", describe("apps"))
	assert.Equal(t, "always true false 1m0s [ks:x/db ks:x/infra] [root ks:x/apps]", describe("web"))
	assert.Equal(t, "never true false 1m0s [] [root ks:x/infra]", describe("db"))
	assert.Equal(t, []string{"ks:x/db", "ks:x/infra"}, paths["leaf"].DependsOn)
}

func TestOnlyTheChildrenOfAPathThatFailsAreKept(t *testing.T) {
	known := func(name string, ancestors ...string) config.Path {
		below := config.ExpandSettings{Parent: ancestors[len(ancestors)-1], Ancestors: ancestors}
		return config.Path{Path: "ks:x/" + name, ExpandSettings: below}
	}
	paths := expanded(t, "", files{"root/a.yaml": ks("bad", "bad") + ks("good", "leaf"), "bad/a.yaml": "kind: ["},
		known("kept", "root", "ks:x/bad", "ks:x/unstored"), known("gone", "root", "ks:x/good"), known("orphan", "root", "ks:x/removed"))
	assert.Contains(t, paths["kept"].Found().Error, "since ks:x/bad cannot be read")
	assert.Len(t, paths, 4)
}

func TestAParentThatFailsLiftsNoLimitFromItsChildren(t *testing.T) {
	const account, typo = "serviceAccountName: team", "intervall: 1m"
	web := ks("web", "leaf")
	for name, test := range map[string]struct {
		before, after string
		goesOn        bool
	}{
		"a child's account":    {ks("a", "a", account), ks("a", "a", account, typo), false},
		"a child's suspension": {ks("a", "a", "suspend: true"), ks("a", "a", "suspend: true", typo), false},
		"a root's account":     {ks("own", "root", account) + web, "kind: [", false},
		"a root's suspension":  {ks("own", "root", "suspend: true") + web, "kind: [", false},
		"no limit":             {ks("own", "root") + web, "kind: [", true},
	} {
		t.Run(name, func(t *testing.T) {
			e := &Expander{}
			before := expandedBy(t, e, "", files{"root/a.yaml": test.before, "a/a.yaml": web})["web"]
			require.Empty(t, before.Found().Error)
			after := expandedBy(t, e, "", files{"root/a.yaml": test.after, "a/a.yaml": web}, before)
			assert.NotContains(t, after, "own")
			assert.Equal(t, []any{before.ServiceAccount, before.Apply}, []any{after["web"].ServiceAccount, after["web"].Apply})
			if test.goesOn {
				assert.Empty(t, after["web"].Found().Error)
			}
		})
	}
}

func TestAPatternOverLinksThatLoopEnds(t *testing.T) {
	dir := t.TempDir()
	for i := range 100 {
		require.NoError(t, os.Symlink(".", filepath.Join(dir, fmt.Sprint(i))))
	}
	snapshot, err := source.WorkTree(dir, source.Limits{})
	require.NoError(t, err)
	w := &world{}
	_, err = fs.Glob(&listed{Snapshot: snapshot, world: w}, strings.Repeat("*/", 25)+"z")
	require.NoError(t, err)
	assert.ErrorIs(t, w.unanswered, errTooManyNames)
}

func TestSpellingsOfOneRepository(t *testing.T) {
	groups := [][]string{
		{
			"https://github.com/Org/Repo", "git@github.com:org/repo.git", "ssh://git@ssh.github.com:443/org/repo",
			"http://u:p@GitHub.com/org/repo.git/",
		},
		{"https://github.com/org/repo2"},
		{"https://git.example.com/scm/p/r.git", "ssh://git@git.example.com:7999/p/r.git"},
		{"https://dev.azure.com/o/p/_git/r", "git@ssh.dev.azure.com:v3/o/p/r"},
		{"http://127.0.0.1:1/r.git"},
		{"http://127.0.0.1:2/r.git"},
		{"/srv/r.git", "file:///srv/r"},
	}
	for i, group := range groups {
		for j, others := range groups {
			for _, a := range group {
				for _, b := range others {
					assert.Equal(t, i == j, addressOf(a).isSameAs(addressOf(b)), "%s %s", a, b)
				}
			}
		}
	}
	assert.False(t, addressOf("").isSameAs(addressOf("")))
}
