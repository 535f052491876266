package source

import (
	"fmt"

	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/holdfast-gitops/holdfast/internal/secretfile"
	"github.com/holdfast-gitops/holdfast/internal/signers"
)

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

// loadSigners returns what gives the present list, which is nil where none was asked for.
func loadSigners(options Options) (func() (*signers.List, error), error) {
	if options.VerifyKeys == nil && options.VerifyKeysFile == "" {
		return func() (*signers.List, error) { return nil, nil }, nil
	}
	list := secretfile.Source{Setting: "--verify-keys", File: options.VerifyKeysFile, Content: options.VerifyKeys}
	loaded, err := secretfile.Load(list, func(file []byte) (*signers.List, error) {
		s, err := signers.Parse(file)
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

// verify accepts every commit if there is no list.
func verify(list *signers.List, commit *object.Commit) error {
	if list == nil {
		return nil
	}
	if reason := list.Check(commit); reason != nil {
		return &UnsignedError{Revision: commit.Hash.String(), reason: reason}
	}
	return nil
}
