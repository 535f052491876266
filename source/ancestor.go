package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

var abbreviation = lazy.MustCompile(`^[0-9a-f]{7,40}$`)

// ErrNotAncestor is wrapped by the errors of [Remote.Ancestor] that another try would not mend.
var ErrNotAncestor = errors.New("no such commit")

// Ancestor returns the full hash of the commit that starts with these digits, at
// least seven, if it is the ref's tip or within 1,024 generations before it.
func (r *Remote) Ancestor(ctx context.Context, digits string) (revision string, err error) {
	if digits = strings.ToLower(digits); !abbreviation.MatchString(digits) {
		return "", fmt.Errorf("%w: give 7 to 40 digits of its hash, and not %q", ErrNotAncestor, digits)
	}
	err = r.call(ctx, "find commit "+digits+" of "+r.URL(), func(ctx context.Context) error {
		return r.withFetcher(ctx, func(f *fetcher) error {
			for _, depth := range historyDepths {
				tip, err := f.fetchCommits(ctx, plumbing.ZeroHash, depth)
				if err != nil {
					return err
				}
				all, missing := r.history().ancestry(tip, nil)
				for hash := range all {
					if strings.HasPrefix(hash.String(), digits) {
						if revision != "" {
							return fmt.Errorf("%w: %s and %s both start so; give more digits", ErrNotAncestor, revision, hash)
						}
						revision = hash.String()
					}
				}
				if revision != "" {
					return nil
				} else if len(missing) == 0 {
					break
				}
			}
			return fmt.Errorf("%w: it is not in the recent history of %s; name one that was merged there", ErrNotAncestor, r.ref.Short())
		})
	})
	if err != nil {
		return "", err
	}
	return revision, nil
}
