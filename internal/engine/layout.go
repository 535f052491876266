package engine

import (
	"context"
	"sync/atomic"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// configurationOf reads that of a commit which is to follow the one in force, and refuses it
// if it would deploy more by accident. Syncs, plans and scans all come through here.
func (e *Engine) configurationOf(ctx context.Context, snapshot *source.Snapshot) (*config.Config, error) {
	layout, err := e.layoutInForce(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	// To name another file is harmless where nothing is written.
	switching := e.ChangeSource || !e.isWriter && e.ConfigFile != ""
	if err := layout.CheckFile(snapshot, e.ConfigFile, switching); err != nil {
		return nil, err
	}
	configuration, err := config.LoadFor(snapshot, e.ConfigFile, e.identity())
	if err != nil {
		return nil, err
	}
	return configuration, layout.CheckPaths(snapshot, configuration)
}

// layoutInForce makes up for one that the status has lost: any path but the root with its defaults shows that there was a file.
func (e *Engine) layoutInForce(ctx context.Context, snapshot *source.Snapshot) (config.Layout, error) {
	e.mu.Lock()
	stored := e.cluster.Layout
	var hadFile atomic.Bool
	for _, p := range e.paths {
		if stored == nil && !p.settings.Equal(config.Defaults(".")) {
			hadFile.Store(true)
		}
	}
	isNew := len(e.paths) == 0
	e.mu.Unlock()
	if stored != nil {
		return *stored, nil
	}
	// A writer has looked for marks at its start.
	if isNew && !e.isWriter && config.Absent(snapshot, e.ConfigFile) {
		_, err := e.eachMarked(ctx, func(id resource.ID, live fields.Object) {
			if name := e.instance.PathOf(id, live); name != "" && name != "." {
				hadFile.Store(true)
			}
		})
		if err != nil {
			return config.Layout{}, err
		}
	}
	if hadFile.Load() {
		return config.Layout{File: config.FileName(e.ConfigFile)}, nil
	}
	return config.Layout{}, nil
}

// advanceLayout notes that of a commit that comes into force, and returns why paths must not be read as plain folders. It needs mu.
func (e *Engine) advanceLayout(snapshot *source.Snapshot, configuration *config.Config) map[string]string {
	var last config.Layout
	if e.cluster.Layout != nil {
		last = *e.cluster.Layout
	}
	next, notPlain := last.Next(snapshot, e.ConfigFile, configuration)
	e.cluster.Layout = &next
	return notPlain
}
