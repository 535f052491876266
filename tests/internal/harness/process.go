package harness

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// WebhookSecret is what daemons are given.
const WebhookSecret = "a secret of the tests"

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// command has no git on its PATH, as the image has none.
func (e *Env) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, binary, args...)
	command.Env = append([]string{
		"PATH=", "HOME=" + e.T.TempDir(), "TMPDIR=" + e.T.TempDir(), "GORACE=atexit_sleep_ms=0", "HOLDFAST_UI_LISTEN=127.0.0.1:0",
		"KUBECONFIG=" + e.Kubeconfig, "HOLDFAST_NAMESPACE=" + e.Instance.Namespace, "HOLDFAST_WEBHOOK_SECRET=" + WebhookSecret,
	}, e.Variables...)
	return command
}

// Holdfast runs a command to its end, in the repository's work tree.
func (e *Env) Holdfast(args ...string) Result {
	e.T.Helper()
	return e.Pipe("", args...)
}

// Pipe is Holdfast with a standard input.
func (e *Env) Pipe(input string, args ...string) Result {
	e.T.Helper()
	ctx, cancel := context.WithTimeout(e.T.Context(), 3*Patience)
	defer cancel()
	command := e.command(ctx, args...)
	command.Stdin = strings.NewReader(input)
	var stdout, stderr bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = e.Repo.Dir(), &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(e.T, err)
	}
	require.NotContains(e.T, stderr.String(), "DATA RACE")
	return Result{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Succeed is Holdfast for a command that must exit with 0. It returns the standard output.
func (e *Env) Succeed(args ...string) string {
	e.T.Helper()
	result := e.Holdfast(args...)
	require.Zero(e.T, result.Code, "holdfast %v\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// Sync runs `holdfast sync` on the test's repository.
func (e *Env) Sync(args ...string) Result {
	e.T.Helper()
	return e.Holdfast(append([]string{"sync", "--repo", e.Repo.URL()}, args...)...)
}

// Daemon is a running `holdfast run`.
type Daemon struct {
	env     *Env
	process *os.Process
	exited  chan struct{}
	code    int

	mu  sync.Mutex
	log bytes.Buffer
}

// Start runs the daemon on the test's repository with a quick poll. Args may override either.
func (e *Env) Start(args ...string) *Daemon {
	e.T.Helper()
	defaults := []string{"run", "--repo", e.Repo.URL(), "--poll", "300ms", "--listen", "127.0.0.1:0", "--log-level", "debug"}
	return e.StartExactly(append(defaults, args...)...)
}

// StartExactly runs the binary with only these arguments. It is stopped when the test ends.
func (e *Env) StartExactly(args ...string) *Daemon {
	e.T.Helper()
	d := &Daemon{env: e, exited: make(chan struct{})}
	command := e.command(context.Background(), args...)
	command.Stdout, command.Stderr = d, d
	require.NoError(e.T, command.Start())
	d.process = command.Process
	go func() {
		defer close(d.exited)
		_ = command.Wait() // The exit code tells.
		d.code = command.ProcessState.ExitCode()
	}()
	e.T.Cleanup(func() {
		select {
		case <-d.exited:
		default:
			d.Stop()
		}
		assert.NotContains(e.T, d.Log(), "DATA RACE")
		assert.NotContains(e.T, d.Log(), "panic:")
		if log := d.Log(); e.T.Failed() {
			e.T.Logf("the daemon's log ends:\n%s", log[max(len(log)-6000, 0):])
		}
	})
	return d
}

// Write collects the log.
func (d *Daemon) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(data)
}

// Log returns all that the daemon has printed.
func (d *Daemon) Log() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.String()
}

// AwaitLog waits until the log has the text.
func (d *Daemon) AwaitLog(text string) {
	d.env.T.Helper()
	d.env.Eventually(func(c *assert.CollectT) { assert.True(c, strings.Contains(d.Log(), text), "the log lacks %q", text) })
}

// Stop sends SIGTERM, and expects a clean exit.
func (d *Daemon) Stop() {
	d.env.T.Helper()
	// The process handles the signal from before it listens.
	d.Address()
	_ = d.process.Signal(syscall.SIGTERM) // It may have exited.
	assert.Zero(d.env.T, d.Wait(), "exit code after SIGTERM")
}

// Wait returns the exit code, and kills a process that does not exit.
func (d *Daemon) Wait() int {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	select {
	case <-d.exited:
	case <-ctx.Done():
		_ = d.process.Signal(syscall.SIGQUIT) // The stacks go to the log.
		<-d.exited
	}
	return d.code
}

// Kill sends SIGKILL.
func (d *Daemon) Kill() {
	_ = d.process.Kill() // It may have exited.
	<-d.exited
}

// Signal sends one, such as SIGSTOP.
func (d *Daemon) Signal(signal syscall.Signal) { require.NoError(d.env.T, d.process.Signal(signal)) }

var listening = regexp.MustCompile(`"address":"([^"]+)"`)

// Address is where the process listens.
func (d *Daemon) Address() string {
	d.AwaitLog(`"listening"`)
	return listening.FindStringSubmatch(d.Log())[1]
}

// Get returns the status code and body of one of the daemon's routes.
func (d *Daemon) Get(path string) (int, string) {
	request, err := http.NewRequest(http.MethodGet, "http://"+d.Address()+path, nil)
	require.NoError(d.env.T, err)
	return d.send(request)
}

// Deliver posts a push delivery signed with the secret, and returns the status code.
func (d *Daemon) Deliver(secret string) int {
	return d.deliver(secret, "push", `{"ref":"refs/heads/main"}`)
}

// DeliverEvent posts any delivery, well signed, and expects it to be taken.
func (d *Daemon) DeliverEvent(event, body string) {
	d.env.T.Helper()
	require.Equal(d.env.T, http.StatusAccepted, d.deliver(WebhookSecret, event, body))
}

func (d *Daemon) deliver(secret, event, body string) int {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	request, err := http.NewRequest(http.MethodPost, "http://"+d.Address()+"/webhook", strings.NewReader(body))
	require.NoError(d.env.T, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	code, _ := d.send(request)
	return code
}

func (d *Daemon) send(request *http.Request) (int, string) {
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(d.env.T, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(d.env.T, err)
	return response.StatusCode, string(body)
}
