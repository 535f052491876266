package engine

import (
	"bytes"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// storeCompared lets the command line find the objects of the paths that are never applied.
func (e *Engine) storeCompared() {
	var stored map[string]*desired.Declaration
	e.Follow(e.ctx, func(v *managed.View) {
		current := map[string]*desired.Declaration{}
		for p := range v.Paths() {
			if p.Observed && p.Concluded == nil && p.Settings.Type != config.TypeTerraform {
				return // What the last daemon stored is still the best there is.
			} else if p.Observed && p.Observation.Compared != nil {
				current[p.Name] = p.Observation.Compared
			}
		}
		if v.Head == nil || stored != nil && maps.Equal(current, stored) {
			return
		}
		listings := state.Listings{}
		for name, declaration := range current {
			listings[name] = state.Listing{Health: v.Path(name).Settings.Health, Objects: listed(v, declaration)}
		}
		if err := e.Store.WriteCompared(e.ctx, listings); err == nil {
			stored = current
		} else if e.ctx.Err() == nil {
			e.Logger.Debug("cannot store the list of compared objects; the next change tries again", zap.Error(err))
		}
	})
}

func listed(v *managed.View, declaration *desired.Declaration) (objects []state.Listed) {
	for id, m := range declaration.Objects {
		object := state.Listed{ID: id, APIVersion: m.APIVersion, File: m.File, Sensitive: len(m.Hidden) > 0}
		if !object.Sensitive && bytes.Contains(m.JSON, []byte(`"image"`)) {
			declared, _ := resource.Decode(m.JSON) // It was encoded from an object.
			for _, image := range health.Images(declared) {
				object.Images = append(object.Images, v.Secrets.Mask(image))
			}
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b state.Listed) int { return resource.Compare(a.ID, b.ID) })
	return objects
}
