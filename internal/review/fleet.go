package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
)

const (
	clustersAtOnce = 4
	// memberTimeout keeps a cluster that has just stopped answering from holding up the check.
	memberTimeout = 2 * time.Minute
)

// previewAll gives one preview for the daemon's own cluster and those that it serves as a hub.
func (p *previewer) previewAll(ctx context.Context, head string) (plan.Preview, error) {
	own, err := preview.Merge(ctx, p.engine.Cluster, p.Remote, p.Renderer, head)
	if err != nil || p.Members == nil {
		return own, err
	}
	members, err := p.Members()
	if err != nil {
		return own, err
	}
	names := slices.Sorted(maps.Keys(members))
	previews := make([]*plan.Preview, len(names))
	var previewing errgroup.Group
	previewing.SetLimit(clustersAtOnce)
	for i, name := range names {
		previewing.Go(func() error {
			e := members[name]
			if e == nil || e.Status().Unreachable != "" {
				return nil
			}
			limited, cancel := context.WithTimeout(ctx, memberTimeout)
			defer cancel()
			// It must be at the commit that the hub's own cluster is at.
			if e.Status().Revision != own.Base {
				_ = e.SyncTip(limited) // Without that, it previews against an earlier one.
			}
			member, err := preview.Merge(limited, e.Cluster, p.Remote, p.Renderer, head)
			if err == nil {
				previews[i] = &member
			} else if fleet.Probe(ctx, e.Client) == nil {
				return fmt.Errorf("cluster %s: %w", name, err)
			}
			return ctx.Err()
		})
	}
	err = previewing.Wait()
	var all plan.Preview
	all.AddCluster(p.engine.Store.Instance.Cluster, own)
	for i, name := range names {
		if previews[i] == nil {
			all.Unreached = append(all.Unreached, name)
		} else {
			all.AddCluster(name, *previews[i])
		}
	}
	return all, err
}
