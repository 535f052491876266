package scaffold

import (
	"context"
	"errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/offline"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Renderers give Options its Expand and Check.
type Renderers struct {
	Snapshot *source.Snapshot
	// File is the --config, if one is given.
	File string
	// Only Online fetches what --allow-remote lists.
	Online, Offline *render.Renderer
}

// Expand reads a root's tree as `holdfast paths` does.
func (r Renderers) Expand(ctx context.Context, configuration *config.Config) (nodes []Node, err error) {
	paths, _, err := offline.Repository{
		Snapshot: r.Snapshot, Config: configuration, File: r.File, Renderer: r.Offline, NoDecrypt: true,
	}.Render(ctx, ".")
	for _, path := range paths {
		node := Node{Name: path.Settings.Path, Files: path.Inputs.Names(), Needs: path.Needs, Recipe: path.Settings.Found().Recipe}
		if path.Err != nil {
			node.Error = fields.Unquote(path.Err.Error())
		}
		nodes = append(nodes, node)
	}
	return nodes, err
}

// Check does for one path what `holdfast validate` does, with stand-ins for what is encrypted.
func (r Renderers) Check(ctx context.Context, configuration *config.Config, settings config.Path) ([]render.Object, error) {
	if settings.Type == config.TypeTerraform {
		_, _, err := terraform.Collect(r.Snapshot, settings)
		return nil, err
	}
	request := desired.RequestFor(configuration, r.File, settings)
	request.Surroundings.NoDecrypt = true
	result, err := r.Online.Render(ctx, r.Snapshot, request)
	if errors.Is(err, render.ErrEncrypted) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return result.Objects, errors.Join(desired.Validate(ctx, []desired.Rendered{{Settings: settings, Result: result}}, true)...)
}
