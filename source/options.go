package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const (
	defaultTimeout = 5 * time.Minute
	// listTimeout caps connecting and listing refs, which take seconds however
	// long a download may.
	listTimeout = time.Minute
)

// Options describes a remote. Only URL is required.
type Options struct {
	// URL is https://, http://, ssh://, user@host:path, file:// or a local path.
	URL string
	// Branch or Tag is the ref to follow. With neither, it is the remote's HEAD.
	Branch, Tag string
	// CacheDir keeps downloads across restarts, in a folder of its own for each
	// URL and ref. If it is empty, a temporary folder is used until Close.
	CacheDir string

	// Username and Token are sent as basic authentication over HTTPS, and over
	// HTTP only to a loopback address. Username defaults to x-access-token.
	Username, Token string
	// TokenFunc, if set, replaces Token for one that expires. It is called before each connection.
	TokenFunc func(context.Context) (string, error)
	// TokenRefused, if set, is told when the server has turned TokenFunc's token away.
	TokenRefused func()
	// CABundle holds PEM certificates to trust besides the system's.
	CABundle []byte

	// SSHKey is a private key in PEM or OpenSSH form.
	SSHKey           []byte
	SSHKeyPassphrase string
	// SSHAgent is the socket of an ssh-agent, whose keys are offered where no key is given.
	SSHAgent string
	// KnownHostsFile lists the host keys to accept, and is read for each
	// connection. The default is OpenSSH's files for the user and the system.
	KnownHostsFile string

	// Timeout caps one call of Fetch, At or Trailers. The default is 5 minutes.
	Timeout time.Duration
	Limits  Limits

	// VerifyKeys, unless nil, lists the keys of which one must have signed a
	// commit: armoured OpenPGP public keys, and SSH public keys in the form of
	// authorized_keys or allowed_signers. A list without keys is an error, so
	// that an empty file cannot turn verification off.
	VerifyKeys []byte

	// Each of these files, if it is named, takes the place of the field with the like name, and is read again at each use.
	// While one is missing or not valid, what it held before is used: for VerifyKeysFile and KnownHostsFile, only for a minute.
	CABundleFile, SSHKeyFile, SSHKeyPassphraseFile, VerifyKeysFile string
}

func (o Options) ref() (plumbing.ReferenceName, error) {
	var ref plumbing.ReferenceName
	switch {
	case o.Branch != "" && o.Tag != "":
		return "", errors.New("--branch and --tag exclude each other: give one of them")
	case o.Branch != "":
		ref = plumbing.NewBranchReferenceName(strings.TrimPrefix(o.Branch, "refs/heads/"))
	case o.Tag != "":
		ref = plumbing.NewTagReferenceName(strings.TrimPrefix(o.Tag, "refs/tags/"))
	default:
		return plumbing.HEAD, nil
	}
	if ref.Validate() != nil {
		return "", fmt.Errorf("%q is not a valid name for a branch or tag", cmp.Or(o.Branch, o.Tag))
	}
	return ref, nil
}

// origin picks the transport. Its errors never quote the URL, since there is no
// telling which part of a malformed one is a secret.
func (o Options) origin() (origin, error) {
	if o.URL == "" {
		return nil, errors.New("no repository is given: set --repo to a URL or a local path")
	}
	errMalformed := errors.New("--repo is not a valid URL: write https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or a local path")
	endpoint, err := transport.NewEndpoint(o.URL)
	if err != nil {
		return nil, errMalformed
	}
	switch endpoint.Protocol {
	case "http", "https":
		address, err := url.Parse(o.URL)
		if err != nil || address.Hostname() == "" || address.RawQuery != "" || address.Fragment != "" {
			return nil, errMalformed
		}
		return newHTTPOrigin(address, o)
	case "ssh":
		if endpoint.Password != "" || strings.Contains(endpoint.User, ":") {
			return nil, errors.New("--repo holds a password, which SSH does not use: remove it and set --ssh-key-file")
		}
		if endpoint.Host == "" || endpoint.Path == "" || strings.HasPrefix(endpoint.Path, "-") {
			return nil, errMalformed
		}
		return newSSHOrigin(endpoint, o)
	case "file":
		if endpoint.User != "" || (endpoint.Host != "" && endpoint.Host != "localhost") || !filepath.IsAbs(endpoint.Path) {
			return nil, errors.New("--repo is not a valid file URL: write file:///ABSOLUTE/PATH")
		}
		return localOrigin(filepath.Clean(endpoint.Path)), nil
	}
	return nil, fmt.Errorf("--repo has the unsupported scheme %q: use https, ssh, http or a local path", endpoint.Protocol)
}
