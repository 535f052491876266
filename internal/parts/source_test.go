package parts

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"
)

func module(t *testing.T, name, field string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{."+field+"}}", "sigs.k8s.io/kustomize/"+name).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(output))
}

func TestTheRulesWereReadFromThisKustomize(t *testing.T) {
	const advice = "read what has changed in internal/target, internal/accumulator, internal/builtins, filters/nameref, resmap and " +
		"resource, and in kyaml's kio.ByteReader; run render's random trees with many -seeds; then change the version here"
	assert.Equal(t, "v0.21.2", module(t, "api", "Version"), advice)
	assert.Equal(t, "v0.21.2", module(t, "kyaml", "Version"), advice)
}

func TestTheTablesCoverKustomizes(t *testing.T) {
	var config struct {
		NameReference []struct {
			resid.Gvk
			FieldSpecs []types.FieldSpec
		}
		Replicas, Images []types.FieldSpec
	}
	dir := filepath.Join(module(t, "api", "Dir"), "internal/konfig/builtinpluginconsts")
	for _, name := range []string{"namereference.go", "replicas.go", "images.go"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal([]byte(strings.Split(string(text), "`")[1]), &config))
	}
	lastKeys := func(path string) field {
		keys := strings.Split("/"+strings.ReplaceAll(path, `\/`, "|"), "/")
		return field{keys[len(keys)-2], strings.ReplaceAll(keys[len(keys)-1], "|", "/")}
	}

	require.Len(t, referrals, len(config.NameReference))
	for _, to := range config.NameReference {
		for _, from := range to.FieldSpecs {
			assert.Contains(t, referrers, from.Kind)
			assert.True(t, slices.ContainsFunc(referralsOf()[lastKeys(from.Path)], func(i int) bool { return referrals[i].Gvk == to.Gvk }),
				"%s to %s", from.Path, to.Gvk)
		}
	}
	require.Len(t, scalable, len(config.Replicas))
	for _, spec := range config.Replicas {
		assert.Contains(t, scalable, spec.Kind)
	}
	require.NotEmpty(t, config.Images)
	for _, spec := range config.Images {
		assert.Contains(t, imageKeys, lastKeys(spec.Path).key)
	}
}
