package source

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// signWithSSH makes git sign each later commit with a new key, which it returns.
func (f *fixture) signWithSSH() string {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		f.t.Skip("git needs ssh-keygen to sign with an SSH key, and it is not installed")
	}
	key := filepath.Join(f.t.TempDir(), "key")
	require.NoError(f.t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	f.git("config", "gpg.format", "ssh")
	f.git("config", "user.signingKey", key)
	f.git("config", "commit.gpgsign", "true")
	public, err := os.ReadFile(key + ".pub")
	require.NoError(f.t, err)
	return string(public)
}

// replaceTip pushes a commit made from the text of another.
func (f *fixture) replaceTip(text string) string {
	sha := f.git("hash-object", "-w", "-t", "commit", tempFile(f.t, text))
	f.git("push", "--force", "origin", sha+":refs/heads/main")
	return sha
}

// signWithOpenPGP signs the last commit with a new key, which it returns. It signs
// in this process, because gpg would leave an agent running.
func (f *fixture) signWithOpenPGP() string {
	key, err := openpgp.NewEntity("Test", "", "test@holdfast.invalid", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(f.t, err)
	text := f.git("cat-file", "commit", "HEAD") + "\n"
	var signature, public bytes.Buffer
	require.NoError(f.t, openpgp.ArmoredDetachSign(&signature, key, strings.NewReader(text), nil))
	header := "\ngpgsig " + strings.ReplaceAll(signature.String(), "\n", "\n ")
	f.git("reset", "--hard", f.replaceTip(strings.Replace(text, "\n\n", header+"\n\n", 1)))

	armoured, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	require.NoError(f.t, err)
	require.NoError(f.t, key.Serialize(armoured))
	require.NoError(f.t, armoured.Close())
	return public.String() + "\n"
}

func requireUnsigned(t *testing.T, remote *Remote, revision, reason string) {
	t.Helper()
	_, fetchErr := remote.Fetch(t.Context())
	_, atErr := remote.At(t.Context(), revision)
	for _, err := range []error{fetchErr, atErr} {
		var unsigned *UnsignedError
		require.ErrorAs(t, err, &unsigned)
		assert.Equal(t, revision, unsigned.Revision)
		assert.ErrorContains(t, err, reason)
	}
}

func TestOnlyCommitsSignedByAListedKeyOpen(t *testing.T) {
	t.Parallel()
	for name, signedCommit := range map[string]func(*fixture) string{
		"SSH": func(f *fixture) string {
			defer f.git("config", "commit.gpgsign", "false")
			key := f.signWithSSH()
			f.commit("Signed", nil)
			return key
		},
		"OpenPGP": func(f *fixture) string {
			f.commit("Signed", nil)
			return f.signWithOpenPGP()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			keys := "# who may deploy\n" + signedCommit(f) + signedCommit(f)
			signed := f.git("rev-parse", "HEAD")
			remote := open(t, Options{URL: f.URL(), VerifyKeys: []byte(keys)})
			assert.Equal(t, signed, fetch(t, remote).Revision())
			at(t, remote, f.git("rev-parse", "HEAD^"))

			text := f.git("cat-file", "commit", "HEAD") + "\n"
			requireUnsigned(t, remote, f.replaceTip(strings.Replace(text, "Signed", "Altered", 1)), "signature")
			requireUnsigned(t, remote, f.commit("Unsigned", nil), "it has no signature")
			signedCommit(f)
			requireUnsigned(t, remote, f.git("rev-parse", "HEAD"), "is not listed")
			at(t, remote, signed)
		})
	}
}

func TestAllowedSignersOptionsAreHonouredOrRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit("First", nil)
	otherKey := f.signWithOpenPGP()
	key := f.signWithSSH()
	sha := f.commit("Signed", nil)
	options := func(prefix string) Options { return Options{URL: f.URL(), VerifyKeys: []byte(otherKey + prefix + key)} }

	for _, prefix := range []string{"a@holdfast.invalid,b@holdfast.invalid ", `* namespaces="file,git" `, "no-pty "} {
		assert.Equal(t, sha, fetch(t, open(t, options(prefix))).Revision(), prefix)
	}
	for _, prefix := range []string{`* namespaces="file" `, `* namespaces="*,!git" `} {
		requireUnsigned(t, open(t, options(prefix)), sha, "is not listed")
	}
	for _, prefix := range []string{"* cert-authority ", `* valid-before="20200101" `} {
		_, err := Open(options(prefix))
		assert.ErrorContains(t, err, "is not supported", prefix)
	}
}

func TestAnUnsignedCommitGrantsNothingFromBehindASignedOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	since := f.commit("First", nil)
	f.commit(pruning("unsigned"), nil)
	key := f.signWithSSH()
	parent := f.commit("Signed", nil)
	until := f.commit(pruning("signed"), nil)
	remote := open(t, Options{URL: f.URL(), VerifyKeys: []byte(key)})
	assert.Equal(t, []Trailer{{Revision: until, Parent: parent, Value: "signed"}}, trailers(t, remote, since, until))
}
