package render

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/source"
)

var (
	firstSeed  = flag.Uint64("first-seed", 0, "the first random tree of kustomizations")
	seeds      = flag.Uint64("seeds", 20, "how many random trees of kustomizations to compare")
	askKubectl = flag.Bool("kubectl", true, "compare random trees with kubectl too, which takes most of the time")
)

// inPartsOf returns a renderer whose parts have about so many objects. With 0 it builds the whole, and keeps nothing.
func inPartsOf(t testing.TB, size int, options Options) *Renderer {
	r := newRenderer(t, options)
	r.partSize = size
	return r
}

// sameAsWhole renders with both, and requires that nothing but the work differs.
func sameAsWhole(t *testing.T, inParts, whole *Renderer, snapshot *source.Snapshot, request Request) (Result, error) {
	t.Helper()
	want, wantErr := whole.Render(t.Context(), snapshot, request)
	got, err := inParts.Render(t.Context(), snapshot, request)
	require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err))
	require.Equal(t, contents(want), contents(got))
	require.Equal(t, want.Objects, got.Objects)
	require.Equal(t, want.Notes, got.Notes)
	if err == nil {
		require.Equal(t, want.Inputs.Names(), got.Inputs.Names())
		require.Equal(t, want.Inputs.Digest(), got.Inputs.Digest())
		if snapshot.Hash(".") == snapshot.Hash(".") { //nolint:staticcheck // A work tree has a new one each time.
			require.Equal(t, want.Inputs, got.Inputs)
		}
	}
	require.ElementsMatch(t, want.Details.Sensitive, got.Details.Sensitive)
	want.Details.Work, want.Details.Sensitive = got.Details.Work, got.Details.Sensitive
	require.Equal(t, want.Details, got.Details)
	return got, err
}

// sameAsKubectl requires the objects of kubectl kustomize, in any order, or an error from both.
func sameAsKubectl(t *testing.T, folder string, result Result, renderErr error) {
	t.Helper()
	kubectl, err := controlplane.Tool("kubectl")
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), kubectl, "kustomize", "--load-restrictor=LoadRestrictionsNone", folder).Output()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		require.Error(t, renderErr, "kubectl fails")
		return
	}
	require.NoError(t, errors.Join(err, renderErr))
	var want []string
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(output)); ; {
		var content object
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			break
		} else if require.NoError(t, err); content != nil {
			want = append(want, strings.TrimSpace(asJSON(content)))
		}
	}
	require.ElementsMatch(t, want, contents(result))
}

// tally counts the renders that succeeded.
type tally struct {
	renders, inParts, reusing int
	whole                     map[string]int
}

func (c *tally) add(work parts.Work) {
	if c.renders++; work.Whole != "" {
		c.whole[work.Whole]++
	}
	c.inParts, c.reusing = c.inParts+min(1, work.Built+work.Reused), c.reusing+min(1, work.Reused)
}

func TestRandomTreesAndEditsRenderAsKustomizeDoes(t *testing.T) {
	whole, count := inPartsOf(t, 0, Options{}), tally{whole: map[string]int{}}
	renderers := []*Renderer{inPartsOf(t, 1, Options{}), inPartsOf(t, 3, Options{}), inPartsOf(t, 4, Options{})}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			commits, d := newHistory(t), dice{rand.New(rand.NewPCG(seed, 0))}
			f := &forest{seed: seed, versions: map[string]uint64{}}
			if seed%2 == 1 {
				f.kinds = families[d.IntN(len(families))]
			}
			for step := range 4 {
				t.Log("step", step)
				tree := f.grow()
				result, err := sameAsWhole(t, renderers[seed%3], whole, commits.commit(tree), Request{Path: "app"})
				if *askKubectl {
					dir := t.TempDir()
					tree.write(t, dir)
					sameAsKubectl(t, filepath.Join(dir, "app"), result, err)
				}
				if f.edit(d); err == nil {
					count.add(result.Details.Work)
				} else if d.chance(70) {
					f.seed += 1 << 32 // Few single edits mend a tree.
				}
			}
		})
	}
	t.Logf("%+v", count)
	assert.Greater(t, count.renders, int(*seeds)*2)
	assert.Greater(t, count.inParts, count.renders/2)
	assert.Greater(t, count.reusing, count.renders/4)
}

// tests/kustomize compares the same kustomizations, built whole, with kubectl.
func TestTheCorpusRendersInPartsAsItDoesWhole(t *testing.T) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	if dir == "" {
		t.Skip("set HOLDFAST_TESTDATA to a folder whose corpus/ holds kustomizations to compare")
	}
	snapshot, err := source.WorkTree(filepath.Join(dir, "corpus"), source.Limits{})
	require.NoError(t, err)
	inParts, whole, count := inPartsOf(t, 1, Options{}), inPartsOf(t, 0, Options{}), tally{whole: map[string]int{}}
	require.NoError(t, fs.WalkDir(snapshot, ".", func(name string, _ fs.DirEntry, err error) error {
		if path.Base(name) == "kustomization.yaml" {
			t.Run(name, func(t *testing.T) {
				if result, err := sameAsWhole(t, inParts, whole, snapshot, Request{Path: path.Dir(name)}); err == nil {
					count.add(result.Details.Work)
					t.Logf("%+v", result.Details.Work)
				}
			})
		}
		return err
	}))
	t.Logf("%+v", count)
	assert.Positive(t, count.inParts)
}
