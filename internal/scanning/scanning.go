// Package scanning runs a scan over the clusters of a fleet.
package scanning

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/preview"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// Run scans the cluster that is named, or else this one and those that have a Secret in its namespace. It tells progress how far it is.
func Run(
	ctx context.Context, own installation.Options, home *rest.Config, isNamed bool, what preview.ScanOptions, progress *terminal.Writer,
) (plan.Scan, error) {
	members, err := membersOf(ctx, own)
	if err != nil {
		return plan.Scan{}, err
	}
	named := slices.IndexFunc(members, func(m fleet.Member) bool { return m.Name == own.Store.Instance.Cluster })
	if stored, _ := own.Store.ReadStatus(ctx); named >= 0 && stored.Cluster != "" && !stored.Member {
		members, named = slices.Delete(members, named, named+1), -1 // It is the hub's own.
	}
	if isNamed || named >= 0 {
		members = members[max(named, 0) : named+1]
	}
	what.Lenient = len(members) > 0 && named < 0
	what.Progress = func(done, total int, path plan.PathScan) {
		name := path.Path
		if what.Lenient {
			name = path.Cluster + ": " + name
		}
		progress.Linef("[%d/%d] %s: %s", done, total, name, path.Result)
	}
	if named >= 0 {
		return scanMember(ctx, members[0], own, home, what)
	}
	own.Shared = &installation.Shared{}
	scan, err := preview.Scan(ctx, own, what)
	if err != nil {
		return scan, err
	}
	parts := make([][]plan.PathScan, len(members))
	var scanning errgroup.Group
	scanning.SetLimit(clustersAtOnce)
	for i, m := range members {
		scanning.Go(func() error {
			part, err := scanMember(ctx, m, own, home, what)
			if parts[i] = part.Paths; err != nil {
				parts[i] = []plan.PathScan{
					{Cluster: m.Name, Result: plan.Unchecked, Steps: []plan.Step{{Path: ".", Action: plan.Unknown, Reason: err.Error()}}},
				}
			}
			return ctx.Err()
		})
	}
	err = scanning.Wait()
	if scan.Paths = append(scan.Paths, slices.Concat(parts...)...); len(scan.Paths) == 0 && len(what.Folders) > 0 {
		err = cmp.Or(err, fmt.Errorf("no cluster has a path in %s; check its spelling", strings.Join(what.Folders, ", ")))
	}
	return scan, err
}

const clustersAtOnce = 8

func scanMember(
	ctx context.Context, m fleet.Member, hub installation.Options, home *rest.Config, what preview.ScanOptions,
) (plan.Scan, error) {
	options, err := m.Connect(hub, home)
	if err == nil {
		err = fleet.Probe(ctx, options.Client)
	}
	if err != nil {
		return plan.Scan{}, fmt.Errorf("cluster %s cannot be reached: %w", m.Name, err)
	}
	return preview.Scan(ctx, options, what)
}

// membersOf makes do with the stored status where the Secrets cannot be read, so that no cluster is left out silently.
func membersOf(ctx context.Context, own installation.Options) (members []fleet.Member, err error) {
	members, refusal := fleet.List(ctx, own.Client, resource.Instance{Namespace: own.Store.Instance.Namespace})
	if !apierrors.IsForbidden(refusal) {
		return members, refusal
	}
	clusters, _ := own.Store.ReadFleet(ctx) // Whoever may read neither is at no hub.
	for _, cluster := range clusters {
		if cluster.Member && !cluster.Left {
			members = append(members, fleet.Unreadable(cluster.Cluster, refusal))
		}
	}
	return members, nil
}
