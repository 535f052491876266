package preview

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"

	"github.com/holdfast-gitops/holdfast/internal/compare"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/prepare"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/unmanaged"
	"github.com/holdfast-gitops/holdfast/source"
)

const pathsAtOnce = 8

// ScanOptions says what to scan.
type ScanOptions struct {
	// Folders select the paths that they are or hold. Without any, all are scanned but those with `drift: off`.
	Folders []string
	// Progress hears of each path, one call at a time.
	Progress func(done, total int, path plan.PathScan)
	// Record stores the scan in the history, and what it finds in Terraform paths in the status.
	Record bool
	// Unmanaged lists the unmanaged objects of every path, whatever its setting.
	Unmanaged bool
	// Lenient allows folders that this cluster has no path in.
	Lenient bool
}

// scanned is one path with its result.
type scanned struct {
	*pass
	comparer *compare.Comparer
	found    managed.Findings
	result   plan.PathScan
	// unmanaged is found before the rest is compared.
	unmanaged []plan.Step
}

// Scan compares the remote's tip with the cluster. It needs no daemon and no right to write to a workload.
func Scan(ctx context.Context, options installation.Options, what ScanOptions) (plan.Scan, error) {
	snapshot, err := fetchAsWriter(ctx, options)
	if err != nil {
		return plan.Scan{}, err
	}
	cluster, err := installation.Open(ctx, options)
	if err != nil {
		return plan.Scan{}, err
	}
	defer cluster.Close()
	paths, err := what.selectPaths(ctx, cluster, snapshot)
	if err != nil {
		return plan.Scan{}, err
	}
	scan := plan.Scan{
		Cluster: cluster.Store.Instance.Cluster, Revision: snapshot.Revision(),
		Time: time.Now().UTC().Truncate(time.Second), Paths: []plan.PathScan{},
	}
	if err := what.compareAll(ctx, paths); err != nil {
		return scan, err
	}
	for _, path := range paths {
		cluster.View().MaskSteps(path.result.Steps)
		scan.Paths = append(scan.Paths, path.result)
	}
	if what.Record {
		if err := record(ctx, cluster, paths); err != nil {
			cluster.Logger.Warn("the scan is not in the history", zap.Error(err))
		}
	}
	return scan, nil
}

// fetchAsWriter returns the commit that the writer would deploy.
func fetchAsWriter(ctx context.Context, options installation.Options) (*source.Snapshot, error) {
	stored, _ := options.Store.ReadStatus(ctx) // Opening the state meets the same error, or takes it for damage.
	options.ResumeBranch(stored)
	snapshot, err := options.Fetch(ctx, time.Time{})
	if position := options.Remote.Position(); err == nil && options.Home == nil {
		for _, note := range (status.Cluster{Branch: position.Branch, DefaultBranch: position.Default}).BranchNotes() {
			options.Logger.Warn(note)
		}
	}
	return snapshot, err
}

func (o ScanOptions) selectPaths(
	ctx context.Context, cluster *installation.Cluster, snapshot *source.Snapshot,
) (paths []*scanned, _ error) {
	pl := newPlanner(cluster, prepare.ToCompare)
	configuration, err := pl.configurationToCompare(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	passes, err := pl.passesFor(snapshot, configuration, true)
	if err != nil {
		return nil, err
	}
	for _, ps := range passes {
		isNamed := slices.ContainsFunc(o.Folders, func(folder string) bool { return ps.isIn(config.CleanPath(folder)) })
		if !ps.Target.Unlisted && (isNamed || len(o.Folders) == 0 && ps.Target.Settings.Drift != config.DriftOff) {
			paths = append(paths, &scanned{pass: ps, comparer: compare.New(cluster.View(), ps.Name)})
		}
	}
	for _, folder := range o.Folders {
		if !o.Lenient &&
			!slices.ContainsFunc(paths, func(path *scanned) bool { return path.isIn(config.CleanPath(folder)) }) {
			return nil, fmt.Errorf("%s is no path of the configuration and holds none; check its spelling in %s",
				folder, config.DefaultFile)
		}
	}
	o.listUnmanaged(ctx, passes, paths)
	return paths, nil
}

// listUnmanaged looks for the paths that the options or their own settings name. It
// first renders all paths, since an object that any of them declares is in Git.
func (o ScanOptions) listUnmanaged(ctx context.Context, all []*pass, paths []*scanned) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path *scanned) bool {
		return !o.Unmanaged && !path.Target.Settings.ReportsUnmanaged()
	})
	if len(paths) == 0 {
		return
	}
	workqueue.ParallelizeUntil(ctx, pathsAtOnce, len(all), func(i int) { all[i].prepare(ctx) })
	workqueue.ParallelizeUntil(ctx, pathsAtOnce, len(paths), func(i int) {
		paths[i].unmanaged = compare.Steps(paths[i].Name, unmanaged.List(ctx, paths[i].Pass.Pass))
	})
}

func (o ScanOptions) compareAll(ctx context.Context, paths []*scanned) error {
	finished := make(chan *scanned)
	go workqueue.ParallelizeUntil(context.WithoutCancel(ctx), pathsAtOnce, len(paths), func(i int) {
		path := paths[i]
		if path.prepare(ctx); ctx.Err() == nil {
			path.found, path.result = path.comparer.Scan(ctx, path.Pass.Pass)
			path.result = plan.NewPathScan(path.Name, path.result.Objects, append(path.result.Steps, path.unmanaged...))
			path.result.Cluster, path.result.ShowValues = path.Store.Instance.Cluster, path.Target.Settings.ShowValues
		}
		finished <- path
	})
	for done := range paths {
		if path := <-finished; ctx.Err() == nil {
			o.Progress(done+1, len(paths), path.result)
		}
	}
	return ctx.Err()
}
