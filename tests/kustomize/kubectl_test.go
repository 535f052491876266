// Package kustomize compares renders with those of kubectl.
package kustomize

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

func TestMain(m *testing.M) {
	render.ServeIfWorker()
	m.Run()
}

func TestRealKustomizationsGiveWhatKubectlGives(t *testing.T) {
	if os.Getenv("HOLDFAST_TESTDATA") == "" {
		t.Skip("set HOLDFAST_TESTDATA to a folder whose corpus/ holds kustomizations to compare")
	}
	renderer := render.New(render.Options{})
	defer renderer.Close()
	corpus := filepath.Join(os.Getenv("HOLDFAST_TESTDATA"), "corpus")
	kubectl, err := controlplane.Tool("kubectl")
	require.NoError(t, err)
	snapshot, err := source.WorkTree(corpus, source.Limits{})
	require.NoError(t, err)

	compared := 0
	require.NoError(t, fs.WalkDir(snapshot, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(name) != "kustomization.yaml" {
			return err
		}
		t.Run(path.Dir(name), func(t *testing.T) {
			result, err := renderer.Render(t.Context(), snapshot, render.Request{Path: path.Dir(name)})
			if err != nil && strings.Contains(err.Error(), "--allow-remote") {
				t.Skip("kubectl would use the network")
			}
			output, kubectlErr := exec.CommandContext(t.Context(), kubectl, "kustomize", filepath.Join(corpus, path.Dir(name))).Output()
			if kubectlErr != nil {
				assert.Error(t, err, "kubectl cannot build it")
				return
			}
			require.NoError(t, err)
			var want, got []string
			for doc := range strings.SplitSeq(string(output), "\n---\n") {
				if doc != "" {
					object, err := yaml.YAMLToJSON([]byte(doc + "\n"))
					require.NoError(t, err)
					want = append(want, string(object))
				}
			}
			for _, object := range result.Objects {
				assert.Positive(t, object.Line, "%s %s has no known origin", object.Kind, object.Name)
				got = append(got, string(object.JSON))
			}
			assert.ElementsMatch(t, want, got)
			compared++
		})
		return nil
	}))
	assert.Positive(t, compared)
	t.Logf("compared %d kustomizations", compared)
}
