package prune

import (
	"context"
	"io/fs"
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/source"
)

// isOutOfReachOf is cannotHaveTaken for a path whose settings come from an expansion, and which has no render to ask. It must be
// declared as it was at the earlier commit, and neither its folders nor any file that changed since, but for this path's own,
// may name the objects.
func (ps pass) isOutOfReachOf(ctx context.Context, other config.Path, before *source.Snapshot, objects []managed.Object) bool {
	now := ps.Target.Snapshot
	configuration, err := ps.renderer.Load(ctx, before)
	if err != nil {
		return false
	}
	earlier, found := configuration.Find(other.Path)
	mayHold := func(folder string) bool {
		return before.Hash(folder) != now.Hash(folder) || namesAny(now, folder, objects)
	}
	if !found || !reflect.DeepEqual(earlier.Found().Recipe, other.Found().Recipe) || slices.ContainsFunc(other.Folders(), mayHold) {
		return false
	}
	own, isNamed := ps.Path().Inputs.Names(), false
	err = fs.WalkDir(now, ".", func(name string, entry fs.DirEntry, err error) error {
		switch isSame := before.Hash(name) == now.Hash(name); {
		case err != nil:
			return err
		case isSame && entry.IsDir():
			return fs.SkipDir
		case !isSame && !entry.IsDir() && !slices.Contains(own, name):
			isNamed = isNamed || namesAny(now, name, objects)
		}
		return nil
	})
	return err == nil && !isNamed
}
