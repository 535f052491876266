package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

// sshKeys gives the keys to offer to a server. They can sign until ctx ends.
type sshKeys func(ctx context.Context) ([]ssh.Signer, error)

// newSSHKeys leaves the agent out where a key is given, so that Holdfast is never someone else by accident.
func newSSHKeys(options Options) (sshKeys, error) {
	key := secretfile.Source{Setting: "--ssh-key-file", File: options.SSHKeyFile, Content: options.SSHKey}
	passphrase := secretfile.Source{
		Setting: "HOLDFAST_SSH_KEY_PASSPHRASE_FILE", File: options.SSHKeyPassphraseFile, Content: []byte(options.SSHKeyPassphrase),
	}
	if !key.IsSet() && options.SSHAgent != "" {
		return func(ctx context.Context) ([]ssh.Signer, error) { return agentKeys(ctx, options.SSHAgent) }, nil
	}
	signer, err := secretfile.LoadAll([]secretfile.Source{key, passphrase}, func(parts [][]byte) (ssh.Signer, error) {
		if passphrase.File != "" {
			return parseSSHKey(parts[0], strings.TrimSpace(string(parts[1])))
		}
		return parseSSHKey(parts[0], options.SSHKeyPassphrase)
	})
	return func(context.Context) ([]ssh.Signer, error) { return []ssh.Signer{signer.Get()}, nil }, err
}

func parseSSHKey(key []byte, passphrase string) (ssh.Signer, error) {
	if len(key) == 0 {
		return nil, errors.New("an SSH URL needs a private key: set --ssh-key-file or HOLDFAST_SSH_KEY, or add one to ssh-agent")
	}
	signer, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(passphrase)); err != nil {
			return nil, errors.New("the SSH key is encrypted: set HOLDFAST_SSH_KEY_PASSPHRASE to its passphrase")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the SSH key: %w; give the private key, not the .pub file", err)
	}
	return signer, nil
}

func agentKeys(ctx context.Context, socket string) ([]ssh.Signer, error) {
	const advice = "check SSH_AUTH_SOCK, or set --ssh-key-file"
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("reach ssh-agent: %w; %s", err, advice)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	keys, err := agent.NewClient(conn).Signers()
	switch {
	case err != nil:
		return nil, fmt.Errorf("ask ssh-agent for its keys: %w; %s", err, advice)
	case len(keys) == 0:
		return nil, errors.New("ssh-agent holds no key: add one with ssh-add, or set --ssh-key-file")
	}
	return keys, nil
}

// loadKnownHosts takes OpenSSH's files where none is named, and returns which it took.
func loadKnownHosts(file string) (files []string, _ *secretfile.Value[*knownhosts.HostKeyDB], _ error) {
	if files = []string{file}; file == "" {
		if files = defaultKnownHosts(); len(files) == 0 {
			return nil, nil, errors.New("an SSH URL needs the host's keys: set --known-hosts-file")
		}
	}
	var sources []secretfile.Source
	for _, name := range files {
		sources = append(sources, secretfile.File("--known-hosts-file", name))
	}
	// The library takes only the names of files.
	hosts, err := secretfile.LoadAll(sources, func([][]byte) (*knownhosts.HostKeyDB, error) {
		hosts, err := knownhosts.NewDB(files...)
		if err != nil {
			return nil, fmt.Errorf("read the known hosts: %w; check --known-hosts-file", err)
		}
		return hosts, nil
	})
	return files, hosts, err
}

func defaultKnownHosts() []string {
	files := []string{"/etc/ssh/ssh_known_hosts"}
	if home, err := os.UserHomeDir(); err == nil {
		files = append(files, filepath.Join(home, ".ssh", "known_hosts"))
	}
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
}
