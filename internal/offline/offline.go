// Package offline renders the paths of a repository without a cluster.
package offline

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Repository is some files with their configuration.
type Repository struct {
	Snapshot *source.Snapshot
	// Config is as config.LoadFor gave it for File and Cluster.
	Config   *config.Config
	File     string
	Cluster  config.Cluster
	Renderer *render.Renderer
	// NoDecrypt puts stand-ins where values would be decrypted.
	NoDecrypt bool
	// URLs are the repository's, beside those of the snapshot.
	URLs []string
}

// Path is one path with what it would apply, or with why that is not known.
type Path struct {
	desired.Rendered
	Err error
	// Elsewhere says that it is a child for another cluster, and so is not rendered.
	Elsewhere bool
}

// run renders each request once, although both the expansion and its caller need the result.
type run struct {
	Repository
	results sync.Map
}

type result struct {
	request render.Request
	render.Result
	err error
}

// Render returns, by name, the paths in a folder with their children or, if there are none, the folder as a path.
// The notes are those on the configuration.
func (r Repository) Render(ctx context.Context, folder string) (paths []Path, notes []string, err error) {
	rn := &run{Repository: r}
	tree, err := new(expand.Expander).Expand(ctx, expand.Input{
		Snapshot: r.Snapshot, Config: r.Config, File: r.File, Cluster: r.Cluster, URLs: r.URLs,
		Render: rn.render, Decrypts: !r.NoDecrypt, Renderer: r.Renderer,
	})
	if err != nil {
		return nil, nil, err
	}
	for _, settings := range tree.Paths {
		paths = append(paths, Path{Rendered: desired.Rendered{Settings: settings}})
	}
	for _, settings := range tree.Elsewhere {
		if settings.IsChild() {
			paths = append(paths, Path{Rendered: desired.Rendered{Settings: settings}, Elsewhere: true})
		}
	}
	paths = slices.DeleteFunc(paths, func(p Path) bool { return !p.Settings.IsIn(folder) })
	if len(paths) == 0 && folder != "." {
		paths = []Path{{Rendered: desired.Rendered{Settings: config.Defaults(folder)}}}
	}
	slices.SortStableFunc(paths, func(a, b Path) int { return cmp.Compare(a.Settings.Path, b.Settings.Path) })
	var rendering sync.WaitGroup
	for i := range paths {
		rendering.Go(func() { rn.fill(ctx, &paths[i], tree.Config) })
	}
	rendering.Wait()
	return paths, tree.Notes, ctx.Err()
}

func (rn *run) fill(ctx context.Context, p *Path, configuration *config.Config) {
	settings, found := p.Settings, p.Settings.Found()
	switch {
	case settings.Type == config.TypeTerraform:
		_, _, p.Err = terraform.Collect(rn.Snapshot, settings)
	case found.Error != "":
		p.Err = errors.New(found.Error)
	case !p.Elsewhere && !found.Unread:
		t := &desired.Target{Configuration: configuration, Settings: settings}
		t.Request = desired.RequestFor(configuration, rn.File, settings)
		if p.Result, p.Err = rn.render(ctx, t); p.Err == nil {
			p.Result, _, p.Err = expand.Applied(settings, p.Result)
		}
	}
	p.Notes = slices.Concat(p.Notes, found.Notes)
	p.Needs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Needs, found.Needs))))
}

func (rn *run) render(ctx context.Context, t *desired.Target) (render.Result, error) {
	name := t.Settings.Path
	if last, found := rn.results.Load(name); found && reflect.DeepEqual(last.(result).request, t.Request) {
		return last.(result).Result, last.(result).err
	}
	request := desired.AmongOthers(t.Request, t.Configuration)
	request.Surroundings.NoDecrypt = rn.NoDecrypt || request.Surroundings.NoDecrypt
	request.Surroundings.Substitute = rn.Cluster.Substitute
	rendered, err := rn.Renderer.Render(ctx, rn.Snapshot, request)
	if errors.Is(err, render.ErrEncrypted) {
		rendered.Notes, err = []string{name + " is not checked: " + err.Error()}, nil
	} else if err == nil && t.Settings.Substitute {
		rendered, err = desired.Substitute(rendered, rn.Cluster)
	}
	rn.results.Store(name, result{t.Request, rendered, err})
	return rendered, err
}
