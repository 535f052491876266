package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

// sshOrigin is a server that runs git-upload-pack for an SSH key.
type sshOrigin struct {
	configured string
	address    string // host:port
	user       string
	command    string
	keys       sshKeys
	hosts      *secretfile.Value[*knownhosts.HostKeyDB]
	hostFiles  []string
}

func newSSHOrigin(endpoint *transport.Endpoint, options Options) (*sshOrigin, error) {
	path := endpoint.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:] // relative to a home folder
	}
	o := &sshOrigin{
		configured: options.URL,
		address:    net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, 22))),
		user:       cmp.Or(endpoint.User, "git"),
		command:    "git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'",
	}
	var err error
	if o.keys, err = newSSHKeys(options); err != nil {
		return nil, err
	}
	o.hostFiles, o.hosts, err = loadKnownHosts(options.KnownHostsFile)
	return o, err
}

func (o *sshOrigin) url() string { return o.configured }

func (o *sshOrigin) close() {}

func (o *sshOrigin) connect(ctx context.Context) (session, error) {
	hosts, err := o.hosts.Strict()
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(listTimeout)
	handshake, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	keys, err := o.keys(handshake)
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", o.address)
	if err != nil {
		return nil, err
	}
	// The SSH library takes no context, but gives up when its connection closes.
	w := &sshUploadPack{conn: conn, stopWatching: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	_ = conn.SetDeadline(deadline)
	refs, err := o.start(w, hosts, keys)
	if err != nil {
		w.close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return &serverSession{uploadPack: w, refs: refs}, nil
}

func (o *sshOrigin) start(w *sshUploadPack, hosts *knownhosts.HostKeyDB, keys []ssh.Signer) (*packp.AdvRefs, error) {
	conn, channels, requests, err := ssh.NewClientConn(w.conn, o.address, &ssh.ClientConfig{
		User:            o.user,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback: hosts.HostKeyCallback(),
		// Left to choose, the server may show a key of a type that is not on
		// file, which would look like a changed key.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(o.address),
	})
	if err != nil {
		return nil, o.explainHandshake(err, keys)
	}
	command, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	// These fail only on a session that has started.
	w.stdin, _ = command.StdinPipe()
	w.stdout, _ = command.StdoutPipe()
	stderr, _ := command.StderrPipe()
	if err := command.Start(o.command); err != nil {
		return nil, err
	}
	refs, err := readRefs(w.stdout)
	if errors.Is(err, packp.ErrEmptyInput) {
		complaint, _ := io.ReadAll(io.LimitReader(stderr, 300))
		return nil, fmt.Errorf("the server listed no refs%s: check --repo, and that the SSH key may read it", serverSaid(string(complaint)))
	}
	return refs, err
}

func (o *sshOrigin) explainHandshake(err error, keys []ssh.Signer) error {
	files := strings.Join(o.hostFiles, " or ")
	switch {
	case knownhosts.IsHostKeyChanged(err):
		return fmt.Errorf("the host key of %s differs from the one in %s: find out why before you update the file", o.address, files)
	case knownhosts.IsHostUnknown(err):
		return fmt.Errorf("%s is not in %s: add its key, for example from ssh-keyscan", knownhosts.Normalize(o.address), files)
	case strings.Contains(err.Error(), "unable to authenticate") && len(keys) == 1:
		return fmt.Errorf("the server refused the SSH key %s for the user %s: add it as a deploy key",
			ssh.FingerprintSHA256(keys[0].PublicKey()), o.user)
	case strings.Contains(err.Error(), "authenticat") && len(keys) > 1:
		return fmt.Errorf("the server took none of ssh-agent's %d keys for the user %s: add the right one with ssh-add, "+
			"or set --ssh-key-file (%w)", len(keys), o.user, err)
	}
	return err
}

type sshUploadPack struct {
	conn         net.Conn
	stopWatching func() bool
	stdin        io.WriteCloser
	stdout       io.Reader
	asked        bool
}

func (w *sshUploadPack) exchange(_ context.Context, request []byte) (io.ReadCloser, error) {
	w.asked = true
	_, err := w.stdin.Write(request)
	return io.NopCloser(w.stdout), err
}

func (w *sshUploadPack) close() {
	if w.stdin != nil && !w.asked {
		// Saying that nothing is wanted keeps a poll out of the server's error log.
		_ = w.conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = w.stdin.Write(pktline.FlushPkt)
		_, _ = io.Copy(io.Discard, w.stdout)
	}
	w.stopWatching()
	_ = w.conn.Close()
}
