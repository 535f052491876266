package installation

import (
	"context"
	"sync/atomic"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/source"
)

// Configuration reads that of a commit which is to follow the one in force, and refuses it if it would deploy more by accident.
func (c *Cluster) Configuration(snapshot *source.Snapshot) (*config.Config, error) {
	return c.configurationAfter(c.layoutInForce(), snapshot, c.ChangeSource)
}

// ConfigurationToCompare is Configuration for one who writes nothing, and so has not rebuilt state that was lost.
func (c *Cluster) ConfigurationToCompare(ctx context.Context, snapshot *source.Snapshot) (*config.Config, error) {
	layout := c.layoutInForce()
	if v := c.View(); v.Cluster.Layout == nil && v.PathCount() == 0 && config.Absent(snapshot, c.ConfigFile) {
		var hadFile atomic.Bool
		if _, err := c.EachMarked(ctx, func(id resource.ID, live fields.Object) {
			if name := v.Instance.PathOf(id, live); name != "" && name != "." {
				hadFile.Store(true)
			}
		}); err != nil {
			return nil, err
		} else if hadFile.Load() {
			layout.File = config.FileName(c.ConfigFile)
		}
	}
	// To name another file is harmless here.
	return c.configurationAfter(layout, snapshot, c.ChangeSource || c.ConfigFile != "")
}

func (c *Cluster) configurationAfter(layout config.Layout, snapshot *source.Snapshot, switching bool) (*config.Config, error) {
	if err := layout.CheckFile(snapshot, c.ConfigFile, switching); err != nil {
		return nil, err
	}
	configuration, err := config.LoadFor(snapshot, c.ConfigFile, c.Identity())
	if err != nil {
		return nil, err
	}
	return configuration, layout.CheckPaths(snapshot, configuration)
}

// layoutInForce makes up for one that the status has lost: any path but the root with its defaults shows that there was a file.
func (c *Cluster) layoutInForce() config.Layout {
	v := c.View()
	if v.Cluster.Layout != nil {
		return *v.Cluster.Layout
	}
	for p := range v.Paths() {
		if !p.Settings.Equal(config.Defaults(".")) {
			return config.Layout{File: config.FileName(c.ConfigFile)}
		}
	}
	return config.Layout{}
}

// EachMarked visits the live objects with our label, several at a time. It is complete if every kind that we may list has answered.
func (c *Cluster) EachMarked(ctx context.Context, visit func(resource.ID, fields.Object)) (complete bool, err error) {
	kinds, failed, err := c.Client.AllKinds(ctx)
	if err != nil {
		return false, err
	}
	var missed atomic.Bool
	lanes.Each(ctx, c.Lanes, kinds, func(_ int, kind kube.Kind) {
		items, err := c.Client.ListMetadata(ctx, kube.Scope{Kind: kind, Selector: c.Store.Instance.Selector()})
		if err != nil && !apierrors.IsForbidden(err) && ctx.Err() == nil {
			missed.Store(true)
			c.Logger.Warn("cannot look for lost objects", zap.String("kind", kind.Kind), zap.Error(err))
		}
		for _, item := range items {
			visit(item.ID(kind), item.Object())
		}
	})
	return len(failed) == 0 && !missed.Load(), ctx.Err()
}
