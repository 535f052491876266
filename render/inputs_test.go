package render

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/source"
)

// history makes snapshots of real commits, since a work tree has no hashes.
type history struct {
	t      testing.TB
	dir    string
	remote *source.Remote
}

func newHistory(t testing.TB) history {
	h := history{t: t, dir: t.TempDir()}
	h.git("", "init", "--bare", "--initial-branch=main")
	var err error
	h.remote, err = source.Open(source.Options{URL: h.dir, CacheDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.remote.Close()) })
	return h
}

func (h history) git(input string, args ...string) {
	cmd := exec.CommandContext(h.t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin = h.dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	require.NoError(h.t, err, string(output))
}

// commit also takes the content "submodule" for one.
func (h history) commit(f files) *source.Snapshot {
	var script strings.Builder
	script.WriteString("commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n")
	for _, name := range slices.Sorted(maps.Keys(f)) {
		switch target, isLink := strings.CutPrefix(f[name], "-> "); {
		case isLink:
			fmt.Fprintf(&script, "M 120000 inline %s\ndata %d\n%s\n", name, len(target), target)
		case target == "submodule":
			fmt.Fprintf(&script, "M 160000 %s %s\n", strings.Repeat("1", 40), name)
		default:
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", name, len(target), target)
		}
	}
	h.git(script.String(), "fast-import", "--force")
	snapshot, err := h.remote.Fetch(h.t.Context())
	require.NoError(h.t, err)
	return snapshot
}

func project() files {
	return files{
		"app/kustomization.yaml": "resources: [../current, a.yaml]\n" +
			"components: [../extra]\nconfigMapGenerator: [{name: env, envs: [app.env]}]",
		"app/a.yaml":               configMap("a"),
		"app/app.env":              "A=1",
		"app/README.md":            "",
		"current":                  "-> v1",
		"v1/kustomization.yaml":    "resources: [a.yaml]",
		"v1/a.yaml":                configMap("v1"),
		"v2/kustomization.yaml":    "resources: [a.yaml]",
		"v2/a.yaml":                configMap("v2"),
		"extra/kustomization.yaml": "kind: Component\nnamePrefix: x-",
		"plain/a.yaml":             configMap("a"),
		"plain/sub/b.yaml":         "-> ../../current/a.yaml",
		"plain/nested/a.yaml":      configMap("nested"),
	}
}

var projectPaths = []Request{{Path: "app"}, {Path: "plain", Skip: []string{"plain/nested"}}, {Path: "current"}, {Path: "later"}}

func TestUnrelatedChangesLeaveInputsUnchanged(t *testing.T) {
	h, f := newHistory(t), project()
	before := h.commit(f)
	maps.Copy(f, files{"app/README.md": "new", "app/unlisted.yaml": "", "plain/README.md": "", "plain/nested/a.yaml": "", "v2/a.yaml": ""})
	after := h.commit(f)
	for _, request := range projectPaths {
		result, _ := shared.Render(t.Context(), before, request)
		assert.True(t, result.Inputs.Unchanged(after), request.Path)

		result.Inputs.record.expires = time.Now()
		assert.False(t, result.Inputs.Unchanged(after), "remote content has expired")
	}
	assert.False(t, Inputs{}.Unchanged(after))
}

func TestAFolderThatIsAsItWasHidesNoChangeThroughALink(t *testing.T) {
	for name, c := range map[string]struct{ before, after files }{
		"the target of a link in it": {
			files{"app/a.yaml": "-> ../real/a.yaml", "real/a.yaml": configMap("a")},
			files{"app/a.yaml": "-> ../real/a.yaml", "real/a.yaml": configMap("b")},
		},
		"a link that now leads to it": {
			files{"app/sub/a.yaml": configMap("a")},
			files{"app": "-> moved", "moved/sub/a.yaml": configMap("a")},
		},
		"a file that was absent behind a link": {
			files{"app": "-> real", "real/a.yaml": configMap("a")},
			files{"app": "-> real", "real/a.yaml": configMap("a"), "real/kustomization.yaml": "resources: []"},
		},
	} {
		h := newHistory(t)
		result, err := shared.Render(t.Context(), h.commit(c.before), Request{Path: "app"})
		require.NoError(t, err, name)
		assert.False(t, result.Inputs.Unchanged(h.commit(c.after)), name)
	}
}

func TestASubmoduleIsAnErrorThatLastsAsLongAsItDoes(t *testing.T) {
	snapshot := newHistory(t).commit(files{"plain/module": "submodule", "app/kustomization.yaml": "resources: [../plain/module/base]"})
	for _, path := range []string{"plain", "app", "plain/module", "plain/module/base"} {
		result, err := shared.Render(t.Context(), snapshot, Request{Path: path})
		require.ErrorContains(t, err, "plain/module is a Git submodule")
		assert.NotErrorIs(t, err, ErrMissing)
		assert.True(t, result.Inputs.Unchanged(snapshot))
	}
}

func TestANameThatIsNotUTF8IsAnError(t *testing.T) {
	snapshot := newHistory(t).commit(files{"app/gr\xf6sse.yaml": configMap("a")})
	_, err := shared.Render(t.Context(), snapshot, Request{Path: "app"})
	assert.ErrorContains(t, err, "the name is not UTF-8")
}

func TestUnchangedInputsMeanAnUnchangedResult(t *testing.T) {
	t.Parallel()
	type rendered struct {
		Result
		problems string
	}
	h, random := newHistory(t), rand.New(rand.NewPCG(1, 2))
	var f files
	var earlier [4][]rendered
	var reused, changed int
	for round := range 150 {
		if round%3 == 0 {
			f = project()
		}
		if round > 0 {
			mutate(f, random)
		}
		snapshot := h.commit(f)
		for i, request := range projectPaths {
			result, err := shared.Render(t.Context(), snapshot, request)
			require.True(t, result.Inputs.Unchanged(snapshot), "round %d: %v", round, err)
			fresh := rendered{result, fmt.Sprint(err)}
			for _, old := range earlier[i] {
				if !old.Inputs.Unchanged(snapshot) {
					changed++
					continue
				}
				reused++
				require.Equal(t, []any{old.Objects, old.Notes, old.problems}, []any{fresh.Objects, fresh.Notes, fresh.problems},
					"round %d: %v", round, f)
			}
			// The first render stays, with the latest few.
			if earlier[i] = append(earlier[i], fresh); len(earlier[i]) > 5 {
				earlier[i] = slices.Delete(earlier[i], 1, 2)
			}
		}
	}
	assert.Greater(t, reused, 100)
	assert.Greater(t, changed, 100)
}

// mutate edits, adds, removes or renames a file, or turns a name into a link or submodule.
func mutate(f files, random *rand.Rand) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	existing := pick(slices.Sorted(maps.Keys(f))...)
	other := filepath.Join(pick("app", "plain", "plain/sub", "v1", "v2", "later", "extra"),
		pick(".", "a.yaml", "c.yml", "kustomization.yaml", "Kustomization", "Chart.yaml", "notes.txt", "sub"))
	put := func(name, content string) {
		maps.DeleteFunc(f, func(old, _ string) bool { return strings.HasPrefix(old, name+"/") || strings.HasPrefix(name, old+"/") })
		f[name] = content
	}
	switch content := f[existing]; random.IntN(7) {
	case 0:
		put(existing, strings.NewReplacer("v1\n", "v2\n", "> v1", "> v2", "A=1", "A=2", "x-", "y-", "name: a", "name: b").Replace(content))
	case 1:
		put(other, pick(configMap(fmt.Sprint("c", random.Int())), "resources: []", "submodule"))
	case 2:
		delete(f, existing)
	case 3:
		delete(f, existing)
		put(other, content)
	case 4:
		put(pick(existing, other), "-> "+pick("v2", "../v2", "../v2/a.yaml", "a.yaml", "..", "../../..", "../current/../v2"))
	case 5:
		put("current", "-> "+pick("v1", "v2", "extra/../v2", "plain"))
	default:
		put(existing, "\n"+content)
	}
}
