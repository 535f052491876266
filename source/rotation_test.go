package source

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func TestAReplacedSSHKeyAndHostKeyAreUsed(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	sha := f.commit("First", nil)
	options := f.overSSH()
	options.SSHKey, options.SSHKeyFile = nil, tempFile(t, string(other.server.SSHKey()))
	options.KnownHostsFile = other.overSSH().KnownHostsFile
	remote := open(t, options)
	replace := func(name, content string) error {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		_, err := remote.Fetch(t.Context())
		return err
	}
	key := string(f.server.SSHKey())
	require.ErrorContains(t, replace(options.KnownHostsFile, f.server.KnownHosts()[0]), "refused the SSH key")
	require.NoError(t, replace(options.SSHKeyFile, key))
	require.NoError(t, replace(options.SSHKeyFile, key[:len(key)/2]))
	require.NoError(t, replace(options.KnownHostsFile, ""))
	require.NoError(t, os.Remove(options.SSHKeyFile))
	assert.Equal(t, sha, fetch(t, remote).Revision())
}

// startAgent serves an agent that has no key yet.
func startAgent(t *testing.T) (socket string, add func(key []byte)) {
	dir, err := os.MkdirTemp("", "agent") // A socket's name has to be short.
	require.NoError(t, err)
	socket = filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	keyring := agent.NewKeyring()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = agent.ServeAgent(keyring, conn), conn.Close() }()
		}
	}()
	return socket, func(key []byte) {
		private, err := ssh.ParseRawPrivateKey(key)
		require.NoError(t, err)
		require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	}
}

func TestTheAgentSignsWhereNoKeyIsGiven(t *testing.T) {
	t.Parallel()
	f, other, third := newFixture(t), newFixture(t), newFixture(t)
	sha := f.commit("First", nil)
	socket, add := startAgent(t)
	options := f.overSSH()
	options.SSHKey, options.SSHAgent = nil, socket+"-gone"
	assert.ErrorContains(t, fetchError(t, options), "SSH_AUTH_SOCK")
	options.SSHAgent = socket
	assert.ErrorContains(t, fetchError(t, options), "ssh-add")
	add(other.server.SSHKey())
	add(third.server.SSHKey())
	assert.ErrorContains(t, fetchError(t, options), "none of ssh-agent's 2 keys")
	add(f.server.SSHKey())
	assert.Equal(t, sha, fetch(t, open(t, options)).Revision())

	options.SSHKey = other.server.SSHKey()
	assert.ErrorContains(t, fetchError(t, options), "refused the SSH key")
}

func TestAUserInTheURLNeedsNoPasswordForAPublicRepository(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sha := f.commit("First", nil)
	var refusals atomic.Int32
	address := f.front(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if user, password, given := r.BasicAuth(); given && user+":"+password != "acme:token" {
			refusals.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	options := Options{URL: strings.Replace(address, "://", "://acme@", 1)}
	remote := open(t, options)
	fetch(t, remote)
	assert.Equal(t, sha, fetch(t, remote).Revision())
	options.Token = "token"
	assert.Equal(t, sha, fetch(t, open(t, options)).Revision())
	assert.EqualValues(t, 1, refusals.Load())
}

func TestAReplacedListOfSignersCountsAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", nil)
	former := f.signWithOpenPGP()
	f.commit("Second", nil)
	present := f.signWithOpenPGP()
	list := tempFile(t, former)
	remote := open(t, Options{URL: f.URL(), VerifyKeysFile: list})
	for _, step := range []struct {
		keys    string
		trusted bool
	}{{former, false}, {present, true}, {present[:100], true}, {former, false}} {
		require.NoError(t, os.WriteFile(list, []byte(step.keys), 0o600))
		_, err := remote.Fetch(t.Context())
		assert.Equal(t, step.trusted, err == nil, err)
	}
}
