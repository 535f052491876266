package installation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// Snapshot returns the files that the target is rendered from.
func (ps *Pass) Snapshot(ctx context.Context) (*source.Snapshot, error) {
	if ps.Target.Pin == "" {
		return ps.Target.Snapshot, nil
	}
	return ps.Remote.At(ctx, ps.Target.Pin)
}

// ResolvePin replaces a pinned target with one that has the pinned commit's settings. For any other it does nothing.
// Where Git has been down since the start, it makes do with the stored settings and the commits in the cache.
func (ps *Pass) ResolvePin(ctx context.Context, load func(context.Context, *source.Snapshot) (*config.Config, error)) error {
	t := ps.Target
	if t.Pin == "" || t.Newest != nil {
		return nil
	}
	pinned, err := ps.Snapshot(ctx)
	if err != nil {
		return err
	}
	configuration, err := load(ctx, pinned)
	if err != nil {
		return fmt.Errorf("commit %s has no usable configuration; choose another: %w", status.Abbreviate(t.Pin), err)
	}
	resolved := t.AsOf(configuration, ps.ConfigFile)
	if found := resolved.Settings.Found(); found.Transient {
		return errors.New(found.Error)
	}
	if t.Snapshot == nil {
		if resolved.Snapshot, err = ps.Remote.At(ctx, cmp.Or(ps.Path().Outcome.Attempted, t.Pin)); err != nil {
			return err
		}
		resolved.Configuration = configuration
	}
	ps.Update(func(c *managed.Change) {
		if p := c.Edit(ps.Name); p.Target == t {
			p.Target = resolved
		}
	})
	ps.Target = resolved
	return nil
}
