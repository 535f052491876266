package source

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type contents = map[string]string

// fixture is a repository on a real Git server.
type fixture struct {
	*gitserver.Repo
	t      *testing.T
	server *gitserver.Server
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	server, err := gitserver.Start(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	repo, err := server.NewRepo("shop")
	require.NoError(t, err)
	return &fixture{Repo: repo, t: t, server: server}
}

func (f *fixture) commit(message string, files contents, remove ...string) string {
	f.t.Helper()
	sha, err := f.Commit(message, files, remove...)
	require.NoError(f.t, err)
	return sha
}

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	out, err := f.Git(args...)
	require.NoError(f.t, err)
	return out
}

// importCommits adds a line of commits to the served repository, each of which writes some files, and moves no branch.
// It takes one git process in all, where commit takes several for each.
func (f *fixture) importCommits(count int, files func(i int) contents) []string {
	f.t.Helper()
	var stream bytes.Buffer
	for i := range count {
		fmt.Fprintf(&stream, "commit refs/imported\nmark :%d\ncommitter Test <test@holdfast.invalid> %[1]d +0000\ndata 0\n", i+1)
		for name, content := range files(i) {
			fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n", name, len(content))
			stream.WriteString(content)
		}
		fmt.Fprintf(&stream, "\nget-mark :%d\n", i+1)
	}
	// Noise does not compress, so Git is saved the attempt.
	load := exec.Command("git", "-C", f.BareDir(), "-c", "core.compression=0", "fast-import", "--quiet", "--depth=0")
	load.Stdin, load.Stderr = &stream, f.t.Output()
	out, err := load.Output()
	require.NoError(f.t, err)
	revisions := strings.Fields(string(out))
	require.Len(f.t, revisions, count)
	return revisions
}

// publish points the served branch at an imported commit.
func (f *fixture) publish(revision string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(filepath.Join(f.BareDir(), branchPrefix, "main"), []byte(revision+"\n"), 0o600))
}

func (f *fixture) overHTTP() Options { return Options{URL: f.URL()} }

func (f *fixture) overHTTPS() Options {
	return Options{URL: f.HTTPSURL(), Token: f.server.Token(), CABundle: f.server.CABundle()}
}

func (f *fixture) overSSH() Options {
	return Options{URL: f.SSHURL(), SSHKey: f.server.SSHKey(), KnownHostsFile: tempFile(f.t, strings.Join(f.server.KnownHosts(), "\n"))}
}

func (f *fixture) onDisk() Options { return Options{URL: f.BareDir()} }

var transports = map[string]func(*fixture) Options{
	"http": (*fixture).overHTTP, "https": (*fixture).overHTTPS, "ssh": (*fixture).overSSH, "local": (*fixture).onDisk,
}

// eachTransport runs a test once for each way of reaching a repository, in parallel with other tests.
func eachTransport(t *testing.T, test func(t *testing.T, f *fixture, options Options)) {
	t.Parallel()
	for name, options := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			test(t, f, options(f))
		})
	}
}

func open(t *testing.T, options Options) *Remote {
	t.Helper()
	remote, err := Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remote.Close()) })
	return remote
}

func fetch(t *testing.T, remote *Remote) *Snapshot {
	t.Helper()
	snapshot, err := remote.Fetch(t.Context())
	require.NoError(t, err)
	return snapshot
}

func fetchError(t *testing.T, options Options) error {
	t.Helper()
	_, err := open(t, options).Fetch(t.Context())
	require.Error(t, err)
	return err
}

func at(t *testing.T, remote *Remote, revision string) *Snapshot {
	t.Helper()
	snapshot, err := remote.At(t.Context(), revision)
	require.NoError(t, err)
	require.Equal(t, revision, snapshot.Revision())
	return snapshot
}

func read(t *testing.T, snapshot *Snapshot, name string) string {
	t.Helper()
	data, err := snapshot.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

// noise returns bytes that neither compress nor resemble others.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func diskUse(t *testing.T, dir string) (total int64) {
	t.Helper()
	require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	}))
	return total
}
