package render

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/source"
)

// ErrOffline is wrapped by the error for what a Renderer with Options.Offline was asked to fetch.
var ErrOffline = errors.New("it is not fetched")

// Fetched is one revision of another Git repository.
type Fetched struct {
	Snapshot *source.Snapshot
	Revision recipe.Revision
	// Due is when the repository is to be polled again, or zero for a commit.
	Due time.Time
}

// Fetch is for Holdfast's engine. It returns the files that a render would take from a Git source.
func (r *Renderer) Fetch(ctx context.Context, from recipe.Source) (Fetched, error) {
	return Fetched{}, ErrOffline
}
