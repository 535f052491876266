package source

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

const (
	defaultRepositoryBytes = 2 << 30
	defaultFileBytes       = 64 << 20
)

// Limits caps what a repository may cost. A zero field takes its default.
type Limits struct {
	// RepositoryBytes caps the files of one commit, and one download, both
	// uncompressed. The default is 2 GiB. It does not apply to a work tree.
	RepositoryBytes int64
	// FileBytes caps a file that is read. Larger files may lie in the
	// repository as long as nothing reads them. The default is 64 MiB.
	FileBytes int64
}

func (l Limits) withDefaults() (Limits, error) {
	if l.RepositoryBytes < 0 || l.FileBytes < 0 {
		return l, errors.New("--max-repo-size and --max-file-size must not be negative")
	}
	return Limits{cmp.Or(l.RepositoryBytes, defaultRepositoryBytes), cmp.Or(l.FileBytes, defaultFileBytes)}, nil
}

func fileTooLarge(limit int64) error {
	return fmt.Errorf("the file is larger than %s; split it or raise --max-file-size", gitcache.FormatBytes(limit))
}
