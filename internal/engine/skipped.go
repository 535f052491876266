package engine

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// To keep an object, one commit marks it and a later one removes it. Where both arrive
// together, or the first could not be applied, the mark is in Git and not on the live object.

// maxSkipped bounds the commits that are read for such marks.
const maxSkipped = 100

// addSkippedMarks gives the live objects the marks against deletion that they had in commits which were never applied.
func (ps *pass) addSkippedMarks(ctx context.Context, leaving []plan.Leaving) error {
	if !ps.e.isWriter || ps.outcome.revision == "" {
		return nil
	}
	skipped, err := ps.e.Remote.Between(ctx, ps.outcome.revision, ps.t.applied())
	if err != nil || len(skipped) == 0 {
		return err
	}
	applied, err := ps.e.Remote.At(ctx, ps.outcome.revision)
	if err != nil {
		return err
	}
	for _, revision := range skipped[:min(len(skipped), maxSkipped)] {
		snapshot, err := ps.e.Remote.At(ctx, revision)
		if _, unsigned := errors.AsType[*source.UnsignedError](err); unsigned {
			continue
		} else if err != nil {
			return err
		}
		if ps.readsTheSame(snapshot) || !addsProtection(applied, snapshot) {
			continue
		}
		declared, lasting, err := ps.e.declaredIn(ctx, ps.name, snapshot)
		// Only time tells an outage from a commit that names a chart or a base which does not exist.
		if err != nil && !lasting && time.Since(ps.t.fetched) < lastRetry {
			return err
		}
		for i, l := range leaving {
			if m := declared.find(l.ID); m != nil && l.Live != nil {
				manifest, _ := resource.Decode(m.JSON) // Declare encoded it.
				leaving[i].Live = resource.WithProtectionOf(manifest, l.Live)
			}
		}
	}
	return nil
}

// addsProtection reports whether a file that differs between two commits could hold such a mark. It saves renders.
func addsProtection(before, after *source.Snapshot) (found bool) {
	keys := resource.KeepKeys()
	_ = fs.WalkDir(after, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case before.Hash(name) == after.Hash(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			content, _ := after.ReadFile(name) // What cannot be read cannot declare anything.
			content = bytes.ReplaceAll(content, []byte{0}, nil)
			// A chart's values, or an archive, may switch on a mark that stands elsewhere.
			found = strings.Contains(name, "values") || strings.HasSuffix(name, ".tgz") ||
				slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(content, []byte(key)) })
			if found {
				return fs.SkipAll
			}
		}
		return nil
	})
	return found
}
