package source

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
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

// sshNamespace keeps a signature made for another purpose from counting.
const sshNamespace = "git"

var openPGPBlock = lazy.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)

// UnsignedError reports a commit that no key in [Options.VerifyKeys] has signed.
type UnsignedError struct {
	Revision string
	reason   error
}

func (e *UnsignedError) Error() string {
	message := fmt.Sprintf("commit %s is not signed by a key in --verify-keys", e.Revision)
	if e.reason != nil {
		message += ": " + e.reason.Error()
	}
	return message + "; push a commit signed by one"
}

// signers are the keys whose commits may be opened.
type signers struct {
	openPGP openpgp.EntityList
	ssh     []ssh.PublicKey
}

// loadSigners returns what gives the present list, which is nil where none was asked for.
func loadSigners(options Options) (func() (*signers, error), error) {
	if options.VerifyKeys == nil && options.VerifyKeysFile == "" {
		return func() (*signers, error) { return nil, nil }, nil
	}
	list := secretfile.Source{Setting: "--verify-keys", File: options.VerifyKeysFile, Content: options.VerifyKeys}
	loaded, err := secretfile.Load(list, func(file []byte) (*signers, error) {
		s, err := parseSigners(file)
		if err != nil {
			return nil, fmt.Errorf("--verify-keys: %w", err)
		}
		return s, nil
	})
	if err != nil {
		return nil, err
	}
	return loaded.Strict, nil
}

// parseSigners skips nothing that it does not understand, so that a mistake in
// the file shows at the start and not at a deployment.
func parseSigners(file []byte) (*signers, error) {
	s := &signers{}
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

func (s *signers) addSSHKey(line string) error {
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

// verify accepts every commit if s is nil.
func (s *signers) verify(commit *object.Commit) error {
	if s == nil {
		return nil
	}
	if reason := s.check(commit); reason != nil {
		return &UnsignedError{Revision: commit.Hash.String(), reason: reason}
	}
	return nil
}

func (s *signers) check(commit *object.Commit) error {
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

func (s *signers) checkSSH(payload io.Reader, armoured string) error {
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
