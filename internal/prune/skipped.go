package prune

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/retry"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// To keep an object, one commit marks it and a later one removes it. Where both arrive
// together, or the first could not be applied, the mark is in Git and not on the live object.

// maxSkipped bounds the commits that are read for such marks.
const maxSkipped = 100

// heedSkippedMarks is the last thing before a deletion. A dry run goes without, since it cannot know which commits a merge will leave.
func (ps pass) heedSkippedMarks(ctx context.Context, j *judgement) {
	if !slices.ContainsFunc(plan.Prune(j.PruneInput), func(r plan.Removal) bool { return r.Step.Action == plan.Delete }) {
		return
	}
	if err := ps.addSkippedMarks(ctx, j.Leaving); err != nil {
		ps.Logger.Warn("cannot read the commits before a deletion", zap.String("path", ps.Name), zap.Error(err))
		j.Wait = status.Hold{Reason: status.WaitingForHistory, Message: "a commit that cannot be read now may have marked it to be kept"}
	}
}

// addSkippedMarks gives the live objects the marks against deletion that they had in commits which were never applied.
func (ps pass) addSkippedMarks(ctx context.Context, leaving []plan.Leaving) error {
	p := ps.Path()
	if p.Outcome.Revision == "" {
		return nil
	}
	skipped, err := ps.Remote.Between(ctx, p.Outcome.Revision, ps.Target.Applied())
	if err != nil || len(skipped) == 0 {
		return err
	}
	applied, err := ps.Remote.At(ctx, p.Outcome.Revision)
	if err != nil {
		return err
	}
	for _, revision := range skipped[:min(len(skipped), maxSkipped)] {
		snapshot, err := ps.Remote.At(ctx, revision)
		if _, unsigned := errors.AsType[*source.UnsignedError](err); unsigned {
			continue
		} else if err != nil {
			return err
		}
		if p.ReadsTheSame(snapshot) || !addsProtection(applied, snapshot) {
			continue
		}
		declared, lasting, err := ps.renderer.DeclaredIn(ctx, ps.Name, snapshot)
		// Only time tells an outage from a commit that names a chart or a base which does not exist.
		if err != nil && !lasting && time.Since(ps.Target.Fetched) < retry.Default.Last {
			return err
		}
		for i, l := range leaving {
			if m := declared.Find(l.ID); m != nil && l.Live != nil {
				leaving[i].Live = resource.WithProtectionOf(m.Content(), l.Live)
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
			content := roughText(after, name)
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
