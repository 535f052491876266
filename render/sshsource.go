package render

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/source"
)

const sshPort = 22

// sshEndpoint returns nil unless the source is reached over SSH, for which it needs a key of its own.
func sshEndpoint(from recipe.Source) *transport.Endpoint {
	if endpoint, err := transport.NewEndpoint(from.URL); err == nil && endpoint.Protocol == "ssh" && from.Login.SSHKey != "" {
		return endpoint
	}
	return nil
}

// gitAddress returns the URL that --allow-remote must list for a Git source. The HTTPS form covers SSH on its usual port alone.
func gitAddress(from recipe.Source) (string, bool) {
	if e := sshEndpoint(from); e != nil && e.Port != 0 && e.Port != sshPort {
		host := net.JoinHostPort(strings.Trim(e.Host, "[]"), strconv.Itoa(e.Port))
		return (&url.URL{Scheme: "ssh", Host: host, Path: path.Join("/", e.Path)}).String(), true
	}
	return webAddress(from.URL)
}

// listRefsOverSSH also returns the options that reach the repository. Without host keys of its own, a source has the system's.
func listRefsOverSSH(ctx context.Context, from recipe.Source, cacheDir string) (source.Options, *packp.AdvRefs, error) {
	options := source.Options{
		URL: from.URL, CacheDir: cacheDir, SSHKey: []byte(from.Login.SSHKey), SSHKeyPassphrase: from.Login.Passphrase,
	}
	if from.Login.KnownHosts != "" {
		options.KnownHostsFile = filepath.Join(cacheDir, "known_hosts")
		err := os.MkdirAll(cacheDir, 0o700)
		if err == nil {
			err = os.WriteFile(options.KnownHostsFile, []byte(from.Login.KnownHosts), 0o600)
		}
		if err != nil {
			return options, nil, err
		}
	}
	var refs *packp.AdvRefs
	remote, err := source.Open(options)
	if err == nil {
		refs, err = remote.Refs(ctx)
		_ = remote.Close()
	}
	if err != nil {
		return options, nil, fmt.Errorf("with the source's own SSH key and known hosts: %w", err)
	}
	return options, refs, nil
}
