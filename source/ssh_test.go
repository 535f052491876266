package source

import (
	"context"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestKnownHostsMayHoldAnyOneOfTheHostsKeys(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sha := f.commit("First", nil)
	require.Len(t, f.server.KnownHosts(), 2)
	for _, line := range f.server.KnownHosts() {
		options := f.overSSH()
		options.KnownHostsFile = tempFile(t, line)
		assert.Equal(t, sha, fetch(t, open(t, options)).Revision(), line)
	}
}

func TestAnUnknownOrChangedHostIsRefused(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	options := f.overSSH()
	options.KnownHostsFile = other.overSSH().KnownHostsFile
	assert.ErrorContains(t, fetchError(t, options), "add its key")

	host, _, _ := strings.Cut(f.server.KnownHosts()[0], " ")
	_, otherKey, _ := strings.Cut(other.server.KnownHosts()[0], " ")
	options.KnownHostsFile = tempFile(t, host+" "+otherKey)
	assert.ErrorContains(t, fetchError(t, options), "differs from the one in")
	assert.Zero(t, f.server.Requests())
}

func TestARefusedKeyIsNamed(t *testing.T) {
	t.Parallel()
	options := newFixture(t).overSSH()
	options.SSHKey = newFixture(t).server.SSHKey()
	assert.ErrorContains(t, fetchError(t, options), "refused the SSH key SHA256:")
}

func TestAnEncryptedKeyNeedsItsPassphrase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sha := f.commit("First", nil)
	key, err := ssh.ParseRawPrivateKey(f.server.SSHKey())
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open up"))
	require.NoError(t, err)
	options := f.overSSH()
	options.SSHKey = pem.EncodeToMemory(block)
	_, err = Open(options)
	assert.ErrorContains(t, err, "HOLDFAST_SSH_KEY_PASSPHRASE")
	options.SSHKeyPassphrase = "open up"
	assert.Equal(t, sha, fetch(t, open(t, options)).Revision())
}

func TestAnSCPLikeURLIsSSH(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	sha := f.commit("First", nil)
	options := f.overSSH()
	options.URL = strings.Replace(strings.TrimPrefix(options.URL, "ssh://"), "/", ":", 1) // git@HOST:PORT:shop.git
	assert.Equal(t, sha, fetch(t, open(t, options)).Revision())
}

func TestAHandshakeThatNeverEndsTimesOut(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	options := newFixture(t).overSSH()
	options.URL, options.Timeout = "ssh://"+silent.Addr().String()+"/shop.git", 50*time.Millisecond
	assert.ErrorIs(t, fetchError(t, options), context.DeadlineExceeded)
}
