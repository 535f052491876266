//go:build release

package tests

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

func distFolder(t *testing.T) string {
	dist := os.Getenv("HOLDFAST_DIST")
	require.NotEmpty(t, dist, "run this with make test-release")
	return dist
}

func outputIn(t *testing.T, dir string, environment []string, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	var stderr strings.Builder
	command.Dir, command.Env, command.Stderr = dir, environment, &stderr
	output, err := command.Output()
	require.NoError(t, err, "%s %v: %s%s", program, args, output, &stderr)
	return strings.TrimSpace(string(output))
}

// useOutsideTheCheckout takes a binary through a new user's first steps, with no other program on its PATH.
func useOutsideTheCheckout(e *Env, binary, version string) {
	home := e.T.TempDir()
	holdfast := func(args ...string) string {
		variables := []string{"HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + e.Kubeconfig, "HOLDFAST_NAMESPACE=" + e.Instance.Namespace}
		return outputIn(e.T, home, variables, binary, args...)
	}
	assert.Contains(e.T, holdfast("version"), version)
	assert.Contains(e.T, holdfast("install", "--repo", e.Repo.URL()), "kind: Deployment")
	e.Commit(Files{"app/kustomization.yaml": "{namespace: $NS, resources: [a.yaml]}", "app/a.yaml": ConfigMap("a", "released")})
	holdfast("init", e.Repo.Dir())
	e.Commit(Files{"holdfast.yaml": filesIn(e.T, e.Repo.Dir())["holdfast.yaml"]})
	holdfast("sync", "--repo", e.Repo.URL())
	assert.Equal(e.T, "released", e.Field("configmap/a", ".data.value"))
}

func TestReleaseArchiveSyncs(t *testing.T) {
	dist, platform := distFolder(t), "_"+runtime.GOOS+"_"+runtime.GOARCH
	e := New(t)
	archives, err := filepath.Glob(filepath.Join(dist, "holdfast_*"+platform+".tar.gz"))
	require.NoError(t, err)
	require.Len(t, archives, 1, "run make dist first")
	archive, err := os.ReadFile(archives[0])
	require.NoError(t, err)
	checksums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	require.NoError(t, err)
	assert.Contains(t, string(checksums), fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), filepath.Base(archives[0])))

	dir, name := t.TempDir(), strings.TrimSuffix(filepath.Base(archives[0]), ".tar.gz")
	outputIn(t, dir, nil, "tar", "-xzf", archives[0])
	binary := filepath.Join(dir, name, "holdfast")
	assert.FileExists(t, filepath.Join(dir, name, "holdfast.schema.json"))
	if runtime.GOOS == "linux" {
		program, err := elf.Open(binary)
		require.NoError(t, err)
		assert.Nil(t, program.Section(".interp"), "a static binary needs no loader")
		require.NoError(t, program.Close())
	}
	useOutsideTheCheckout(e, binary, strings.TrimSuffix(strings.TrimPrefix(name, "holdfast_"), platform))
}

// It leaves the last commit in Go's module cache, and takes all other modules from there.
func TestReleaseByGoInstallSyncs(t *testing.T) {
	distFolder(t)
	e := New(t)
	const module = "github.com/holdfast-gitops/holdfast"
	dir, commit := t.TempDir(), outputIn(t, ".", nil, "git", "rev-parse", "HEAD")
	outputIn(t, "..", nil, "git", "clone", "--quiet", "--bare", ".", filepath.Join(dir, "holdfast.git"))
	settings := fmt.Sprintf("[url \"file://%s/holdfast.git\"]\n\tinsteadOf = https://%s\n"+
		"[protocol]\n\tallow = never\n[protocol \"file\"]\n\tallow = always\n", dir, module)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "gitconfig"), []byte(settings), 0o600))
	environment := append(os.Environ(), "GIT_CONFIG_GLOBAL="+filepath.Join(dir, "gitconfig"),
		"GOPRIVATE="+module, "GOBIN="+dir, "GOSUMDB=off",
		"GOPROXY=file://"+outputIn(t, ".", nil, "go", "env", "GOMODCACHE")+"/cache/download")
	outputIn(t, dir, environment, "go", "install", module+"/cmd/holdfast@"+commit)
	version := commit[:12]
	listed := outputIn(t, ".", nil, "git", "tag", "--points-at", "HEAD", "--list", "v*", "--sort=-version:refname")
	if tags := strings.Fields(listed); len(tags) > 0 {
		version = tags[0]
	}
	useOutsideTheCheckout(e, filepath.Join(dir, "holdfast"), version)
}
