// Package signers reads a list of OpenPGP and SSH public keys, and checks the signatures of commits against it.
package signers

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// sshNamespace keeps a signature made for another purpose from counting.
const sshNamespace = "git"

var openPGPBlock = lazy.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)

// List holds the keys whose commits may be opened.
type List struct {
	openPGP openpgp.EntityList
	ssh     []ssh.PublicKey
}

// Parse skips nothing that it does not understand, so that a mistake in
// the file shows at the start and not at a deployment.
func Parse(file []byte) (*List, error) {
	s := &List{}
	for i, block := range openPGPBlock.FindAll(file, -1) {
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(block))
		if err != nil {
			return nil, fmt.Errorf("read OpenPGP block %d: %w", i+1, err)
		}
		s.openPGP = append(s.openPGP, keys...)
	}
	// The blocks become blank lines, which keeps the numbers of the others.
	rest := openPGPBlock.ReplaceAllFunc(file, func(block []byte) []byte {
		return bytes.Repeat([]byte("\n"), bytes.Count(block, []byte("\n")))
	})
	for i, line := range strings.Split(string(rest), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := s.addSSHKey(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(s.openPGP)+len(s.ssh) == 0 {
		return nil, errors.New("the file holds no key for signing commits: add OpenPGP or SSH public keys")
	}
	return s, nil
}

func (s *List) addSSHKey(line string) error {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if end := strings.IndexAny(line, " \t"); err != nil && end > 0 {
		// allowed_signers has the principals before the options.
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(line[end:]))
	}
	if err != nil {
		return errors.New("this is neither an SSH public key nor an armoured OpenPGP public key")
	}
	forCommits := true
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); strings.ToLower(name) {
		case "cert-authority", "valid-after", "valid-before":
			return fmt.Errorf("the option %s is not supported: list exactly the keys that may sign now", name)
		case "namespaces":
			forCommits = allowsNamespace(strings.Trim(value, `"`))
		}
	}
	if forCommits {
		s.ssh = append(s.ssh, key)
	}
	return nil
}

// allowsNamespace reads an OpenSSH pattern list, in which a negation wins.
func allowsNamespace(patterns string) (allowed bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(pattern, sshNamespace); matches {
			if negated {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// Check returns why the commit counts as signed by none of the keys, or nil.
func (s *List) Check(commit *object.Commit) error {
	if commit.PGPSignature == "" {
		return errors.New("it has no signature")
	}
	unsigned := &plumbing.MemoryObject{}
	if err := commit.EncodeWithoutSignature(unsigned); err != nil {
		return err
	}
	payload, err := unsigned.Reader()
	if err != nil {
		return err
	}
	if strings.HasPrefix(commit.PGPSignature, "-----BEGIN SSH SIGNATURE-----") {
		return s.checkSSH(payload, commit.PGPSignature)
	}
	_, err = openpgp.CheckArmoredDetachedSignature(s.openPGP, payload, strings.NewReader(commit.PGPSignature), nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return errors.New("its OpenPGP key is not listed")
	}
	return err
}

func (s *List) checkSSH(payload io.Reader, armoured string) error {
	signature, err := sshsig.Unarmor([]byte(armoured))
	if err != nil {
		return err
	}
	for _, key := range s.ssh {
		if bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) {
			return sshsig.Verify(payload, signature, key, signature.HashAlgorithm, sshNamespace)
		}
	}
	return fmt.Errorf("its SSH key %s is not listed", ssh.FingerprintSHA256(signature.PublicKey))
}
