package state

import (
	"context"
	"maps"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// AllPaths stands for a path's name in a pause of all paths. No folder can be named so.
const AllPaths = "/"

// Overrides holds them by path.
type Overrides map[string][]status.Override

// With returns a copy in which the path has that list.
func (o Overrides) With(name string, list []status.Override) Overrides {
	all := Overrides{}
	maps.Copy(all, o)
	if all[name] = list; len(list) == 0 {
		delete(all, name)
	}
	return all
}

// WriteOverrides stores all of them.
func (s *Store) WriteOverrides(ctx context.Context, overrides Overrides) error {
	blob, err := pack(overrides)
	if err != nil {
		return err
	}
	return s.put(ctx, blobConfigMap(s.Instance.Name("overrides"), blob), overridesRecord)
}
