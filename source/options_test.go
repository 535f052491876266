package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Open uses no network, so none of these hosts is ever contacted.
func TestOpenRefusesBadOptionsWithoutQuotingSecrets(t *testing.T) {
	t.Parallel()
	const url = "https://git.invalid/shop.git"
	key := newFixture(t).server.SSHKey()
	for _, c := range []struct {
		options Options
		problem string
	}{
		{Options{}, "set --repo"},
		{Options{URL: url, Branch: "a", Tag: "b"}, "exclude each other"},
		{Options{URL: url, Branch: "a..b"}, "not a valid name"},
		{Options{URL: url, Timeout: -1}, "--git-timeout"},
		{Options{URL: url, Limits: Limits{FileBytes: -1}}, "--max-file-size"},
		{Options{URL: url, CABundle: []byte("text")}, "no PEM certificate"},
		{Options{URL: url, CacheDir: tempFile(t, "")}, "--cache-dir"},
		{Options{URL: "git://git.invalid/shop.git"}, "unsupported scheme"},
		{Options{URL: "file://relative/path"}, "file:///ABSOLUTE/PATH"},
		{Options{URL: "https://user:s3cr3t%zz@git.invalid/shop.git"}, "not a valid URL"},
		{Options{URL: url + "?token=s3cr3t"}, "not a valid URL"},
		{Options{URL: "http://git.invalid/shop.git", Token: "s3cr3t"}, "plain HTTP"},
		{Options{URL: "http://s3cr3t@git.invalid/shop.git"}, "plain HTTP"},
		{Options{URL: "ssh://git:s3cr3t@git.invalid/shop.git"}, "holds a password"},
		{Options{URL: "git@git.invalid:shop.git"}, "needs a private key"},
		{Options{URL: "git@git.invalid:shop.git", SSHKey: []byte("s3cr3t")}, "not the .pub file"},
		{Options{URL: "git@git.invalid:shop.git", SSHKey: key, KnownHostsFile: t.TempDir() + "/absent"}, "--known-hosts-file"},
		{Options{URL: "git@git.invalid:--option", SSHKey: key}, "not a valid URL"},
		{Options{URL: url, VerifyKeys: []byte{}}, "holds no key"},
		{Options{URL: url, VerifyKeys: []byte("# keys\ns3cr3t")}, "line 2"},
	} {
		_, err := Open(c.options)
		require.ErrorContains(t, err, c.problem)
		assert.NotContains(t, err.Error(), "s3cr3t")
	}
}
