package render

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// eventually only ends a test that would hang.
	eventually = 4 * time.Minute
	tick       = 10 * time.Millisecond
)

var healthy = files{"app/a.yaml": configMap("a")}

// stalling returns a server that never answers, and a channel that tells of each request.
func stalling(t *testing.T) (url string, arrived <-chan struct{}) {
	requests := make(chan struct{}, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// startStalled starts a render that waits for the server, and returns its eventual error.
func startStalled(ctx context.Context, t *testing.T, r *Renderer, url string) <-chan error {
	snapshot, done := including(url+"/a.yaml").snapshot(t), make(chan error, 1)
	go func() {
		result, err := r.Render(ctx, snapshot, Request{Path: "app"})
		assert.Zero(t, result)
		done <- err
	}()
	return done
}

// warmWorker renders once and returns the worker that did it.
func warmWorker(t *testing.T, r *Renderer) *worker {
	t.Helper()
	_, err := healthy.render(t, r)
	require.NoError(t, err)
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	require.NotEmpty(t, r.pool.idle)
	idle := r.pool.idle[len(r.pool.idle)-1]
	idle.expiry.Reset(time.Hour) // However slow the test is, it finds the worker again.
	return idle.worker
}

func TestAWorkerIsReusedAndEndsWhenIdle(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, Options{})
	w := warmWorker(t, r)
	assert.Same(t, w, warmWorker(t, r))
	_, err := healthy.render(t, r)
	require.NoError(t, err)
	assert.Eventually(t, func() bool { return !w.alive() }, eventually, tick)
}

func TestAWorkerHasNoEnvironmentAndItsOwnProcessGroup(t *testing.T) {
	pid := warmWorker(t, shared).process.Process.Pid
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	assert.Equal(t, pid, group)
	if runtime.GOOS == "linux" {
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		require.NoError(t, err)
		assert.Empty(t, environment)
	}
}

func TestACrashFailsOneRender(t *testing.T) {
	var w *worker
	started := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		<-started
		assert.NoError(t, w.process.Process.Kill())
		<-w.exited
	}))
	defer server.Close()
	r := newRenderer(t, Options{AllowRemote: []string{server.URL}})
	w = warmWorker(t, r)
	close(started)

	assert.ErrorContains(t, <-startStalled(t.Context(), t, r, server.URL), "app: the render worker crashed")
	assert.NotSame(t, w, warmWorker(t, r))
}

func TestAWorkerThatDiedIdleIsReplaced(t *testing.T) {
	r := newRenderer(t, Options{})
	w := warmWorker(t, r)
	require.NoError(t, w.process.Process.Kill())
	<-w.exited
	assert.NotSame(t, w, warmWorker(t, r))
}

func TestTimeIsCapped(t *testing.T) {
	url, _ := stalling(t)
	r := newRenderer(t, Options{AllowRemote: []string{url}, Timeout: 100 * time.Millisecond})
	assert.ErrorContains(t, <-startStalled(t.Context(), t, r, url), "--render-timeout")
}

func TestMemoryIsCapped(t *testing.T) {
	r := newRenderer(t, Options{MemoryBytes: 64 << 20})
	doubling := strings.Repeat("\n  - {op: copy, from: /list, path: /list/-}", 40)
	result, err := files{
		"app/a.yaml":             configMap("a") + "list: [" + strings.Repeat("x", 1<<16) + "]",
		"app/patch.yaml":         doubling,
		"app/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: patch.yaml, target: {name: a}}]",
	}.render(t, r)
	require.ErrorContains(t, err, "--render-memory")
	assert.Zero(t, result)
	warmWorker(t, r)
}

func TestASlowRenderHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	url, arrived := stalling(t)
	r := newRenderer(t, Options{Workers: 1, AllowRemote: []string{url}})
	ctx, cancel := context.WithCancel(t.Context())
	done := startStalled(ctx, t, r, url)
	<-arrived
	warmWorker(t, r)

	cancel()
	assert.ErrorIs(t, <-done, context.Canceled)
}

func TestCloseEndsRendersAndWorkers(t *testing.T) {
	url, arrived := stalling(t)
	r := New(Options{AllowRemote: []string{url}})
	busy := warmWorker(t, r)
	done := startStalled(t.Context(), t, r, url)
	<-arrived
	idle := warmWorker(t, r)

	r.Close()
	assert.False(t, busy.alive())
	assert.False(t, idle.alive())
	require.ErrorIs(t, <-done, errClosed)
	_, err := healthy.render(t, r)
	assert.ErrorIs(t, err, errClosed)
}

func TestAWorkerDiesWithItsParent(t *testing.T) {
	const role = "HOLDFAST_TEST_PARENT"
	if os.Getenv(role) != "" {
		fmt.Println(warmWorker(t, shared).process.Process.Pid)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = []string{role + "=1", "TMPDIR=" + t.TempDir()}
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(output), &pid)
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.Eventually(t, func() bool {
		// Where nothing reaps orphans, a dead one stays as a zombie.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	}, eventually, tick)
}
