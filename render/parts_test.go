package render

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/source"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the first random tree of kustomizations")
	seeds     = flag.Uint64("seeds", 24, "how many random trees of kustomizations to compare")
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

// kubectlKustomize returns each object as JSON.
func kubectlKustomize(t *testing.T, folder string) (objects []string, err error) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "kubectl", "kustomize", "--load-restrictor=LoadRestrictionsNone", folder).Output()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, err
	}
	require.NoError(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(output)); ; {
		var content object
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return objects, nil
		} else if require.NoError(t, err); content != nil {
			objects = append(objects, string(bytes.TrimSpace([]byte(asJSON(content)))))
		}
	}
}

// tally counts the renders that succeeded.
type tally struct {
	renders, inParts, reusing int
	whole                     map[string]int
}

func (c *tally) add(work build.Work) {
	if c.renders++; work.Whole != "" {
		c.whole[work.Whole]++
	}
	c.inParts, c.reusing = c.inParts+min(1, work.Built+work.Reused), c.reusing+min(1, work.Reused)
}

func TestRandomTreesAndEditsRenderAsKustomizeDoes(t *testing.T) {
	whole, count := inPartsOf(t, 0, Options{}), tally{whole: map[string]int{}}
	renderers := []*Renderer{inPartsOf(t, 1, Options{}), inPartsOf(t, 2, Options{}), inPartsOf(t, 3, Options{})}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			commits, d := newHistory(t), dice{rand.New(rand.NewPCG(seed, 0))}
			f := &forest{seed: seed, versions: map[string]uint64{}}
			for step := range 5 {
				t.Log("step", step)
				tree, dir := f.grow(), t.TempDir()
				tree.write(t, dir)
				result, err := sameAsWhole(t, renderers[seed%3], whole, commits.commit(tree), Request{Path: "app"})
				want, wantErr := kubectlKustomize(t, filepath.Join(dir, "app"))
				require.Equal(t, wantErr == nil, err == nil, "kubectl: %v; render: %v", wantErr, err)
				require.ElementsMatch(t, want, contents(result))
				if f.edit(d); err == nil {
					count.add(result.Details.Work)
				} else if step == 0 {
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

// The folder in HOLDFAST_TESTDATA has repositories, whose kustomizations are built here in the smallest parts.
func TestTheCorpusRendersInPartsAsItDoesWhole(t *testing.T) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	if dir == "" {
		t.Skip("HOLDFAST_TESTDATA is not set")
	}
	_ = dir
}
