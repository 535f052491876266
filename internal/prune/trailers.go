package prune

import (
	"context"
	"fmt"
	"maps"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

const (
	// Trailer approves, in a commit message, what that commit removes from a path.
	Trailer = "Holdfast-Prune"
	// maxLaterCommits bounds the renders that prove a trailer still good. An older one is void.
	maxLaterCommits = 200
)

// addReviews marks the objects whose last removal from the path came with the trailer.
func (ps pass) addReviews(ctx context.Context, leaving []plan.Leaving) error {
	if ps.Remote == nil {
		return nil
	}
	trailers, err := ps.Remote.Trailers(ctx, Trailer, ps.Path().Outcome.Revision, ps.Target.Applied())
	if err != nil {
		return err
	}
	for _, trailer := range trailers {
		if config.CleanPath(trailer.Value) != ps.Name || len(trailer.Later) > maxLaterCommits {
			continue
		}
		removed, err := ps.removedForGood(ctx, trailer, leaving)
		if err != nil {
			return err
		}
		for i, l := range leaving {
			leaving[i].Reviewed = l.Reviewed || removed[l.ID]
		}
	}
	return nil
}

// removedForGood returns the objects that the trailer's commit removed and no later one brought back.
func (ps pass) removedForGood(ctx context.Context, trailer source.Trailer, among []plan.Leaving) (map[resource.ID]bool, error) {
	before, err := ps.renderer.DeclaredAt(ctx, ps.Name, trailer.Parent)
	if err != nil {
		return nil, fmt.Errorf("render commit %s: %w", status.Abbreviate(trailer.Parent), err)
	}
	removed := map[resource.ID]bool{}
	for _, l := range among {
		if before.Find(l.ID) != nil {
			removed[l.ID] = true
		}
	}
	for i, revision := range append([]string{trailer.Revision}, trailer.Later...) {
		if len(removed) == 0 || revision == ps.Target.Applied() {
			continue
		}
		snapshot, err := ps.Remote.At(ctx, revision)
		if err != nil {
			return nil, err
		}
		switch after, lasting, err := ps.renderer.DeclaredIn(ctx, ps.Name, snapshot); {
		case err == nil:
			maps.DeleteFunc(removed, func(id resource.ID, _ bool) bool { return after.Find(id) != nil })
		case i == 0 || !lasting:
			return nil, fmt.Errorf("render commit %s: %w", status.Abbreviate(revision), err)
		}
	}
	return removed, nil
}
