package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

// showPlans hands a scan's Terraform reports to their paths, and returns when those show them.
func (e *Engine) showPlans(ctx context.Context, plans map[string]terraform.Scanned) error {
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		err := e.askPath(ctx, name, func(c *managed.Change) {
			if c.Path(name).Settings.Type == config.TypeTerraform {
				c.Edit(name).Observation.Scanned = new(plans[name])
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
