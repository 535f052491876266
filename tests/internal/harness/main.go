// Package harness runs the built binary against a real control plane and Git server.
package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

// What the tests of one package share.
var (
	Cluster *controlplane.ControlPlane
	binary  string
	admin   *kube.Client
)

// parallelTests is above the number of cores, since most tests spend their time waiting.
const parallelTests = "4"

// Main builds the binary and starts the control plane, runs the tests, and exits.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", parallelTests) // The command line, parsed later, still wins.
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "holdfast-test-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "holdfast")
	build := exec.Command("go", "build", fmt.Sprint("-race=", raceDetector), "-o", binary,
		"github.com/holdfast-gitops/holdfast/cmd/holdfast")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build holdfast: %w\n%s", err, output)
	}
	if err := startCluster(); err != nil {
		return 0, err
	}
	defer func() { Cluster.Stop() }()
	defer stopOtherPlanes()
	return m.Run(), nil
}

func startCluster() error {
	started, err := controlplane.Start(context.Background(), controlplane.Options{Controllers: true})
	if err != nil {
		return err
	}
	Cluster = started
	admin, err = kube.New(Cluster.Config(), zap.NewNop())
	return err
}

// EmptyCluster replaces the control plane. No other test may be running.
func EmptyCluster(t *testing.T) {
	Cluster.Stop()
	require.NoError(t, startCluster())
}

// TestData returns a folder of third-party data, or skips the test.
func TestData(t *testing.T, name string) string {
	root := os.Getenv("HOLDFAST_TESTDATA")
	if root == "" {
		t.Skip("HOLDFAST_TESTDATA does not name the folder with the third-party " + name + " data")
	}
	return filepath.Join(root, name)
}
