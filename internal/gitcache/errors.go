package gitcache

import (
	"errors"
	"fmt"
)

var (
	// ErrTooLarge is wrapped by the error for a commit or a download over the limit.
	ErrTooLarge = errors.New("the repository is too large")

	errMissing = errors.New("a Git object is missing")
	errDamaged = errors.New("the Git cache is damaged: the next fetch repairs it")
)

// NeedsDownload reports whether a download could cure err.
func NeedsDownload(err error) bool {
	return errors.Is(err, errMissing) || errors.Is(err, errDamaged)
}

// TooLarge returns ErrTooLarge with the limit and the next step.
func TooLarge(limit int64) error {
	return fmt.Errorf("%w: it holds more than %s; remove large files or raise --max-repo-size", ErrTooLarge, FormatBytes(limit))
}

// NotWritable adds the next step to a failure to write the cache's folder.
func NotWritable(err error) error {
	return fmt.Errorf("write the Git cache: %w; check the folder given as --cache-dir", err)
}

// FormatBytes writes a size in the largest unit that divides it.
func FormatBytes(n int64) string {
	switch {
	case n%(1<<30) == 0:
		return fmt.Sprintf("%d GiB", n>>30)
	case n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
